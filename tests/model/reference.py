"""The promises, in plain Python. It knows nothing of lines, turns, reservations or offers.

`grant` and `start` judge what the engine did, and `check_progress` what it left undone. Together they
allow one outcome for requests for one resource and for jobs that need none.
"""

from dataclasses import dataclass, field
from math import inf

from coord.resources import EXCLUSIVE

OFFER = 1_000_000  # how long a job that cannot start may hold up clients
SLACK = 100_000  # how late a timer may be acted on


@dataclass(eq=False)
class Request:
    id: bytes
    client: object
    needs: list
    order: int
    term: int = 0
    keeps: Request | None = None  # what its owner holds while it waits
    token: int = 0
    asked: int = 0
    present: bool = True
    since: int = 0  # in the order of asking: from when it has been present and light enough without a break
    ends: float = inf


@dataclass(eq=False)
class Job(Request):
    queue: bytes = b""
    task: bytes = b""
    priority: int = 0
    due: int = 0
    first_due: int = 0  # an ordered retry does not change it
    status: str = "waiting"
    cancelled: bool = False


@dataclass
class Use:
    """Units that are surely taken until one time, and surely free after another."""

    by: Request
    need: object
    until: float = inf
    gone: float = inf


@dataclass
class Queue:
    maximum: int = 0
    servers: list = field(default_factory=list)
    paused: bool = False


def names(request):
    return {need.name for need in request.needs}


def locks_conflict(one, other):
    return any(
        a.name == b.name and not a.stage and EXCLUSIVE in (a.weight, b.weight) for a in one.needs for b in other.needs
    )


class Reference:
    def __init__(self, clock, queues):
        self.clock, self.queues = clock, {name: Queue() for name in queues}
        self.waiting, self.holds, self.uses, self.jobs = [], [], [], {}
        self.limits, self.server_limits = {}, {}
        self.unnoticed = set()  # resources that nobody has touched since one of their waiters went away
        self.last_token = self.changed = self.excused_until = 0

    def limit(self, need):
        return self.limits.get(need.name, need.limit)

    def too_heavy(self, request):
        return any(need.weight > self.limit(need) for need in request.needs)

    def fits(self, request, surely=False):
        now = self.clock()
        taken = [use.need for use in self.uses if (use.gone if surely else use.until) > now]
        return all(
            need.weight + sum(other.weight for other in taken if other.name == need.name) <= self.limit(need)
            for need in request.needs
        )

    def eligible(self):
        return [request for request in self.waiting if request.present and not self.too_heavy(request)]

    def _take(self, request, token):
        assert token > self.last_token, "P7: a token did not rise"
        assert self.fits(request), "P1: a limit was passed"
        alone = len(request.needs) == 1 and not isinstance(request, Job)
        for other in self.eligible():
            if len(other.needs) == 1 and names(other) <= names(request):
                assert (other.order if alone else other.since) >= request.order, "P2: a waiter was overtaken"
        self.last_token = request.token = token
        self.changed = now = self.clock()
        for need in request.needs:
            ends = now + need.period if need.period else inf
            self.uses.append(Use(request, need, ends, ends + SLACK))

    def grant(self, request, token):
        assert request in self.waiting, "a request was granted twice, or after it had ended"
        self.waiting.remove(request)
        self._take(request, token)
        self.holds.append(request)

    def held_by(self, request):
        return [use for use in self.uses if use.by is request and not use.need.period]

    def end_at(self, request, until, gone):
        for use in self.held_by(request):
            use.until, use.gone = until, gone

    def end(self, request):
        self.end_at(request, 0, 0)
        self.changed = now = self.clock()
        self.uses = [use for use in self.uses if use.gone > now]
        for group in (self.waiting, self.holds):
            if request in group:
                group.remove(request)

    def in_deadlock(self, start, surely):
        """Whether a waiter waits for a lock whose owner waits, and so on back to itself."""
        waiters, reached = self.eligible() if surely else self.waiting, [start]
        for waiter in reached:
            for other in waiters:
                held = other.keeps
                if held not in self.holds or (surely and (len(waiter.needs) > 1 or held.ends < inf)):
                    continue
                shared = names(held) & names(waiter)
                behind_writer = any(
                    locks_conflict(held, third) and names(third) & shared for third in [*waiters, *self.due_jobs()]
                )
                if locks_conflict(waiter, held) or (behind_writer and not surely):
                    if other is start:
                        return True
                    reached += [other] * (other not in reached)
        return False

    def due_jobs(self, slack=0):
        return [job for job in self.jobs.values() if job.status == "waiting" and job.due + slack <= self.clock()]

    def running_jobs(self):
        return [job for job in self.jobs.values() if job.status == "running"]

    def may_run(self, worker, job):
        queue, running = self.queues[job.queue], self.running_jobs()
        maximum = self.server_limits.get(worker.server, worker.maximum)
        return (
            job.task in worker.tasks
            and not queue.paused
            and worker.server in (queue.servers or [worker.server])
            and sum(other.queue == job.queue for other in running) < (queue.maximum or inf)
            and sum(other.client.server == worker.server for other in running) < maximum
        )

    def _left_to_another(self, worker, job):
        """Whether it would take its queue's last slot from an older job that the worker cannot run."""
        peers = [other for other in self.jobs.values() if other.queue == job.queue]
        last = sum(other.status == "running" for other in peers) == self.queues[job.queue].maximum - 1
        foreign = [other for other in peers if other.status == "waiting" and other.task not in worker.tasks]
        return last and any(_rank(other) < _rank(job) for other in foreign)

    def start(self, worker, job, token):
        assert job in self.due_jobs(), "P12: a job started that was not due, or was running or over"
        assert self.may_run(worker, job), "P9: a job started without a slot, or where it may not run"
        for other in self.due_jobs():
            if not other.needs and self.may_run(worker, other) and not self._left_to_another(worker, other):
                assert _rank(job) <= _rank(other), "P9: an older job was passed over"
        for other in self.jobs.values():
            peers = other.status == "waiting" and (other.queue, other.priority) == (job.queue, job.priority)
            if peers and locks_conflict(job, other):
                assert (job.first_due, job.order) <= (other.first_due, other.order), "P10: jobs started out of order"
        self._take(job, token)
        job.status, job.client = "running", worker

    def stop(self, job, status):
        self.end(job)
        job.status, job.token = "cancelled" if job.cancelled else status, 0

    def check_progress(self, workers):
        """P3, P4, P5 and P11: nobody waits who could go on."""
        now, eligible = self.clock(), self.eligible()
        if now < self.excused_until:
            return
        assert not any(self.in_deadlock(waiter, surely=True) for waiter in eligible), "a deadlock was not reported"
        due = self.due_jobs(SLACK)
        for group in _sharing([*self.waiting, *(job for job in self.jobs.values() if job.status == "waiting")]):
            jobs = [member for member in group if isinstance(member, Job)]
            clients = sorted((member for member in group if member in eligible), key=lambda member: member.order)
            if any(names(member) & self.unnoticed for member in group):
                continue
            if not jobs and all(len(member.needs) == 1 for member in group):
                assert not (clients and self.fits(clients[0], surely=True)), "P4: the first waiter is stranded"
            elif all(self.fits(member, surely=True) and member.present for member in group):
                startable = all(job in due and any(self.may_run(worker, job) for worker in workers) for job in jobs)
                assert not startable, "P3, P9: all who wait could go on, and none does"
                rated = any(need.period for member in group for need in member.needs)
                latest = max(self.changed, *(job.due for job in jobs if job.due <= now), 0)
                if clients and not rated and not any(use.gone < inf for use in self.uses):
                    assert now < latest + len(jobs) * (OFFER + SLACK), "P11: jobs that cannot start hold up clients"


def _rank(job):
    return -job.priority, job.due, job.order


def _sharing(requests):
    """Groups whose members share resources, directly or through a chain."""
    groups = []
    for request in requests:
        joined = [group for group in groups if any(names(request) & names(member) for member in group)]
        groups = [group for group in groups if group not in joined]
        groups.append([request, *(member for group in joined for member in group)])
    return groups
