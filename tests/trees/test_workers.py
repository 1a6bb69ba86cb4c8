"""Trees on real workers, which are killed, and whose jobs are cancelled, half-way."""

import asyncio
import os
import signal
import time

import pytest

import coord
from coord import Group
from coord.flows.settings import name_set
from coord.protocol import ops, verdicts
from coord.protocol.replies import Delivery
from coord.session.steps import Op, ask
from coord.testing import job_context, run_jobs
from tests.support.waiting import until
from tests.trees import tasks
from tests.trees.tasks import SPREADS


def test_a_parent_frees_its_slot_and_keeps_its_lock_with_no_process_alive(forest):
    plan = {"calls": [["note", "a"], ["held", "b"]], "then": ["locked", "join"]}
    job, rival = forest.client.enqueue_many([tasks.holds_key.call(plan), tasks.locked.call("rival")])
    worker = forest.worker("--max-jobs", "1", COORD_LEASE=1)
    forest.await_start("b")
    info = job.info()
    assert (info.status, info.tree.waiting_for, info.progress[:2]) == ("waiting", "children", (1, 2))
    worker.kill_group()
    until(lambda: not forest.running(), "the lease to end")
    with pytest.raises(coord.Busy):
        forest.client.lock("key", wait=0).acquire()
    forest.open("b")
    forest.worker("--max-jobs", "1")
    assert job.result(30) < rival.result(30)
    assert forest.started() == ["a", "b", "b", "join", "rival"]


def test_a_chain_takes_constant_memory(forest):
    forest.worker()
    job, sizes = forest.client.enqueue(tasks.count_down.call(300, [290, 10])), []
    for step in ("step-290", "step-10"):
        forest.await_start(step)
        sizes.append({key: len(entries) for key, entries in forest.space.contents().items() if key != "state"})
        forest.open(step)
    assert sizes[0]["jobs"] == sizes[1]["jobs"] == 3 and sizes[0]["ended"] == sizes[1]["ended"] == 0
    assert job.result(30) == "lift-off"
    forest.forget(job)


def test_the_next_step_starts_in_the_call_that_reports_the_one_before_and_only_once(forest):
    driver = forest.client._driver

    def exchange(*reports):
        with driver.session.mutex:
            driver.session.submit(Op(*ops.report(reports)))
        return [Delivery(*row) for row in driver.run(ask(Op(*ops.claim(0))))[1]]

    job = forest.client.enqueue(tasks.count_down.call(1))
    driver.run(ask(Op(*ops.register(b"s", 2, 1, b"", name_set([b"trees.count_down"])))))
    [first] = exchange()
    step = ops.Order(b"", first.queue, first.task, False, first.spec, b"next", False, False)
    report = (first.id, first.token, *verdicts.continued({"call": step, "keep": 10**9, "keep_failed": 0}))
    sequence = driver.session.lease.sequence
    [second] = exchange(report)
    assert (second.body, driver.session.lease.sequence) == (b"next", sequence + 1)
    assert exchange(report) == exchange((second.id, second.token, *verdicts.done(b"\x07", 0))) == []
    assert job.result(0) == 7


@pytest.mark.parametrize("where", SPREADS)
def test_a_generator_is_streamed_and_is_all_or_none(forest, where):
    forest.worker()
    spread, client = SPREADS[where], forest.client
    cancelled = client.enqueue(spread.call(400, 0, 350))
    forest.await_start("generator")
    assert sum(b":" in field for field in forest.fields()) == 3, "its pages are in Redis already"
    assert client.enqueue(tasks.gather_async.call()).result(30) == [], "the event loop is free"
    assert cancelled.cancel()
    until(lambda: cancelled.status() == "cancelled")

    forest.open("generator")
    (forest.space.folder / "break").touch()
    with pytest.raises(coord.JobFailed, match="in the generator"):
        client.enqueue(spread.call(5, 300_000, 4)).result(30)
    assert client.enqueue(spread.call(350)).result(30) == list(range(350))
    assert client.enqueue(spread.call(2, 300_000)).result(30) == [b"x" * 300_000] * 2
    forest.forget(*(job for status in ("done", "failed", "cancelled") for job in client.jobs(status)))


def test_a_worker_that_dies_in_a_generator_leaves_no_pages(forest):
    forest.worker()
    job = forest.client.enqueue(SPREADS["thread"].call(400, 0, 350))
    os.kill(forest.await_start("generator"), signal.SIGKILL)
    forest.await_start("generator", times=2)
    forest.open("generator")
    assert job.result(30) == list(range(400))
    forest.forget(job)


@pytest.mark.parametrize("count", [150, 250], ids=["noticed in the report", "noticed at the next page"])
def test_a_job_whose_pages_were_lost_runs_again_and_spends_no_retry(forest, count):
    forest.worker()
    job = forest.client.enqueue(SPREADS["thread"].call(count, 0, 149))
    forest.await_start("generator")
    [stage] = [field[1:] for field in forest.fields() if field.startswith(b"Z")]
    forest.client._driver.run(ask(Op(*ops.close_stage(stage))))
    forest.open("generator")
    until(lambda: job.retry() or job.status() == "done")  # it may have been put off
    assert job.result(30) == list(range(count)) and job.info().failures == 0
    assert forest.started() == ["generator"] * 2


def test_cancel_ends_a_whole_tree_and_retry_takes_it_up_again(forest):
    forest.worker("--max-jobs", "1")
    calls = [["note", "a"], ["returns", ["held", "b"]], *(["echo", n] for n in range(700))]
    job = forest.client.enqueue(tasks.holds_key.call({"calls": calls, "otherwise": ["note", "otherwise"]}))
    forest.await_start("b")
    assert job.cancel()
    with pytest.raises(coord.JobFailed, match="was cancelled"):
        job.result(30)
    assert forest.space.resource("key") is None and not forest.client.jobs("waiting")
    forest.open("b")
    assert job.retry()
    assert job.result(30) == ["a", "b", *range(700)]
    assert forest.started() == ["a", "b", "b"]
    forest.forget(job)


def test_a_group_cannot_take_the_id_of_a_job_that_is_stopping(forest):
    forest.space.worker("tests.worker.tasks")
    job = forest.client.enqueue(coord.Call("gated", ["a"]), id="mine")
    forest.await_start("a")
    job.cancel()
    with pytest.raises(coord.Busy, match="until it has stopped"):
        forest.client.enqueue(Group([]), id="mine")
    forest.open("a")


def test_asyncio_enqueues_a_group(forest):
    async def main():
        client = forest.space.client(coord.aio.Client)
        return await (await client.enqueue(Group(map(tasks.echo.call, range(250))))).result(30)

    forest.worker()
    assert asyncio.run(main()) == list(range(250))


def test_progress_shows_its_last_value_while_the_job_is_busy(forest):
    forest.worker()
    jobs = forest.client.enqueue_many([tasks.counts.call(200_000), tasks.counts_in_child.call(200_000)])
    until(lambda: all(job.info().progress == (200_000, 200_000, "rows") for job in jobs), "the progress")
    forest.open("counted")
    assert [(job.result(30), job.info().progress) for job in jobs] == [(None, None)] * 2


@pytest.mark.parametrize("bad", [("1",), (None,), (-1,), (float("nan"),), (1, "2"), (1, 2, 3)])
def test_bad_progress_is_refused(forest, bad):
    with job_context(forest.client) as job, pytest.raises((TypeError, ValueError), match="must be"):
        job.progress(*bad)


def test_a_join_whose_children_redis_has_lost_does_not_take_them_for_none(forest):
    driver = forest.client._driver
    driver.run(ask(Op(*ops.register(b"s", 1, 1, b"", name_set([b"trees.gather"])))))
    token = int(time.time() - 10) * 10**6  # from before this namespace began
    join = Delivery(b"jjoin", token, b"default", b"trees.gather", body=tasks.gather.call()._body, created=token)
    assert driver.run(ask(Op(*ops.adopt(join._replace(parent=b"jgone", tree=b"1f", children=3), b"s", False))))
    driver.run(ask(Op(*ops.report([(join.id, token, *verdicts.RETURNED)]))))
    driver.run(ask(Op(*ops.claim(False))))
    run_jobs(forest.client)
    with pytest.raises(coord.JobFailed, match="JobNotFound"):
        forest.client.job("join").result(0)


@pytest.mark.parametrize(("number", "status"), [(0, "done"), (1, "running"), (2, "scheduled")])
def test_no_enqueue_takes_a_child_from_its_tree(forest, number, status):
    client = forest.client
    forest.worker()
    job = client.enqueue(Group([tasks.note.call("a"), tasks.held.call("b"), tasks.note.call("c").options(delay=3600)]))
    until(lambda: job.info().progress.done == 1, "a to end")
    forest.await_start("b")
    [late] = client.jobs(status="scheduled")
    child = client.job(f"{late.id.removesuffix('.2')}.{number}")
    assert child.status() == status
    call = coord.Call(child.info().task, ["other"])
    for work, options in ((call, {"debounce": 0}), (call, {}), (Group([]), {})):
        with pytest.raises(coord.IdInUse, match="child of a group"):
            client.enqueue(work, id=child.id, **options)
    late.cancel()
    forest.open("b")
    with pytest.raises(coord.JobFailed, match=f"its child '{late.id}' .* was cancelled"):
        job.result(30)
    assert sorted(forest.started()) == ["a", "b"]
    forest.forget(job)


@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize("parent", ["spends", "spends_with_key"])
def test_a_retried_parent_spends_its_rate_only_once(forest, parent, nested):
    forest.space.keep("rates")
    forest.worker()
    plan = [parent, {"calls": [["flaky", "a"]], "then": ["held", "join"]}]
    job = forest.client.enqueue(tasks.returns.call(plan) if nested else tasks.build(plan))
    with pytest.raises(coord.JobFailed, match="KeyError"):
        job.result(30)
    forest.open("a")
    assert job.retry()
    forest.await_start("join")
    assert forest.client.lock("key").locked() == (parent == "spends_with_key")
    forest.open("join")
    assert job.result(30) == "join"
    assert forest.space.resource("once", "rate").used == 1
