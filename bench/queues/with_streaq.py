"""streaQ, with results dropped."""

from contextlib import AsyncExitStack

from streaq import Worker

from bench.queues import Queue
from bench.tally import tally


async def job(number: int, body: str = "") -> None:
    await tally.work_async(number, body)


class Contender(Queue):
    def build(self) -> None:
        prefetch = self.prefetch or 1  # to streaQ, 0 means its default
        self.worker = Worker(self.url, concurrency=self.shape.slots, prefetch=prefetch, handle_signals=False)
        self.task = self.worker.task(job, ttl=0, silent=True)

    async def open(self) -> None:
        self.build()
        self.stack = AsyncExitStack()
        await self.stack.enter_async_context(self.worker)

    async def put(self, number: int, body: str = "") -> None:
        await self.task.enqueue(number, body)

    async def put_many(self, numbers: range) -> None:
        await self.worker.enqueue_many([self.task.enqueue(number) for number in numbers])

    async def waiting(self) -> int:
        return await self.worker.queue_size()

    def serve(self) -> None:
        self.build()
        self.run.loop(self.worker.run_async())
