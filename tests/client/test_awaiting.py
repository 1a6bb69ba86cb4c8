"""A block that awaits a task cannot end before it, so that task must not wait for what the block holds."""

import asyncio

import pytest

import coord
import coord.aio
from coord.flows import waiting


@pytest.fixture
def client(space, monkeypatch):
    monkeypatch.setattr(waiting, "LOOK_AGAIN", 0.01)
    return space.client(coord.aio.Client)


def run(main):
    return asyncio.run(asyncio.wait_for(main, 20))


async def take(client, key="k"):
    async with client.lock(key):
        return True


async def in_group(work):
    async with asyncio.TaskGroup() as group:
        group.create_task(work)


async def as_completed(work):
    for each in asyncio.as_completed([work]):
        await each


async def wait(work):
    (task,), _ = await asyncio.wait([asyncio.create_task(work)])
    task.result()


async def nested(work):
    await asyncio.gather(in_group(asyncio.wait_for(work, 60)))


@pytest.mark.parametrize(
    "how",
    [
        asyncio.gather,
        asyncio.create_task,
        asyncio.shield,
        lambda work: asyncio.gather(work, *(asyncio.sleep(0) for _ in range(100))),
        lambda work: asyncio.wait_for(asyncio.create_task(work), 60),
        in_group,
        as_completed,
        wait,
        nested,
    ],
)
def test_awaiting_a_task_that_asks_for_the_blocks_lock_is_a_deadlock(client, how):
    async def main():
        async with client.lock("k") as hold:
            with pytest.RaisesGroup(coord.Deadlock) if how in (in_group, nested) else pytest.raises(coord.Deadlock):
                await how(take(client))
            hold.check()

    run(main())


def test_a_task_that_is_awaited_only_after_it_began_to_wait(space, client):
    async def main():
        async with client.scope() as scope:
            await scope.lock("k")
            task = asyncio.create_task(take(client))
            await looked(space)
            assert not task.done()
            await task

    with pytest.raises(coord.Deadlock, match="lock 'k'"):
        run(main())


@pytest.mark.parametrize("how", [lambda work: work, asyncio.gather])
def test_awaiting_a_thread_that_asks_for_the_blocks_lock_is_a_deadlock(space, client, how):
    async def main():
        async with client.lock("k"):
            await how(asyncio.to_thread(space.client().lock("k").acquire))

    with pytest.raises(coord.Deadlock):
        run(main())


def test_running_a_loop_that_asks_for_the_blocks_lock_is_a_deadlock(space, client):
    with space.client().lock("k"), pytest.raises(coord.Deadlock):
        run(take(client))


def test_blocking_the_loop_that_the_holder_needs_is_a_deadlock(space, client):
    threaded = space.client()

    async def handle():
        with threaded.lock("k", wait=20):
            await asyncio.sleep(0)

    async def main():
        await asyncio.gather(handle(), handle())

    with pytest.raises(coord.Deadlock):
        run(main())


def test_a_cycle_may_pass_through_awaited_tasks(space, client):
    async def main():
        both = asyncio.Barrier(2)

        async def owner(own, wanted):
            async with client.lock(own):
                await both.wait()
                return await asyncio.create_task(take(client, wanted))

        return await asyncio.gather(owner("a", "b"), owner("b", "a"), return_exceptions=True)

    assert {type(result) for result in run(main())} == {bool, coord.Deadlock}


def test_a_scope_keeps_what_a_finished_part_of_it_took(client):
    async def main():
        both = asyncio.Barrier(2)

        async def workflow(own, wanted):
            async with client.scope() as scope:
                await asyncio.gather(scope.lock(own))
                await both.wait()
                await scope.lock(wanted)

        return await asyncio.gather(workflow("a", "b"), workflow("b", "a"), return_exceptions=True)

    assert {type(result) for result in run(main())} == {type(None), coord.Deadlock}


def test_parts_of_scopes_that_release_what_they_took_are_no_cycle(space, client):
    async def main():
        both, waited = asyncio.Barrier(4), asyncio.create_task(looked(space))

        async def part(scope, key, first):
            if not first:
                await both.wait()
            await scope.lock(key)
            if first:
                await both.wait()
                await waited
            await scope.release(key)

        async with client.scope() as one, client.scope() as two:
            await asyncio.gather(
                part(one, "j", True), part(one, "k", False), part(two, "k", True), part(two, "j", False)
            )
        return await client.lock("j", "k").locked()

    assert not run(main())


async def looked(space):
    """Returns once the waiter has had the time to look many times at who awaits it."""
    while not ((found := space.resource("k")) and found.waiters and found.waiters[0].age > 0.1):
        await asyncio.sleep(0.01)


@pytest.mark.parametrize("meanwhile", [lambda work: work, asyncio.gather, asyncio.create_task, in_group])
@pytest.mark.parametrize("start", ["task", "gather", "shield", "group", "thread"])
def test_a_task_that_is_only_started_in_the_block_waits_its_turn(space, client, start, meanwhile):
    def in_thread():
        with space.client().lock("k"):
            return True

    async def main():
        async with asyncio.TaskGroup() as group, client.lock("k"):
            started = {
                "task": lambda: asyncio.create_task(take(client)),
                "gather": lambda: asyncio.gather(take(client)),
                "shield": lambda: asyncio.shield(take(client)),
                "group": lambda: group.create_task(take(client)),
                "thread": lambda: asyncio.create_task(asyncio.to_thread(in_thread)),
            }[start]()
            await meanwhile(looked(space))
        return await started

    assert run(main())


def test_a_block_may_wait_a_while_for_a_task_and_leave_it_running(client):
    async def main():
        async with client.lock("k"):
            task = asyncio.create_task(take(client))
            assert await asyncio.wait([task], timeout=0.3) == (set(), {task})
            with pytest.raises(TimeoutError):
                await next(asyncio.as_completed([task], timeout=0.2))
        return await task

    assert run(main())


def test_awaited_tasks_take_turns_on_another_lock(space, client):
    async def main():
        rival = await client.lock("k").acquire()
        async with client.lock("batch"):
            *taken, _ = await asyncio.gather(take(client), take(client), release_later(rival))
        return taken

    async def release_later(hold):
        await looked(space)
        await hold.release()

    assert run(main()) == [True, True]
