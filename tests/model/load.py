"""Tenants that keep a backlog, and workers that run each job for its length."""

from collections import Counter
from dataclasses import dataclass, field

from coord import Rate, Semaphore
from tests.model.rig import SECOND

LIMITS = ("slots", "server", "queue", "semaphore", "rate")


@dataclass
class Stream:
    length: int
    backlog: int
    wanted: list
    fields: dict
    waiting: list = field(default_factory=list)


class Load:
    def __init__(self, world, limit="slots", places=4):
        """There is room for `places` jobs at a time, or in a second, and `limit` is what says so."""
        self.world, self.client = world, world.join(b"client")
        self.streams, self.lengths = [], {}
        self.used, self.ran = Counter(), Counter()  # slot-time and jobs, by tenant
        self.wanted = {"semaphore": [Semaphore("s", places)], "rate": [Rate("r", places, 1)]}.get(limit, [])
        world.join(b"one", b"A", (b"x", b"y"), places if limit == "slots" else 4 * places)
        if limit != "slots":
            world.join(b"two", b"A" if limit == "server" else b"B", (b"x", b"y"), 4 * places)
        if limit == "server":
            world.set_server(self.client, b"A", places)
        elif limit == "queue":
            world.set_queue(self.client, b"p", maximum=places)
        self.backlog = 2 * places + 2

    def submit(self, tenant, length, count=1, wanted=None, **fields):
        jobs = [self.world.job(*wanted or self.wanted, tenant=tenant, **fields) for _ in range(count)]
        self.lengths |= dict.fromkeys(jobs, length)
        return self.world.enqueue_many(self.client, jobs)

    def keep_backlog(self, tenant, length, wanted=None, **fields):
        self.streams.append(Stream(length, self.backlog, wanted, {"tenant": tenant, **fields}))

    def _refill(self):
        for stream in self.streams:
            stream.waiting = [job for job in stream.waiting if not job.started]
            if len(stream.waiting) <= stream.backlog // 2:
                stream.waiting += self.submit(
                    length=stream.length, count=stream.backlog // 2 + 1, wanted=stream.wanted, **stream.fields
                )

    def step(self):
        """Goes on to the next end of a job, or for a short while."""
        world, running = self.world, self.world.model.running
        self._refill()
        world.run()
        ends = [job.started + self.lengths[job] for job in running]
        world.run_until(min([*ends, world.rig.now + SECOND // 10]))
        for job in [job for job in running if job.started + self.lengths[job] <= world.rig.now]:
            self.used[job.tenant] += world.rig.now - job.started
            self.ran[job.tenant] += 1
            world.finish(job)
            del world.model.jobs[job.body], self.lengths[job]
        world.model.check_progress()

    def run_until(self, condition):
        for _ in range(20_000):
            if condition():
                return
            self.step()
        raise AssertionError(f"starvation: it never came to that; the tenants have run {self.ran}")

    def run_more(self, tenant, jobs):
        goal = self.ran[tenant] + jobs
        self.run_until(lambda: self.ran[tenant] >= goal)

    def slot_time(self):
        used = self.used.copy()
        for job in self.world.model.running:
            used[job.tenant] += self.world.rig.now - job.started
        return used

    def run_each(self, jobs):
        """Until each tenant with a backlog has run so many more. Returns their slot-time meanwhile."""
        before = self.slot_time()
        self.ran.clear()
        self.run_until(lambda: all(self.ran[stream.fields["tenant"]] >= jobs for stream in self.streams))
        return self.slot_time() - before

    def places_before(self, job):
        """How many other jobs start before this one does."""
        waiting = set(self.world.model.waiting_jobs())
        seen = set()
        self.run_until(lambda: seen.update(self.world.model.waiting_jobs()) or job.started)
        return sum(0 < other.started < job.started for other in waiting | seen)
