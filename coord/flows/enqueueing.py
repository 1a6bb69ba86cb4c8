"""Enqueueing jobs."""

import logging
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from math import inf
from typing import Any

from coord import tracing
from coord.checks import MAX_PRIORITY, text
from coord.errors import Busy, IdInUse, Unavailable
from coord.flows import bodies
from coord.flows.jobs import BaseJob
from coord.protocol import ops
from coord.protocol.ops import Order
from coord.protocol.replies import Fields
from coord.session import identity
from coord.session.batches import BATCH
from coord.session.session import Session
from coord.session.steps import Flow, Op
from coord.tasks.call import Call, JobOptions
from coord.tasks.group import Group

MOST = 2 * BATCH  # an order costs Redis less than other operations do
FULL = "Redis has reached its maxmemory, so no job can be added until some end"
TRIES = 3  # for a large body, which goes with its stage if the lease is lost meanwhile

type Plan = Mapping[str, Any] | None  # of the group whose parent is the one order

log = logging.getLogger("coord")


def _with_options(call: Call[Any], options: JobOptions) -> Call[Any]:
    if not isinstance(call, Call):
        hint = "; for several calls, use enqueue_many or a coord.Group" if isinstance(call, list | Iterator) else ""
        hint = "; give each group to enqueue" if isinstance(call, Group) else hint
        raise TypeError(f"expected task.call(...) or a coord.Call, not {type(call).__name__}{hint}")
    return call.options(**options) if options else call


def order_of(call: Call[Any], generated_id: bytes) -> Order:
    rank = MAX_PRIORITY - (call._priority or 0)
    options = (call._options or call._id is not None) and _options_of(call)
    job = generated_id if call._id is None else b"j" + call._id
    return Order(job, call._queue, call._name, call._tenant or b"", call._spec, call._body, rank, options)


def _least_wait(options: Mapping[str, Any]) -> float:
    """Before a job with these options is due, in microseconds."""
    if "at" in options:
        return float(options["at"] - time.time() * 1e6)
    return float(min(options.get("debounce", options.get("delay", 0)), options.get("max_delay", inf)))


def _options_of(call: Call[Any]) -> dict[str, Any]:
    options: dict[str, Any] = dict(call._options)
    if "max_delay" in options and "debounce" not in options:
        raise ValueError("max_delay bounds a debounce, so pass debounce too")
    if "debounce" in options and call._id is None:
        raise ValueError("debounce needs an id, which says what the job replaces")
    if "expires" in options and options["expires"] <= (wait := _least_wait(options)):
        raise ValueError(
            f"this job could never start: it expires {options['expires'] / 1e6:g} s after its enqueue, and is due "
            f"after {wait / 1e6:g} s; pass a longer `expires`, or a time"
        )
    if call._id is not None:
        # An update must count even if it looks like a second try of an earlier one.
        mark = 1 + identity.number() if "debounce" in options else identity.mark(b"j" + call._id, call._body)
        options["mark" if mark else "again"] = mark or True
    return options


def cost_of(order: Order) -> int:
    return 1 + (len(order.spec) + 7) // 8 + (len(order.body) >> 12)


class Enqueue(Op):
    durable = grows = True

    def __init__(self, orders: Sequence[Order], cost: int, plan: Plan) -> None:
        self.cost, self._orders, self._plan = cost, orders, plan
        self._describe(orders)

    def _describe(self, orders: Sequence[Order]) -> None:
        self.args = ops.enqueue_group(orders[0], self._plan) if self._plan else ops.enqueue(orders)

    def recall(self) -> None:
        self._describe([it._replace(options={**(it.options or {}), "again": True}) for it in self._orders])


def note_eviction(reply: Fields) -> None:
    """A full server first gives up the jobs that have ended. Raises once it has none."""
    if not reply.evicted:
        raise Unavailable(FULL)
    log.warning("Redis has reached its maxmemory, so %d ended jobs were removed before their time", reply.evicted)


def _send(orders: Sequence[Order], cost: int, plan: Plan = None) -> Flow[list[Any]]:
    """What the engine says of each order."""
    while True:
        yield (op := Enqueue(orders, cost, plan))
        if type(reply := op.result()) is list:
            return reply
        note_eviction(reply)


def _send_large(session: Session, order: Order, plan: Plan) -> Flow[list[Any]]:
    for _ in range(TRIES):
        upload = bodies.Upload(order.body)
        try:
            yield upload
            upload.result()
            verdicts = yield from _send([order._replace(body=upload.reference)], 1, plan)
        finally:
            bodies.close_stages(session, [upload])
        if verdicts != [b"missing"]:
            return verdicts
    raise Unavailable(FULL)


def _refusal(order: Order, verdict: Any) -> Exception | None:
    if isinstance(verdict, Fields):
        what = f"a job of {text(verdict.task)}" if verdict.task else "a group"
        return IdInUse(f"the id {text(order.id[1:])!r} belongs to {what} that has not ended")
    if verdict == b"descendant":
        return IdInUse(
            f"the id {text(order.id[1:])!r} belongs to a step of a chain or a child of a group; "
            "use another id, or to run a call next, return it"
        )
    if verdict == b"busy":
        whose = f"of tenant {text(order.tenant)!r}" if order.tenant else "with no tenant"
        return Busy(f"queue {text(order.queue)!r} has as many jobs {whose} waiting as its max_waiting allows")
    if verdict == b"stopping":
        return Busy(f"the job {text(order.id[1:])!r} was cancelled, and no group can have its id until it has stopped")
    if verdict == b"collision":
        return Unavailable("a copy of this process has made the same job id; enqueue it again, with no id")
    return None


def raise_refusals(orders: Sequence[Order], verdicts: Sequence[Any], jobs: Sequence[BaseJob]) -> None:
    """A mistake comes before a full queue, since a caller may answer `Busy` by trying again."""
    refusals = [*map(_refusal, orders, verdicts, strict=True)]
    if error := min(filter(None, refusals), key=lambda it: isinstance(it, Busy), default=None):
        taken = tuple(None if refusal else job for job, refusal in zip(jobs, refusals, strict=True))
        if len(taken) > 1:
            count = refusals.count(None)
            error.args = (f"{error}; {count:,} of {len(taken):,} calls were taken, and this error's `jobs` says which",)
        vars(error)["jobs"] = taken
        raise error


def _batches(orders: Sequence[Order]) -> Iterator[tuple[Sequence[Order], int]]:
    """Each with its cost. A large body goes by itself."""
    start = cost = 0
    for end, order in enumerate(orders):
        large = len(order.body) > bodies.LARGE
        if cost >= MOST or (cost and large):
            yield orders[start:end], cost
            start, cost = end, 0
        cost += MOST if large else cost_of(order)
    yield orders[start:], cost


def _send_batch(session: Session, orders: Sequence[Order], cost: int, plan: Plan) -> Flow[list[Any]]:
    return _send_large(session, orders[0], plan) if len(orders[0].body) > bodies.LARGE else _send(orders, cost, plan)


def send_all(session: Session, orders: Sequence[Order], plan: Plan = None) -> Flow[list[Any]]:
    """Once a queue is full for a tenant, the rest of those jobs are not sent: they would overtake the one refused."""
    verdicts: list[Any] = []
    full: set[object] = set()
    try:
        for batch, cost in _batches(orders) if len(orders) > 1 else [(orders, cost_of(orders[0]))]:
            sent = [it for it in batch if (it.queue, it.tenant) not in full] if full else batch
            answers = (yield from _send_batch(session, sent, cost, plan)) if sent else []
            if full or b"busy" in answers:
                each = iter(answers)
                answers = [b"busy" if (it.queue, it.tenant) in full else next(each) for it in batch]
                full |= {(it.queue, it.tenant) for it, answer in zip(batch, answers, strict=True) if answer == b"busy"}
            verdicts += answers
    except Unavailable as error:
        error.job_ids = tuple(text(order.id[1:]) for order in orders)
        error.job_id = error.job_ids[len(verdicts)]
        for order in orders:
            identity.doubt(order.id, order.body, (order.options or {}).get("mark"))
        raise
    return verdicts


def _enqueue[J: BaseJob](kind: type[J], client: Any, calls: Sequence[Call[Any]]) -> Flow[list[J]]:
    span = tracing.Send(calls) if tracing.on() else None
    first = identity.new_job()
    if len(calls) == 1:
        orders = [order_of(span.calls[0] if span else calls[0], first)]
    else:
        orders = [order_of(call, b"%b-%x" % (first, n)) for n, call in enumerate(span.calls if span else calls)]
    only_id = text(orders[0].id[1:]) if span and len(orders) == 1 else None
    try:
        verdicts = yield from send_all(client._driver.session, orders)
        jobs = [
            kind(client, order.id, verdict is True, None, call._load)
            for call, order, verdict in zip(calls, orders, verdicts, strict=True)
        ]
        if verdicts.count(True) < len(jobs):
            raise_refusals(orders, verdicts, jobs)
    except BaseException as error:
        if span:
            span.end(error, only_id)
        raise
    if span:
        span.end(None, only_id)
    return jobs


def enqueue_one[J: BaseJob](kind: type[J], client: Any, call: Call[Any], options: JobOptions) -> Flow[list[J]]:
    return _enqueue(kind, client, (_with_options(call, options),))


def enqueue_many[J: BaseJob](
    kind: type[J], client: Any, calls: Iterable[Call[Any]], options: JobOptions
) -> Flow[list[J]]:
    """Every call is checked before any is sent."""
    if isinstance(calls, Call | Group):
        raise TypeError("enqueue_many takes several calls; for one, or a group, use enqueue")
    if options.get("id") is not None:
        raise TypeError("an id belongs to one job: give each call its own with call.options(id=...)")
    calls = [_with_options(call, options) for call in calls]
    return (yield from _enqueue(kind, client, calls)) if calls else []
