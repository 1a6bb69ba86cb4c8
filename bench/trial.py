"""What a trial is given, and how it counts the work.

A trial is a frozen dataclass that is called with a `Run` and returns a `Sample`. It runs in a new process with the
contender's Python, so only coord's own trials may use coord. Whatever it starts is killed when it returns.
"""

import asyncio
import ctypes
import mmap
import os
import time
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import redis
lazy import uvloop

type Sample = dict[str, float]
type Trial = Callable[[Run], Sample]

clock = time.monotonic  # one clock for all the processes of a host
PATIENCE = 20.0


class WrongResult(Exception):
    """The work was not done, or a limit was passed, so the time means nothing."""


@dataclass(frozen=True)
class Place:
    url: str  # through the proxy, if there is one
    ports: tuple[int, ...]  # of the primaries themselves
    proxy: tuple[int, str] | None = None  # its pid, and the file of its counts

    @property
    def direct(self) -> str:
        return f"redis://127.0.0.1:{self.ports[0]}/0"

    def admin(self, shard: int = 0) -> redis.Redis:
        return redis.Redis("127.0.0.1", self.ports[shard], socket_timeout=PATIENCE)


@dataclass(frozen=True)
class Run:
    contender: str  # a library, then the words of its set-up
    place: Place
    scale: float = 1.0  # multiplies durations and sizes

    @property
    def library(self) -> str:
        return self.contender.split()[0]

    @property
    def setup(self) -> list[str]:
        return self.contender.split()[1:]

    def loop[T](self, main: Coroutine[Any, Any, T]) -> T:
        return asyncio.run(main) if self.library == "coord" else uvloop.run(main)


def require(condition: object, otherwise: str) -> None:
    if not condition:
        raise WrongResult(otherwise)


def until(condition: Callable[[], object], what: str, pause: float = 0.01) -> None:
    deadline = clock() + PATIENCE
    while not condition():
        require(clock() < deadline, f"waited {PATIENCE:.0f} s for {what}")
        time.sleep(pause)


def repeat(step: Callable[[], object], seconds: float) -> int:
    count, end = 0, clock() + seconds
    while not count or clock() < end:
        step()
        count += 1
    return count


async def repeat_async(step: Callable[[], Awaitable[object]], seconds: float) -> int:
    count, end = 0, clock() + seconds
    while not count or clock() < end:
        await step()
        count += 1
    return count


def share(path: str, size: int = 0) -> memoryview:
    """A file's bytes, which every process that shares it sees. With a size, it is made that long first."""
    with open(path, "a+b") as file:
        if size:
            file.truncate(size)
        return memoryview(mmap.mmap(file.fileno(), 0))


def cpu_seconds(pid: int) -> float:
    """Of a process and its descendants, by their CPU clocks: the ticks in /proc are too coarse for a short run."""
    total, cpu_clock = 0.0, ctypes.c_int()
    with suppress(OSError):  # it has ended
        if ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(cpu_clock)) == 0:
            total = time.clock_gettime(cpu_clock.value)
    for listing in Path(f"/proc/{pid}/task").glob("*/children"):
        with suppress(OSError):
            total += sum(cpu_seconds(int(child)) for child in listing.read_text().split())
    return total


class Reading(NamedTuple):
    client: float
    redis: float
    writes: float
    proxy: float
    chunks: float
    late: float


class Meter:
    """Counts from when it is made: the time, and what this trial's processes, Redis and the proxy spend."""

    def __init__(self, place: Place) -> None:
        self._place, self._admin = place, place.admin()
        self._before, self._start = self._read(), clock()

    def _read(self) -> Reading:
        info, proxy = self._admin.info("cpu", "persistence"), (0.0, 0.0, 0.0)
        if self._place.proxy:
            pid, counts = self._place.proxy
            proxy = cpu_seconds(pid), *share(counts).cast("d")
        spent = info["used_cpu_sys"] + info["used_cpu_user"]
        return Reading(cpu_seconds(os.getpid()), spent, info["rdb_changes_since_last_save"], *proxy)

    def sample(self, count: int, writes: int | None = None) -> Sample:
        """For `count` operations, which must have made as many writes in Redis unless `writes` says otherwise."""
        seconds = clock() - self._start
        used = Reading(*(after - before for after, before in zip(self._read(), self._before, strict=True)))
        require(count, "nothing was done")
        require(used.writes >= (count if writes is None else writes), f"{count} operations made {used.writes} writes")
        sample = {"rate": count / seconds, "client": used.client / count * 1e6, "redis": used.redis / count * 1e6}
        if used.chunks:
            sample |= {"proxy busy": 100 * used.proxy / seconds, "proxy late": used.late / used.chunks * 1e6}
        return sample | {"ceiling": 1e6 / sample["redis"]}
