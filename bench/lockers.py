"""Each library's lock. Both functions give a function that makes one caller's lock on a key."""

from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, AbstractContextManager
from typing import Any

import redis
import redis.asyncio
lazy import redis_fifo_lock
lazy import redis_lock
lazy import redis_semaphore

from bench.trial import Run
lazy import coord

LEASE = 15  # coord's default
PLENTY = 1_000_000  # a rate that makes nobody wait


def _request(client: Any, run: Run, key: str) -> Any:
    match run.setup:
        case []:
            return client.lock(key)
        case ["shared"]:
            return client.lock(key, shared=True)
        case ["semaphore"]:
            return client.semaphore(key, limit=5)
        case ["rate"]:
            return client.rate(key, PLENTY)
        case ["together"]:
            return client.hold(coord.Lock(key), coord.Semaphore("all", limit=200), coord.Rate("all", PLENTY, per=1))
    raise ValueError(f"there is no set-up called {run.contender!r}")


def _poll(run: Run) -> float:
    return 0 if "spinning" in run.setup else 0.001


def for_threads(run: Run) -> Callable[[str], AbstractContextManager[Any]]:
    """A peer's caller has a connection to itself, which saves a visit to the pool for each command."""
    if run.library == "coord":
        client = coord.Client(run.place.url)
        return lambda key: _request(client, run, key)

    def make(key: str) -> Any:
        own = redis.Redis.from_url(run.place.url, single_connection_client=True)
        match run.library:
            case "redis-py":
                return own.lock(key, timeout=LEASE, sleep=_poll(run))
            case "python-redis-lock":
                return redis_lock.Lock(own, key, expire=LEASE, auto_renewal="renewing" in run.setup)
            case "py-redis-semaphore":
                return redis_semaphore.Mutex(own, key, lock_timeout=LEASE)

    return make


def for_asyncio(run: Run) -> Callable[[str], Callable[[], AbstractAsyncContextManager[Any]]]:
    """The lock is called for each hold, as redis-fifo-lock needs."""
    if run.library == "redis-fifo-lock":
        pooled, locks = redis.asyncio.Redis.from_url(run.place.url, max_connections=256), {}
        return lambda key: locks.setdefault(key, redis_fifo_lock.FifoLock(pooled, key)).hold
    client = coord.aio.Client(run.place.url) if run.library == "coord" else None

    def make(key: str) -> Any:
        if client:
            lock = _request(client, run, key)
        else:
            own = redis.asyncio.Redis.from_url(run.place.url, single_connection_client=True)
            lock = own.lock(key, timeout=LEASE, sleep=_poll(run))
        return lambda: lock

    return make
