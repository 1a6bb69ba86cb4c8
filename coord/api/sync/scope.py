"""Scopes for threads."""

from types import TracebackType
from typing import Self

from coord.api.driven import Driven
from coord.api.hints import ForThreads
from coord.api.sync.driver import Driver
from coord.api.sync.hold import Hold
from coord.checks import Duration
from coord.flows.scope import BaseScope
from coord.resources import Lock, Semaphore, lock_need


class Scope(BaseScope[Hold], ForThreads):
    """One run of a workflow. Whatever it took and did not release is released when it ends."""

    _client: Driven[Driver]

    def limit(self, name: str, limit: int = 1, *, weight: int = 1, wait: Duration | None = None) -> None:
        """Waits for a permit of a semaphore, unless the scope has one."""
        self._client._driver.run(self._take(Hold, [Semaphore(name, limit, weight).need()], wait))

    def lock(self, *keys: str, wait: Duration | None = None, shared: bool = False) -> None:
        """Waits for the locks that the scope does not hold yet."""
        self._client._driver.run(self._take(Hold, [lock_need(key, shared) for key in keys], wait))

    def locked(self, key: str) -> bool:
        """Whether anyone, this scope included, holds the lock."""
        return self._client._driver.run(self._locked(key))

    def release(self, *names: str | Lock | Semaphore) -> None:
        """Raises `ValueError` for what this scope did not take, and `LeaseLost` for what it has lost."""
        self._client._driver.run(self._release(names))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None) -> None:
        self._client._driver.run(self._end(kind is not None))
