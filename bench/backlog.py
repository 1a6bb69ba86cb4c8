"""What a million waiting jobs cost, against a thousand."""

import itertools
import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from functools import partial

import coord
from bench import tasks
from bench.harness import PATIENCE, Bench, Sample, clock, require
from bench.results import Figure, Row
from bench.slowlog import LONGEST_MS, SlowLog
from coord.flows.running import Run
from coord.session.steps import ask
from coord.tasks.task import known_tasks
from coord.worker.options import Options
from coord.worker.site import Site
from coord.worker.slots import Slots

SMALL, LARGE, CHUNK = 1000, 1_000_000, 5000
MakeCall = Callable[[int], coord.Call]
SHAPES: dict[str, MakeCall] = {
    "on 1 key": lambda number: tasks.keyed.call(number, 0),
    "on 100,000 keys": lambda number: tasks.keyed.call(number, number % 100_000),
    "due at one moment": tasks.noop.call,
    "in 1,000 queues": lambda number: tasks.noop.call(number).options(queue=f"queue:{number % 1000}"),
}


def fill(client: coord.Client, make: MakeCall, count: int, at: datetime | None = None) -> None:
    for start in range(0, count, CHUNK):
        client.enqueue_many(map(make, range(start, min(start + CHUNK, count))), at=at)


def backlog_of(client: coord.Client) -> int:
    return sum(queue.waiting + queue.scheduled for queue in client.snapshot(resources=1, tickets=1).queues)


def _moment_after_filling(bench: Bench, make: MakeCall, count: int) -> datetime:
    """Goes by how long a small part takes."""
    part, far = min(count, 4 * CHUNK), datetime.now(UTC) + timedelta(days=1)
    with coord.Client(bench.url) as client:
        start = clock()
        fill(client, make, part, far)
        expected = (clock() - start) * count / part
    bench.flush()
    return datetime.now(UTC) + timedelta(seconds=1.3 * expected + 0.5)


class Clerk:
    """Enqueues, claims and finishes one job at a time, each in a call of its own, so that the backlog stays level."""

    def __init__(self, log: SlowLog, client: coord.Client, make: MakeCall, count: int, delay: float | None) -> None:
        self._log, self._client, self._delay = log, client, delay
        self._calls = map(make, itertools.count(count))
        self._slots = Slots(Site("bench", client), Options([], "bench", max_jobs=1), known_tasks())
        client._driver.run(ask(self._slots.hire()))

    def _exchange(self, claim: bool) -> list[Run]:
        self._client._driver.run(ask(exchange := self._slots.exchange(claim)))
        return exchange.claimed

    def __call__(self, seconds: float) -> Sample:
        costs, end = [], clock() + seconds
        while len(costs) < 3 or clock() < end:
            self._client.enqueue(next(self._calls), delay=self._delay)
            enqueue = self._log.spent_on(b"enqueue")
            while not (claimed := self._exchange(claim=True)):
                require(clock() < end + PATIENCE, "no job could be claimed")
            claim = self._log.spent_on(b"exchange")
            self._slots.finish(claimed[0], (b"done", b"\x01", 600_000_000, False))
            self._exchange(claim=False)
            costs.append((enqueue, claim, self._log.spent_on(b"exchange")))
        require(self._client.job(claimed[0].ref[1:].decode()).result(0) == 1, "the job was not finished")
        medians = map(statistics.median, zip(*costs, strict=True))
        return dict(zip(("enqueue", "claim", "finish"), medians, strict=True))


def backlog(bench: Bench, shape: str) -> Iterator[Row]:
    make, large, scheduled = SHAPES[shape], bench.size(LARGE, 2 * SMALL), shape.startswith("due")
    title, few = f"{large:,} jobs {shape}", f"{SMALL:,} jobs"
    at = _moment_after_filling(bench, make, large) if scheduled else None
    with ExitStack() as stack:
        sizes = {few: SMALL, "coord": large}
        clients = {name: stack.enter_context(coord.Client(bench.url, str(size))) for name, size in sizes.items()}
        fill(clients[few], make, SMALL, at)
        clients["coord"].ping()
        memory = bench.info("memory")["used_memory"]
        with SlowLog(bench) as filling:
            fill(clients["coord"], make, large, at)
        each = (bench.info("memory")["used_memory"] - memory) / large - len(make(large // 2)._body)
        early = (at - datetime.now(UTC)).total_seconds() if at else 0
        with SlowLog(bench, over_us=10) as working:
            time.sleep(max(early, 0))
            delay = 0.001 if scheduled else None
            clerks = {name: Clerk(working, clients[name], make, size, delay) for name, size in sizes.items()}
            runs = bench.alternate(clerks, 0.15)
        require(all(backlog_of(clients[name]) == size for name, size in sizes.items()), "jobs were lost")
    for step in ("enqueue", "claim", "finish"):
        yield Row(f"{title}: {step}", "µs", runs.figure("coord", step), [runs.figure(few, step)], target=2)
    longest, slow = max(filling.longest, working.longest), filling.too_long + working.too_long
    note = f"Filling {filling.longest:.1f} ms, working {working.longest:.1f} ms; {slow} calls over {LONGEST_MS} ms"
    note += "; the moment came before the last were enqueued" * (early < 0)
    yield Row(f"{title}: longest script", "ms", Figure("coord", [longest]), bound=LONGEST_MS, note=note)
    yield Row(f"{title}: a job beyond its arguments", "bytes", Figure("coord", [each]), bound=400)


one_key, many_keys, one_moment, many_queues = (partial(backlog, shape=shape) for shape in SHAPES)
