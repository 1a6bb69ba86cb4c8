"""Celery, with `threads` or `prefork` for its pool. It keeps results only where a chord needs them."""

import celery
import celery.apps.worker
import redis

from bench.queues import Queue
from bench.tally import tally


def job(number: int, body: str = "") -> None:
    tally.work(number, body)


class Contender(Queue):
    def build(self) -> None:
        self.app = celery.Celery("bench", broker=self.url, backend=self.url if self.shape.results else None)
        self.app.conf.update(
            task_ignore_result=not self.shape.results,
            worker_prefetch_multiplier=1 + self.prefetch // self.shape.slots,
            worker_disable_prefetch=not self.prefetch,
            worker_enable_remote_control=False,
        )
        self.task = self.app.task(job, name="job", typing=False)

    async def open(self) -> None:
        self.build()
        self.producer = self.app.producer_pool.acquire()

    async def put(self, number: int, body: str = "") -> None:
        self.task.apply_async((number, body), producer=self.producer, queue=self.shape.tenant(number))

    async def put_group(self, numbers: range) -> None:
        celery.chord(map(self.task.si, numbers[:-1]), self.task.si(numbers[-1])).delay()

    async def put_chain(self, numbers: range) -> None:
        celery.chain(*map(self.task.si, numbers)).delay()

    async def waiting(self) -> int:
        return redis.Redis.from_url(self.url).llen("celery")

    def serve(self) -> None:
        self.build()
        quiet = dict.fromkeys(("quiet", "without_gossip", "without_mingle", "without_heartbeat"), True)
        names = [*map(self.shape.tenant, range(self.shape.tenants))] or None
        self.app.Worker(pool=self.run.setup[0], concurrency=self.shape.slots, queues=names, **quiet).start()
