"""The worker that can start a job is woken, and is left the slot."""

import pytest

from coord import Semaphore
from tests.model.rig import SECOND


@pytest.fixture(params=["server", "queue"])
def older(world, request):
    """A job that only an idle worker can run, while another has both slots and a backlog of younger jobs."""
    busy = world.join(b"busy", b"A", (b"x",))
    world.join(b"other", b"A" if request.param == "server" else b"B", (b"y",))
    if request.param == "queue":
        world.set_queue(busy, b"p", maximum=2)
    for _ in range(2):
        world.enqueue(busy)
    world.run()
    job = world.enqueue(busy, task=b"y")
    for _ in range(2, 20):
        world.enqueue(busy)
    return job


@pytest.mark.parametrize("reports", [1, 5])
def test_a_slot_stays_free_for_an_older_job_however_often_a_busy_worker_claims_first(world, older, reports):
    for _ in range(reports):
        world.finish(world.model.running[0])
        assert len(world.model.running) == 1
    world.run()
    assert older.status == "running"
    assert len(world.model.running) == 2


def test_a_slot_is_taken_back_from_a_worker_that_does_not_come(world, older):
    world.finish(world.model.running[0])
    world.rig.now += 2 * SECOND
    world.finish(world.model.running[0])
    assert [job.task for job in world.model.running] == [b"x", b"x"]


def test_no_slot_is_left_to_a_worker_whose_connection_has_closed(world, older):
    world.disconnect(world.clients[1])
    world.finish(world.model.running[0])
    assert [job.task for job in world.model.running] == [b"x", b"x"]


def test_the_one_worker_that_knows_a_task_is_found_behind_hundreds_that_do_not(world):
    for i in range(300):
        world.claim(world.join(b"a%d" % i, b"A", (b"x",)))
    world.claim(last := world.join(b"z", b"Z", (b"y",)))
    job = world.enqueue(world.clients[0], task=b"y")
    assert last.woken
    world.claim(last)
    assert job.status == "running"


def fill_lanes(world, count):
    client = world.join(b"client")
    world.enqueue_many(client, [world.job(queue=b"queue%d" % i, task=b"unknown") for i in range(count)])
    return client


def test_idle_workers_come_to_rest_behind_more_lanes_than_one_call_can_search(world):
    client = fill_lanes(world, 700)
    workers = [world.join(name, name) for name in (b"A", b"B", b"C")]
    world.run()
    assert max(worker.sequence for worker in workers) < 20
    for _ in range(6):
        world.enqueue(client)
    world.run()
    assert len(world.model.running) == 6


def test_a_dedicated_queue_behind_those_lanes_wakes_its_server(world):
    client = fill_lanes(world, 700)
    for name in (b"A", b"B"):
        world.join(name, name)
    world.set_queue(client, b"p", servers=[b"B"], paused=True)
    job = world.enqueue(client)
    world.run()
    world.set_queue(client, b"p", paused=False)
    world.run()
    assert job.status == "running"


@pytest.mark.parametrize("wanted", [[], [Semaphore("s", 1)]], ids=str)
def test_a_worker_that_is_woken_and_does_not_come_is_passed_over(world, wanted):
    client, *workers = world.join(b"client"), *(world.join(name, name) for name in (b"A", b"B", b"C"))
    world.run()
    job, began = world.enqueue(client, *wanted), world.rig.now
    [frozen] = [worker for worker in workers if worker.woken]
    frozen.alive = False  # and still subscribed
    world.run(SECOND)
    assert job.started == pytest.approx(began + SECOND // 2, abs=SECOND // 10)
