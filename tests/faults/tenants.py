"""The part of a run that has tenants, `max_waiting`, `debounce` and `expires`: its steps, its tasks and its checks."""

import asyncio
import itertools
import time
from bisect import bisect_left
from datetime import UTC, datetime

import coord
import coord.aio
from coord.session.lease import clock
from tests.faults.history import Applied, Enqueued, Fault, Ran, Started, Updated, job_recorder

LARGE, FEW = "large", 4
OPTIONS = {"max_deliveries": 100}


class Tenants:
    """One client's steps. `settled` awaits what an asyncio client returns."""

    def __init__(self, workload, settled):
        self._load, self._settled, self._numbers = workload, settled, itertools.count()
        self.loops = [self.flood, self.newcomer, self.update]

    def _name(self):
        return f"{self._load.who}.tenants.{next(self._numbers)}"

    async def flood(self):
        client, names, asked = self._load.client, [self._name() for _ in range(20)], clock()
        await self._settled(client.set_queue("crowded", max_waiting=40))  # a fault may have lost it
        try:
            jobs = await self._settled(client.enqueue_many(crowded.call(name, LARGE) for name in names))
        except coord.Busy as refusal:
            jobs = refusal.jobs
        for name in itertools.compress(names, jobs):
            self._load.record(Enqueued(name, asked))
        await self._load.sleep(0.3)

    async def newcomer(self):
        name, expires = self._name(), time.time() + self._load.random.choice([0.01, 0.05, 5])
        call = crowded.call(name, name, expires).options(expires=datetime.fromtimestamp(expires, UTC))
        await self._settled(self._load.client.enqueue(call))
        await self._load.sleep(0.2)

    async def update(self):
        key = self._name()
        for version in range(self._load.random.randint(1, 5)):
            asked, call = clock(), refresh.call(key, version)
            await self._settled(self._load.client.enqueue(call, id=key, debounce=0.03, max_delay=0.1))
            self._load.record(Updated(key, version, asked))
            await self._load.sleep(self._load.random.uniform(0, 0.08))


@coord.task(queue="crowded", tenant="{tenant}", **OPTIONS)
async def crowded(name, tenant, expires=None):
    job, start = coord.aio.current_job(), clock()
    if job.attempt == 1:
        job_recorder()(Started(name, job.tenant, job.scheduled_for.timestamp(), job.token / 1e6, expires, start))
    await asyncio.sleep(0.01)
    job_recorder()(Ran(name, start, True))


@coord.task(**OPTIONS)
async def refresh(key, version):
    await asyncio.sleep(0.02)
    job_recorder()(Applied(key, version))


def turns(history):
    """P14: a newcomer has one of the next few places. A fault may undo its start, and so make it seem late."""
    large = sorted(job.started for job in history.of[Started] if job.tenant == LARGE)
    for job in history.of[Started]:
        calm = not any(f.start <= job.at and job.at - (job.started - job.due) <= f.settled for f in history.of[Fault])
        passed = bisect_left(large, job.started) - bisect_left(large, job.due)
        if job.tenant != LARGE and calm and passed > FEW:
            yield f"turn: {passed} jobs of the large tenant started while {job} waited"


def expiries(history):
    for job in history.of[Started]:
        if job.expires and job.started > job.expires + 0.01:  # tokens may run a little ahead of the clock
            yield f"expiry: {job} started after it had expired"


def updates(history):
    """No update is lost: it, or a newer one, is run."""
    newest = {}
    for run in history.of[Applied]:
        newest[run.key] = max(run.version, newest.get(run.key, -1))
    for update in history.of[Updated]:
        if update.version > newest.get(update.key, -1) and update.asked > history.forgotten_before:
            yield f"update: {update} was acknowledged and never run"


CHECKS = turns, expiries, updates
