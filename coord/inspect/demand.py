"""How many of each queue's jobs would start now if there were slots for them.

Each queue is taken by itself, as if it alone got more slots. Past a bounded number of reads the answer is too low.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple

from coord import checks
from coord.checks import text
from coord.flows.snapshot import QueueInfo, ServerInfo, read_pages
from coord.protocol import queries
from coord.session.steps import Flow

PAGES = 10  # of one queue
ALL_PAGES = 50  # after so many in one reading, each queue gets one


class Demand(NamedTuple):
    jobs: int = 0
    age: float = 0.0  # of the oldest, in seconds


def _of_known_tasks(queue: QueueInfo, batches: list[Any], servers: Sequence[ServerInfo]) -> list[Any]:
    """More of the same workers would not know a task either. With no worker at all, any task may be known."""
    sets = {worker.tasks for server in servers for worker in server.serving(queue)}
    known = {task for tasks in sets for task in tasks}
    return [batch for batch in batches if text(batch.task) in known] if sets else batches


def _share_out(queue: QueueInfo, batches: Iterable[Any], now: int) -> Demand:
    room = 0 if queue.paused else queue.maximum - queue.running if queue.maximum else checks.MAX_COUNT
    jobs, age, by_tenant, taken = 0, 0.0, defaultdict[bytes, int](int), defaultdict[bytes, int](int)
    for batch in sorted(batches, key=lambda batch: batch.since):
        fitting = ((need.free - taken[need.name]) // need.weight for need in batch.needs)
        count = int(min(batch.count, room - jobs, batch.room - by_tenant[batch.tenant], *fitting))
        if count > 0:
            jobs, age = jobs + count, max(age, (now - batch.since) / 1e6)
            by_tenant[batch.tenant] += count
            for need in batch.needs:
                taken[need.name] += count * need.weight
    return Demand(jobs, age)


def read(queues: Sequence[QueueInfo], servers: Sequence[ServerInfo]) -> Flow[dict[str, Demand]]:
    pages = yield from read_pages(queries.due_demand, PAGES)
    pages += yield from read_pages(partial(queries.demand, b""), PAGES)  # jobs whose queue only a worker knows
    for queue in queues:
        if queue.waiting and not queue.paused:
            query = partial(queries.demand, checks.name(queue.name, "a queue's name"))
            pages += yield from read_pages(query, PAGES if len(pages) < ALL_PAGES else 1)
    batches = defaultdict[str, list[Any]](list)
    for page in pages:
        for batch in page.rows:
            batches[text(batch.queue)].append(batch)
    return {q.name: _share_out(q, _of_known_tasks(q, batches[q.name], servers), pages[-1].now) for q in queues}
