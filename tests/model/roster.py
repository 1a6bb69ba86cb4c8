"""The promises about jobs: which may start, where, and in what order. It knows nothing of lanes, turns or gates."""

from collections import defaultdict
from math import inf

from tests.model.ledger import Ledger
from tests.model.requests import Queue, Tenant

OVERTAKEN = 8  # after so many starts have passed over a job, a worker that can run it keeps a slot for it


class Roster(Ledger):
    def __init__(self, clock, workers):
        super().__init__(clock)
        self.workers = workers  # returns those that are connected
        self.queues, self.tenants, self.server_limits = defaultdict(Queue), defaultdict(Tenant), {}
        self.jobs, self.live, self.running = {}, {}, []  # the first two by body
        self.sharing = False  # with tenants, queues take turns
        self.late_births = 0  # the time of a claim that may have made steps after it chose its jobs

    def waiting_jobs(self):
        return [job for job in self.live.values() if job.status == "waiting"]

    def due_jobs(self, slack=0):
        now = self.clock()
        return [job for job in self.waiting_jobs() if job.due + slack <= now < job.expiry]

    def waiters(self):
        return [*self.waiting, *self.waiting_jobs()]

    def set_status(self, job, status):
        if job.status == "running":
            self.running.remove(job)
        job.status = status
        if status == "running":
            self.running.append(job)
        self.jobs[job.body] = self.live[job.body] = job
        if job.ended:
            del self.live[job.body]

    def submit(self, job, due, place=None):
        """A job that is `due` at 0 is due now."""
        job.due, job.order, job.able_since, job.overtaken = due or self.clock(), next(self.order), inf, 0
        job.place, job.picked, job.present = place or (job.due, job.order), False, False
        self.sharing |= bool(job.tenant)
        self.set_status(job, "waiting")

    # Slots

    def free_slots(self, worker):
        maximum = self.server_limits.get(worker.server, worker.maximum)
        return maximum - sum(job.client.server == worker.server for job in self.running)

    def queue_room(self, name):
        return (self.queues[name].maximum or inf) - sum(job.queue == name for job in self.running)

    def serves(self, worker, job):
        queue, tenant = self.queues[job.queue], self.tenants[job.tenant]
        return (
            job.task in worker.tasks
            and not (queue.paused or tenant.paused)
            and job.queue in (worker.queues or [job.queue])
            and worker.server in (queue.servers or [worker.server])
            and not (tenant.maximum and sum(other.tenant == job.tenant for other in self.running) >= tenant.maximum)
        )

    def may_run(self, worker, job):
        return self.serves(worker, job) and self.queue_room(job.queue) > 0 and self.free_slots(worker) > 0

    def may_keep_its_slot(self, worker):
        return self.free_slots(worker) == 1 and any(
            self.queues[job.queue].passed >= OVERTAKEN and self.queue_room(job.queue) <= 0 and job.task in worker.tasks
            for job in self.waiting_jobs()
        )

    def has_slot(self, job):
        return any(self.may_run(worker, job) and not self.may_keep_its_slot(worker) for worker in self.workers())

    def claiming(self, worker):
        if self.free_slots(worker) > 0:
            for job in self.due_jobs():
                job.picked = job.picked or (bool(job.needs) and self.may_run(worker, job))

    # Order

    def circle(self, job):
        """Jobs whose ancestors hold something take turns only with those under the same."""
        return job.queue, *self.holders_kept_by(job)[:1]

    def earlier_on_its_locks(self, job):
        now, locks = self.clock(), job.locks
        return [
            other
            for other in (self.waiting_jobs() if locks else ())
            if other.rank < job.rank and (other.due <= now or other.ordered) and locks & other.locks
            if self.circle(other) == self.circle(job)
        ]

    def stands(self, job):
        """Whether nothing but one resource is in its way, so that it is owed a place in that line as a client is."""
        return (
            len(job.needs) == 1
            and not self.too_heavy(job)
            and self.has_slot(job)
            and not any(other.keys & job.keys for other in self.waiting_jobs() if other is not job)
        )

    def _keep_standing(self):
        standing = [job for job in self.waiting_jobs() if job.present]
        for job in standing:
            job.present = self.stands(job)
        return [job for job in standing if job.present]

    def take(self, request, token):
        standing = self._keep_standing()
        super().take(request, token)
        for job in standing:
            for need in request.needs if job.since < request.order and not self.holders_kept_by(request) else ():
                if job.keys == {(need.name, need.period)}:
                    room = self.limit(need) - self.used(need)
                    assert room >= job.needs[0].weight, "P11: a job that has a slot was overtaken on its key"

    def _must_precede(self, older, job):
        if older.priority != job.priority:
            return older.priority > job.priority
        return older.place < job.place and (not self.sharing or (older.queue, older.tenant) == (job.queue, job.tenant))

    def _left_to_another(self, worker, job):
        """Whether it would take its queue's last slot from a job that the worker cannot run."""
        return self.queue_room(job.queue) == 1 and any(
            other.queue == job.queue and other.task not in worker.tasks and (other.rank < job.rank or self.sharing)
            for other in self.waiting_jobs()
        )

    def _check_order(self, worker, job):
        for other in self.due_jobs():
            if other.needs or other.due == self.late_births == self.clock():
                continue
            if not (self._must_precede(other, job) and self.serves(worker, other)):
                continue
            if self.queue_room(other.queue) > 0:
                assert self._left_to_another(worker, other), "P9: an older job was passed over"
            elif other.overtaken >= OVERTAKEN and not self.sharing:
                assert self.free_slots(worker) > 1, "starvation: no slot was kept for a job that is always overtaken"
        for other in self.earlier_on_its_locks(job):
            assert other.priority != job.priority or not job.excludes(other), "P10: jobs started out of order"

    def _count_overtaking(self, worker, job):
        queue, peers = self.queues[job.queue], [other for other in self.due_jobs() if other.queue == job.queue]
        queue.passed = queue.passed + 1 if any(other.task not in worker.tasks for other in peers) else 0
        oldest = min(peers, key=lambda other: other.rank)
        for other in peers:
            passed = other is oldest and other.priority == job.priority and queue.maximum
            known = passed and any(self.serves(each, other) for each in self.workers())
            other.overtaken = other.overtaken + 1 if known else 0

    # A job's life

    def enqueue(self, job, debounced):
        """Returns what the engine must answer."""
        old = next((other for other in self.live.values() if other.id == job.id), None)
        newest = old and (old.successor or (not old.cancelled and old))
        if newest and (newest.task != job.task or not debounced):
            return b"exists" if newest.task == job.task else newest.task
        peers = sum((other.queue, other.tenant) == (job.queue, job.tenant) for other in self.due_jobs())
        if not old and peers >= (self.queues[job.queue].max_waiting or inf):
            return b"busy"
        if debounced:
            job.latest = newest.latest if newest and newest.latest < inf and not newest.attempts else job.latest
            job.due = min(job.due, job.latest)
        if old and old.status != "waiting":
            earlier, old.successor = old.successor, job
            return b"replaced" if earlier else True
        for other in [other for other in self.jobs.values() if other.id == job.id]:
            self.discard(other)
        self.submit(job, job.due)
        return b"replaced" if old else True

    def discard(self, job):
        self.set_status(job, "gone")

    def admit(self, worker, job, token):
        assert job in self.due_jobs(), "P12: a job started that was not due, had expired, or was running or over"
        assert self.may_run(worker, job), "P9: a job started without a slot, or where it may not run"
        self._check_order(worker, job)
        self._count_overtaking(worker, job)
        self.take(job, token)
        job.started, job.ordered = token, False

    def start(self, worker, job, token):
        self.admit(worker, job, token)
        job.client, job.attempts = worker, job.attempts + 1
        self.set_status(job, "running")
        self._keep_standing()

    def finish(self, job, status):
        self.end(job)
        job.token, job.deadline, job.ordered = 0, inf, False
        self.set_status(job, "cancelled" if job.cancelled else status)
        job.cancelled = False
        if successor := job.successor:
            job.successor = None
            self.discard(job)
            self.submit(successor, successor.due)

    def again(self, job, delay=0, *, back=False, ordered=True):
        if job.cancelled or job.successor:
            return self.finish(job, "cancelled")
        self.end(job)
        job.token, job.ordered = 0, ordered and bool(job.needs)
        self.submit(job, self.clock() + delay, None if back and not job.ordered else job.place)

    def cancel(self, job):
        job.cancelled, job.successor = True, None
        if job.status == "waiting":
            self.finish(job, "cancelled")

    def retry(self, job):
        self.submit(job, self.clock(), job.place if job.parent else None)
