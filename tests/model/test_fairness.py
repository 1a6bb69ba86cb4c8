"""Nobody is starved, and nobody is held up by a job that waits for something else."""

import pytest

from coord import Lock, Rate, Semaphore
from tests.model.rig import SECOND

BOTH = b"x", b"y"


@pytest.mark.parametrize("kind", [Semaphore, Rate])
def test_a_job_that_states_a_lower_limit_is_not_starved_by_other_jobs(world, kind):
    worker = world.join(b"worker", b"A", BOTH, 10)
    old = world.enqueue(worker, kind("s", 3))
    younger = [world.enqueue(worker, kind("s", 5)) for _ in range(40)]
    while world.run(SECOND // 4) or old.status == "waiting":
        for job in world.model.running[:1]:
            world.finish(job)
    assert sum(job.status != "waiting" for job in younger) <= 10
    for job in list(world.model.running):
        world.finish(job)
    world.run(SECOND + SECOND // 10)
    assert len(world.model.running) >= 5


def test_a_job_that_states_a_lower_limit_is_not_starved_by_clients(world):
    client, _ = world.join(b"client"), world.join(b"worker", b"A")
    holds = [world.ask(client, Semaphore("s", 5)) for _ in range(5)]
    job = world.enqueue(client, Semaphore("s", 3))
    for _ in range(10):
        holds.append(world.ask(client, Semaphore("s", 5)))
        world.release(holds.pop(0))
        world.run()
    assert job.status == "running"


def test_a_request_for_several_that_states_a_lower_limit_is_not_starved(world):
    client = world.join(b"client")
    narrow = [world.ask(client, Semaphore("s", 5)) for _ in range(5)]
    wide = [world.ask(client, Semaphore("t", 6, 6)) for _ in range(2)]
    both = world.ask(client, Semaphore("s", 3), Semaphore("t", 6))
    for _ in range(6):
        narrow += [world.ask(client, Semaphore("s", 5)) for _ in range(5)]
        wide.append(world.ask(client, Semaphore("t", 6, 6)))
        for line in (narrow,) * 5 + (wide,):
            if line[0].token:
                world.release(line.pop(0))
    assert both.token


@pytest.mark.parametrize("wide", [Semaphore("wide", 2), Rate("wide", 2, 1)])
@pytest.mark.parametrize("narrow", [Lock, lambda name: Semaphore(name, 1)])
def test_jobs_that_are_stuck_on_a_narrow_resource_leave_the_wide_one_to_others(world, narrow, wide):
    client, _ = world.join(b"client"), world.join(b"worker", b"A")
    holds = [world.ask(client, narrow(name)) for name in "ab"]
    *stuck, free = (world.enqueue(client, narrow(name), wide) for name in "abc")
    world.run()
    assert world.model.running == [free]
    world.finish(free)
    for hold in holds:
        world.release(hold)
    world.tick(2 * SECOND)
    assert world.model.running == stuck


@pytest.mark.parametrize(
    ("heavy", "limit", "light"),
    [
        ([Semaphore("s", 4, 3)], 2, [Semaphore("s", 4)]),
        ([Semaphore("s", 1), Semaphore("wide", 1)], 0, [Semaphore("wide", 1)]),
        ([Semaphore("narrow", 1), Semaphore("s", 2)], 0, [Semaphore("narrow", 1)]),
    ],
)
def test_a_ready_job_that_becomes_too_heavy_blocks_nobody(world, heavy, limit, light):
    operator = world.join(b"operator")
    first = world.enqueue(operator, *heavy)
    world.set_limit(operator, b"ss", limit)
    second = world.enqueue(operator, *light)
    world.join(b"worker", b"A")
    world.run()
    assert world.model.running == [second]
    world.finish(second)
    world.set_limit(operator, b"ss", None)
    world.tick()
    assert world.model.running == [first]


def test_a_raised_limit_serves_an_older_waiter_that_was_too_heavy_first(world):
    client = world.join(b"client")
    world.set_limit(client, b"ss", 1)
    world.ask(client, Semaphore("s", 3))
    heavy, light = world.ask(client, Semaphore("s", 3, 2)), world.ask(client, Semaphore("s", 3))
    world.set_limit(client, b"ss", None)
    assert heavy.token and not light.token


def test_a_job_enqueued_by_name_does_not_overtake_on_its_key(world):
    worker = world.join(b"worker", b"A")
    first, second = (world.enqueue(worker, Lock("k")) for _ in range(2))
    late = world.enqueue(worker)
    world.run()
    world.reroute(late, Lock("k"))
    world.finish(first)
    assert world.model.running == [second]
