"""Dramatiq, with no middleware. With its default prefetch and polling, its consumer would mostly sleep."""

import threading

import dramatiq
from dramatiq.brokers.redis import RedisBroker

from bench.queues import Queue
from bench.tally import tally


class Contender(Queue):
    async def open(self) -> None:
        self.broker = RedisBroker(url=self.url, middleware=[])
        self.actor = dramatiq.actor(tally.work, broker=self.broker)

    async def put(self, number: int, body: str = "") -> None:
        self.actor.send(number, body)

    async def waiting(self) -> int:
        return self.broker.client.llen("dramatiq:default")

    async def work(self) -> None:
        worker = dramatiq.Worker(self.broker, worker_threads=self.shape.slots, worker_timeout=10)
        worker.queue_prefetch = self.shape.slots + self.prefetch
        worker.start()
        threading.Event().wait()
