"""A job whose code has stopped gets the right ending, whatever goes wrong in judging it."""

import pytest

import coord

AWKWARD = """
import logging, os, sys
import coord

class Broken(logging.Handler):
    def emit(self, record):
        raise ConnectionError("the error tracker is down")

class Opaque(Exception):
    def __getattribute__(self, name):
        raise RuntimeError("no attributes")

class Exiting(Exception):
    __notes__ = property(lambda self: sys.exit(1))

class Later(coord.Postpone):
    def __init__(self): ...

def unsendable():
    return memoryview(b"abcd")[::2]

def unloggable():
    logging.getLogger("coord").addHandler(Broken(logging.WARNING))
    raise KeyError("the real cause")

def opaque():
    raise Opaque

def opaque_cause():
    raise KeyError("the real cause") from Opaque()

def exiting():
    raise Exiting

def no_delay():
    raise Later

def hidden():
    return opaque_on_loop()

def bad_backoff():
    raise KeyError("the real cause")

def closed_output():
    sys.stdout.close()
    raise KeyError("the real cause")

@coord.task(lock="k")
async def opaque_on_loop():
    raise Opaque

@coord.task(lock="k", process=True, max_deliveries=1)
def dying():
    os._exit(1)

options = {"lock": "k", "retries": 1, "backoff": 0, "process": os.environ["IN_CHILD"] == "True"}
for function in (unsendable, unloggable, opaque, opaque_cause, exiting, no_delay, hidden, closed_output):
    coord.task(function, **options)
coord.task(bad_backoff, **options | {"backoff": sys.exit})
"""
CAUSES = {
    "unsendable": "BufferError",
    "opaque": "Opaque",
    "opaque_cause": "KeyError",
    "opaque_on_loop": "Opaque",
    "exiting": "Exiting",
    "no_delay": "Later",
    "hidden": "must be async too",
    "bad_backoff": "the real cause.*backoff raised",
    "closed_output": "the real cause",
    "unloggable": "the real cause",
    "dying": "died on 1 deliveries",  # and by now the worker's log raises
}


@pytest.mark.parametrize("in_child", [False, True])
def test_the_job_fails_and_frees_its_key(fleet, in_child):
    worker = fleet.app(AWKWARD, IN_CHILD=in_child)
    for task, cause in CAUSES.items():
        with pytest.raises(coord.JobFailed, match=cause):
            fleet.enqueue(task).result(15)
        assert not fleet.client.lock("k").locked()
    assert "another starts" not in worker.log
    assert "failed, and runs again in 0.0 s: Opaque" in worker.log


SLOW = """
import asyncio, time
import coord

@coord.task(timeout=0.2)
async def blocks(ending):
    time.sleep(0.3)
    if ending == "check":
        coord.aio.current_job().check()
        print("passed its check")
    if ending == "postpone":
        raise coord.Postpone(600)

@coord.task
async def hog():
    time.sleep(1.2)

@coord.task(timeout=1)
async def quick():
    await asyncio.sleep(0.001)
    return "in time"

@coord.task(timeout=0.2, process=False)
def in_thread():
    time.sleep(0.3)
"""


@pytest.mark.parametrize("ending", ["return", "check", "postpone"])
def test_a_job_that_blocks_the_loop_past_its_timeout_fails(fleet, ending):
    worker = fleet.app(SLOW)
    with pytest.raises(coord.JobFailed, match=r"TimeoutError.*timeout of 0\.2 s"):
        fleet.enqueue("blocks", ending).result(15)
    assert "passed its check" not in worker.log


def test_a_timeout_counts_from_the_jobs_own_start_whoever_blocks_the_loop(fleet):
    _, quick, in_thread = map(fleet.enqueue, ["hog", "quick", "in_thread"])
    fleet.app(SLOW, "--max-jobs", 3)
    assert quick.result(15) == "in time"
    with pytest.raises(coord.JobFailed, match="TimeoutError"):
        in_thread.result(15)


GROUPS = """
import asyncio
import coord

ERRORS = {"soon": coord.Postpone(0), "late": coord.Postpone(600), "os": OSError("disk"), "key": KeyError("gone")}

async def throw(what):
    raise ExceptionGroup("inner", [ERRORS[name] for name in what]) if isinstance(what, list) else ERRORS[what]

@coord.task(retries=1, retry_on=OSError, backoff=0)
async def grouped(errors):
    if coord.aio.current_job().attempt == 1:
        async with asyncio.TaskGroup() as group:
            for what in errors:
                group.create_task(throw(what))
"""


def test_a_group_whose_leaves_all_match_is_a_match(fleet):
    fleet.app(GROUPS, "--max-jobs", 1)
    for errors, failures in [(["soon"], 0), (["soon", ["soon"]], 0), (["os", ["os"]], 1), (["soon", "os"], 1)]:
        job = fleet.enqueue("grouped", errors)
        job.result(15)
        assert (job.info().attempts, job.info().failures) == (2, failures)
    longest = fleet.enqueue("grouped", ["soon", "late"])
    for errors in (["os", "key"], ["soon", ["key"]]):
        job = fleet.enqueue("grouped", errors)
        with pytest.raises(coord.JobFailed):
            job.result(15)
        assert job.info().attempts == 1
        assert "KeyError: 'gone'" in job.info().error
    assert longest.status() == "scheduled"
    longest.cancel()


DEPLOY = """
import coord

@coord.task(retries=2, backoff=0)
def in_thread(PARAMETERS): return order + 1

@coord.task(retries=2, backoff=0)
async def on_loop(PARAMETERS): return order + 1

@coord.task(retries=2, backoff=0, process=True)
def in_child(PARAMETERS): return order + 1
"""


def test_arguments_that_no_longer_fit_fail_once_and_run_after_a_fix(fleet):
    worker = fleet.app(DEPLOY.replace("PARAMETERS", "order, region"), PYTHONDONTWRITEBYTECODE=1)
    jobs = [fleet.enqueue(task, 1) for task in ("in_thread", "on_loop", "in_child")]
    for job in jobs:
        with pytest.raises(coord.JobFailed, match=r"do not fit.*region"):
            job.result(15)
        assert job.info().attempts == 1
    own_error = fleet.enqueue("in_thread", "text", "eu")
    with pytest.raises(coord.JobFailed, match="concatenate"):
        own_error.result(15)
    assert own_error.info().attempts == 3
    worker.stop()
    fleet.app(DEPLOY.replace("PARAMETERS", "order, region=None"))
    assert [job.retry() and job.result(15) for job in jobs] == [2, 2, 2]
