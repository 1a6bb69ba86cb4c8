"""RQ, with results dropped. Each slot is a `SimpleWorker`, which does not fork for a job."""

import redis
import rq

from bench.host import Child
from bench.queues import Queue
from bench.tally import tally


def job(number: int, body: str = "") -> None:
    tally.work(number, body)


class Contender(Queue):
    def build(self) -> rq.Queue:
        return rq.Queue(connection=redis.Redis.from_url(self.url))

    async def open(self) -> None:
        self.queue = self.build()

    async def put(self, number: int, body: str = "") -> None:
        self.queue.enqueue(job, number, body, result_ttl=0, description="job")

    async def put_many(self, numbers: range) -> None:
        self.queue.enqueue_many([rq.Queue.prepare_data(job, (n,), result_ttl=0, description="job") for n in numbers])

    async def waiting(self) -> int:
        return self.queue.count

    def serve(self) -> None:
        def slot() -> None:
            queue = self.build()
            rq.SimpleWorker([queue], connection=queue.connection).work()

        for _ in range(self.shape.slots - 1):
            Child(slot)
        slot()
