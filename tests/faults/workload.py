"""What clients and workers do during a run. It is written once, as coroutines, for both clients."""

import asyncio
import inspect
import itertools
import os
import time

import coord
import coord.aio
from coord.session.lease import clock
from tests.faults import trees
from tests.faults.history import ALONE, Enqueued, Held, Paused, Ran, Recorder, Refused, Settled, Spent, job_recorder
from tests.faults.tenants import Tenants
from tests.faults.trees import JOB_OPTIONS

SERVER_SLOTS = 3
RATE = coord.Rate("rate", 200, per=4)  # longer than a recovery pause, so that it has to be restored
METERED = coord.Rate("metered", 150, per=4, weight=6)  # it is settled and paused
PAUSE = 2.0
JOB_NEEDS = [coord.Lock("item:{key}"), coord.Semaphore("pool", 4)]


def claim(resource):
    if isinstance(resource, coord.Lock):
        return resource.name, 1 if resource.shared else ALONE, ALONE
    return resource.name, resource.weight, resource.limit


def redis_time():
    """The servers run on this host."""
    return time.time_ns() // 1000


async def settled(result):
    return await result if inspect.isawaitable(result) else result


class Workload:
    def __init__(self, client, who, folder, random):
        self.client, self.who, self.folder, self.random = client, who, folder, random
        self.record, self.is_async = Recorder(folder, who), isinstance(client, coord.aio.Client)
        self.stopping, self.last_asked, self._numbers = False, 0.0, itertools.count()

    def loops(self):
        """The steps to repeat, each in a task or a thread of its own."""
        each = [self.fair_lock, self.shared_lock, self.weighted, self.mixed, self.overstay, self.detached]
        alone = [self.camp, self.metered, self.back_off, self.enqueue, self.enqueue_in_order, self.enqueue_tree]
        alone += Tenants(self, settled).loops
        return alone + (2 * each + 12 * [self.scattered] if self.is_async else [*each, self.scattered])

    async def sleep(self, seconds):
        await settled((asyncio.sleep if self.is_async else time.sleep)(seconds))

    async def _acquire(self, request, note_place):
        """Calls are served in order, so a ping's reply shows that the request before it has arrived."""
        if not (note_place and self.is_async):
            return await settled(request.acquire()), None
        acquiring = asyncio.ensure_future(request.acquire())
        await asyncio.sleep(0)
        await self.client.ping()
        in_line = clock()
        return await acquiring, in_line

    async def use(self, resources, seconds=0.0, note_place=False, on_grant=None, **options):
        asked = clock()
        try:
            hold, in_line = await self._acquire(self.client.hold(*resources, **options), note_place)
        except coord.Busy:
            return self.record(Refused(self.who))
        except coord.LeaseLost:
            if "max_hold" not in options:
                raise
            return self.record(Refused(self.who))
        start, claims = clock(), [claim(one) for one in resources if one is not RATE]
        if RATE in resources:
            self.record(Spent(self.who, hold.token, RATE.name, RATE.weight, RATE.limit, RATE.per, start))
        if on_grant:
            on_grant()
        while True:
            if seconds:
                await self.sleep(min(seconds, 0.02))
            now = clock()  # read first: if the hold is trusted after it, it was trusted then
            if hold.lost:
                break
            self.record(Held(self.who, hold.token, claims, asked, start, now, in_line))
            self.last_asked = max(self.last_asked, asked)
            if now >= start + seconds or self.stopping:
                break
        await settled(hold.release())

    async def scattered(self):
        await self.use([coord.Lock(f"key:{self.random.randrange(60)}")])

    async def fair_lock(self):
        await self.use([coord.Lock("fair")], 0.002, note_place=True, wait=self.random.choice([None, None, None, 0]))

    async def shared_lock(self):
        await self.use([coord.Lock("catalog", shared=self.random.random() < 0.7)], 0.003, note_place=True)

    async def weighted(self):
        await self.use([coord.Semaphore("weighted", 5, self.random.randint(1, 4))], 0.003, note_place=True)

    async def mixed(self):
        items = [coord.Lock(f"item:{key}") for key in self.random.sample(range(8), self.random.randint(0, 2))]
        tenant = coord.Semaphore(f"tenant:{self.random.randrange(3)}", 2)
        await self.use([*items, tenant, JOB_NEEDS[1], RATE], 0.005, wait=0.05)

    async def metered(self):
        name, estimate, per = METERED.name, METERED.weight, round(METERED.per * 1e6)
        try:
            hold = await settled(self.client.hold(METERED, wait=0.1).acquire())
        except coord.Busy:
            return self.record(Refused(self.who))
        self.record(Spent(self.who, hold.token, name, estimate, METERED.limit, METERED.per, clock()))
        await self.sleep(self.random.choice([0, 0.02, 0.3]))
        cost, start = self.random.choice([0, 1, 2, 3, 2 * estimate]), redis_time()
        if cost < estimate:  # first, as this process may be killed
            self.record(Settled(self.who, hold.token, name, cost - estimate, start, hold.token + per, clock()))
        await settled(hold.settle(name, cost))
        if cost > estimate:
            self.record(Settled(self.who, hold.token, name, cost - estimate, redis_time(), start + per, clock()))

    async def back_off(self):
        wake = clock() + self.random.uniform(1, 12 * PAUSE)
        while clock() < wake and not self.stopping:
            await self.sleep(0.05)
        end = redis_time() + round(PAUSE * 1e6)
        await settled(self.client.pause_rate(METERED.name, PAUSE))
        if clock() - PAUSE > self.client._driver.session.pause_ends:  # or an old primary may still be granting
            self.record(Paused(self.who, METERED.name, redis_time(), end, clock()))

    async def overstay(self):
        await self.use([coord.Lock("bounded")], self.random.choice([0.01, 0.2]), max_hold=0.1)

    async def camp(self):
        """Holds a lock through whole faults, and says who has it so that a fault can aim at the holder."""
        seconds = self.client.lease * self.random.uniform(1, 3)
        await self.use([coord.Lock("camp")], seconds, on_grant=lambda: (self.folder / "camper").write_text(self.who))

    async def detached(self):
        asked, lock, ttl = clock(), coord.Lock("detached"), 1.0
        try:
            ticket = await settled(self.client.hold(lock, wait=0.2).acquire_detached(ttl))
        except coord.Busy:
            return self.record(Refused(self.who))
        start = clock()
        await self.sleep(0.02)
        if start <= (end := min(clock(), asked + ttl)):
            self.record(Held(self.who, ticket.token, [claim(lock)], asked, start, end, detached=True))
        await settled(self.client.release(str(ticket)))

    async def _enqueue(self, task, key, sequence):
        name, asked = f"{self.who}.{next(self._numbers)}", clock()
        tenant = self.random.choice([None, "one", "another"])
        await settled(self.client.enqueue(task.call(name, key, self.random.random() < 0.1), tenant=tenant))
        self.record(Enqueued(name, asked, sequence))
        await self.sleep(0.1)

    async def enqueue(self):
        await self._enqueue(self.random.choice([in_thread, on_loop]), self.random.randrange(8), None)

    async def enqueue_tree(self):
        name, asked = f"{self.who}.{next(self._numbers)}", clock()
        call = trees.root.call(name, self.random.randrange(trees.KEYS), self.random.choice(trees.SIZES))
        await settled(self.client.enqueue(call))
        self.record(Enqueued(name, asked))
        await self.sleep(0.4)

    async def enqueue_in_order(self):
        await self._enqueue(in_order, self.who, self.who)


def _note_job(job, name, start, claims, fails_once):
    """Two runs of one job, and more jobs than a server has slots, are limits passed like any other."""
    record, end = job_recorder(), clock()
    job.check()
    claims = [*claims, (f"job:{name}", 1, 1), ("server", 1, SERVER_SLOTS)]
    record(Held(f"worker-{os.getpid()}", job.token, claims, 0, start, end))
    fails = fails_once and job.attempt == 1
    record(Ran(name, start, not fails))
    if fails:
        raise RuntimeError("as planned")


@coord.task(needs=JOB_NEEDS, **JOB_OPTIONS)
def in_thread(name, key, fails_once):
    start = clock()
    time.sleep(0.01)
    _note_job(coord.current_job(), name, start, [(f"item:{key}", ALONE, ALONE), claim(JOB_NEEDS[1])], fails_once)


@coord.task(lock="item:{key}", **JOB_OPTIONS)
async def on_loop(name, key, fails_once):
    start = clock()
    await asyncio.sleep(0.03)
    _note_job(coord.aio.current_job(), name, start, [(f"item:{key}", ALONE, ALONE)], fails_once)


@coord.task(lock="sequence:{key}", ordered=True, **JOB_OPTIONS)
async def in_order(name, key, fails_once):
    start = clock()
    await asyncio.sleep(0.005)
    _note_job(coord.aio.current_job(), name, start, [(f"sequence:{key}", ALONE, ALONE)], fails_once)
