"""What is particular to the asyncio client."""

import asyncio
import itertools
import threading

import pytest

import coord.aio
import coord.testing
from tests.support.waiting import until


@pytest.fixture
def client(space):
    return space.client(coord.aio.Client)


@pytest.mark.parametrize("contended", [False, True])
def test_cancellation_at_any_turn_of_the_loop_leaves_nothing_held(space, client, contended, monkeypatch):
    monkeypatch.setattr("coord.transport.wire.LINGER", 0)  # or a quick reply would leave fewer turns to try
    rival = space.client()

    async def use():
        async with client.lock("k"):
            await asyncio.sleep(0)

    async def main():
        await client.ping()
        for turns in itertools.count():
            blocker = rival.lock("k").acquire() if contended else None
            task = asyncio.create_task(use())
            for turn in range(turns):
                await asyncio.sleep(0)
                rival.ping()  # Redis has answered by the next turn
                if blocker and turn == 4:
                    blocker.release()
            if not task.cancel():
                return turns
            if blocker:
                blocker.release()
            with pytest.raises(asyncio.CancelledError):
                await task
            await client.ping()
            assert not rival.lock("k").locked()

    assert asyncio.run(main()) > 3


def test_a_cancelled_wait_is_cleaned_up_though_its_loop_has_ended(space, client):
    async def main():
        task = asyncio.create_task(client.lock("k").acquire())
        await asyncio.to_thread(space.await_waiters, "k", 1)
        return task

    with space.client().lock("k"):
        assert asyncio.run(main()).cancelled()
        space.await_waiters("k", 0)


def test_a_hold_survives_a_blocked_loop(space):
    client = space.client(coord.aio.Client, lease=1)

    async def main():
        async with client.lock("k") as hold:
            until(lambda: space.resource("k").holders[0].age > 3)
            hold.check()

    asyncio.run(main())


@pytest.mark.parametrize("scoped", [False, True])
def test_a_loss_interrupts_the_block(client, scoped):
    async def main():
        with pytest.raises(coord.LeaseLost):
            async with client.scope() if scoped else client.lock("k") as block:
                if scoped:
                    await block.lock("k")
                coord.testing.lose(block._holds[b"lk"][1] if scoped else block)
                await asyncio.Event().wait()
        return asyncio.current_task().cancelling()

    assert asyncio.run(main()) == 0


def test_a_cancellation_is_not_hidden_by_a_loss(client):
    async def main():
        async with client.lock("k") as hold:
            coord.testing.lose(hold)
            asyncio.get_running_loop().call_soon(asyncio.current_task().cancel)
            await asyncio.Event().wait()

    with pytest.raises(asyncio.CancelledError):
        asyncio.run(main())


def test_a_child_task_is_another_owner(client):
    async def main():
        async with client.lock("k", reentrant=True):
            await asyncio.create_task(client.lock("k", reentrant=True, wait=0).acquire())

    with pytest.raises(coord.Busy):
        asyncio.run(main())


def test_one_client_serves_loops_in_turn_and_at_once(client):
    inside = []

    @client.lock("k:{name}")
    async def work(name):
        inside.append(name)
        await asyncio.sleep(0)
        return inside.pop() and not inside

    async def main():
        results.extend(await asyncio.gather(*(work("same") for _ in range(20))))

    results = []
    for _ in range(2):
        threads = [threading.Thread(target=asyncio.run, args=(main(),)) for _ in range(3)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    assert results == [True] * 120
