"""What a job shares with its worker and with the next job, and what it does not."""

import signal

import pytest

import coord
from tests.support.waiting import until
from tests.worker.conftest import alive

APP = """
import asyncio, atexit, contextvars, decimal, gc, logging, os, subprocess, sys, time, weakref
import coord

gc.disable()
decimal.getcontext().prec = 10
setting = contextvars.ContextVar("setting", default="unset")
steps, large = [], weakref.WeakSet()
handler = logging.StreamHandler(sys.stdout)
handler.setFormatter(logging.Formatter("own: {job_task} {job_id} {message}", style="{"))
logging.getLogger("shop").addHandler(handler)

class Large: ...

@coord.on_worker_start
def first():
    steps.append(asyncio.run(asyncio.sleep(0, "def")))
    setting.set("by def")

@coord.on_worker_start
async def second():
    steps.append(setting.get())
    setting.set("by hooks")
    steps.append(asyncio.get_running_loop())

def meddle():
    found = decimal.getcontext().prec, setting.get()
    decimal.getcontext().prec = 3
    setting.set("by a job")
    return found

def write_log():
    logging.getLogger("shop").info("plain")
    logging.getLogger("shop").info("extra", extra={"job_id": 1, "job_task": "mine"})

def run(name):
    return globals()[name]()

coord.task(run, name="app.in_thread")
coord.task(run, name="app.in_child", process=True)

@coord.task
async def on_loop(name):
    return run(name)

async def hooks():
    return *steps[:2], steps[2] is asyncio.get_running_loop()

coord.task(hooks)
coord.task(hooks, name="app.hooks_in_child", process=True)

def at_exit():
    atexit.register(print, "saved at exit")
    return subprocess.Popen(["sleep", "600"]).pid

def stuck_at_exit():
    atexit.register(time.sleep, 600)
    return os.getpid()

@coord.task(timeout=0.1)
async def hoard(ending):
    large.add(local := Large())
    coord.aio.current_job()
    if ending == "raise":
        raise KeyError
    await asyncio.sleep(600)

def count_large():
    return len(large)
"""
WAYS = ["in_thread", "on_loop", "in_child"]


def test_each_job_starts_from_the_context_that_imports_and_hooks_left(fleet):
    fleet.app(APP)
    assert [fleet.enqueue(way, "meddle").result(30) for way in WAYS * 2] == [(10, "by hooks")] * 6


def test_a_def_hook_runs_off_the_loop_and_an_async_one_on_the_jobs_loop(fleet):
    fleet.app(APP)
    for task in ("hooks", "hooks_in_child"):
        assert fleet.enqueue(task).result(30) == ("def", "by def", True)


def test_a_log_call_may_have_its_own_job_id(fleet):
    worker = fleet.app(APP)
    for way in WAYS:
        (job := fleet.enqueue(way, "write_log")).result(30)
        assert f"own: app.{way} {job.id} plain" in worker.log
        assert f"[app.{way} {job.id}]: extra" in worker.log
    assert worker.log.count("own: mine 1 extra") == len(WAYS)


@pytest.mark.parametrize("way", ["in_thread", "in_child"])
def test_atexit_handlers_run_when_the_worker_stops(fleet, way):
    worker = fleet.app(APP)
    left_behind = fleet.enqueue(way, "at_exit").result(30)
    worker.signal(signal.SIGTERM)
    assert worker.wait() == 0
    assert "saved at exit" in worker.log
    until(lambda: not alive(left_behind))


def test_a_child_that_hangs_at_exit_is_killed(fleet, space):
    job = fleet.enqueue("in_child", "stuck_at_exit")
    assert fleet.app(APP, "--burst").wait() == 0
    assert not alive(job.result(0))


@pytest.mark.parametrize("ending", ["time out", "raise"])
def test_a_failed_jobs_locals_are_freed_without_the_garbage_collector(fleet, ending):
    fleet.app(APP)
    with pytest.raises(coord.JobFailed, match="in hoard"):
        fleet.enqueue("hoard", ending).result(30)
    assert fleet.enqueue("on_loop", "count_large").result(30) == 0
