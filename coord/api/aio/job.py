"""Handles on jobs, for asyncio."""

from collections.abc import AsyncIterator, Generator
from typing import Any, Self

from coord.api.aio.driver import Driver
from coord.api.driven import Driven
from coord.checks import Duration
from coord.flows import stopping
from coord.flows.jobinfo import JobInfo, JobStatus
from coord.flows.jobs import BaseChildren, BaseJob


class Job[R](BaseJob):
    """`coord.Job`, awaited."""

    __slots__ = ()
    _client: Driven[Driver]

    async def status(self) -> JobStatus:
        return await self._client._driver.run(self._status())

    async def info(self) -> JobInfo:
        return await self._client._driver.run(self._info())

    async def result(self, timeout: Duration | None = None) -> R:
        driver = self._client._driver
        flow = stopping.with_job(driver.session, self._result(driver.session, timeout))
        return await driver.run(flow)  # type: ignore[no-any-return]

    async def cancel(self) -> bool:
        return await self._client._driver.run(self._change(b"cancel"))

    async def retry(self) -> bool:
        return await self._client._driver.run(self._change(b"retry"))

    async def forget(self) -> bool:
        return await self._client._driver.run(self._change(b"forget"))

    def __await__(self) -> Generator[Any, None, Self]:
        """`client.job(id)` does no I/O, but may be awaited like the client's other methods."""
        yield from ()
        return self


class Children(BaseChildren):
    """A group's jobs, in order, for `async for`."""

    async def __aiter__(self) -> AsyncIterator[Job[Any]]:
        read = 0
        while page := await self._client._driver.run(self._page(Job, read)):
            read += len(page)
            for child in page:
                yield child
