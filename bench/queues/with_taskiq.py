"""taskiq, on a `list` (no acknowledgement) or a `stream`, with no result backend."""

import asyncio

from redis.asyncio import Redis
from taskiq.receiver import Receiver
from taskiq_redis import ListQueueBroker, RedisStreamBroker

from bench.queues import PREFETCH, Queue
from bench.tally import tally


async def job(number: int, body: str = "") -> None:
    await tally.work_async(number, body)


class Contender(Queue):
    async def open(self) -> None:
        self.stream = "stream" in self.run.setup
        self.broker = RedisStreamBroker(self.url, xread_count=PREFETCH) if self.stream else ListQueueBroker(self.url)
        self.task = self.broker.register_task(job, "job")
        await self.broker.startup()

    async def put(self, number: int, body: str = "") -> None:
        await self.task.kiq(number, body)

    async def waiting(self) -> int:
        async with Redis.from_url(self.url) as redis:
            return await (redis.xlen if self.stream else redis.llen)(self.broker.queue_name)

    async def work(self) -> None:
        options = {"validate_params": False, "run_startup": False, "max_prefetch": self.prefetch}
        await Receiver(self.broker, max_async_tasks=self.shape.slots, **options).listen(asyncio.Event())
