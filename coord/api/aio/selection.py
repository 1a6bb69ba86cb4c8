"""Selections of jobs, for asyncio."""

from coord.api.aio.driver import Driver
from coord.api.driven import Driven
from coord.flows.selection import BaseSelection, OnProgress


class Selection(BaseSelection):
    """`coord.Selection`, awaited."""

    _client: Driven[Driver]

    async def _run(self, how: bytes, progress: OnProgress | None) -> int:
        driver = self._client._driver
        return await driver.run(self._change(driver.session, how, progress))

    async def retry(self, progress: OnProgress | None = None) -> int:
        return await self._run(b"retry", progress)

    async def cancel(self, progress: OnProgress | None = None) -> int:
        return await self._run(b"cancel", progress)

    async def forget(self, progress: OnProgress | None = None) -> int:
        return await self._run(b"forget", progress)
