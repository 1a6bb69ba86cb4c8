"""RQ, with results dropped. Each slot is a `SimpleWorker`, which does not fork for a job."""

import redis
import rq
from rq.worker import DequeueStrategy

from bench.host import Child
from bench.queues import Queue
from bench.tally import tally


def job(number: int, body: str = "") -> None:
    tally.work(number, body)


class Contender(Queue):
    def build(self) -> list[rq.Queue]:
        connection = redis.Redis.from_url(self.url)
        return [rq.Queue(self.shape.tenant(n) or "default", connection) for n in range(self.shape.tenants or 1)]

    async def open(self) -> None:
        self.queues = self.build()

    async def put(self, number: int, body: str = "") -> None:
        self.queues[number % len(self.queues)].enqueue(job, number, body, result_ttl=0, description="job")

    async def put_many(self, numbers: range) -> None:
        for position, queue in enumerate(self.queues):
            own = (n for n in numbers if n % len(self.queues) == position)
            queue.enqueue_many([rq.Queue.prepare_data(job, (n,), result_ttl=0, description="job") for n in own])

    async def waiting(self) -> int:
        return sum(queue.count for queue in self.queues)

    def serve(self) -> None:
        def slot() -> None:
            queues = self.build()
            order = DequeueStrategy.ROUND_ROBIN if self.shape.tenants else DequeueStrategy.DEFAULT
            rq.SimpleWorker(queues, connection=queues[0].connection).work(dequeue_strategy=order)

        for _ in range(self.shape.slots - 1):
            Child(slot)
        slot()
