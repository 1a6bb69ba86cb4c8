"""A namespace at one moment, with what needs attention first. Each fact is read once, when it is first asked for."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

from coord.api.sync.client import Client
from coord.errors import Error
from coord.flows import snapshot
from coord.flows.jobinfo import JobInfo, JobStatus
from coord.flows.snapshot import QueueInfo, ResourceInfo, ScheduleInfo, ServerInfo, Snapshot, TenantInfo
from coord.inspect import family, history, listing
from coord.inspect.failures import without_secrets
from coord.inspect.family import Family
from coord.inspect.listing import Cursor
from coord.inspect.phrases import Explanation, Subject
from coord.inspect.why import Inquiry

SEARCHED = 200  # resources among which the longest lines are looked for
FAILURES = 300  # how many of the newest are read


def _resource_order(info: ResourceInfo) -> tuple[Any, ...]:
    granted = min((holder.token for holder in info.holders if holder.token), default=float("inf"))
    return -info.waiting - info.set_aside, info.override is None and not info.paused_for, granted, info.name


class Survey:
    """Without `secrets`, nothing in it has a job's arguments, its result or an error's message."""

    def __init__(self, client: Client, *, secrets: bool = True, searched: int = SEARCHED) -> None:
        self._client, self._run, self._session = client, client._driver.run, client._driver.session
        self.secrets, self._searched = secrets, searched
        self.why = Inquiry(client, secrets=secrets)
        self.now = self.why.now
        self._mutex = threading.Lock()
        self._state: Snapshot | None = None

    @property
    def state(self) -> Snapshot:
        with self._mutex:  # it is the largest read, and the console's pages ask for it at the same time
            self._state = self._state or self._client.snapshot(resources=self._searched, tickets=1)
            return self._state

    @cached_property
    def queues(self) -> list[QueueInfo]:
        return sorted(self.state.queues, key=lambda q: (-q.waiting, not q.paused, -q.failed, -q.running, q.name))

    @cached_property
    def servers(self) -> list[ServerInfo]:
        """Those that can run nothing come first."""
        return sorted(
            self.state.servers, key=lambda s: (bool(s.max_jobs) and any(w.connected for w in s.workers), s.name)
        )

    @cached_property
    def resources(self) -> list[ResourceInfo]:
        """Of those that were searched. Each has its first holder and its first waiter."""
        return sorted(self.state.resources, key=_resource_order)

    def resources_between(self, start: int, stop: int) -> tuple[list[ResourceInfo], bool]:
        """Those that were not searched follow, unsorted. True if there are more."""
        if not self.state.truncated or stop <= self._searched:
            return self.resources[start:stop], self.state.truncated or len(self.resources) > stop
        names, more = self._run(snapshot.resource_names(stop))
        rest = self._run(snapshot.read_resources(self._session, names[max(start, self._searched) :], 1))
        return self.resources[start:] + [info for info in rest if not info.idle], more

    def detailed(self, resources: Sequence[ResourceInfo | Subject], tickets: int) -> list[ResourceInfo]:
        """Read again, with up to `tickets` holders and as many waiters."""
        names = [name for each in resources for name in snapshot.stored_names(each.name, each.kind)]
        return self._run(snapshot.read_resources(self._session, names, tickets))

    @property
    def locks(self) -> tuple[int, int]:
        """How many are held, and how many only reserved."""
        return self.state.lock_holds, self.state.lock_reservations

    def total(self, status: str) -> int:
        """The jobs of all queues that are running, waiting, scheduled or failed."""
        return sum(getattr(queue, status) for queue in self.state.queues)

    def longest(self, most: int) -> Iterator[tuple[Subject, Explanation]]:
        """Why the longest queues wait, then tenants that a setting holds back, and then the longest lines."""
        for queue in self.queues[:most]:
            if queue.waiting:
                yield Subject("queue", queue.name), self.why.queue(queue.name)
        for tenant in [each for each in self.state.tenants if each.waiting and each.held_back][:most]:
            yield Subject("tenant", tenant.name), self.why.tenant(tenant.name)
        for info in self.resources[:most]:
            if info.waiting or info.set_aside:
                yield Subject(info.kind, info.name), self.why.resource(info.name, info.kind)

    def queue(self, name: str) -> QueueInfo:
        return self._run(snapshot.read_queue(name))

    def tenant(self, name: str) -> TenantInfo:
        return self._run(snapshot.read_tenant(name))

    def tenants(self, after: Cursor) -> tuple[list[TenantInfo], Cursor]:
        """A page of all that have jobs or settings, the longest backlog first."""
        found, following = self._run(snapshot.page_of_tenants(after))
        return sorted(found, key=lambda t: (-t.waiting, not t.paused, -t.running, t.name)), following

    @cached_property
    def schedules(self) -> list[ScheduleInfo]:
        return sorted(self._run(snapshot.read_schedules()), key=lambda schedule: schedule.next_at)

    @cached_property
    def last_hour(self) -> list[history.Minute]:
        return self._run(history.last_hour())

    @cached_property
    def failures(self) -> list[JobInfo]:
        """The newest, newest first."""
        return list(map(self._shown, self._run(listing.jobs(JobStatus.FAILED, rows=FAILURES))[0]))

    def jobs(
        self,
        status: JobStatus,
        queue: str | None,
        after: Cursor,
        keep: Callable[[JobInfo], bool] = lambda _: True,
        *,
        task: str | None = None,
        tenant: str | None = None,
    ) -> tuple[list[JobInfo], Cursor]:
        found, after = self._run(listing.jobs(status, queue, after, keep, task=task, tenant=tenant))
        return list(map(self._shown, found)), after

    def paused(self, jobs: Sequence[JobInfo]) -> dict[str, Subject]:
        """By id, the paused queue or tenant of each waiting job that has one."""
        jobs = [job for job in jobs if job.status is JobStatus.WAITING]
        tenants = self._run(snapshot.read_named_tenants(self._session, {job.tenant for job in jobs if job.tenant}))
        paused = {Subject("tenant", tenant.name) for tenant in tenants if tenant.paused}
        paused |= {Subject("queue", name) for name in {job.queue for job in jobs} if self.queue(name).paused}
        owners = ((job.id, Subject(kind, getattr(job, kind))) for kind in ("tenant", "queue") for job in jobs)
        return {job_id: owner for job_id, owner in owners if owner in paused}

    def job(self, job_id: str) -> JobInfo:
        """Raises `JobNotFound`."""
        return self._shown(self._client.job(job_id).info())

    def family(self, job: JobInfo, start: int, stop: int) -> Family:
        """With the children that have these numbers."""
        above, below, step = self._run(family.read(self._session, job, start, stop))
        return Family([*map(self._shown, above)], [*map(self._shown, below)], step and self._shown(step))

    def result(self, job: JobInfo) -> object:
        if self.secrets and job.status is JobStatus.DONE:
            with suppress(Error, TimeoutError):  # it has expired since, or its id has been used again
                return self._client.job(job.id).result(0)
        return None

    def search(self, part: str, after: Cursor) -> tuple[list[Subject], Cursor]:
        named = [Subject("queue", q.name) for q in self.queues] + [Subject("server", s.name) for s in self.servers]
        named += [Subject("tenant", tenant.name) for tenant in self.state.tenants]
        found, following = self._run(listing.search(part, after))
        return [subject for subject in named if not after and part.lower() in subject.name.lower()] + found, following

    def _shown(self, job: JobInfo) -> JobInfo:
        return job if self.secrets else without_secrets(job)
