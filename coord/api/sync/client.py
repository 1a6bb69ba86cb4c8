"""The client for threads."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Self, Unpack

from coord.api.client import BaseClient
from coord.api.hints import ForThreads
from coord.api.sync.driver import Driver
from coord.api.sync.hold import Request
from coord.api.sync.job import Job
from coord.api.sync.scope import Scope
from coord.api.sync.selection import Selection
from coord.checks import Duration
from coord.flows import detached, enqueueing, jobs, plans, rates, settings, snapshot
from coord.flows.detached import DetachedHold
from coord.flows.jobinfo import JobInfo, Listing
from coord.flows.selection import Criteria, Filters
from coord.flows.snapshot import Snapshot
from coord.resources import Need
from coord.session import closing
from coord.tasks.call import Call, JobOptions
from coord.tasks.group import Group
lazy from coord.transport.link import Link


class Client(BaseClient[Driver, Request], ForThreads):
    """Locks, semaphores, rates and jobs, for threads.

    >>> client = Client("redis://localhost:6379/0")
    >>> with client.lock("invoice:42") as hold: ...
    """

    def _new_driver(self, link: Link) -> Driver:
        return Driver(link)

    def _request(
        self,
        needs: Sequence[Need],
        wait: Duration | None,
        max_hold: Duration | None,
        reentrant: bool,
        max_waiting: int | None = None,
    ) -> Request:
        return Request(self, needs, wait, max_hold, reentrant, max_waiting)

    def ping(self) -> bool:
        """Connects, and raises `Unavailable` if Redis cannot be used."""
        return self._driver.run(snapshot.ping())

    def close(self) -> None:
        """Wakes waiters with `Closed` and gives back what is held, except in another thread's block."""
        flow = closing.close(self._driver.session)
        if self._driver.reentered():
            next(flow)  # the rest happens once the interrupted call has gone on
        else:
            self._driver.run(flow)

    def scope(self) -> Scope:
        return Scope(self)

    def extend(self, ticket: str | DetachedHold, ttl: Duration) -> None:
        """Makes a detached hold end `ttl` from now. Raises `LeaseLost` if it has ended."""
        self._driver.run(detached.extend_detached(ticket, ttl))

    def release(self, ticket: str | DetachedHold) -> bool:
        """Releases a detached hold. True once Redis has done so, and false if it had ended."""
        return self._driver.run(detached.release_detached(ticket))

    def enqueue[R](self, call: Call[R] | Group[R], **options: Unpack[JobOptions]) -> Job[R]:
        """Returns once Redis has the job. An `id` that is scheduled, waiting or running returns that job."""
        return self._driver.run(plans.enqueue(Job, self, call, options))[0]

    def enqueue_many[R](self, calls: Iterable[Call[R]], **options: Unpack[JobOptions]) -> list[Job[R]]:
        """Checks all the calls, then enqueues them in order. The options apply to each.

        If some are refused, with `Busy` or `IdInUse`, the error's `jobs` says which were taken.
        """
        return self._driver.run(enqueueing.enqueue_many(Job, self, calls, options))

    def job(self, job_id: str) -> Job[Any]:
        """A handle on a job. It does no I/O."""
        return Job(self, jobs.reference(job_id))

    def jobs(self, status: str | None = None, queue: str | None = None, limit: int | None = None) -> list[Job[Any]]:
        """Jobs in the order in which they will run, or newest first if they have ended."""
        infos = self._driver.run(Listing(status, queue).up_to(limit))
        return [Job(self, jobs.reference(info.id), listed=info) for info in infos]

    def job_pages(self, status: str | None = None, queue: str | None = None) -> Iterator[list[JobInfo]]:
        """The same, read a page at a time."""
        listing = Listing(status, queue)
        while page := self._driver.run(listing.next_page()):
            yield page

    def select_jobs(self, status: str | Iterable[str], **filters: Unpack[Filters]) -> Selection:
        """Counts the jobs that match, to retry, cancel or forget them. It changes nothing."""
        return self._driver.run(Selection(self)._read(Criteria(status, filters)))

    def set_limit(self, semaphore: str, limit: int | None) -> None:
        """Wins over what requests state, until it is set to None. 0 pauses the semaphore. It evicts nobody."""
        self._driver.run(settings.set_limit(semaphore, limit))

    def set_rate(self, rate: str, limit: int | None, per: Duration | None = None) -> None:
        """Wins over what requests of that period state, or with no `per` of any period, until it is set to None."""
        self._driver.run(rates.set_rate(rate, limit, per))

    def pause_rate(self, rate: str, duration: Duration) -> float:
        """Stops a rate's grants for everyone. The pause that ends last wins; returns the seconds until then."""
        return self._driver.run(rates.pause(self._driver.session, rate, duration))

    def resume_rate(self, rate: str) -> None:
        """Ends a pause now."""
        self._driver.run(rates.resume(self._driver.session, rate))

    def set_queue(
        self,
        queue: str,
        *,
        maximum: int | None = None,
        servers: Iterable[str] | None = None,
        paused: bool | None = None,
        max_waiting: int | None = None,
    ) -> None:
        """Changes what is passed. `max_waiting` is for each tenant. 0 is no limit, and no `servers` is any."""
        self._driver.run(settings.set_queue(queue, maximum, servers, paused, max_waiting))

    def set_tenant(
        self, tenant: str, *, weight: float | None = None, maximum: int | None = None, paused: bool | None = None
    ) -> None:
        """Changes what is passed. Tenants share slots by `weight`. `maximum` is over all queues, and 0 is no limit."""
        self._driver.run(settings.set_tenant(tenant, weight, maximum, paused))

    def set_server(self, server: str, max_jobs: int | None) -> None:
        """Wins over `--max-jobs`, until it is set to None. 0 drains the server."""
        self._driver.run(settings.set_server(server, max_jobs))

    def snapshot(self, *, resources: int = 1000, tickets: int = 100) -> Snapshot:
        """Queues, servers, and up to `resources` resources with up to `tickets` holders and waiters each."""
        return self._driver.run(snapshot.take(self._driver.session, resources, tickets))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
