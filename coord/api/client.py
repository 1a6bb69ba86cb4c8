"""What the two clients share: their settings, and the methods that only describe a request."""

import os
import weakref
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, Never, Protocol

lazy import redis
lazy import redis.asyncio

from coord import checks
from coord.api import hints
from coord.checks import Duration
from coord.errors import ConfigError
from coord.flows.request import BaseRequest
from coord.resources import Amount, Need, Rate, Resource, Semaphore, has_computed, lock_need, needs_of, ordered
from coord.session import identity
from coord.session.lease import DEFAULT_TERM, NEVER
from coord.session.stats import ClientStats
lazy from coord.transport.endpoint import Endpoint
lazy from coord.transport.link import Link
lazy from coord.transport.source import from_environment, resolve

type Source = str | redis.Redis | redis.RedisCluster | redis.asyncio.Redis | redis.asyncio.RedisCluster | None
MIN_LEASE, MAX_LEASE = 0.1, 86400.0


class HasLink(Protocol):
    @property
    def link(self) -> Link: ...  # a protocol evaluates the annotation of an attribute, which would import it


_clients: weakref.WeakSet[BaseClient[Any, Any]] = weakref.WeakSet()


def _lease(lease: Duration | None) -> float:
    if lease is None:
        setting = os.environ.get("COORD_LEASE", "").strip() or str(DEFAULT_TERM)
        try:
            return _lease(float(setting))
        except ValueError:
            raise ConfigError(f"COORD_LEASE must be {MIN_LEASE} to {MAX_LEASE:.0f} seconds, not {setting!r}") from None
    term = checks.seconds(lease, "lease")
    if not MIN_LEASE <= term <= MAX_LEASE:
        raise ValueError(f"lease must be {MIN_LEASE} to {MAX_LEASE:.0f} seconds, not {lease!r}")
    return term


class BaseClient[D: HasLink, Q: BaseRequest[Any]](ABC):
    """Omitted arguments come from `COORD_URL` or `COORD_CLIENT`, `COORD_NAMESPACE` and `COORD_LEASE`.

    Making a client does no I/O. It may be shared by threads and used after `fork`.
    """

    may_lack_url: ClassVar[bool] = False  # while pytest imports tests, whose fixture supplies it later

    def __init__(
        self,
        url: Source = None,
        namespace: str | None = None,
        lease: Duration | None = None,
        unavailable_after: Duration | None = 10,
    ) -> None:
        self.lease, self._stats = _lease(lease), ClientStats()
        patience = checks.wait(unavailable_after, "unavailable_after")
        self._patience = NEVER if patience is None else checks.seconds(patience, "unavailable_after", positive=True)
        self._given = url, namespace
        self._started: dict[int, D] = {}  # by pid
        self._configure(self.may_lack_url)
        _clients.add(self)

    def _configure(self, may_lack_url: bool) -> None:
        url, namespace = self._given
        self.namespace = os.environ.get("COORD_NAMESPACE") or "default" if namespace is None else namespace
        self._namespace = checks.name(self.namespace, "the namespace")
        self._found = from_environment() if url is None and may_lack_url else resolve(url)

    @property
    def _endpoint(self) -> Endpoint:
        self._found = self._found or resolve(None)
        return self._found

    @property
    def _driver(self) -> D:
        """Made at its first use in each process, which is after a server has forked and gevent has patched."""
        return self._started.get(os.getpid()) or self._start()

    def _start(self) -> D:
        identity.notice_fork()
        if driver := self._started.get(os.getpid()):
            return driver
        link = Link(self._endpoint, self._namespace, self.lease, self._patience, self._stats)
        weakref.finalize(self, link.abandon).atexit = False
        return self._started.setdefault(os.getpid(), self._new_driver(link))

    @abstractmethod
    def _new_driver(self, link: Link) -> D: ...

    @abstractmethod
    def _request(
        self,
        needs: Sequence[Need],
        wait: Duration | None,
        max_hold: Duration | None,
        reentrant: bool,
        max_waiting: int | None = None,
    ) -> Q: ...

    def hold(
        self,
        *resources: Resource,
        wait: Duration | None = None,
        max_hold: Duration | None = None,
        reentrant: bool = False,
        max_waiting: int | None = None,
        **unknown: Never,
    ) -> Q:
        """Asks for all of the resources or none, in turn with everyone else.

        `wait=None` waits for ever and 0 not at all; running out raises `Busy`. The hold ends after
        `max_hold` even if its process lives. With `reentrant`, an owner may enter its own locks again.
        If it would wait behind `max_waiting` others or more, it raises `Busy` at once.
        """
        if unknown:
            hints.refuse(unknown)
        request = self._request(ordered(needs_of(resources)), wait, max_hold, reentrant, max_waiting)
        if any(map(has_computed, resources)):
            request._computed = resources
        return request

    def lock(
        self,
        *keys: str,
        wait: Duration | None = None,
        shared: bool = False,
        max_hold: Duration | None = None,
        reentrant: bool = False,
        max_waiting: int | None = None,
        **unknown: Never,
    ) -> Q:
        """Short for `hold(Lock(key), ...)`. `shared` holders go together, and any other alone."""
        if unknown:
            hints.refuse(unknown)
        needs = (lock_need(keys[0], shared),) if len(keys) == 1 else ordered([lock_need(key, shared) for key in keys])
        return self._request(needs, wait, max_hold, reentrant, max_waiting)

    def semaphore(
        self,
        name: str,
        limit: Amount,
        *,
        weight: Amount = 1,
        wait: Duration | None = None,
        max_hold: Duration | None = None,
        max_waiting: int | None = None,
        **unknown: Never,
    ) -> Q:
        """Short for `hold(Semaphore(name, limit, weight))`."""
        return self.hold(
            Semaphore(name, limit, weight), wait=wait, max_hold=max_hold, max_waiting=max_waiting, **unknown
        )

    def rate(
        self,
        name: str,
        limit: Amount,
        per: Duration = 1.0,
        *,
        weight: Amount = 1,
        wait: Duration | None = None,
        max_waiting: int | None = None,
        **unknown: Never,
    ) -> Q:
        """Short for `hold(Rate(name, limit, per, weight))`: at most `limit` units in any `per` seconds."""
        return self.hold(Rate(name, limit, per, weight), wait=wait, max_waiting=max_waiting, **unknown)

    def __repr__(self) -> str:
        return f"<Client of {self._found}, namespace {self.namespace!r}>"


def follow_environment() -> None:
    """Has every client that took its server from the environment read it again, and start afresh."""
    for client in list(_clients):
        if client._given[0] is None:
            started, client._started = client._started, {}
            for driver in started.values():
                driver.link.abandon()
            client._configure(may_lack_url=True)


def _forget_drivers() -> None:
    """In the child of a fork. A client that was closed stays so."""
    for client in list(_clients):
        client._started = {os.getpid(): driver for driver in client._started.values() if driver.link.session.closing}


identity.after_fork(_forget_drivers)
