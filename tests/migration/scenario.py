"""A namespace with everything in it, and what to ask of it. Both releases run this, through their public API.

Whatever has to last is given 50 years, so the recorded namespace is used as it was written, with no time shifted.
"""

import json
import os
import subprocess
import sys
import time
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path

import coord

LONG = 50 * 365 * 86400
KEPT = {"keep_result": LONG, "keep_failed": LONG}
RATE = coord.Rate("api", 5, per=LONG)
POOL = coord.Semaphore("pool", 3)
SHUT = coord.Semaphore("shut", 5)


def _act(label, first):
    """Before the recording a job does what `first` says. Afterwards it only notes that it ran."""
    if "RECORDING" in os.environ and first == "fail":
        raise ValueError(f"{label} went wrong")
    if "RECORDING" in os.environ and first == "hang":
        time.sleep(120)
    with Path(os.environ["TEST_FOLDER"], "ran").open("a") as ran:
        print(coord.current_job().queue, label, file=ran)


@coord.task(**KEPT)
def plain(label, first=None, value=None):
    _act(label, first)
    return value


@coord.task(retries=1, backoff=0, **KEPT)
def twice(label, first=None, value=None):
    return plain(label, first, value)


@coord.task(lock="key:{key}", retries=3, backoff=LONG, ordered=True, **KEPT)
def keyed(label, key, first=None):
    _act(label, first)


@coord.task(lock=["key:{key}", "key:{other}"], **KEPT)
def both(label, key, other):
    _act(label, None)


@coord.task(needs=[coord.Lock("key:{key}", shared=True)], **KEPT)
def reader(label, key):
    _act(label, None)


@coord.task(needs=[POOL, coord.Rate("jobs", 100, per=LONG)], **KEPT)
def pooled(label, first=None):
    _act(label, first)


@coord.task(needs=[SHUT], **KEPT)
def shut_out(label):
    _act(label, None)


@coord.task(cron="30 2 29 2 *", tz="Europe/Paris", queue="leap")
def leap_day():
    pass


VALUES = {
    "none": None,
    "typed": {"at": datetime(2030, 1, 2, tzinfo=UTC), "sum": Decimal("1.50"), "pair": (1, b"\xff"), "name": "Zoë"},
    "long": "x" * 3000,
    "large": b"y" * 300_000,
}


def enqueue(client, queue, task, label, *args, **options):
    return client.enqueue(task.call(label, *args), id=label, queue=queue, **options)


def start(client):
    """The jobs that a worker runs, as far as they go, before the recording."""
    for name, value in VALUES.items():
        enqueue(client, "ended", plain, f"done-{name}", None, value)
        enqueue(client, "failed", twice, f"failed-{name}", "fail", value)
    enqueue(client, "retry", keyed, "backing-off", "a", "fail")


def occupy(client):
    """Three jobs that still run when it is killed."""
    enqueue(client, "running", keyed, "running", "b", "hang")
    enqueue(client, "running", plain, "cancelling", "hang")
    enqueue(client, "pool", pooled, "running-pooled", "hang")


def fill(client):
    """The rest, while that worker has no free slot. Returns the detached holds' ids."""
    holds = [
        client.lock("key:c").acquire_detached(ttl=LONG),
        client.hold(POOL, coord.Lock("report", shared=True)).acquire_detached(ttl=LONG),
        client.hold(POOL, coord.Lock("report", shared=True), RATE).acquire_detached(ttl=LONG),
    ]
    for _ in range(2):
        with client.hold(RATE):
            pass
    client.job("cancelling").cancel()
    enqueue(client, "ended", plain, "expired").cancel()  # it is kept for ten minutes, and no option changes that
    client.set_limit("shut", 0)
    client.set_limit("idle", 7)
    client.set_queue("order", maximum=4, servers=["here", "there"], paused=True)
    client.set_queue("empty", maximum=2)
    client.set_server("there", 9)
    for number, priority in enumerate([0, 0, 5, -1000, 1000, 5, 0, -3]):
        enqueue(client, "order", (plain, twice)[number % 2], f"order-{number}", priority=priority)
    enqueue(client, "order", plain, "overdue", at=datetime(2020, 1, 1, tzinfo=UTC))
    enqueue(client, "order", plain, "with-meta", None, VALUES["large"], meta={"trace": "abc"})
    client.enqueue(coord.Call("scenario.py:plain", ["by-script-name"]), id="by-script-name", queue="order")
    enqueue(client, "later", plain, "later", None, VALUES["long"], at=datetime(2150, 1, 1, tzinfo=UTC))
    for number in range(3):
        enqueue(client, "retry", keyed, f"behind-retry-{number}", "a")
        enqueue(client, "running", keyed, f"behind-running-{number}", "b")
        enqueue(client, "held", keyed, f"behind-hold-{number}", "c", priority=(number == 2 and 1) or 0)
        enqueue(client, "pool", pooled, f"pooled-{number}")
        enqueue(client, "shut", shut_out, f"shut-out-{number}")
    for number, (task, *keys) in enumerate(
        [(keyed, "d"), (both, "d", "e"), (reader, "e"), (reader, "e"), (keyed, "e")]
    ):
        enqueue(client, "keys", task, f"keys-{number}", *keys)
    client.enqueue_many([keyed.call(f"many-{number}", number % 7) for number in range(300)], queue="many")
    return [str(hold) for hold in holds]


def unblock(client, holds):
    """After this, a worker can run every job but the one that is scheduled."""
    assert [client.release(hold) for hold in holds] == [True] * len(holds)
    client.set_limit("shut", None)
    client.set_queue("order", paused=False)
    for label in ["backing-off", *(f"failed-{name}" for name in VALUES)]:
        assert client.job(label).retry()


WORKER = "scenario", "--server", "here", "--max-jobs", "1", "--burst"


def runs(folder):
    """The labels of each queue's jobs, in the order in which they ran."""
    found = {}
    for queue, label in map(str.split, Path(folder, "ran").read_text().splitlines()):
        found.setdefault(queue, []).append(label)
    return found


def describe(client, env):
    """What a user can see of the jobs and the settings, as text."""
    jobs = {job.id: job.info() for job in client.jobs() if job.id != "expired"}
    fields = "status queue task priority enqueued_at due_at started_at ended_at attempts failures deaths server needs"
    seen = {f"job {id} {name}": getattr(info, name) for id, info in jobs.items() for name in fields.split()}
    for id, info in jobs.items():
        seen[f"job {id} outcome"] = client.job(id).result() if info.status == "done" else (info.error, info.traceback)
        seen[f"job {id} arguments"] = info.args, info.kwargs, info.meta
    snapshot = client.snapshot()
    for queue in snapshot.queues:
        counts = queue.running, queue.waiting, queue.scheduled, queue.failed
        seen[f"queue {queue.name}"] = queue.maximum, queue.paused, queue.servers, counts
    for server in snapshot.servers:
        seen[f"server {server.name}"] = server.override, server.running, server.workers
    for resource in snapshot.resources:
        holds = [(it.id, it.token, it.weight, it.host, it.pid, it.ends_at) for it in resource.holders if it.detached]
        if holds or resource.override is not None:
            seen[f"{resource.kind} {resource.name}"] = resource.override, holds
    command = [sys.executable, "-m", "coord", "cron", "list", "--json"]
    for schedule in json.loads(subprocess.check_output(command, env=env, cwd=env["TEST_FOLDER"])):
        seen[f"cron {schedule['task']}"] = [schedule[name] for name in ("cron", "tz", "queue", "next_at", "last_job")]
    return {name: repr(value) for name, value in seen.items()}
