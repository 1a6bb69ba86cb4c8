"""The trials of locks."""

import asyncio
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from bench import lockers
from bench.host import Child, forking
from bench.trial import PATIENCE, Meter, Run, Sample, WrongResult, repeat, repeat_async, require, until
lazy import coord

SECONDS = 0.4
OVERLAP = "two holders had the lock at once"


def _cycle(lock: Any) -> None:
    with lock:
        pass


@dataclass(frozen=True)
class Threads:
    """Each locks and unlocks a key of its own."""

    threads: int

    def __call__(self, run: Run) -> Sample:
        make, ready = lockers.for_threads(run), threading.Barrier(self.threads)
        steps = [partial(_cycle, make(f"key:{number}")) for number in range(self.threads)]

        def work(seconds: float, step: Any) -> int:
            ready.wait(PATIENCE)
            return repeat(step, seconds * run.scale)

        with ThreadPoolExecutor(self.threads) as pool:
            sum(pool.map(partial(work, SECONDS / 10), steps))
            meter = Meter(run.place)
            return meter.sample(sum(pool.map(partial(work, SECONDS), steps)))


@dataclass(frozen=True)
class Tasks:
    """100 asyncio tasks, with a key each or all on one. On one key, only a change of hands counts."""

    one_key: bool = False

    def __call__(self, run: Run) -> Sample:
        return run.loop(self._main(run))

    async def _main(self, run: Run) -> Sample:
        holder, changes = None, 0

        async def cycle(lock: Any, _: int) -> None:
            async with lock():
                pass

        async def take_turn(lock: Any, me: int) -> None:
            nonlocal holder, changes
            async with lock():
                holder, changes = me, changes + (holder != me)
                await asyncio.sleep(0)  # without it, an overlap could not show
                require(holder == me, OVERLAP)

        make = lockers.for_asyncio(run)
        steps = [partial(cycle, make(f"key:{me}"), me) for me in range(100)]
        if self.one_key:
            steps = [partial(take_turn, make("key"), me) for me in range(100)]
        await asyncio.gather(*(step() for step in steps))  # opens the connections
        meter, changes = Meter(run.place), 0
        counts = await asyncio.gather(*(repeat_async(step, SECONDS * run.scale) for step in steps))
        return meter.sample(changes if self.one_key else sum(counts))


@dataclass(frozen=True)
class Processes:
    """8 processes on one lock. A process that takes it straight back adds nothing to the rate."""

    def __call__(self, run: Run) -> Sample:
        holder, total, ready = forking.RawValue("i"), forking.RawValue("i"), forking.Barrier(9)

        def contend(me: int) -> tuple[int, int]:
            make, changes = lockers.for_threads(run), 0
            _cycle(make(f"own:{me}"))
            _cycle(lock := make("key"))

            def take_turn() -> None:
                nonlocal changes
                with lock:
                    before, previous, holder.value = total.value, holder.value, me
                    changes += previous != me
                    total.value = before + 1
                    require(holder.value == me, OVERLAP)

            for _ in ("connected", "metered"):
                ready.wait(PATIENCE)
            return repeat(take_turn, SECONDS * run.scale), changes

        children = [Child(contend, me) for me in range(1, 9)]
        until(lambda: ready.n_waiting == 8 or any(child.check() for child in children), "the processes to connect")
        ready.wait(PATIENCE)
        meter = Meter(run.place)
        ready.wait(PATIENCE)
        grants, changes = zip(*[child.result() for child in children], strict=True)
        require(sum(grants) == total.value, OVERLAP)
        return meter.sample(sum(changes)) | {"share": 100 * min(grants) / max(grants)}


@dataclass(frozen=True)
class Shards:
    """`Tasks` in one namespace, alone and then while another is as busy on the other shard.

    Each client shares its shard's core, so that the two pairs do not compete for one.
    """

    def __call__(self, run: Run) -> Sample:
        cores = sorted(os.sched_getaffinity(0))
        namespaces = [Child(self._namespace_on, run, shard).result() for shard in range(2)]

        def load(shard: int, scale: float) -> float:
            os.sched_setaffinity(0, {cores[shard]})
            os.environ["COORD_NAMESPACE"] = namespaces[shard]
            return Tasks()(Run(run.contender, replace(run.place, ports=(run.place.ports[shard],)), scale))["rate"]

        def writes() -> int:
            return other.info("persistence")["rdb_changes_since_last_save"]

        alone, other = Child(load, 0, run.scale).result(), run.place.admin(1)
        idle, neighbour = writes(), Child(load, 1, 1000)
        until(lambda: writes() > idle + 1000 or neighbour.check(), "the other namespace to be busy")
        together = Child(load, 0, run.scale).result()
        neighbour.check()
        return {"kept": 100 * together / alone}

    @staticmethod
    def _namespace_on(run: Run, shard: int) -> str:
        admin = run.place.admin(shard)
        for number in range(32):
            keys, namespace = admin.dbsize(), f"{os.environ['COORD_NAMESPACE']}-{shard}-{number}"
            with coord.Client(run.place.url, namespace) as client, client.lock("key"):
                if admin.dbsize() > keys:
                    return namespace
        raise WrongResult(f"no namespace is on shard {shard}")
