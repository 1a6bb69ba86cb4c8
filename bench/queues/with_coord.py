"""coord as shipped: `coord worker` with its metrics port, and results kept. The worker imports this module."""

import os
import subprocess
import sys

import coord
import coord.aio
from bench.queues import Queue
from bench.tally import VARIABLE, tally
from bench.trial import WrongResult
from coord.localserver import free_port

if VARIABLE in os.environ:
    tally.attach()


@coord.task
async def plain(number: int, body: str = "") -> int:
    await tally.work_async(number, body)
    return number


@coord.task
def threaded(number: int, body: str = "") -> int:
    tally.work(number, body)
    return number


@coord.task(lock="key:{key}")
async def keyed(number: int, key: int) -> int:
    await tally.work_async(number)
    return number


@coord.task(needs=[coord.Semaphore("jobs", limit=1)])
async def permitted(number: int) -> int:
    await tally.work_async(number)
    return number


@coord.task
async def step(number: int, last: int) -> int | coord.Call[int]:
    await tally.work_async(number)
    return step.call(number + 1, last) if number < last else number


class Contender(Queue):
    """Its set-ups: `def` for such jobs, and `asyncio` to enqueue with that client."""

    async def open(self) -> None:
        self.client = coord.Client(self.url)
        self.aio = coord.aio.Client(self.url) if "asyncio" in self.run.setup else None
        self.task = permitted if self.shape.semaphore else threaded if "def" in self.run.setup else plain
        if self.shape.maximum:
            self.client.set_queue("default", maximum=self.shape.maximum)
        if self.shape.semaphore:
            self.client.set_limit("jobs", self.shape.semaphore)

    def call(self, number: int) -> coord.Call:
        if self.shape.tenants:
            return self.task.call(number).options(tenant=self.shape.tenant(number))
        return keyed.call(number, number % self.shape.keys) if self.shape.keys else self.task.call(number)

    async def put(self, number: int, body: str = "") -> None:
        call = self.task.call(number, body) if body else self.call(number)
        if self.aio:
            await self.aio.enqueue(call)
        else:
            self.client.enqueue(call)

    async def put_many(self, numbers: range) -> None:
        if self.aio:
            await self.aio.enqueue_many(map(self.call, numbers))
        else:
            self.client.enqueue_many(map(self.call, numbers))

    async def put_group(self, numbers: range) -> None:
        self.client.enqueue(coord.Group(map(self.call, numbers[:-1]), then=self.call(numbers[-1])))

    async def put_chain(self, numbers: range) -> None:
        self.client.enqueue(step.call(numbers[0], numbers[-1]))

    async def waiting(self) -> int:
        return sum(queue.waiting for queue in self.client.snapshot().queues)

    def serve(self) -> None:
        command = [sys.executable, "-m", "coord", "worker", __name__, "--url", self.url]
        command += [f"--server=bench-{os.getpid()}", f"--max-jobs={self.shape.slots}", f"--metrics-port={free_port()}"]
        raise WrongResult(f"coord worker ended: {subprocess.run(command, stderr=subprocess.PIPE, text=True).stderr}")
