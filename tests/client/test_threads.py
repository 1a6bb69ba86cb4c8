"""What is particular to the threaded client."""

import contextvars
import gc
import itertools
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Annotated

import fastapi
import pytest
from fastapi.testclient import TestClient

import coord
import coord.testing
from tests.support.threads import background
from tests.support.waiting import until

PACKAGE = str(Path(coord.__file__).parent)


def interrupt_at(step):
    """A profiler that raises where Python handles signals: as a function starts, and after a C call."""
    steps = itertools.count()

    def profile(frame, event, function):
        if event not in ("call", "c_return") or not frame.f_code.co_filename.startswith(PACKAGE):
            return
        if event == "call" and frame.f_code.co_name in ("__exit__", "__del__"):
            return  # no Python code can guard its own first instruction
        if event == "c_return" and function.__name__ == "__enter__":
            return  # Python handles no signal between this and the protection of the block, as the next test shows
        if next(steps) == step:
            raise KeyboardInterrupt

    return profile


@pytest.mark.parametrize("contended", [False, True])
def test_ctrl_c_at_any_point_leaves_nothing_held(space, contended):
    client, rival = space.client(lease=3600), space.client()  # no heartbeat comes to the rescue
    client.ping()
    for step in itertools.count():
        blocker = rival.lock("k").acquire() if contended else None
        over = threading.Event()

        def release_once_it_waits(blocker=blocker, over=over):
            until(lambda: over.is_set() or client._driver._reader)
            blocker.release()

        releasing = blocker and background(release_once_it_waits)
        interrupted = False
        try:
            sys.setprofile(interrupt_at(step))
            with client.lock("k"):
                pass
        except KeyboardInterrupt:
            interrupted = True
        finally:
            sys.setprofile(None)
            over.set()
        if releasing:
            releasing.result(30)
        client.ping()
        assert not rival.lock("k").locked(), step
        if not interrupted:
            break
    assert step > 30


def test_real_signals_at_random_points_leave_nothing_held(space):
    source = """
        import random, signal, traceback

        def interrupt(_, frame):
            stack = [(one.f_code.co_name, one.f_lasti) for one, _ in traceback.walk_stack(frame)]
            if ("__exit__", 0) in stack or any(name == "__del__" for name, _ in stack):  # as in interrupt_at
                signal.setitimer(signal.ITIMER_REAL, 1e-3)
            else:
                raise KeyboardInterrupt

        signal.signal(signal.SIGALRM, interrupt)
        client.ping()
        for delay in random.Random(1).sample(range(1, 1000), 500):
            try:
                signal.setitimer(signal.ITIMER_REAL, delay / 1e6)
                for _ in range(1000):
                    with client.lock("k"):
                        pass
            except KeyboardInterrupt:
                client.ping()
        print("survived")
        input()
    """
    space.python(source, COORD_LEASE=3600).said("survived")
    assert not space.client().lock("k").locked()
    space.keep("everything")  # its lease lasts an hour


def test_a_dropped_hold_warns_and_stays_held(space):
    client = space.client()
    with pytest.warns(ResourceWarning, match="lock 'k' was dropped"):
        client.lock("k").acquire()
    assert space.resource("k").holders[0].pid


def test_a_dropped_client_ends_its_threads_once_its_holds_are_released(space):
    before = set(threading.enumerate())
    hold = coord.Client(space.url, space.name).lock("k").acquire()
    threads = set(threading.enumerate()) - before
    gc.collect()
    until(lambda: hold._driver.session.closing)
    assert space.resource("k").used == 1
    hold.release()
    until(lambda: not any(thread.is_alive() for thread in threads))


def test_a_decorator_fills_its_key_from_the_arguments(space):
    client = space.client()

    @client.lock("invoice:{id}:{part}", wait=0)
    def pay(id, part="all"):
        return [resource.name for resource in client.snapshot().resources]

    assert pay(42) == ["invoice:42:all"]
    assert pay(part=1, id=7) == ["invoice:7:1"]
    with pytest.raises(ValueError, match="not a parameter"):
        client.lock("{nope}")(pay)


def test_one_pooled_thread_serves_unrelated_owners(space):
    client = space.client()
    with client.lock("warm"):
        pass
    first = client.lock("k")
    contextvars.copy_context().run(first.__enter__)
    with pytest.raises(coord.Busy):
        contextvars.copy_context().run(client.lock("k", wait=0, reentrant=True).__enter__)
    background(first.__exit__, None, None, None).result(30)
    assert not first.locked()


@pytest.mark.parametrize("reentrant", [False, True])
def test_requests_exclude_each_other_through_a_fastapi_dependency(space, reentrant):
    request, app, inside = space.client().lock("k", reentrant=reentrant), fastapi.FastAPI(), []

    def guarded():
        with request as hold:
            yield hold

    @app.get("/")
    def view(hold: Annotated[coord.Hold, fastapi.Depends(guarded)]):
        inside.append(hold)
        space.observer.ping()
        hold.check()
        alone = inside == [hold]
        inside.remove(hold)
        return alone

    with TestClient(app) as web, ThreadPoolExecutor(8) as pool:
        assert all(pool.map(lambda _: web.get("/").json(), range(60)))


def test_a_signal_handler_may_close_the_client(space):
    with space.client().lock("k"):
        source = """
            import signal
            signal.signal(signal.SIGTERM, lambda *_: client.close())
            client.lock("k").acquire()
        """
        waiter = space.python(source)
        space.await_waiters("k", 1)
        with suppress(ProcessLookupError):
            waiter.popen.terminate()
        assert waiter.wait() == 1
        assert "Closed" in waiter.log


def test_leaving_a_lost_block_of_a_shared_request_spares_the_other_blocks(space):
    request = space.client().semaphore("s", 2)

    def lose_own():
        with pytest.raises(coord.LeaseLost), ExitStack() as own:
            coord.testing.lose(own.enter_context(request))

    with ExitStack() as stack:
        hold = stack.enter_context(request)
        background(lose_own).result(30)
        hold.check()
