"""Holders and waiters that die, pause, fork, or have a wrong clock."""

import signal
import sys

import pytest

import coord
from tests.support.threads import background, line_up
from tests.support.waiting import until

HOLD = """
    with client.lock("k") as hold:
        print("holding", hold.token)
        input()
"""


def test_killed_waiters_delay_nobody(space):
    client = space.client()
    hold = client.lock("k").acquire()
    crowd = space.python(
        """
        import os
        for _ in range(49):
            if not os.fork():
                break
        client.lock("k").acquire()
        """,
        COORD_LEASE=3600,
    )
    space.await_waiters("k", 50)
    (live,) = line_up(space, "k", [space.client().lock("k")], ahead=50)
    crowd.kill_group()
    until(lambda: len(space.redis.pubsub_shardchannels(space.keys.inbox(b"[^b]*/*"))) <= 3)
    hold.release()
    assert (space.resource("k").set_aside, space.resource("k").used) == (50, 1)
    live.result(30).release()
    space.keep("everything")  # their leases last an hour


def test_a_waiter_keeps_its_place_for_many_leases_and_socket_timeouts(space):
    hold = space.client().lock("k").acquire()
    early, late = line_up(space, "k", [space.client(lease=1, unavailable_after=2).lock("k"), space.client().lock("k")])
    until(lambda: space.resource("k").waiters[0].age > 3.5)
    hold.release()
    early.result(30).release()
    late.result(30).release()


def test_a_killed_holders_lock_is_granted_at_its_leases_end_with_no_other_caller(space):
    holder = space.python(HOLD, COORD_LEASE=2).said("holding")
    (waiter,) = line_up(space, "k", [space.client(lease=3600).lock("k")])
    space.observer.close()
    holder.kill()
    waiter.result(30).release()


def test_a_paused_holder_finds_its_hold_lost_and_cannot_release_its_successors(space):
    holder = space.python(HOLD, COORD_LEASE=1).said("holding")
    holder.signal(signal.SIGSTOP)
    with space.client().lock("k") as successor:
        holder.signal(signal.SIGCONT)
        holder.tell()
        assert holder.wait() == 1
        assert "LeaseLost" in holder.log
        assert [held.token for held in space.resource("k").holders] == [successor.token]


def test_a_normal_exit_gives_back_what_is_held(space):
    assert space.python("hold = client.lock('k').acquire()", COORD_LEASE=3600).wait() == 0
    assert space.resource("k") is None


def test_an_exit_does_not_hand_over_the_lock_of_a_daemon_thread(space):
    source = """
        import threading
        inside = threading.Event()
        def work():
            with client.lock("k"):
                inside.set()
                threading.Event().wait()
        threading.Thread(target=work, daemon=True).start()
        inside.wait()
    """
    assert space.python(source, COORD_LEASE=3600).wait() == 0
    assert space.resource("k").used == 1
    space.keep("everything")


def test_a_forked_child_neither_releases_nor_renews_its_parents_holds(space):
    parent = space.python(
        """
        import os, sys
        def child():
            with client.lock("own"), client.lock("k"):
                print("child has k")
        with client.lock("k") as hold:
            if not os.fork():
                assert hold.lost
                sys.exit()
            assert os.wait()[1] == 0
            if not os.fork():
                child()
                sys.exit()
            input()
        """,
        COORD_LEASE=2,
    )
    space.await_waiters("k", 1)
    assert space.resource("k").holders[0].pid == parent.pid
    parent.kill()
    until(lambda: "child has k" in parent.log)


@pytest.mark.parametrize("used", [False, True], ids=["imported", "connected"])
def test_children_of_a_fork_without_hooks_have_identities_of_their_own(space, used):
    space.keep("backlog")
    source = f"""
        import ctypes, os, sys, time
        hold = {used} and client.lock("parent").acquire()
        time.sleep(0.1)  # for its threads to fall asleep: without the hooks, none may be waiting for the GIL
        for n in range(3):
            if not ctypes.PyDLL(None).fork():
                if hold:
                    hold.release()
                with client.lock("k"):
                    assert client.enqueue(coord.Call("task")).created
                sys.exit()
        assert [os.wait()[1] for _ in range(3)] == [0, 0, 0]
        assert client.lock("parent").locked() == {used}
    """
    process = space.python(source)
    assert process.wait() == 0, process.log
    assert len(space.observer.jobs()) == 3


def test_copies_of_a_snapshot_part_ways(space):
    """A copy has the same pid and memory, and none of the connections. Its lease has run out meanwhile."""
    source = """
        twin = coord.Client()
        for name in ("id", "ticket_id"):
            setattr(twin._driver.session, name, getattr(client._driver.session, name))
        with client.lock("a") as first, twin.lock("b") as second:
            assert client.lock("a").locked() and client.lock("b").locked()
        import os
        from coord.session import identity
        os.getpid = lambda pid=os.getpid(): pid
        child = os.fork()
        ticket = next(twin._driver.session.ticket_numbers)
        ids = identity.new_job(), identity.new_client(), identity.mark(b"", b""), ticket
        os.write(1, f"{ids}\\n".encode())
        if not child:
            os._exit(0)
        os.wait()
    """
    process = space.python(source, PYTHONWARNINGS="ignore")
    assert process.wait() == 0, process.log
    assert len(set(process.log.split())) == 8


@pytest.mark.parametrize("before", ["pass", "client.ping(); os.fork() and os._exit(os.wait()[1] > 0)"])
def test_gevent_may_patch_after_the_import(space, before):
    source = f"""
        import os
        {before}
        import gevent.monkey
        gevent.monkey.patch_all()
        inside = []
        def work(n):
            with client.lock("k"):
                inside.append(n)
                gevent.sleep(0.005)
                assert inside.pop() == n and not inside
        gevent.joinall([gevent.spawn(work, n) for n in range(20)], raise_error=True)
        print("all served")
    """
    process = space.python(source, COORD_LEASE=2).said("all served")
    assert process.wait() == 0, process.log


@pytest.mark.parametrize("has_url", [False, True])
def test_the_fixture_redirects_a_client_that_was_made_on_import(space, has_url):
    (space.folder / "test_app.py").write_text(
        "import coord, pytest\n"
        "client = coord.Client()\n"
        "@pytest.mark.parametrize('turn', [1, 2])\n"
        "def test_it(coord_client, turn):\n"
        "    job = client.enqueue(coord.Call('task'))\n"
        "    assert coord_client.jobs() == [job]\n"
    )
    process = space.start(sys.executable, "-m", "pytest", "test_app.py", COORD_URL=space.url * has_url)
    assert process.wait() == 0, process.log
    assert space.observer.jobs() == []


def test_importing_the_clients_leaves_redis_py_for_later(space):
    source = "import sys, coord.aio; coord.Client; assert 'redis' not in sys.modules"
    assert space.start(sys.executable, "-c", source).wait() == 0


def test_windows_is_told_what_is_supported(space):
    source = "import sys, asyncio; sys.platform = 'win32'; from coord import Client"
    assert space.start(sys.executable, "-c", source).said("use WSL").wait() == 1


@pytest.mark.parametrize("offset", [3600, -3600])
def test_the_clients_wall_clock_does_not_matter(space, offset):
    space.keep("backlog")
    source = f"""
        import time
        real = time.time
        with client.lock("k", max_hold=600) as hold:
            time.time, time.time_ns = lambda: real() + {offset}, lambda: int((real() + {offset}) * 1e9)
            assert client.enqueue(coord.Call("later"), delay=600).status() == "scheduled"
            print("holding")
            input()
    """
    holder = space.python(source, COORD_LEASE=1.5).said("holding")
    until(lambda: space.resource("k").holders[0].age > 2)
    holder.tell()
    assert holder.wait() == 0, holder.log


@pytest.mark.parametrize("send", ["signal", "signal_another_thread"])
def test_ctrl_c_while_waiting_leaves_the_line(space, send):
    with space.client().lock("k"):
        source = """
            try:
                client.lock("k").acquire()
            except KeyboardInterrupt:
                print("interrupted")
                input()
        """
        waiter = space.python(source, COORD_LEASE=3600)
        space.await_waiters("k", 1)
        getattr(waiter, send)(signal.SIGINT)
        waiter.said("interrupted")
        space.await_waiters("k", 0)
    waiter.tell()
    assert waiter.wait() == 0


def test_a_detached_hold_is_released_by_another_process(space):
    taker = space.python("print(client.lock('k').acquire_detached(ttl=300))")
    assert taker.wait() == 0
    waiter = background(space.client().lock("k").acquire)
    space.await_waiters("k", 1)
    assert coord.Client(space.url, space.name).release(taker.log)
    waiter.result(30).release()
