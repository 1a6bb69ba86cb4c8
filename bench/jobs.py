"""The trials of jobs."""

import base64
import random
import statistics
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from bench import queues
from bench.host import Child
from bench.queues import PREFETCH, Shape
from bench.tally import peak_overlap, tally
from bench.trial import Meter, Run, Sample, clock, repeat_async, require, until

BULK = 1000


class Workers:
    """Start them before this process opens a queue: a fork would not have its threads."""

    def __init__(self, run: Run, shape: Shape) -> None:
        self._children = [Child(queues.make(run, run.place.url, shape).serve) for _ in range(shape.workers)]

    def until(self, condition: Callable[[], object], what: str, pause: float = 0.01) -> None:
        until(lambda: condition() or any(child.check() for child in self._children), what, pause)


def judge(spans: dict[int, tuple[float, float]], shape: Shape) -> Sample:
    """The rate of jobs and the use of their limit. The first fifth, which may have been prefetched, is left out."""
    require(peak_overlap(spans.values()) <= shape.width, f"more than {shape.width} jobs ran at once")
    if shape.keys:
        by_key = defaultdict(list)
        for number, span in spans.items():
            by_key[number % shape.keys].append(span)
        require(max(map(peak_overlap, by_key.values())) == 1, "two jobs ran at once on one key")
    starts = sorted(start for start, _ in spans.values())[len(spans) // 5 :]
    starts = starts[: (len(starts) - 1) // shape.width * shape.width + 1]  # whole turns, as jobs may start in bursts
    first, last = starts[0], starts[-1]
    busy = sum(max(min(end, last) - max(start, first), 0) for start, end in spans.values())
    return {"rate": (len(starts) - 1) / (last - first), "use": 100 * busy / (last - first) / shape.width}


@dataclass(frozen=True)
class Drain:
    """Fills the queue for a time, starts the workers, and lets them run for a time or until it is empty."""

    shape: Shape
    seconds: float = 0.4
    backlog: int = 0  # at least this many jobs

    def __call__(self, run: Run) -> Sample:
        shape, admin = self.shape, run.place.admin()
        memory, meter = admin.info("memory")["used_memory"], Meter(run.place)
        count = Child(lambda: run.loop(self._fill(run))).result()
        filling, size = meter.sample(count), (admin.info("memory")["used_memory"] - memory) / count
        tally.create(count, shape.pause, shape.limited)
        workers = Workers(run, shape)
        workers.until(lambda: tally.entered() >= shape.width, f"{shape.width} jobs to start")
        meter, end = Meter(run.place), clock() + self.seconds * run.scale
        tally.open()
        workers.until(lambda: (n := tally.entered()) == count or (clock() > end and n >= 4 * shape.width), "the jobs")
        sample = meter.sample(tally.entered(), writes=0)  # some peers write once for many jobs, or later
        return (sample | judge(tally.spans(), shape)) | {
            "ceiling": 1e6 / (filling["redis"] + sample["redis"]),
            "whole": filling["redis"] + sample["redis"],
            "bytes": size,
            "longest": max((entry["duration"] / 1e3 for entry in admin.slowlog_get(-1)), default=1),
        }

    async def _fill(self, run: Run) -> int:
        shape, seconds = self.shape, self.seconds * run.scale
        queue = queues.make(run, run.place.direct, shape)
        await queue.open()
        # One worker's prefetch must not leave another's slots empty.
        least = max(4 * shape.width + (shape.workers - 1) * 2 * PREFETCH, self.backlog * run.scale)
        enough = 2 * shape.width * seconds / shape.pause if shape.pause else float("inf")
        count, end = 0, clock() + seconds
        while count < least or (clock() < end and count < enough):
            batch = min(max(count // 4, 32), BULK)
            await queue.put_many(range(count, count + batch))
            count += batch
        return count


@dataclass(frozen=True)
class Enqueue:
    bulk: bool = False

    def __call__(self, run: Run) -> Sample:
        return run.loop(self._main(run))

    async def _main(self, run: Run) -> Sample:
        queue, batch = queues.make(run, run.place.url, Shape()), BULK if self.bulk else 1
        step = partial(queue.put_many, range(batch)) if self.bulk else partial(queue.put, 0)
        await queue.open()
        await queue.put(0)
        meter = Meter(run.place)
        sample = meter.sample(count := batch * await repeat_async(step, 0.3 * run.scale))
        require(await queue.waiting() == count + 1, "the queue does not hold every job that was enqueued")
        return sample


@dataclass(frozen=True)
class ToStart:
    """From an enqueue to the start of its job on an idle worker, one job at a time."""

    body: int = 0  # bytes

    def __call__(self, run: Run) -> Sample:
        tally.create(1000, body=self.body)
        tally.open()
        return run.loop(self._main(run, Workers(run, Shape(slots=2))))

    async def _main(self, run: Run, workers: Workers) -> Sample:
        queue = queues.make(run, run.place.url, Shape(slots=2))
        body = base64.b64encode(random.Random(0).randbytes(self.body))[: self.body].decode()

        async def delay(number: int) -> float:
            sent = clock()
            await queue.put(number, body)
            workers.until(lambda: tally.starts[number], "a job to start", 0.002)
            time.sleep(0.004)  # for the worker to be idle again
            return (tally.starts[number] - sent) * 1e6

        await queue.open()
        await delay(0)
        meter, end, delays = Meter(run.place), clock() + (0.25 if self.body else 0.5) * run.scale, []
        while len(delays) < 2 or (clock() < end and len(delays) < 999):
            delays.append(await delay(len(delays) + 1))
        sample = meter.sample(len(delays))
        require(len(tally.spans()) == len(delays) + 1, "a job ran that was not enqueued")
        return sample | {"p50": statistics.median(delays)}


@dataclass(frozen=True)
class Tree:
    """Jobs a second, from the enqueue of a group or a chain to the start of its last job.

    Its size grows until it takes long enough or reaches `most`, so that a slow peer has fewer jobs.
    """

    chain: bool = False
    most: int = 10_000

    def __call__(self, run: Run) -> Sample:
        shape = Shape(results=True)
        tally.create(3 * self.most + 8)
        tally.open()
        return run.loop(self._main(run, Workers(run, shape), queues.make(run, run.place.url, shape)))

    async def _main(self, run: Run, workers: Workers, queue: queues.Queue) -> Sample:
        await queue.open()
        await queue.put(0)
        workers.until(tally.entered, "the worker")
        numbers, seconds = range(1), 0.0
        while len(numbers) == 1 or (seconds < 0.3 * run.scale and len(numbers) < self.most):
            numbers = range(numbers.stop, numbers.stop + min(4 * len(numbers), self.most))
            meter, start = Meter(run.place), clock()
            await (queue.put_chain if self.chain else queue.put_group)(numbers)
            workers.until(partial(tally.starts.__getitem__, numbers[-1]), "the last job", 0.002)
            seconds, sample = tally.starts[numbers[-1]] - start, meter.sample(len(numbers))
        spans = tally.spans()
        require(len(spans) == numbers.stop, "not every job ran")
        for number in numbers[:-1]:
            require(spans[number][1] <= spans[number + 1 if self.chain else numbers[-1]][0], "a job started too soon")
        return sample | {"rate": len(numbers) / seconds}
