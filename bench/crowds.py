"""Many waiters and holds on one client, and many idle clients."""

import asyncio
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack
from multiprocessing.connection import Connection
from typing import Any

import coord
import coord.aio
from bench import processes
from bench.harness import Bench, Sample, clock, require, until
from bench.results import Figure, Row

HOLDS, WAITERS, FEW = 100_000, 10_000, 10
HEARTBEAT = 5  # a third of the default lease


async def take_holds(client: coord.aio.Client, count: int) -> list[Any]:
    holds: list[Any] = []
    for start in range(0, count, 1000):
        numbers = range(start, min(start + 1000, count))
        holds += await asyncio.gather(*(client.lock(f"held:{number}").acquire() for number in numbers))
    return holds


class Crowd:
    """A client whose tasks go round and round one line. Between runs, the holder keeps the lock."""

    def __init__(self, bench: Bench, holds: int, waiters: int) -> None:
        self._bench, self._runner, self._sizes = bench, asyncio.Runner(), (holds, waiters)
        self._client = coord.aio.Client(bench.url, f"crowd-{holds}")
        self._going, self._turns, self._inside = asyncio.Event(), 0, 0
        self._tasks: list[asyncio.Task[None]] = []

    def _footprint(self) -> tuple[int, int]:
        return self._bench.info("clients")["connected_clients"], threading.active_count()

    async def _queue_up(self) -> None:
        lock = self._client.lock("line")
        while True:
            async with lock:
                self._inside += 1
                await self._going.wait()
                await asyncio.sleep(0)
                self._inside, self._turns = self._inside - 1, self._turns + 1
                require(not self._inside, "two holders had the lock at once")

    async def _gather(self) -> None:
        holds, waiters = self._sizes
        self._holds = await take_holds(self._client, holds)
        self._tasks = [asyncio.create_task(self._queue_up()) for _ in range(waiters + 1)]
        await asyncio.sleep(0)
        await self._client.ping()
        state = await self._client.snapshot(resources=1, tickets=1)
        require((state.lock_holds, state.lock_waiters) == (holds + 1, waiters), "Redis does not have the whole crowd")

    async def _hand_over(self, seconds: float) -> float:
        turns, start = self._turns, clock()
        self._going.set()
        while self._turns < turns + 2:
            await asyncio.sleep(seconds)
            require(not any(task.done() for task in self._tasks[:: len(self._tasks) // FEW]), "a waiter failed")
        each = (clock() - start) / (self._turns - turns)
        self._going.clear()
        while not self._inside:
            await asyncio.sleep(0.001)
        await self._client.ping()
        return each * 1e6

    def _beat(self) -> Sample:
        session, beats = self._client._driver.session, 20
        spent, cpu = self._bench.scripts()[1], time.process_time() - time.thread_time()
        for _ in range(beats):
            trusted = session.trusted_until
            session.host.beat_now()
            until(lambda trusted=trusted: session.trusted_until > trusted, "a heartbeat", 0.001)
        cpu = time.process_time() - time.thread_time() - cpu
        return {"beat": (self._bench.scripts()[1] - spent) / beats, "beat_cpu": cpu / beats * 1e6}

    def __call__(self, seconds: float) -> Sample:
        return {"handover": self._runner.run(self._hand_over(seconds))} | self._beat()

    def __enter__(self) -> Crowd:
        before = self._footprint()
        self._runner.run(self._gather())
        self.connections, self.threads = (now - was for now, was in zip(self._footprint(), before, strict=True))
        return self

    def __exit__(self, *_: object) -> None:
        async def disperse() -> list[Any]:
            for task in self._tasks:
                task.cancel()
            ends = await asyncio.gather(*self._tasks, return_exceptions=True)
            await self._client.close()
            return ends

        with self._runner:
            intact = not any(hold.lost for hold in self._holds)
            errors = [end for end in self._runner.run(disperse()) if isinstance(end, Exception)]
        require(intact and not errors, f"a hold was lost, or a waiter failed: {errors[:1]}")


def crowd(bench: Bench) -> Iterator[Row]:
    holds, waiters, few = bench.size(HOLDS, 2 * FEW), bench.size(WAITERS, 2 * FEW), f"{FEW} of each"
    with Crowd(bench, FEW, FEW) as small, Crowd(bench, holds, waiters) as large:
        runs = bench.alternate({"coord": large, few: small}, 0.3)
    title = f"{waiters:,} waiters and {holds:,} holds"
    for what in ("connections", "threads"):
        ours, theirs = Figure("coord", [getattr(large, what)]), Figure(few, [getattr(small, what)])
        yield Row(f"{title}: {what}", what, ours, [theirs], target=1)
    labels = {"handover": "hand-over", "beat": "heartbeat, in Redis", "beat_cpu": "heartbeat, in the client"}
    for metric, label in labels.items():
        yield Row(f"{title}: {label}", "µs", runs.figure("coord", metric), [runs.figure(few, metric)], target=2)


def _stay_idle(pipe: Connection, url: str, count: int) -> None:
    with ExitStack() as stack:
        for _ in range(count):
            stack.enter_context(coord.Client(url)).lock(f"k:{id(stack)}").acquire().release()
        processes.await_start(pipe)


def idle(bench: Bench) -> Iterator[Row]:
    each, hosts, window = bench.size(100), 10, HEARTBEAT * min(bench.scale, 1)

    def watch() -> float:
        with bench.usage() as usage:
            time.sleep(window)
        return usage.cpu / window * 1e3

    with processes.team(_stay_idle, [(bench.url, each)] * hosts), coord.Client(bench.url) as client:
        samples = [watch() for _ in range(min(bench.runs, 2))]
        require(client.snapshot().clients == each * hosts + 1, "some clients lost their leases")
        note = f"{bench.info('clients')['connected_clients']:,} connections"
    yield Row(f"{each * hosts:,} idle clients: Redis's CPU time", "ms a second", Figure("coord", samples), note=note)
