"""Control over what waits: debounce, expiry and max_waiting."""

import pytest

from coord import Lock, Rate, Semaphore
from tests.model.network import TERM
from tests.model.requests import Tree
from tests.model.rig import SECOND


@pytest.fixture
def worker(world):
    return world.join(b"worker", b"A")


def update(world, client, **options):
    return world.enqueue(client, Lock("k"), id=b"jsame", debounce=SECOND, **options)


def test_only_the_last_of_a_run_of_updates_starts_and_after_the_whole_delay(world, worker):
    updates = []
    for _ in range(5):
        world.tick(SECOND // 2)
        updates.append(update(world, worker))
    last = world.rig.now
    world.tick(2 * SECOND)
    assert [job.status for job in updates] == [*4 * ["gone"], "running"]
    assert updates[-1].started == pytest.approx(last + SECOND, abs=SECOND // 10)


def test_updates_put_a_job_off_for_no_longer_than_max_delay(world, worker):
    first = world.rig.now
    for _ in range(10):
        update(world, worker, max_delay=2 * SECOND)
        world.tick(SECOND // 3)
    [job] = world.model.running
    assert job.started == pytest.approx(first + 2 * SECOND, abs=SECOND // 10)


@pytest.mark.parametrize("ending", ["done", "failed", "retry", "returned", "lease", "tree"])
def test_updates_during_a_run_are_followed_by_exactly_one_however_it_ends(world, ending):
    client, worker = world.join(b"client"), world.join(b"worker", b"A")
    job = update(world, client)
    world.tick(2 * SECOND)
    *_, newest = (update(world, client) for _ in range(3))
    world.fail_over(True, worker)
    if ending == "lease":
        world.disconnect(worker, dies=True)
        world.join(b"other", b"B")
    elif ending == "tree":
        world.finish(job, Tree(then=world.job()))
        world.tick(2 * SECOND)
        world.finish(job.tree.step)
    else:
        world.finish(job, ending)
    world.tick(2 * TERM)
    assert list(world.model.live.values()) == world.model.running == [newest]


def test_an_update_leaves_the_lines_in_which_the_last_one_stood(world, worker):
    hold = world.ask(worker, Semaphore("s", 1))
    world.enqueue(worker, Lock("k"), Semaphore("s", 1), id=b"jsame", debounce=SECOND)
    world.tick(2 * SECOND)
    newest = update(world, worker)
    world.release(hold)
    world.tick(2 * SECOND)
    assert newest.status == "running"


@pytest.mark.parametrize("obstacle", [Lock("k"), Semaphore("s", 1), Rate("r", 1, 3)], ids=type)
def test_a_job_that_expires_in_a_line_gives_its_place_to_the_next(world, worker, obstacle):
    hold = world.ask(worker, obstacle)
    late, patient = world.enqueue(worker, obstacle, expires=SECOND), world.enqueue(worker, obstacle)
    world.tick(SECOND + SECOND // 10)
    assert late.status == "cancelled"
    world.release(hold)
    world.tick(3 * SECOND)
    assert (late.started, patient.status) == (0, "running")


def test_more_jobs_expire_at_once_than_one_call_can_end_and_none_starts(world):
    client = world.join(b"client")
    jobs = [world.enqueue(client, expires=SECOND - 100 * i) for i in range(700)]
    world.rig.now += SECOND
    world.claim(world.join(b"worker", b"A"))
    world.tick()
    assert {(job.status, job.started) for job in jobs} == {("cancelled", 0)}


def test_a_job_that_has_started_does_not_expire_while_it_waits_for_a_retry(world, worker):
    job = world.enqueue(worker, expires=SECOND)
    world.tick()
    world.finish(job, "retry", delay=2 * SECOND)
    world.tick(3 * SECOND)
    assert job.status == "running"


def test_a_queue_takes_so_many_waiting_jobs_of_each_tenant(world):
    client = world.join(b"client")
    world.set_queue(client, b"p", max_waiting=2)
    for tenant in (b"acme", b"", b"bolt"):
        assert [world.enqueue(client, tenant=tenant).verdict for _ in range(3)] == [True, True, b"busy"]
    assert world.enqueue(client, queue=b"q").verdict is True
    world.join(b"worker", b"A", (b"x",), 1)
    world.tick()
    [running] = world.model.running
    assert [world.enqueue(client, tenant=running.tenant).verdict for _ in range(2)] == [True, b"busy"]


def test_a_request_is_refused_at_once_if_so_many_wait(world):
    client = world.join(b"client")
    hold, *waiters, refused = (world.ask(client, Lock("k"), max_waiting=2) for _ in range(4))
    assert refused.busy.waiting == 2
    world.release(hold)
    assert waiters[0].token
    assert not world.ask(client, Lock("k"), max_waiting=2).busy
