"""Docket, with finished jobs dropped and its polling intervals cut from 250 ms."""

from contextlib import AsyncExitStack
from datetime import timedelta

from docket import ConcurrencyLimit, Docket, Worker

from bench.queues import Queue
from bench.tally import tally

POLL = timedelta(milliseconds=10)


class Contender(Queue):
    async def open(self) -> None:
        limit = ConcurrencyLimit("key", max_concurrent=self.shape.maximum or self.shape.semaphore or 1)

        async def plain(number: int, key: int, body: str = "") -> None:
            await tally.work_async(number, body)

        async def limited(number: int, key: int, body: str = "", limit: ConcurrencyLimit = limit) -> None:
            await tally.work_async(number, body)

        self.task, self.keys = limited if self.shape.limited else plain, self.shape.keys or 1
        self.stack = AsyncExitStack()
        self.docket = await self.stack.enter_async_context(Docket(url=self.url, execution_ttl=timedelta(0)))
        self.docket.register(self.task)

    async def put(self, number: int, body: str = "") -> None:
        await self.docket.add(self.task)(number=number, key=number % self.keys, body=body)

    async def put_many(self, numbers: range) -> None:
        call = self.docket.call(self.task)
        await self.docket.add_many(call(number=number, key=number % self.keys) for number in numbers)

    async def waiting(self) -> int:
        async with self.docket.redis() as redis:
            return await redis.xlen(self.docket.stream_key) + await redis.zcard(self.docket.queue_key)

    async def work(self) -> None:
        slots = min(self.shape.slots, self.shape.width)  # more would only take jobs in order to park them
        worker = Worker(self.docket, concurrency=slots, minimum_check_interval=POLL, scheduling_resolution=POLL)
        async with worker:
            await worker.run_forever()
