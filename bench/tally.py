"""The body of every library's jobs. It notes when each ran, in a file that the trial and its workers share."""

import asyncio
import math
import os
import tempfile
import time
from collections.abc import Iterable

from bench.trial import clock, require, share

VARIABLE = "BENCH_TALLY"
OPEN, PAUSE, YIELDS, BODY, STRETCH, SPREAD = range(6)
HEAD, EACH = 48, 17  # bytes
GATE_POLL = 0.005


class Tally:
    """Jobs wait at a gate until the trial opens it, so that a worker's start is never timed."""

    def create(
        self, jobs: int, pause: float = 0, yields: bool = False, body: int = 0, stretch: float = 1, spread: float = 0
    ) -> None:
        """A job lasts `pause`, times `stretch` if its number is odd, give or take a share of `spread`.

        One that `yields` lets others run, so that any over a limit would be seen together.
        """
        file, os.environ[VARIABLE] = tempfile.mkstemp()
        os.ftruncate(file, HEAD + EACH * jobs)
        os.close(file)
        self.attach()
        self._head[PAUSE], self._head[YIELDS], self._head[BODY] = pause, yields or pause > 0, body
        self._head[STRETCH], self._head[SPREAD] = stretch, spread

    def attach(self) -> None:
        memory = share(os.environ[VARIABLE])
        jobs = (len(memory) - HEAD) // EACH
        numbers, self._runs = memory[: HEAD + 16 * jobs].cast("d"), memory[HEAD + 16 * jobs :]
        self._head, self.starts, self._ends = numbers[:6], numbers[6 : 6 + jobs], numbers[6 + jobs :]

    def open(self) -> None:
        self._head[OPEN] = 1

    def _length(self, number: int) -> float:
        head, scatter = self._head, number * 0.618 % 2 - 1
        return head[PAUSE] * (head[STRETCH] if number % 2 else 1) * (1 + head[SPREAD] * scatter)

    def work(self, number: int, body: str = "") -> None:
        head = self._head
        self._runs[number] += 1 if len(body) == head[BODY] else 2
        while not head[OPEN]:
            time.sleep(GATE_POLL)
        self.starts[number] = clock()
        if head[YIELDS]:
            time.sleep(self._length(number))
        self._ends[number] = clock()

    async def work_async(self, number: int, body: str = "") -> None:
        head = self._head
        self._runs[number] += 1 if len(body) == head[BODY] else 2
        while not head[OPEN]:
            await asyncio.sleep(GATE_POLL)
        self.starts[number] = clock()
        if head[YIELDS]:
            await asyncio.sleep(self._length(number))
        self._ends[number] = clock()

    def entered(self) -> int:
        return len(self._runs) - self._runs.tobytes().count(0)

    def spans(self) -> dict[int, tuple[float, float]]:
        """The start and end of each job that has started."""
        starts, ends = self.starts.tolist(), self._ends.tolist()  # in this order, or an overlap could seem to be there
        require(max(self._runs) <= 1, "a job ran twice, or without its body")
        return {number: (start, ends[number] or math.inf) for number, start in enumerate(starts) if start}


def peak_overlap(spans: Iterable[tuple[float, float]]) -> int:
    now = peak = 0
    for _, change in sorted(edge for start, end in spans for edge in ((start, 1), (end, -1))):
        now += change
        peak = max(peak, now)
    return peak


tally = Tally()
