"""Huey: a bare push and a blocking pop, with no acknowledgement and no results."""

from huey import RedisHuey

from bench.queues import Queue
from bench.tally import tally


def job(number: int, body: str = "") -> None:
    tally.work(number, body)


class Contender(Queue):
    async def open(self) -> None:
        self.huey = RedisHuey("bench", url=self.url, results=False, blocking=True)
        self.task = self.huey.task()(job)

    async def put(self, number: int, body: str = "") -> None:
        self.task(number, body)

    async def waiting(self) -> int:
        return self.huey.pending_count()

    async def work(self) -> None:
        self.huey.create_consumer(workers=self.shape.slots, periodic=False).run()
