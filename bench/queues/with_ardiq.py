"""ArdiQ, with results dropped."""

from ardiq import Ardiq

from bench.queues import Queue
from bench.tally import tally


async def job(number: int, body: str = "") -> None:
    await tally.work_async(number, body)


class Contender(Queue):
    async def open(self) -> None:
        slots = self.shape.slots
        self.app = Ardiq(self.url, concurrency=slots, prefetch=slots + self.prefetch, result_ttl_ms=0)
        self.task = self.app.task(job)

    async def put(self, number: int, body: str = "") -> None:
        await self.task.enqueue(number, body)

    async def put_many(self, numbers: range) -> None:
        await self.app.enqueue_many(map(self.task.prepare, numbers))

    async def waiting(self) -> int:
        return await self.app.queue_size()

    async def work(self) -> None:
        await self.app.run()
