"""Ways in which a backlog, or work that nobody can do, might keep others waiting."""

import pytest

from coord import Lock, Rate, Semaphore
from tests.model.reference import OFFER
from tests.model.rig import SECOND
from tests.model.roster import OVERTAKEN

SHARED = [Semaphore("s", 20), Lock("k"), Rate("r", 60, 1)]


def work(world, seconds, per_second=10):
    for _ in range(int(per_second * seconds)):
        for job in world.model.running[:1]:
            world.finish(job)
        world.tick(SECOND // per_second)


@pytest.mark.parametrize("wanted", SHARED, ids=type)
@pytest.mark.parametrize("who", ["client", "job"])
def test_a_backlog_that_has_no_slots_keeps_nothing_from_others(world, wanted, who):
    client, _, _ = world.join(b"client"), world.join(b"busy", b"A", (b"x",)), world.join(b"other", b"B", (b"y",))
    world.enqueue_many(client, [world.job(), *(world.job(wanted) for _ in range(150))])
    work(world, 0.2, per_second=40)
    late = world.ask(client, wanted) if who == "client" else world.enqueue(client, wanted, queue=b"q", task=b"y")
    work(world, 1, per_second=40)
    assert late.token if who == "client" else late.started


@pytest.mark.parametrize("wanted", [Semaphore("s", 2), Rate("r", 2, 1)], ids=type)
def test_jobs_that_no_worker_knows_hold_up_nobody(world, wanted):
    worker = world.join(b"worker", b"A")
    world.enqueue_many(worker, [world.job(wanted, task=b"unknown") for _ in range(50)])
    known = world.enqueue(worker, wanted)
    world.tick(SECOND // 5)
    assert known.status == "running"
    assert world.ask(worker, wanted, wait=False).token


@pytest.mark.parametrize(
    ("processes", "maximum", "tenant"), [(1, 1, b""), (2, 1, b""), (1, 1, b"acme"), (1, 0, b"acme")]
)
def test_a_queues_oldest_job_starts_on_a_busy_worker(world, processes, maximum, tenant):
    """A capped queue's slot and the worker's are never free at the same moment, unless one is kept.

    With tenants, the other worker takes all the queue's turns.
    """
    other = world.join(b"other", b"B", (b"y",), 1)
    for i in range(processes):
        world.join(b"busy%d" % i, b"A", (b"x",), processes)
    world.set_queue(other, b"q", maximum=maximum)
    for _ in range(processes):
        world.enqueue(other)
        world.run()
    oldest = world.enqueue(other, queue=b"q", tenant=tenant)
    world.enqueue_many(other, [world.job() for _ in range(60)])
    younger = world.enqueue_many(other, [world.job(queue=b"q", task=b"y", tenant=tenant) for _ in range(30)])
    world.tick()
    for _ in range(2 * OVERTAKEN):
        for task in (b"y", b"x"):
            for job in [job for job in world.model.running if job.task == task][:1]:
                world.finish(job)
            world.tick()
    assert oldest.started
    assert sum(0 < job.started < oldest.started for job in younger) <= OVERTAKEN + 1


def test_a_queue_whose_first_job_must_wait_still_takes_turns_with_the_others(world):
    worker = world.join(b"worker", b"A", (b"x",), 1)
    world.join(b"full", b"B", (b"y",))
    world.set_server(worker, b"B", 0)
    world.enqueue(worker, queue=b"q", task=b"y", tenant=b"acme")
    queues = [world.enqueue_many(worker, [world.job(queue=name) for _ in range(20)]) for name in (b"q", b"p")]
    work(world, 2)
    assert [sum(bool(job.started) for job in jobs) for jobs in queues] == [10, 10]


@pytest.mark.parametrize("wanted", [[], [Lock("k")], [Semaphore("s", 1)]], ids=str)
@pytest.mark.parametrize("how", ["retry", "keep place"])
def test_a_job_that_runs_again_keeps_its_place(world, wanted, how):
    worker = world.join(b"worker", b"A", (b"x",), 1)
    first, *_ = world.enqueue_many(worker, [world.job(*wanted) for _ in range(30)])
    world.tick()
    world.finish(first, how, delay=SECOND // 4)
    work(world, 0.4)
    assert first.status == "running"


def test_a_job_that_is_postponed_goes_to_the_back(world):
    worker = world.join(b"worker", b"A", (b"x",), 1)
    first, *others = world.enqueue_many(worker, [world.job() for _ in range(5)])
    world.tick()
    world.finish(first, "postpone")
    work(world, 0.4)
    assert [job.status for job in (*others, first)] == [*4 * ["done"], "running"]


@pytest.mark.parametrize("wanted", [Lock("k"), Semaphore("s", 1)], ids=type)
def test_a_backlog_that_has_lost_its_slots_holds_up_a_client_once(world, wanted):
    client, _ = world.join(b"client"), world.join(b"worker", b"A")
    hold = world.ask(client, wanted)
    world.enqueue_many(client, [world.job(wanted) for _ in range(50)])
    world.tick()
    world.set_server(client, b"A", 0)
    waiter, freed = world.ask(client, wanted), world.rig.now
    world.release(hold)
    work(world, 1)
    assert waiter.token == pytest.approx(freed + OFFER, abs=SECOND // 10)
    world.release(waiter)
    assert world.ask(client, wanted, wait=False).token


def unknown_tasks(world, client, count):
    world.enqueue_many(client, [world.job(task=b"unknown%d" % i) for i in range(count)])


def paused_queues(world, client, count):
    for i in range(count):
        world.set_queue(client, b"paused%d" % i, paused=True)
    world.enqueue_many(client, [world.job(queue=b"paused%d" % i) for i in range(count)])


def idle_workers(world, client, count):
    for i in range(count // 4):
        world.claim(world.join(b"idle%d" % i, b"server%d" % i, (b"y",)))
    world.enqueue(client, task=b"unknown")


@pytest.mark.parametrize("clutter", [unknown_tasks, paused_queues, idle_workers])
def test_what_cannot_run_does_not_make_other_jobs_cost_more(make_world, clutter):
    def cost(count):
        world = make_world()
        worker = world.join(b"worker", b"A", (b"x",))
        clutter(world, worker, count)
        for _ in range(3):  # the first rounds find out what cannot run
            before = world.rig.cost
            job = world.enqueue(worker)
            world.run()
            world.finish(job)
            world.run()
        return world.rig.cost - before

    assert cost(600) <= 2 * cost(4), "a job costs more"
