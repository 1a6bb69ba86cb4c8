"""Processes that a job starts are not workers."""

import pytest

APP = """
import asyncio, multiprocessing, os, signal, sys, time
from concurrent.futures import ProcessPoolExecutor
import coord

@coord.task
def square(n):
    return n * n

def pool(method):
    context = multiprocessing.get_context(method)
    with context.Pool(2) as pool:
        squares = pool.map(square, [2, 3])
        pool.apply_async(time.sleep, [600])  # leaving the block must end it
    with ProcessPoolExecutor(1, context) as executor:
        squares.append(executor.submit(square, 4).result())
    sleeper = context.Process(target=time.sleep, args=[600])
    sleeper.start()
    sleeper.terminate()  # before it has run a line
    sleeper.join()
    return squares, sleeper.exitcode

def fork(ending):
    if pid := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    if ending == "exit":
        sys.exit(7)
    if ending == "raise":
        raise KeyError("in the fork")

def run(name, argument):
    return globals()[name](argument)

coord.task(run, name="app.in_thread")
coord.task(run, name="app.in_child", process=True)

@coord.task
async def on_loop(name, argument):
    return run(name, argument)
"""
WAYS = ["in_thread", "on_loop", "in_child"]


@pytest.mark.parametrize("method", ["fork", None], ids=["fork", "default"])
def test_pools_work_inside_a_job(fleet, method):
    worker = fleet.app(APP)
    for way in WAYS:
        job = fleet.enqueue(way, "pool", method)
        assert job.result(30) == ([4, 9, 16], -15)
        assert job.info().attempts == 1
    assert "stopping" not in worker.log


def test_a_fork_that_leaves_the_jobs_function_exits(fleet):
    worker = fleet.app(APP)
    for way in WAYS:
        assert [fleet.enqueue(way, "fork", ending).result(15) for ending in ("return", "exit", "raise")] == [0, 7, 1]
    assert worker.log.count("KeyError: 'in the fork'") == len(WAYS)
