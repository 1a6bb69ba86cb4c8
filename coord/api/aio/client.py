"""The client for asyncio."""

from collections.abc import AsyncIterator, Iterable, Sequence
from typing import Any, Self, Unpack

from coord.api.aio.driver import Driver
from coord.api.aio.hold import Request
from coord.api.aio.job import Job
from coord.api.aio.scope import Scope
from coord.api.aio.selection import Selection
from coord.api.client import BaseClient
from coord.api.hints import ForAsyncio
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


class Client(BaseClient[Driver, Request], ForAsyncio):
    """`coord.Client`, awaited; see there for each method. It may be used by more than one event loop.

    >>> async with client.lock("invoice:42") as hold: ...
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

    async def ping(self) -> bool:
        return await self._driver.run(snapshot.ping())

    async def close(self) -> None:
        await self._driver.run(closing.close(self._driver.session))
        self._driver.leave_loop()

    def scope(self) -> Scope:
        return Scope(self)

    async def extend(self, ticket: str | DetachedHold, ttl: Duration) -> None:
        await self._driver.run(detached.extend_detached(ticket, ttl))

    async def release(self, ticket: str | DetachedHold) -> bool:
        return await self._driver.run(detached.release_detached(ticket))

    async def enqueue[R](self, call: Call[R] | Group[R], **options: Unpack[JobOptions]) -> Job[R]:
        return (await self._driver.run(plans.enqueue(Job, self, call, options)))[0]

    async def enqueue_many[R](self, calls: Iterable[Call[R]], **options: Unpack[JobOptions]) -> list[Job[R]]:
        return await self._driver.run(enqueueing.enqueue_many(Job, self, calls, options))

    def job(self, job_id: str) -> Job[Any]:
        return Job(self, jobs.reference(job_id))

    async def jobs(
        self, status: str | None = None, queue: str | None = None, limit: int | None = None
    ) -> list[Job[Any]]:
        infos = await self._driver.run(Listing(status, queue).up_to(limit))
        return [Job(self, jobs.reference(info.id), listed=info) for info in infos]

    async def job_pages(self, status: str | None = None, queue: str | None = None) -> AsyncIterator[list[JobInfo]]:
        listing = Listing(status, queue)
        while page := await self._driver.run(listing.next_page()):
            yield page

    async def select_jobs(self, status: str | Iterable[str], **filters: Unpack[Filters]) -> Selection:
        return await self._driver.run(Selection(self)._read(Criteria(status, filters)))

    async def set_limit(self, semaphore: str, limit: int | None) -> None:
        await self._driver.run(settings.set_limit(semaphore, limit))

    async def set_rate(self, rate: str, limit: int | None, per: Duration | None = None) -> None:
        await self._driver.run(rates.set_rate(rate, limit, per))

    async def pause_rate(self, rate: str, duration: Duration) -> float:
        return await self._driver.run(rates.pause(self._driver.session, rate, duration))

    async def resume_rate(self, rate: str) -> None:
        await self._driver.run(rates.resume(self._driver.session, rate))

    async def set_queue(
        self,
        queue: str,
        *,
        maximum: int | None = None,
        servers: Iterable[str] | None = None,
        paused: bool | None = None,
        max_waiting: int | None = None,
    ) -> None:
        await self._driver.run(settings.set_queue(queue, maximum, servers, paused, max_waiting))

    async def set_tenant(
        self, tenant: str, *, weight: float | None = None, maximum: int | None = None, paused: bool | None = None
    ) -> None:
        await self._driver.run(settings.set_tenant(tenant, weight, maximum, paused))

    async def set_server(self, server: str, max_jobs: int | None) -> None:
        await self._driver.run(settings.set_server(server, max_jobs))

    async def snapshot(self, *, resources: int = 1000, tickets: int = 100) -> Snapshot:
        return await self._driver.run(snapshot.take(self._driver.session, resources, tickets))

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
