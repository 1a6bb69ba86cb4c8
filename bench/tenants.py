"""The trials of tenants. Even jobs are one tenant's, and odd ones another's."""

import random
import statistics
import time
from dataclasses import dataclass

from bench import queues
from bench.jobs import BULK, Workers
from bench.queues import Shape
from bench.tally import peak_overlap, tally
from bench.trial import Run, Sample, clock, require


async def _fill(run: Run, shape: Shape, *backlogs: range) -> queues.Queue:
    queue = queues.make(run, run.place.url, shape)
    await queue.open()
    for numbers in backlogs:
        for first in range(0, len(numbers), BULK):
            await queue.put_many(numbers[first : first + BULK])
    return queue


@dataclass(frozen=True)
class Newcomer:
    """From the enqueue of a small tenant's job to its start, while a large tenant's backlog fills every slot."""

    shape: Shape
    backlog: int = 3000

    def __call__(self, run: Run) -> Sample:
        backlog = max(int(self.backlog * run.scale), 1000)
        tally.create(2 * backlog, self.shape.pause, spread=0.5)  # or the slots would all be free together
        return run.loop(self._main(run, Workers(run, self.shape), backlog))

    async def _main(self, run: Run, workers: Workers, backlog: int) -> Sample:
        queue, waits, chance = await _fill(run, self.shape, range(0, 2 * backlog, 2)), [], random.Random(0)
        workers.until(lambda: tally.entered() >= self.shape.width, "the slots to fill")
        tally.open()
        for number in range(1, 2 * max(int(21 * min(run.scale, 1)), 3), 2):
            time.sleep(self.shape.pause * chance.uniform(2, 3))  # it is idle again, at any point of others' jobs
            sent = clock()
            await queue.put(number)
            workers.until(lambda number=number: tally.starts[number], "the small tenant's job", 0.002)
            waits.append(tally.starts[number] - sent)
        require(peak_overlap(tally.spans().values()) <= self.shape.width, "more jobs ran at once than there are slots")
        require(tally.entered() < backlog, "the backlog ran out")
        return {"ms": statistics.median(waits) * 1e3}


@dataclass(frozen=True)
class Shares:
    """Two tenants with a backlog, one of whose jobs are ten times as long: the smaller time in slots, of the larger."""

    shape: Shape
    jobs: int = 100  # the long ones that are waited for

    def __call__(self, run: Run) -> Sample:
        jobs = max(int(self.jobs * run.scale), 2 * self.shape.width)
        tally.create(40 * jobs, self.shape.pause, stretch=10)
        return run.loop(self._main(run, Workers(run, self.shape), jobs))

    async def _main(self, run: Run, workers: Workers, jobs: int) -> Sample:
        await _fill(run, self.shape, range(4 * jobs), range(4 * jobs, 40 * jobs, 2))
        workers.until(lambda: tally.entered() >= self.shape.width, "the slots to fill")
        tally.open()
        workers.until(lambda: tally.starts[2 * jobs + 1], "the long jobs")
        now, used = tally.starts[2 * jobs + 1], [0.0, 0.0]
        for number, (start, end) in tally.spans().items():
            used[number % 2] += max(min(end, now) - start, 0)
        return {"share": 100 * min(used) / max(used)}
