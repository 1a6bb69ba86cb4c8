"""Requests and holds for asyncio."""

import asyncio
import sys
from collections.abc import Callable, Coroutine
from contextlib import suppress
from types import TracebackType
from typing import Any, Never, Self

from coord.api import decorators, hints
from coord.api.aio.driver import Driver
from coord.checks import Duration
from coord.flows.detached import DetachedHold
from coord.flows.hold import BaseHold
from coord.flows.request import BaseRequest


class Interrupter:
    """Cancels the task that is inside a block when a hold is lost, as `asyncio.timeout` does."""

    __slots__ = ("_cancelling", "_fired", "_task")

    def __init__(self, task: asyncio.Task[Any] | None) -> None:
        self._task = task
        self._cancelling = task.cancelling() if task else 0
        self._fired = False

    def __call__(self) -> None:
        """From any thread."""
        if task := self._task:
            with suppress(RuntimeError):  # the loop has been closed
                task.get_loop().call_soon_threadsafe(self._fire)

    def _fire(self) -> None:
        if self._task and not self._fired:
            self._fired = self._task.cancel()

    def leave(self, kind: type[BaseException] | None) -> bool:
        """Whether the block ends with an exception that is not this interruption."""
        task, self._task = self._task, None
        if self._fired and task and task.uncancel() <= self._cancelling and kind is asyncio.CancelledError:
            return False
        return kind is not None


class Hold(BaseHold):
    """One acquisition. An `async with` block on it releases it, and is interrupted if it is lost."""

    _interrupter: Interrupter
    _blocks_thread = False

    def __init__(self, driver: Driver) -> None:
        self._driver, self._session = driver, driver.session

    async def release(self) -> None:
        """Gives it back. A second call does nothing, and none raises `Unavailable`."""
        try:
            for op in self._let_go():
                while future := self._driver.begin(op):
                    await future
        except BaseException:
            self._abandon()
            raise

    async def extend(self, duration: Duration) -> None:
        """Makes a hold with `max_hold` end this long from now. Raises `LeaseLost` if it is too late."""
        await self._driver.run(self._extend(duration))

    async def settle(self, rate: str, cost: int) -> None:
        """Replaces the weight that a rate was granted with by the true cost, once. It never raises `Unavailable`."""
        await self._driver.run(self._settle(rate, cost))

    async def wait_lost(self, timeout: Duration | None = None) -> bool:
        """Waits until the hold is lost or released, or the time is up. Returns `lost`."""
        return await self._driver.run(self._wait_lost(timeout))

    def on_lost(self, callback: Callable[[], object]) -> None:
        """Calls `callback()` on the event loop when the hold is lost, or soon if it has been."""
        loop = asyncio.get_running_loop()

        def schedule() -> None:
            with suppress(RuntimeError):  # the loop has been closed
                loop.call_soon_threadsafe(callback)

        self._watch(schedule)

    def _guard(self, task: Any) -> None:
        self._interrupter = Interrupter(task)
        self._watch(self._interrupter)

    async def __aenter__(self) -> Self:
        self._enter_block()
        self._guard(asyncio.current_task())
        return self

    async def __aexit__(self, kind: type[BaseException] | None, error: object, _: TracebackType | None) -> None:
        failed = self._interrupter.leave(kind)
        await self.release()
        if self._loss:
            self._leave(failed, interrupted=kind is not None)


class Request(BaseRequest[Hold], hints.ForAsyncio):
    """Use it in an `async with` block, as a decorator, or through `acquire`."""

    def acquire(self, **unknown: Never) -> Coroutine[Any, Any, Hold]:
        """Waits its turn. Raises `Busy` when `wait` runs out, and `Deadlock` if it could never end."""
        if unknown:
            hints.refuse(unknown)
        return self._get(None)

    async def _get(self, frame: object) -> Hold:
        driver = self._client._driver
        hold = Hold(driver)
        try:
            if op := self._ask(hold, frame is not None):
                while future := driver.begin(op):
                    await future
                if not op.granted():
                    await driver.run(self._await_grant(hold, op))
            if frame is not None:
                hold._frame = frame
                self._blocks.append(hold)
                hold._guard(hold._owner.task)
        except BaseException:
            self._abandon(hold)
            raise
        return hold

    async def acquire_detached(self, ttl: Duration) -> DetachedHold:
        """Takes a hold that outlives this process, until `client.release` or for `ttl`."""
        driver: Driver = self._client._driver
        return await driver.run(self._acquire_detached(Hold(driver), ttl))

    async def locked(self) -> bool:
        """Whether anyone, the caller included, holds any of the resources. It takes nothing."""
        driver: Driver = self._client._driver
        return await driver.run(self._locked())

    def __aenter__(self) -> Coroutine[Any, Any, Hold]:
        return self._get(sys._getframe(1))

    def __aexit__(
        self, kind: type[BaseException] | None, error: object, traceback: TracebackType | None
    ) -> Coroutine[Any, Any, None]:
        while not self._blocks.leave(hold := self._blocks.find(sys._getframe(1))):
            pass
        return hold.__aexit__(kind, error, traceback)

    def __call__[**P, R](self, function: Callable[P, Coroutine[Any, Any, R]]) -> Callable[P, Coroutine[Any, Any, R]]:
        return decorators.guard(self, function, asynchronous=True)  # type: ignore[no-any-return]
