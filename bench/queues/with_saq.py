"""SAQ, with finished jobs dropped."""

import saq

from bench.queues import Queue
from bench.tally import tally


async def job(_: object, *, number: int, body: str) -> None:
    await tally.work_async(number, body)


class Contender(Queue):
    async def open(self) -> None:
        self.queue = saq.Queue.from_url(self.url)
        await self.queue.connect()

    async def put(self, number: int, body: str = "") -> None:
        await self.queue.enqueue("job", number=number, body=body, ttl=-1, timeout=0)

    async def waiting(self) -> int:
        return await self.queue.count("queued")

    async def work(self) -> None:
        # Takes the sweep's lock. The worker's own first sweep would abort jobs that it has only just fetched.
        await self.queue.sweep()
        await saq.Worker(self.queue, [job], concurrency=self.shape.slots).start()
