"""Locks, against the peers."""

import asyncio
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from multiprocessing.connection import Connection
from threading import Barrier
from typing import Any

import redis

from bench import locks, processes
from bench.harness import PATIENCE, Bench, Sample, clock, repeat, repeat_async, require
from bench.results import Row, percentile
from coord.transport.wire import Wire, pack_command

OVERLAP = "two holders had the lock at once"
HOLDER, GRANTS, RELEASED = range(3)


def _cycle(lock: Any) -> None:
    with lock:
        pass


def in_threads(bench: Bench, name: str, url: str, threads: int, seconds: float) -> Sample:
    bench.flush()
    with locks.for_threads(name, url, alone=threads == 1) as make, ThreadPoolExecutor(threads) as pool:
        steps, ready = [partial(_cycle, make(f"key:{i}")) for i in range(threads)], Barrier(threads)

        def work(step: Any, seconds: float) -> tuple[int, float]:
            ready.wait(PATIENCE)
            return repeat(step, seconds)

        list(pool.map(work, steps, [seconds / 10] * threads))  # opens the connections
        with bench.usage() as usage:
            start = clock()
            count = sum(done for done, _ in pool.map(work, steps, [seconds] * threads))
            elapsed = clock() - start
    return usage.sample(count, elapsed)


def in_tasks(bench: Bench, name: str, url: str, keys: int, seconds: float) -> Sample:
    inside = 0

    async def cycle(lock: Any) -> None:
        async with lock:
            pass

    async def take_turn(lock: Any) -> None:
        nonlocal inside
        async with lock:
            inside += 1
            await asyncio.sleep(0)  # without it, an overlap could not show
            inside -= 1
            require(inside == 0, OVERLAP)

    async def main() -> Sample:
        async with locks.for_asyncio(name, url) as make:
            steps = [partial(take_turn if keys == 1 else cycle, make(f"key:{i % keys}")) for i in range(100)]
            await asyncio.gather(*(step() for step in steps))  # opens the connections
            with bench.usage() as usage:
                start = clock()
                done = await asyncio.gather(*(repeat_async(step, seconds) for step in steps))
                elapsed = clock() - start
        return usage.sample(sum(count for count, _ in done), elapsed)

    bench.flush()
    return asyncio.run(main())


def _floor(bench: Bench, seconds: float) -> Sample:
    connection = redis.Connection(host="127.0.0.1", port=bench.port)
    connection.connect()
    wire = Wire(connection, PATIENCE)
    command = pack_command((b"EVALSHA", bench.redis.script_load("return 1"), 0))

    def step() -> None:
        for _ in range(2):
            wire.send(command)
            wire.linger()
            wire.receive(1)

    step()
    before = bench.scripts()[0]
    with bench.usage() as usage:
        count, elapsed = repeat(step, seconds)
    connection.disconnect()
    require(bench.scripts()[0] - before == 2 * count, "the scripts did not all run")
    return {"rate": count / elapsed, "redis_us": usage.cpu / count * 1e6}


def lock(bench: Bench) -> Iterator[Row]:
    renewing, floor = ("python-redis-lock", "py-redis-semaphore"), "two empty scripts"
    names = bench.among("coord", "redis-py", *renewing)
    names += [locks.POOLED] if "redis-py" in names else []
    trials = {name: partial(in_threads, bench, name, bench.url, 1) for name in names}
    runs = bench.alternate(trials | {floor: partial(_floor, bench)})
    ours, plain = runs.figure("coord"), runs.figures(["redis-py"])
    yield Row("Lock and unlock, one thread", "/s", ours, plain, target=2)
    yield Row("Lock and unlock, against redis-py's default client", "/s", ours, runs.figures([locks.POOLED]))
    yield Row("Lock and unlock, against locks that renew", "/s", ours, runs.figures(renewing), target=4)
    yield Row("The floor: two empty script calls", "/s", runs.figure(floor), plain)


def threads(bench: Bench) -> Iterator[Row]:
    names = bench.among("coord", "redis-py")
    runs = bench.alternate({name: partial(in_threads, bench, name, bench.url, 32) for name in names})
    yield Row("32 threads on one client, a key each", "/s", runs.figure("coord"), runs.figures(names[1:]), target=3)


def _tasks(bench: Bench, title: str, peer: str, keys: int, target: float) -> Iterator[Row]:
    names = bench.among("coord", peer)
    runs = bench.alternate({name: partial(in_tasks, bench, name, bench.url, keys) for name in names})
    yield Row(title, "/s", runs.figure("coord"), runs.figures([peer]), target)


tasks = partial(_tasks, title="100 asyncio tasks, a key each", peer="redis-py", keys=100, target=6)
tasks_one_key = partial(_tasks, title="100 asyncio tasks, one key", peer="redis-fifo-lock", keys=1, target=4)


def _contend(pipe: Connection, me: int, name: str, url: str, shared: Any, hold: float, seconds: float) -> None:
    with locks.for_threads(name, url, alone=True) as make:
        _cycle(make(f"own:{me}"))
        lock, grants, gaps = make("contended"), 0, []
        start = processes.await_start(pipe)
        time.sleep(max(start - clock(), 0))
        while not grants or clock() < start + seconds:
            with lock:
                now, previous, total = clock(), shared[HOLDER], shared[GRANTS]
                shared[HOLDER] = me
                if previous not in (0, me):
                    gaps.append(now - shared[RELEASED])
                if hold:
                    time.sleep(hold)
                require(shared[HOLDER] == me, OVERLAP)
                shared[GRANTS], shared[RELEASED] = total + 1, clock()
            grants += 1
        pipe.send((grants, gaps, clock() - start))


def _in_processes(bench: Bench, name: str, hold: float, seconds: float) -> Sample:
    bench.flush()
    shared = processes.context.RawArray("d", 3)
    members = [(me, name, bench.url, shared, hold, seconds) for me in range(1, 9)]
    with processes.team(_contend, members) as run, bench.usage() as usage:
        grants, each_gaps, elapsed = zip(*run(), strict=True)
    require(sum(grants) == shared[GRANTS], OVERLAP)
    gaps = [gap * 1e6 for some in each_gaps for gap in some]
    fairness = {"share": 100 * min(grants) / max(grants), "p50": percentile(gaps, 50), "p99": percentile(gaps, 99)}
    return usage.sample(len(gaps), max(elapsed)) | fairness


def contended(bench: Bench) -> Iterator[Row]:
    names = bench.among("coord", "python-redis-lock")
    runs = bench.alternate({name: partial(_in_processes, bench, name, 0) for name in names}, warm_up=False)
    yield Row("8 processes on one lock, changes of hands", "/s", runs.figure("coord"), runs.figures(names[1:]), 2.5)
    title = "8 processes on one lock, smallest share against largest"
    yield Row(title, "%", runs.figure("coord", "share"), runs.figures(names[1:], "share"), bound=90)


def handover(bench: Bench) -> Iterator[Row]:
    names = bench.among("coord", "python-redis-lock")
    runs = bench.alternate({name: partial(_in_processes, bench, name, 0.001) for name in names}, 1, warm_up=False)
    for rank in ("p50", "p99"):
        title = f"Holding 1 ms: release to next holder, {rank}"
        yield Row(title, "µs", runs.figure("coord", rank), runs.figures(names[1:], rank), target=0.5)
