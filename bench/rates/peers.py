"""The same load through a library that only limits. It cannot take units back, so it spends each estimate."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import Any

import redis.asyncio
lazy import limits
lazy import limits.aio
lazy import pyrate_limiter

from bench.rates.load import REQUESTS, SLOTS, TOKENS, Prompt, send
from bench.trial import Run

type Acquire = Callable[[int], Awaitable[object]]
POLL = 0.01


async def _limits(url: str, name: str, limit: int, seconds: int) -> Acquire:
    window = limits.aio.strategies.MovingWindowRateLimiter(
        limits.aio.storage.RedisStorage(f"async+{url}", implementation="redispy")
    )
    item = limits.RateLimitItemPerSecond(limit, seconds)

    async def acquire(units: int) -> None:
        while not await window.hit(item, name, cost=units):
            await asyncio.sleep(max((await window.get_window_stats(item, name)).reset_time - time.time(), POLL))

    return acquire


async def _pyrate(url: str, name: str, limit: int, seconds: int) -> Acquire:
    rates = [pyrate_limiter.Rate(limit, seconds * 1000)]
    bucket = await pyrate_limiter.RedisBucket.init(rates, redis.asyncio.Redis.from_url(url), name)
    limiter = pyrate_limiter.Limiter(bucket, buffer_ms=1)
    return lambda units: limiter.try_acquire_async(name, units)


async def work(run: Run, port: int, seconds: int, prompts: list[Prompt], taken: Any) -> None:
    """Each slot takes the next prompt from a counter in shared memory, which costs Redis nothing."""
    make = _limits if run.library == "limits" else _pyrate
    requests = await make(run.place.url, "requests", REQUESTS * seconds, seconds)
    tokens = await make(run.place.url, "tokens", TOKENS * seconds, seconds)

    async def slot() -> None:
        while True:
            with taken.get_lock():
                prompt, taken.value = prompts[taken.value], taken.value + 1
            while True:
                await requests(1)
                await tokens(prompt.estimate)
                if not (wait := (await send(port, prompt, time.time())).get("retry_after")):
                    break
                await asyncio.sleep(wait)

    await asyncio.gather(*(slot() for _ in range(SLOTS)))
