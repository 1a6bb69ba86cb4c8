"""Scopes for asyncio."""

import asyncio
from types import TracebackType
from typing import Self

from coord.api.aio.driver import Driver
from coord.api.aio.hold import Hold, Interrupter
from coord.api.driven import Driven
from coord.api.hints import ForAsyncio
from coord.checks import Duration
from coord.flows.scope import BaseScope
from coord.resources import Lock, Semaphore, lock_need


class Scope(BaseScope[Hold], ForAsyncio):
    """`coord.Scope`, awaited. The loss of anything that it holds interrupts its block."""

    _client: Driven[Driver]
    _interrupter: Interrupter | None = None

    async def limit(self, name: str, limit: int = 1, *, weight: int = 1, wait: Duration | None = None) -> None:
        await self._client._driver.run(self._take(Hold, [Semaphore(name, limit, weight).need()], wait))

    async def lock(self, *keys: str, wait: Duration | None = None, shared: bool = False) -> None:
        await self._client._driver.run(self._take(Hold, [lock_need(key, shared) for key in keys], wait))

    async def locked(self, key: str) -> bool:
        return await self._client._driver.run(self._locked(key))

    async def release(self, *names: str | Lock | Semaphore) -> None:
        await self._client._driver.run(self._release(names))

    def _taken(self, hold: Hold) -> None:
        if self._interrupter:
            hold._watch(self._interrupter)

    async def __aenter__(self) -> Self:
        self._interrupter = Interrupter(asyncio.current_task())
        return self

    async def __aexit__(self, kind: type[BaseException] | None, error: object, _: TracebackType | None) -> None:
        failed = self._interrupter.leave(kind) if self._interrupter else kind is not None
        await self._client._driver.run(self._end(failed, interrupted=kind is not None))
