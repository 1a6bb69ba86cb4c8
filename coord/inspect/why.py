"""Why a job, a resource, a queue or a tenant waits: the chain is followed to its cause, with bounded reads."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from functools import cached_property, partial
from typing import Any

from coord import checks
from coord.api.sync.client import Client
from coord.checks import text
from coord.errors import JobNotFound
from coord.flows import snapshot
from coord.flows.jobinfo import JobInfo, JobStatus, TreeInfo, moment
from coord.flows.jobs import reference
from coord.flows.snapshot import QueueInfo, ResourceInfo, ServerInfo, TenantInfo, TicketInfo
from coord.inspect import levels, listing
from coord.inspect.failures import without_secrets
from coord.inspect.phrases import (
    NAMED,
    RECOVERING,
    Explanation,
    Subject,
    Words,
    behind,
    command,
    counted,
    named,
    named_servers,
    some,
    who,
)
from coord.protocol import queries
from coord.resources import KINDS, Rate
from coord.session.steps import Op, ask
from coord.session.wording import span

LINKS = 6  # how many waiters of a chain are followed
RUNNING = 1000  # how many running jobs are read, to say who has the slots
STUCK = 900.0  # seconds. To cancel or revoke destroys work, so it is not suggested for what is younger


def _by_tenant(jobs: Sequence[JobInfo]) -> Words:
    counts = Counter(job.tenant for job in jobs).most_common()
    return some([t"{named('tenant', name) if name else 'jobs with no tenant'} ({count:,})" for name, count in counts])


class Inquiry:
    """Any number of questions about one moment. What they have in common is read once.

    Without `secrets`, no answer has a job's arguments or an error's message.
    """

    def __init__(self, client: Client, *, secrets: bool = True) -> None:
        self._client, self._run, self._secrets = client, client._driver.run, secrets
        self._command = partial(command, client.namespace)
        summary = self._ask(queries.summary())
        self.now, self._recovering = moment(summary.now), summary.paused

    def about(self, name: str, kind: str | None = None) -> Iterator[tuple[Subject, Explanation]]:
        """Everything of that name that is in use, or the one of that kind."""
        if kind in (None, "job"):
            with suppress(JobNotFound):
                yield Subject("job", name), self.job(name)
        if kind == "queue" or (kind is None and not self._run(snapshot.read_queue(name)).idle):
            yield Subject("queue", name), self.queue(name)
        if kind == "tenant" or (kind is None and not self._run(snapshot.read_tenant(name)).idle):
            yield Subject("tenant", name), self.tenant(name)
        for info in self._resources(name, None):
            if kind == info.kind or (kind is None and not info.idle):
                yield Subject(info.kind, name), self.resource(name, info.kind)

    def job(self, job_id: str) -> Explanation:
        """Raises `JobNotFound`."""
        return self.known_job(self._client.job(job_id).info())

    def known_job(self, job: JobInfo) -> Explanation:
        found = self._job(job, LINKS).after(t"{named('job', job.id)} ({job.task or 'a group'})")
        if job.expires_at:
            found = found.before(f"; it expires unless it starts within {self._since(job.expires_at)}")
        return found.finished()

    def resource(self, name: str, kind: str | None = None) -> Explanation:
        """With no kind, it is about the busiest of the lock, the semaphore and the rate of that name."""
        info = max(self._resources(name, kind), key=lambda r: (r.waiting + r.set_aside, r.used, not r.idle))
        found = self._resource(info, LINKS).after(named(info.kind, name))
        if info.waiting:
            first = f", the first for {span(info.waiters[0].age)}" if info.waiters else ""
            found = found.before(f"; {info.waiting:,} waiting{first}")
        if info.set_aside:
            found = found.before(f"; {info.set_aside:,} set aside as too heavy for the limit or not connected")
        return found.finished()

    def queue(self, name: str) -> Explanation:
        queue, subject = self._run(snapshot.read_queue(name)), named("queue", name)
        if not queue.waiting:
            found = self._closed(queue, None, "it") if queue.paused or queue.scheduled else None
            parents = f", {counted(queue.parents, 'parent')} of unfinished trees" if queue.parents else ""
            counts = t"{subject} has no job waiting ({queue.running:,} running, {queue.scheduled:,} scheduled{parents})"
            return (found.after(t"{counts}, but") if found else Explanation("idle", counts)).finished()
        waiting = t"{subject} has {counted(queue.waiting, 'job')} waiting"
        if found := self._closed(queue, None, "it") or self._full(queue, None, "it"):
            return found.after(t"{waiting} because").finished()
        if job := self._waiter(name, None):
            return self._job(job, LINKS).after(t"{waiting}: {named('job', job.id)}").finished()
        fix = self._command("jobs list --status waiting --queue", name)
        return Explanation("in_line", t"{waiting} for locks, semaphores or rates", fix).finished()

    def tenant(self, name: str) -> Explanation:
        tenant = self._run(snapshot.read_tenant(name))
        subject = t"{named('tenant', name)} ({levels.of_tenant(tenant)})"
        if found := self._held_back(tenant):
            return found.after(subject).finished()
        if not tenant.waiting:
            return Explanation("idle", t"{subject} has no job waiting").finished()
        ready = self._ask(queries.ready_job_of(checks.name(name, "a tenant's name")))
        job_id = text(ready[1:]) if ready else (job := self._waiter(None, name)) and job.id
        if job_id and (found := self._follow(job_id, LINKS + 1)):
            return found.after(t"{subject}: its {named('job', job_id)}").finished()
        fix = self._command("jobs list --status waiting --tenant", name)
        return Explanation("in_line", t"{subject} waits for locks, semaphores or rates", fix).finished()

    def _ask(self, query: queries.Query) -> Any:
        return self._run(ask(Op(*query)))

    def _resources(self, name: str, kind: str | None) -> list[ResourceInfo]:
        return self._run(snapshot.read_named(self._client._driver.session, name, kind, NAMED))

    @cached_property
    def _fleet(self) -> tuple[ServerInfo, ...]:
        return self._run(snapshot.read_servers())

    def _seconds(self, time: datetime | None) -> float:
        return abs((self.now - (time or self.now)).total_seconds())

    def _since(self, time: datetime | None) -> str:
        return span(self._seconds(time))

    @cached_property
    def running(self) -> list[JobInfo]:
        """The oldest first, of the first pages."""
        return self._run(listing.jobs(JobStatus.RUNNING, rows=RUNNING))[0]

    def _waiter(self, queue: str | None, tenant: str | None) -> JobInfo | None:
        found, _ = self._run(listing.jobs(JobStatus.WAITING, queue, rows=1, tenant=tenant))
        return next(iter(found), None)

    def _job(self, job: JobInfo, links: int) -> Explanation:
        """Like the other private methods that explain, it leaves out the sentence's subject."""
        job = job if self._secrets else without_secrets(job)
        if job.status is JobStatus.SCHEDULED:
            retry = f", to try again after {job.error}" if job.error else ""
            when = f"{job.due_at:%Y-%m-%d %H:%M:%S} UTC, in {self._since(job.due_at)}"
            fix = self._command("jobs retry", job.id) if job.attempts else None
            return Explanation("scheduled", f"is scheduled for {when}{retry}", fix)
        if job.status is JobStatus.RUNNING:
            running = t"has been running on {named('server', job.server or '')} for {self._since(job.started_at)}"
            if job.cancelling:
                stuck = "was cancelled but its code has not stopped; restarting that server's worker would stop it"
                return Explanation("cancelling", t"{running}, and {stuck}")
            in_the_way = links < LINKS and self._seconds(job.started_at) >= STUCK
            return Explanation("running", running, self._command("jobs cancel", job.id) if in_the_way else None)
        if job.status is not JobStatus.WAITING:
            verb = {JobStatus.DONE: "finished", JobStatus.FAILED: "failed"}.get(job.status, "was cancelled")
            ended = f"{verb} {self._since(job.ended_at)} ago" + (f": {job.error}" if job.error else "")
            return Explanation(job.status.value, ended, self._command("jobs retry", job.id) if job.error else None)
        if job.tree and job.tree.waiting_for:
            return self._parent(job, job.tree, links)
        return self._waiting(job, links)

    def _waiting(self, job: JobInfo, links: int) -> Explanation:
        queue, subject = self._run(snapshot.read_queue(job.queue)), named("queue", job.queue)
        if found := self._closed(queue, job.task, subject):
            return found.after("cannot start because")
        tenant = self._run(snapshot.read_tenant(job.tenant)) if job.tenant else None
        held_back = tenant and self._held_back(tenant)
        if not (tenant and tenant.paused) and (found := self._in_line(reference(job.id), links)):
            return found
        if tenant and held_back:
            return held_back.after(t"cannot start because {named('tenant', tenant.name)}")
        if not (found := self._full(queue, job.task, subject)):
            return Explanation("ready", "is ready, and a server has a free slot for it")
        rivals = [other for other in self.running if other.queue == job.queue]
        if all(other.tenant == job.tenant for other in rivals):
            return found.after("waits for a slot because")
        whose = t"{named('tenant', tenant.name)} ({levels.of_tenant(tenant)})" if tenant else "jobs with no tenant"
        words = t"waits for the turn of {whose}: {found.words}; the queue's slots are with {_by_tenant(rivals)}"
        return Explanation("tenant_turn", words, found.fix)

    def _held_back(self, tenant: TenantInfo) -> Explanation | None:
        if tenant.paused:
            return Explanation("tenant_paused", "is paused", self._command("tenant", tenant.name, "--resume"))
        if not 0 < tenant.maximum <= tenant.running:
            return None
        held = self._held_by([job for job in self.running if job.tenant == tenant.name], tenant.running)
        fix = self._command("tenant", tenant.name, "--maximum", str(tenant.running + 1))
        return Explanation("tenant_full", t"is at {tenant.running:,} of {tenant.maximum:,}{held}", fix)

    def _held_by(self, jobs: Sequence[JobInfo], total: int) -> Words:
        names = [t"{named('job', job.id)} for {self._since(job.started_at)}" for job in jobs[:NAMED]]
        return t", held by {some(names, total)}" if names else ""

    def _parent(self, job: JobInfo, tree: TreeInfo, links: int) -> Explanation:
        kept = [] if tree.released else [need for need in job.needs if not isinstance(need, Rate)]
        holds = t"holds {some([named(type(need).__name__.lower(), need.name) for need in kept])} and " if kept else ""
        what = "its next step" if tree.step else f"{tree.open:,} of its {tree.children:,} children"
        failed = f" ({counted(tree.failed, 'child job')} failed or cancelled)" if tree.failed else ""
        waits = t"{'has been cancelled, ' * job.cancelling}{holds}waits for {what}{failed}"
        below = tree.step or self._open_child(job)
        if below and links and (found := self._follow(below, links)):
            return found.after(t"{waits}; {named('job', below)}")
        return Explanation("tree", waits)

    def _open_child(self, parent: JobInfo) -> str | None:
        if ref := self._ask(queries.open_child(reference(parent.id))):
            return text(ref[1:])
        return next((job.id for job in self.running if job.parent == parent.id), None)

    def _in_line(self, ticket: bytes, links: int) -> Explanation | None:
        if not (obstacle := self._ask(queries.obstacle(ticket))):
            return None
        kind, name, other = KINDS[obstacle.name[:1]], text(obstacle.name[1:]), text(obstacle.behind[1:])
        waits = t"waits for {named(kind, name)}"
        if links <= 0:
            return Explanation("in_line", waits, self._command("why", name))
        if other and (found := self._follow(other, links)):
            return found.after(t"{waits}{behind(obstacle.ahead, 'job')}; {named('job', other)}")
        info = self._resources(name, kind)[0]
        override = next((each.override for each in info.periods if each.per == obstacle.per / 1e6), info.override)
        if override and obstacle.weight > override:
            heavy = t"needs {obstacle.weight:,} of {named(kind, name)}, whose limit an operator has set to {override:,}"
            return Explanation("too_heavy", heavy, self._reset(info))
        place = t"waits{behind(obstacle.ahead, 'other')} for {named(kind, name)}"
        return self._resource(info, links - 1).after(t"{place}, which")

    def _reset(self, info: ResourceInfo) -> str | None:
        return self._command("rate" if info.kind == "rate" else "limit", info.name, "--reset")

    def _follow(self, job_id: str, links: int) -> Explanation | None:
        try:
            return self._job(self._client.job(job_id).info(), links - 1)
        except JobNotFound:
            return None

    def _resource(self, info: ResourceInfo, links: int) -> Explanation:
        if info.override == 0:
            return Explanation("limit_zero", "is paused: an operator has set its limit to 0", self._reset(info))
        if self._recovering and info.waiting:
            return RECOVERING.after("is not handed out because")
        level = levels.of_resource(info)
        if info.paused_for:
            return Explanation("rate_paused", f"is paused for another {span(info.paused_for)}{level and ', '}{level}")
        if held := sorted((holder for holder in info.holders if holder.token), key=lambda holder: -holder.age):
            return self._held(info, held, level)
        if info.kind == "rate" and info.used:
            reason = "rate_debt" if any(period.debt for period in info.periods) else "rate"
            return Explanation(reason, f"is {level}, and its units come back with time")
        for ticket in (*info.holders, *info.waiters)[:1]:
            found = self._follow(ticket.id, links + 1) if ticket.task else self._in_line(ticket.id.encode(), links)
            if found:
                return found.after(t"is {'reserved for' if info.holders else 'free, and next is'} {who(ticket)}, which")
        if info.override and info.set_aside:
            return Explanation("too_heavy", f"is {level}", self._reset(info))
        return Explanation("free", f"is free, {level}" if level else "is free")

    def _held(self, info: ResourceInfo, held: list[TicketInfo], level: str) -> Explanation:
        ends = [f" (it ends in {self._since(holder.ends_at)})" if holder.ends_at else "" for holder in held]
        holders = some([t"{who(holder)} for {span(holder.age)}{end}" for holder, end in zip(held, ends, strict=True)])
        more = " and others" if info.used > sum(holder.weight for holder in info.holders) else ""
        opening = f"is {level}, held by" if level else "has been held by" if info.limit else "is shared by"
        oldest, fix = held[0], None
        if info.waiting and level:
            fix = self._command("limit", info.name, str(max(info.used, info.limit or 0) + 1))
        elif info.waiting and oldest.age >= STUCK and (not oldest.ends_at or self._seconds(oldest.ends_at) >= STUCK):
            fix = self._command("revoke", info.name, f"--holder={oldest.id}")
        return Explanation("held", t"{opening} {holders}{more}", fix)

    def _able(self, queue: QueueInfo, task: str | None) -> list[ServerInfo]:
        return [server for server in self._fleet if server.serving(queue, task)]

    def _closed(self, queue: QueueInfo, task: str | None, subject: Words) -> Explanation | None:
        """What keeps the queue's jobs from starting however many others end. `subject` is what to call the queue."""
        if self._recovering:
            return RECOVERING
        if queue.paused:
            return Explanation("paused", t"{subject} is paused", self._command("queue", queue.name, "--resume"))
        if found := self.unserved(queue, subject):
            return found
        if not (able := self._able(queue, task)):
            unknown = t"no worker of {subject} knows the task {repr(task)}"
            return Explanation("unknown_task", unknown, self._command("worker", "MODULE"))
        if not any(server.max_jobs for server in able):
            drained = t"an operator has drained {named_servers([s.name for s in able])}, and no other can run it"
            return Explanation("drained", drained, self._command("server", able[0].name, "--reset"))
        return None

    def unserved(self, queue: QueueInfo, subject: Words = "") -> Explanation | None:
        """A clause that says why no live worker takes jobs from the queue, if none does."""
        if self._able(queue, None):
            return None
        subject = subject or named("queue", queue.name)
        live = {server.name for server in self._fleet if any(worker.connected for worker in server.workers)}
        if queue.servers and live.isdisjoint(queue.servers):
            which = t"{named_servers(queue.servers)}, which {'has' if len(queue.servers) == 1 else 'have'} no worker"
            fix = self._command("queue", queue.name, "--any-server")
            return Explanation("no_server", t"{subject} is dedicated to {which}", fix)
        if live:
            return Explanation("not_served", t"no worker that may serve {subject} has it in its --queues")
        return Explanation("no_worker", "no worker is running", self._command("worker", "MODULE"))

    def _full(self, queue: QueueInfo, task: str | None, subject: Words) -> Explanation | None:
        """Servers count only for a job that is known to need nothing else."""
        if queue.maximum and queue.running >= queue.maximum:
            held = self._held_by([job for job in self.running if job.queue == queue.name], queue.running)
            fix = self._command("queue", queue.name, "--maximum", str(queue.running + 1))
            return Explanation("queue_full", t"{subject} is at {queue.running} of {queue.maximum}{held}", fix)
        able = [server for server in self._able(queue, task) if server.max_jobs] if task else []
        if able and all(server.running >= (server.max_jobs or 0) for server in able):
            counts = some([t"{Subject('server', s.name)} is at {s.running} of {s.max_jobs}" for s in able])
            fix = self._command("server", able[0].name, "--max-jobs", str(able[0].running + 1))
            return Explanation("servers_full", t"every server that can run it is full: {counts}", fix)
        workers = [w for s in able if s.running < (s.max_jobs or 0) for w in s.serving(queue, task)]
        if workers and all(worker.running >= worker.slots for worker in workers):
            counts = some([f"pid {w.pid} on {w.host} is at {w.running} of {w.slots}" for w in workers])
            return Explanation("servers_full", t"every worker that can run it has used its own --max-jobs: {counts}")
        return None


def explain_job(client: Client, job_id: str) -> Explanation:
    """Raises `JobNotFound`."""
    return Inquiry(client).job(job_id)


def explain_resource(client: Client, name: str, kind: str | None = None) -> Explanation:
    return Inquiry(client).resource(name, kind)


def explain_queue(client: Client, name: str) -> Explanation:
    return Inquiry(client).queue(name)
