"""Jobs that cannot run keep nothing from those that can."""

import pytest

import coord
from tests.support.waiting import until
from tests.worker import tasks
from tests.worker.tenant_tasks import API, POOL, permitted, rated, second_time, wide

MODULE = "tests.worker.tenant_tasks"


def test_a_backlog_with_no_slot_keeps_no_permit_and_no_lock(fleet):
    client = fleet.client
    jobs = client.enqueue_many(wide.call("backlog", n) for n in range(200))
    fleet.space.worker(MODULE, "--server", "A", "--max-jobs", 2, "--queues", "default")
    fleet.await_start("backlog", times=2)
    with client.semaphore("wide", 20, weight=18, wait=0), client.lock("key:2", "key:199", wait=0):
        pass
    fleet.space.worker(MODULE, "--server", "B", "--queues", "other")
    fleet.open("other")
    assert client.enqueue(wide.call("other", 2), queue="other").result(30) == ("B", 1)
    fleet.open("backlog")
    for job in jobs:
        job.result(30)


@pytest.mark.parametrize(("known", "need"), [(permitted, POOL), (rated, API)])
def test_jobs_that_no_worker_knows_hold_up_nobody(fleet, known, need):
    fleet.space.keep("rates")
    unknown = coord.task(lambda: None, name=f"unknown_{known.name}", needs=[need])
    stuck = fleet.client.enqueue_many([unknown.call()] * 50)
    fleet.space.worker(MODULE)
    for job in fleet.client.enqueue_many([known.call("a")] * 6):
        job.result(30)
    assert all(job.cancel() for job in stuck)


def test_the_oldest_job_of_a_capped_queue_starts_though_its_worker_is_always_busy(fleet):
    source = "import asyncio, coord\n@coord.task(name={!r})\nasync def job():\n    await asyncio.sleep({})\n"
    client = fleet.client
    fleet.space.keep("everything")
    client.set_queue("capped", maximum=1)
    for name, seconds in (("rare", 0.03), ("common", 0.005)):
        (fleet.space.folder / f"{name}.py").write_text(source.format(name, seconds))
        fleet.space.worker(name, "--server", name, "--max-jobs", 1 if name == "rare" else 4)
    client.enqueue_many([coord.Call("rare", queue="own")] * 2000)
    client.set_queue("capped", paused=True)
    oldest = client.enqueue(coord.Call("rare", queue="capped"), priority=1)
    client.enqueue_many([coord.Call("common", queue="capped")] * 2000, priority=1)
    client.set_queue("capped", paused=False)
    oldest.result(30)
    started = oldest.info().started_at
    assert sum(job.listed.started_at < started for job in client.jobs(status="done", queue="capped")) < 30


@pytest.mark.parametrize(("how", "keeps_place"), [("retry", True), ("keep_place", True), ("postpone", False)])
@pytest.mark.parametrize("tenant", [None, "acme"])
def test_a_job_that_runs_again_keeps_its_place_unless_it_gives_it_up(fleet, how, keeps_place, tenant):
    fleet.open("backlog")
    calls = [second_time.call("again", how), *[tasks.gated.call("backlog")] * 20]
    jobs = fleet.client.enqueue_many(calls, tenant=tenant)
    fleet.space.worker(MODULE, "--max-jobs", 1)
    until(lambda: len(fleet.started()) == 22)
    assert fleet.started().index("again", 1) == (1 if keeps_place else 21)
    for job in jobs:
        job.result(30)
