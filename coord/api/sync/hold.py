"""Requests and holds for threads."""

import functools
import inspect
import sys
from collections.abc import Callable
from types import TracebackType
from typing import Never, Self

from coord.api import hints
from coord.api.sync.driver import Driver
from coord.checks import Duration
from coord.flows.hold import BaseHold
from coord.flows.request import BaseRequest, DetachedHold


class Hold(BaseHold):
    """One acquisition. A `with` block on it releases it."""

    def __init__(self, driver: Driver) -> None:
        self._driver = driver

    def release(self) -> None:
        """Gives it back, from any thread. A second call does nothing, and none raises `Unavailable`."""
        try:
            for op in self._let_go():
                self._driver.call(op)
        except BaseException:
            self._abandon()
            raise

    def extend(self, duration: Duration) -> None:
        """Makes a hold with `max_hold` end this long from now. Raises `LeaseLost` if it is too late."""
        self._driver.run(self._extend(duration))

    def wait_lost(self, timeout: Duration | None = None) -> bool:
        """Waits until the hold is lost or released, or the time is up. Returns `lost`."""
        return self._driver.run(self._wait_lost(timeout))

    def __enter__(self) -> Self:
        self._enter_block()
        return self

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None) -> None:
        self.release()
        self._leave(kind is not None)


class Request(BaseRequest[Hold], hints.ForThreads):
    """Use it in a `with` block, as a decorator, or through `acquire`."""

    def acquire(self, **unknown: Never) -> Hold:
        """Waits its turn. Raises `Busy` when `wait` runs out, and `Deadlock` if it could never end."""
        if unknown:
            hints.refuse(unknown)
        return self._get(None)

    def _get(self, site: object) -> Hold:
        driver = self._client._driver
        hold = Hold(driver)
        try:
            if op := self._ask(driver.session, hold, site is not None):
                driver.call(op)
                if not op.granted():
                    driver.run(self._see_through(hold, op))
            if site is not None:
                hold._site = site
                self._open.append(hold)
        except BaseException:
            self._abandon(hold)
            raise
        return hold

    def acquire_detached(self, ttl: Duration) -> DetachedHold:
        """Takes a hold that outlives this process, until `client.release` or for `ttl`."""
        driver: Driver = self._client._driver
        return driver.run(self._acquire_detached(driver.session, Hold(driver), ttl))

    def locked(self) -> bool:
        """Whether anyone, the caller included, holds any of the resources. It takes nothing."""
        driver: Driver = self._client._driver
        return driver.run(self._locked())

    def __enter__(self) -> Hold:
        return self._get(sys._getframe(1))

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None) -> None:
        hold = None
        try:
            while not self._left(hold := self._to_leave(sys._getframe(1))):
                pass
            assert hold is not None
            hold.release()
        except BaseException:
            self._abandon(hold or self._to_leave(sys._getframe(1)))
            raise
        if hold._loss:
            hold._leave(kind is not None)

    def __call__[**P, R](self, function: Callable[P, R]) -> Callable[P, R]:
        if inspect.iscoroutinefunction(function):
            raise TypeError("this client would block the event loop; decorate an async def with a coord.aio.Client")
        request_for = self._per_call(function)

        @functools.wraps(function)
        def guarded(*args: P.args, **kwargs: P.kwargs) -> R:
            with request_for(args, kwargs):
                return function(*args, **kwargs)

        return guarded
