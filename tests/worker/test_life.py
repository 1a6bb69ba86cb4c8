"""A job's life: results, retries, timeouts, cancellation and expiry."""

import json
from datetime import UTC, datetime, timedelta

import pytest

import coord
from tests.support.waiting import until
from tests.worker import tasks
from tests.worker.conftest import alive


def test_retries_stop_at_success_at_their_number_or_at_another_error(fleet):
    fleet.worker()
    calls = [("a", 2), ("b", 3), ("c", 1, "KeyError"), ("d", 1, "SystemExit")]
    lucky, *failing = fleet.client.enqueue_many(tasks.flaky.call(*call) for call in calls)
    assert lucky.result(30) == 3
    for job, error in zip(failing, ("OSError", "KeyError", "SystemExit"), strict=True):
        with pytest.raises(coord.JobFailed, match=f"(?s){error}.*in _flaky"):
            job.result(30)
    assert sorted(fleet.started()) == list("aaabbbcd")


def test_later_jobs_wait_out_the_retries_of_an_ordered_one_only(fleet):
    fleet.worker()
    fleet.client.enqueue_many([tasks.ordered.call("a", 2), tasks.ordered.call("b", 0)])[1].result(30)
    retrying, later = fleet.client.enqueue_many([tasks.unordered.call("c", 1), tasks.unordered.call("d", 0)])
    later.result(30)
    assert fleet.started() == list("aaabcd")
    assert retrying.cancel()


def test_postponing_spends_no_retry(fleet):
    fleet.worker()
    assert fleet.client.enqueue(tasks.postponing.call(), id="p", meta={"by": 1}).result(30) == ("p", {"by": 1}, 3)


def test_a_scheduled_job_stays_in_redis_and_runs_once_at_its_time(fleet):
    for _ in range(3):
        fleet.worker(COORD_LEASE=3600)
    due = datetime.now(UTC) + timedelta(seconds=1)
    far, near = (fleet.client.enqueue(tasks.echo.call(0), at=at) for at in (due + timedelta(days=5), due))
    near.result(30)
    assert near.info().ended_at >= due
    assert (near.info().attempts, far.status(), fleet.running()) == (1, "scheduled", 0)
    far.cancel()


@pytest.mark.parametrize("way", ["loop", "child"])
def test_a_timeout_stops_the_code(fleet, way):
    fleet.worker()
    job = fleet.client.enqueue(tasks.TIMED[way].call("a", "k"))
    with pytest.raises(coord.JobFailed, match=r"timeout of 0\.5 s"):
        job.result(30)
    assert fleet.events("end") if way == "loop" else not any(alive(pid) for *_, pid in fleet.events())


def test_a_thread_past_its_timeout_keeps_its_slot_and_keys_visibly(fleet, space):
    worker = fleet.worker()
    job = fleet.client.enqueue(tasks.TIMED["thread"].call("a", "k"))
    worker.said("keeps its slot and keys until its thread ends")
    assert (job.status(), fleet.running(), space.resource("key:k").holders[0].id) == ("running", 1, job.id)
    fleet.open("a")
    with pytest.raises(coord.JobFailed, match="TimeoutError"):
        job.result(30)


@pytest.mark.parametrize("way", tasks.WAYS)
def test_cancelling_a_running_job_frees_its_key_once_its_code_has_stopped(fleet, space, way):
    worker = fleet.worker(COORD_LEASE=3600)
    first, second = fleet.client.enqueue_many(tasks.WAYS[way].call(name, "k") for name in "ab")
    pid = fleet.await_start("a")
    assert first.cancel()
    if way == "thread":
        worker.said("cancelled")
        assert (first.status(), second.status()) == ("running", "waiting")
        fleet.open("a")
    fleet.await_start("b")
    assert not alive(pid) if way == "child" else fleet.events()[1][:2] == ("end", "a")
    assert (first.status(), fleet.running(), space.resource("key:k").used) == ("cancelled", 1, 1)
    fleet.open("b")
    second.result(30)


def test_check_raises_on_cancellation(fleet):
    fleet.worker()
    job = fleet.client.enqueue(tasks.checking.call())
    fleet.await_start("checking")
    job.cancel()
    with pytest.raises(coord.JobFailed, match="cancelled"):
        job.result(30)


def test_a_killed_child_takes_its_own_processes_and_locks_with_it(fleet):
    fleet.worker(COORD_LEASE=3600)
    job = fleet.client.enqueue(tasks.with_helper.call())
    helper = int(until(lambda: fleet.events("helper"))[0][1])
    job.cancel()
    fleet.client.lock("extra", wait=30).acquire().release()
    until(lambda: not alive(helper))


def test_children_are_reused(fleet):
    fleet.worker()
    assert len({fleet.client.enqueue(tasks.child_pid.call()).result(30) for _ in range(3)}) == 1


def test_what_cannot_be_decoded_or_encoded_fails_with_the_cause_and_harms_no_other(fleet):
    fleet.worker()
    garbled = tasks.echo.call(1)
    garbled._body = b"\xc1"
    calls = [garbled, tasks.unsendable.call(), coord.Call("in_thread", [1, 2, 3]), tasks.echo.call("fine")]
    *bad, good = fleet.client.enqueue_many(calls)
    for job, cause in zip(bad, ("cannot be decoded", "the result.*object", "too many positional"), strict=True):
        with pytest.raises(coord.JobFailed, match=cause):
            job.result(30)
    assert good.result(30) == "fine"


def test_ended_jobs_expire_with_no_janitor_and_leave_the_worker(fleet, space):
    jobs = fleet.client.enqueue_many(tasks.brief.call(n % 1000 == 0) for n in range(20_000))
    fleet.worker("--max-jobs", 32, COORD_LEASE=3)
    until(lambda: not fleet.client.snapshot().queues, timeout=90)
    until(lambda: not any(b"Error" in row for row in space.redis.hvals(space.keys.jobs)))
    assert (fleet.client.jobs(), fleet.running()) == ([], 0)
    with pytest.raises(coord.JobNotFound):
        jobs[0].status()


@pytest.mark.parametrize("way", tasks.WAYS)
def test_hooks_run_where_the_job_runs(fleet, way):
    fleet.open("a")
    fleet.worker(TEST_HOOKS=1)
    fleet.client.enqueue(tasks.WAYS[way].call("a", "k"), meta={"name": "m"}).result(30)
    there = [(kind, name) for kind, name, pid in fleet.events() if pid == fleet.await_start("a")]
    assert there == [("hook", "start"), ("before", "m"), ("start", "a"), ("end", "a"), ("after", "m")]


@pytest.mark.parametrize("task", [tasks.own_key, tasks.own_key_in_child])
def test_a_job_and_its_own_key(fleet, space, task):
    fleet.worker()
    assert fleet.client.enqueue(task.call()).result(30) == [True, "Deadlock", "Deadlock", "ValueError"]
    assert space.resource("extra") is None


def test_log_lines_carry_the_job(fleet):
    worker = fleet.worker("--log-format", "json")
    fleet.client.enqueue(tasks.echo.call("x"), id="j1").result(30)
    (line,) = [line for line in map(json.loads, worker.log.splitlines()) if line["logger"] == "shop"]
    assert (line["job_id"], line["task"], line["message"]) == ("j1", tasks.echo.name, "echoing\nx")


@pytest.mark.parametrize("process", [False, True])
def test_a_failure_is_logged_by_its_type_though_the_app_has_set_up_logging(fleet, process):
    worker = fleet.app(
        "import logging.config, coord\n"
        "logging.config.dictConfig({'version': 1})\n"
        f"@coord.task(process={process})\n"
        "def parse(): compile('x y', 'f.py', 'exec')\n"
    )
    job = fleet.enqueue("parse")
    worker.said("failed: SyntaxError: invalid syntax")
    assert until(lambda: job.info().error).startswith("SyntaxError: invalid syntax")


def test_text_in_a_log_line_stays_text(fleet):
    worker = fleet.worker()
    fleet.client.enqueue(tasks.echo.call("\x1b[2J"), id="j1").result(30)
    assert f"[{tasks.echo.name} j1]: echoing\n  \\x1b[2J" in worker.log


def test_a_retry_by_hand_ends_a_backoff_and_the_ended_job_has_its_times(fleet):
    fleet.worker()
    job = fleet.client.enqueue(tasks.unordered.call("a", 1))
    until(lambda: job.status() == "scheduled")
    assert job.retry()
    assert job.result(30) == 2
    info = job.info()
    assert info.enqueued_at < info.started_at <= info.ended_at
    assert info.failures == 1
