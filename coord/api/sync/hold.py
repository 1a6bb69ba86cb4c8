"""Requests and holds for threads."""

import sys
from collections.abc import Callable
from types import TracebackType
from typing import Never, Self

from coord.api import decorators, hints
from coord.api.sync.driver import Driver
from coord.checks import Duration
from coord.flows.detached import DetachedHold
from coord.flows.hold import BaseHold
from coord.flows.request import BaseRequest


class Hold(BaseHold):
    """One acquisition. A `with` block on it releases it."""

    _blocks_thread = True

    def __init__(self, driver: Driver) -> None:
        self._driver, self._session = driver, driver.session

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

    def settle(self, rate: str, cost: int) -> None:
        """Replaces the weight that a rate was granted with by the true cost, once. It never raises `Unavailable`."""
        self._driver.run(self._settle(rate, cost))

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

    def _get(self, frame: object) -> Hold:
        driver = self._client._driver
        hold = Hold(driver)
        try:
            if op := self._ask(hold, frame is not None):
                driver.call(op)
                if not op.granted():
                    driver.run(self._await_grant(hold, op))
            if frame is not None:
                hold._frame = frame
                self._blocks.append(hold)
        except BaseException:
            self._abandon(hold)
            raise
        return hold

    def acquire_detached(self, ttl: Duration) -> DetachedHold:
        """Takes a hold that outlives this process, until `client.release` or for `ttl`."""
        driver: Driver = self._client._driver
        return driver.run(self._acquire_detached(Hold(driver), ttl))

    def locked(self) -> bool:
        """Whether anyone, the caller included, holds any of the resources. It takes nothing."""
        driver: Driver = self._client._driver
        return driver.run(self._locked())

    def __enter__(self) -> Hold:
        return self._get(sys._getframe(1))

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None) -> None:
        hold = None
        try:
            while not self._blocks.leave(hold := self._blocks.find(sys._getframe(1))):
                pass
            assert hold is not None
            hold.release()
        except BaseException:
            self._abandon(hold or self._blocks.find(sys._getframe(1)))
            raise
        if hold._loss:
            hold._leave(kind is not None)

    def __call__[**P, R](self, function: Callable[P, R]) -> Callable[P, R]:
        return decorators.guard(self, function, asynchronous=False)  # type: ignore[no-any-return]
