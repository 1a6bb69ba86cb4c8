"""A job that is told to stop does not go on waiting."""

import pytest

import coord
from tests.support.waiting import until

TASKS = """
import asyncio, os
import coord

client = coord.Client()
WAITS = {
    "lock": lambda job: client.lock("k").acquire(),
    "semaphore": lambda job: job.client.semaphore("k", 1).acquire(),
    "scope": lambda job: job.lock("k"),
    "detached": lambda job: client.lock("k").acquire_detached(60),
    "result": lambda job: client.job("never").result(),
    "loss": lambda job: held.wait_lost(),
    "loop": lambda job: asyncio.run(coord.aio.Client().lock("k").acquire()),
}
held = client.lock(f"own:{os.getpid()}").acquire()

def wait(how):
    try:
        print("waiting")
        WAITS[how](coord.current_job())
    except coord.JobCancelled as error:
        print(f"ended: {error}")  # one write, or a log line could split it
        raise

waits = coord.task(wait, name="waits")

@coord.task(name="timed", timeout=0.5, process=False)
def timed():
    wait("lock")

@coord.task(name="in_thread")
async def in_thread():
    await asyncio.to_thread(wait, "lock")

@coord.task(name="late")
def late():
    print("waiting")
    try:
        while True:
            held.wait_lost(0.01)
    except coord.JobCancelled:
        pass
    wait("lock")

@coord.task(name="cleans_up")
def cleans_up():
    try:
        wait("result")
    finally:
        with client.lock("k"):
            print("cleaned up")
"""


@pytest.fixture
def client(space):
    space.keep("jobs", "backlog")
    (space.folder / "waiting_tasks.py").write_text(TASKS)
    client = space.client()
    client.enqueue(coord.Call("never"), id="never", delay=3600)
    return client


@pytest.fixture
def rival(client):
    hold = client.hold(coord.Lock("k"), coord.Semaphore("k", 1)).acquire()
    yield hold
    hold.release()


def test_cancelling_a_job_ends_each_kind_of_wait(space, client, rival):
    worker = space.worker("waiting_tasks")
    kinds = ["lock", "semaphore", "scope", "detached", "result", "loss", "loop"]
    calls = [coord.Call("waits", [kind]) for kind in kinds] + [coord.Call("in_thread")]
    for number, call in enumerate(calls, 1):
        job = client.enqueue(call)
        worker.said("waiting\n", number)
        if number not in (5, 6):
            until(lambda: sum(found.waiting for found in client.snapshot().resources) == 1)
        job.cancel()
        worker.said("ended: the job was cancelled", number)
        until(lambda job=job: job.status() is coord.JobStatus.CANCELLED)
        until(lambda: not any(found.waiting for found in client.snapshot().resources))


def test_so_does_its_timeout(space, client, rival):
    worker = space.worker("waiting_tasks")
    with pytest.raises(coord.JobFailed, match="TimeoutError"):
        client.enqueue(coord.Call("timed")).result(20)
    worker.said("ended: the job passed its timeout")


def test_so_does_its_worker_stopping(space, client, rival):
    worker = space.worker("waiting_tasks", "--drain-timeout", "0")
    job = client.enqueue(coord.Call("waits", ["lock"]))
    worker.said("waiting\n").popen.terminate()
    worker.said("ended: the worker is stopping").wait()
    assert job.status() is coord.JobStatus.WAITING


def test_a_wait_that_begins_after_the_cancellation_ends_too(space, client, rival):
    worker = space.worker("waiting_tasks")
    job = client.enqueue(coord.Call("late"))
    worker.said("waiting\n")
    job.cancel()
    worker.said("ended: the job was cancelled")


def test_the_clean_up_of_a_cancelled_job_may_wait(space, client, rival):
    worker = space.worker("waiting_tasks")
    job = client.enqueue(coord.Call("cleans_up"))
    worker.said("waiting\n")
    job.cancel()
    until(lambda: space.resource("k", "lock").waiting)
    rival.release()
    worker.said("cleaned up")
