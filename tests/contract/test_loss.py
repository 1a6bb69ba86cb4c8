"""Holds that end without a release: terms, revocation, and closing."""

import threading

import pytest

import coord
import coord.testing
from coord.protocol import ops
from coord.session.steps import Op, ask
from tests.support.threads import background, line_up
from tests.support.waiting import until


def test_max_hold_ends_a_hold_and_its_holder_knows_first(client, connect):
    hold, told = client.lock("k", max_hold=0.5).acquire(), threading.Event()
    hold.on_lost(told.set)
    with connect().lock("k") as successor:
        assert hold.lost
        assert successor.token > hold.token
        hold.release()
        assert client.lock("k").locked()
    assert told.wait(30)
    assert hold.wait_lost(0)
    with pytest.raises(coord.LeaseLost, match="max_hold"):
        hold.extend(10)


def test_extend_moves_the_end_either_way(space, client):
    hold = client.lock("k", max_hold=100).acquire()
    before = space.resource("k").holders[0].ends_at
    hold.extend(1000)
    assert (space.resource("k").holders[0].ends_at - before).total_seconds() > 899
    assert not hold.wait_lost(0.01)
    hold.extend(1)
    assert hold.wait_lost(30)


def test_leaving_a_lost_block_raises_unless_something_else_is(client):
    for error in (None, KeyError):
        with pytest.raises(error or coord.LeaseLost), client.lock("k") as hold:
            coord.testing.lose(getattr(hold, "target", hold))
            with pytest.raises(coord.LeaseLost):
                hold.check()
            if error:
                raise error


def test_wait_lost_returns_at_a_release(client):
    hold = client.lock("k").acquire()
    waiting = background(hold.wait_lost)
    hold.release()
    assert waiting.result(30) is False


def test_a_revoked_holder_knows_before_its_successor_is_granted(space, connect):
    hold = connect(lease=3600).lock("k").acquire()
    (waiter,) = line_up(space, "k", [connect().lock("k")])
    space.observer._driver.run(ask(Op(*ops.revoke(space.resource("k").holders[0].id))))
    successor = waiter.result(30)
    with pytest.raises(coord.LeaseLost, match="revoked"):
        hold.check()
    successor.release()


def test_a_detached_hold_outlives_its_client(space, client, connect):
    taker = connect()
    ticket = taker.lock("k").acquire_detached(ttl=300)
    taker.close()
    with pytest.raises(coord.Busy, match="detached"):
        client.lock("k", wait=0).acquire()
    assert space.resource("k").holders[0].token == ticket.token
    client.extend(str(ticket), ttl=600)
    assert client.release(str(ticket))
    assert not client.release(str(ticket))
    with pytest.raises(coord.LeaseLost):
        client.extend(str(ticket), ttl=600)


def test_a_detached_hold_ends_with_its_ttl(connect):
    client = connect(lease=3600)
    ticket = client.semaphore("s", 1).acquire_detached(ttl=0.3)
    with client.semaphore("s", 1, wait=30) as successor:
        assert successor.token - ticket.token >= 300_000


def test_close_wakes_waiters_and_gives_back_holds(space, client, connect):
    other = connect().lock("busy").acquire()
    hold, job = client.lock("k").acquire(), client.enqueue(coord.Call("nobody.knows"))
    space.keep("backlog")
    waits = [*line_up(space, "busy", [client.lock("busy")]), background(job.result)]
    client.close()
    client.close()
    assert [type(wait.exception(30)) for wait in waits] == [coord.Closed] * 2
    assert hold.lost
    assert space.resource("k") is None
    with pytest.raises(coord.Closed):
        client.lock("k").acquire()
    other.release()


def test_close_does_not_hand_over_a_lock_under_another_thread(space, client):
    inside, leave = threading.Event(), threading.Event()

    def work():
        with client.lock("k") as hold:
            inside.set()
            leave.wait(30)
            hold.check()

    worker, other = background(work), client.lock("other").acquire()
    inside.wait(30)
    client.close()
    assert other.lost
    assert (space.resource("k").used, space.resource("other")) == (1, None)
    leave.set()
    worker.result(30)
    until(lambda: space.observer.snapshot().clients == 1)


def test_close_does_not_hand_over_an_acquired_hold_whose_block_another_thread_is_in(space, client):
    inside, leave, hold = threading.Event(), threading.Event(), client.lock("k").acquire()

    def work():
        with hold:
            inside.set()
            leave.wait(30)
            hold.check()

    worker = background(work)
    assert inside.wait(30)
    client.close()
    taken = space.resource("k")
    leave.set()
    assert taken is not None
    worker.result(30)
    until(lambda: space.resource("k") is None)
