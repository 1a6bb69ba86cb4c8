"""What the two clients share: their settings, and the methods that only describe a request."""

import os
import sys
import weakref
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Never, Protocol

from coord import checks
from coord.api import hints
from coord.checks import Duration
from coord.errors import ConfigError
from coord.flows.request import BaseRequest
from coord.resources import Need, Rate, Resource, Semaphore, lock_need, needs_of, ordered
from coord.session.lease import NEVER
from coord.session.stats import ClientStats

if TYPE_CHECKING:
    import redis
    import redis.asyncio

    from coord.transport.link import Link

type Source = "str | redis.Redis | redis.RedisCluster | redis.asyncio.Redis | redis.asyncio.RedisCluster | None"
MIN_LEASE, MAX_LEASE = 0.1, 86400.0


class HasLink(Protocol):
    link: Link


_clients: weakref.WeakSet[BaseClient[Any, Any]] = weakref.WeakSet()


def _lease(lease: Duration | None) -> float:
    if lease is None:
        setting = os.environ.get("COORD_LEASE", "").strip() or "15"
        try:
            return _lease(float(setting))
        except ValueError:
            raise ConfigError(f"COORD_LEASE must be {MIN_LEASE} to {MAX_LEASE:.0f} seconds, not {setting!r}") from None
    term = checks.seconds(lease, "lease")
    if not MIN_LEASE <= term <= MAX_LEASE:
        raise ValueError(f"lease must be {MIN_LEASE} to {MAX_LEASE:.0f} seconds, not {lease!r}")
    return term


class BaseClient[D: HasLink, Q: BaseRequest[Any]](ABC):
    """Omitted arguments come from `COORD_URL`, `COORD_NAMESPACE` and `COORD_LEASE`.

    Making a client does no I/O. It may be shared by threads and used after `fork`.
    """

    _driver: D

    def __init__(
        self,
        url: Source = None,
        namespace: str | None = None,
        lease: Duration | None = None,
        unavailable_after: Duration | None = 10,
    ) -> None:
        from coord.transport.endpoint import resolve  # redis-py takes longer to import than all of coord

        self.namespace = os.environ.get("COORD_NAMESPACE") or "default" if namespace is None else namespace
        self.lease = _lease(lease)
        self._namespace = checks.name(self.namespace, "the namespace")
        patience = checks.wait(unavailable_after, "unavailable_after")
        self._patience = NEVER if patience is None else checks.seconds(patience, "unavailable_after", positive=True)
        self._endpoint, self._stats = resolve(url), ClientStats()
        self._start()
        _clients.add(self)

    def _start(self) -> None:
        from coord.transport.link import Link

        link = Link(self._endpoint, self._namespace, self.lease, self._patience, self._stats)
        self._driver = self._new_driver(link)
        weakref.finalize(self, link.abandon).atexit = False

    @abstractmethod
    def _new_driver(self, link: Link) -> D: ...

    @abstractmethod
    def _request(
        self, needs: Sequence[Need], wait: Duration | None, max_hold: Duration | None, reentrant: bool
    ) -> Q: ...

    def hold(
        self,
        *resources: Resource,
        wait: Duration | None = None,
        max_hold: Duration | None = None,
        reentrant: bool = False,
        **unknown: Never,
    ) -> Q:
        """Asks for all of the resources or none, in turn with everyone else.

        `wait=None` waits for ever and 0 not at all; running out raises `Busy`. The hold ends after
        `max_hold` even if its process lives. With `reentrant`, an owner may enter its own locks again.
        """
        if unknown:
            hints.refuse(unknown)
        return self._request(ordered(needs_of(resources)), wait, max_hold, reentrant)

    def lock(
        self,
        *keys: str,
        wait: Duration | None = None,
        shared: bool = False,
        max_hold: Duration | None = None,
        reentrant: bool = False,
        **unknown: Never,
    ) -> Q:
        """Short for `hold(Lock(key), ...)`. `shared` holders go together, and any other alone."""
        if unknown:
            hints.refuse(unknown)
        needs = (lock_need(keys[0], shared),) if len(keys) == 1 else ordered([lock_need(key, shared) for key in keys])
        return self._request(needs, wait, max_hold, reentrant)

    def semaphore(
        self,
        name: str,
        limit: int,
        *,
        weight: int = 1,
        wait: Duration | None = None,
        max_hold: Duration | None = None,
        **unknown: Never,
    ) -> Q:
        """Short for `hold(Semaphore(name, limit, weight))`."""
        return self.hold(Semaphore(name, limit, weight), wait=wait, max_hold=max_hold, **unknown)

    def rate(
        self,
        name: str,
        limit: int,
        per: Duration = 1.0,
        *,
        weight: int = 1,
        wait: Duration | None = None,
        **unknown: Never,
    ) -> Q:
        """Short for `hold(Rate(name, limit, per, weight))`: at most `limit` units in any `per` seconds."""
        return self.hold(Rate(name, limit, per, weight), wait=wait, **unknown)

    def __repr__(self) -> str:
        return f"<Client of {self._endpoint}, namespace {self.namespace!r}>"


def _restart_in_child() -> None:
    if links := sys.modules.get("coord.transport.link"):
        links.disown_all()
    for client in list(_clients):
        if not client._driver.link.session.closing:
            client._start()


os.register_at_fork(after_in_child=_restart_in_child)
