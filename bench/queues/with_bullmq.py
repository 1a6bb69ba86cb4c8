"""BullMQ, with finished jobs dropped."""

from typing import Any

import bullmq

from bench.queues import Queue
from bench.tally import tally


async def job(taken: bullmq.Job, _: str) -> None:
    await tally.work_async(*taken.data["args"])


def _entry(*args: Any, **more: Any) -> dict[str, Any]:
    return {"name": "job", "data": {"args": args}, "opts": {"removeOnComplete": True}} | more


class Contender(Queue):
    async def open(self) -> None:
        self.queue = bullmq.Queue("bench", {"connection": self.url})
        self.flows = bullmq.FlowProducer(self.url)
        if self.shape.maximum:
            await self.queue.setGlobalConcurrency(self.shape.maximum)

    async def put(self, number: int, body: str = "") -> None:
        await self.queue.add(**_entry(number, body))

    async def put_many(self, numbers: range) -> None:
        await self.queue.addBulk([_entry(number) for number in numbers])

    async def put_group(self, numbers: range) -> None:
        children = [_entry(number, queueName="bench") for number in numbers[:-1]]
        await self.flows.add(_entry(numbers[-1], queueName="bench", children=children))

    async def put_chain(self, numbers: range) -> None:
        """Each job is the parent of the one before. BullMQ recurses over them, so a few hundred is the most."""
        children: list[dict[str, Any]] = []
        for number in numbers:
            children = [_entry(number, queueName="bench", children=children)]
        await self.flows.add(children[0])

    async def waiting(self) -> int:
        return await self.queue.getJobCountByTypes("waiting")

    async def work(self) -> None:
        slots = self.shape.maximum or self.shape.slots  # more would only make claims that fail
        await bullmq.Worker("bench", job, {"connection": self.url, "concurrency": slots, "autorun": False}).run()
