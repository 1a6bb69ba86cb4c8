"""Turning a call or a group into the plan of a tree; see scheduler/trees.lua.

A small plan is all in one message. Of a large one, the pages and the large arguments are sent ahead, to a stage.
"""

from collections.abc import Callable, Mapping
from typing import Any

import msgpack

from coord import checks, codec, tracing
from coord.errors import Unavailable
from coord.flows import bodies, enqueueing
from coord.flows.jobs import BaseJob
from coord.protocol import ops
from coord.protocol.ops import Order
from coord.session import identity
from coord.session.session import Session
from coord.session.steps import Cleanup, Flow, Op
from coord.tasks.call import NOTES, Call, JobOptions, decode_body
from coord.tasks.group import TOO_LARGE, Group, checked
from coord.tasks.task import KEEP_FAILED, KEEP_RESULT

PAGE = 100  # in the units of Op.cost, of which a plain call is one
GROUP_OPTIONS = ("id", "priority", "meta", "tenant")
KEEP = {"keep": checks.micros(KEEP_RESULT), "keep_failed": checks.micros(KEEP_FAILED)}
LOST = "Redis has lost the first part of the group, with this client's lease or in a failover"


class Unfit(ValueError):
    """The plan would be refused however often it was made."""


class Interrupted(Unavailable):
    """Redis was away, or has lost what was sent ahead. Nothing is wrong with the plan."""


class _Page(Op):
    grows, durable, cost = True, True, 8

    def __init__(self, stage: bytes, number: int, page: bytes) -> None:
        self.args = ops.add_page(stage, number, page)


class _Body(bodies.Upload):
    grows = durable = True

    def __init__(self, stage: bytes, number: int, data: bytes) -> None:
        self.field, self.data = b"%b/%d" % (stage, number), data  # as in store/bodies.lua
        self.args, self.cost = ops.add_body(stage, number), len(data) >> 14


def _pack(page: list[Order]) -> bytes:
    return msgpack.packb(page, use_bin_type=False)  # cmsgpack cannot read `bin`


class Planner:
    """For one tree. Its jobs inherit `meta` and the current trace."""

    def __init__(self, session: Session, meta: Mapping[str, Any], trace: Mapping[str, str] | None) -> None:
        self._session, self._meta, self._notes = session, dict(meta), {"trace": trace} if trace else {}
        inherited = self._meta | {NOTES: self._notes} if trace else self._meta
        self._inherited = codec.encode(inherited, "meta") if inherited else b""
        self._stage = b""
        self.plan: dict[str, Any] = {}
        self.queue = b""  # of its first job

    def _inherit(self, body: bytes) -> bytes:
        if body[0] == 0x92:  # a msgpack list of args and kwargs alone, which need not be read to add to it
            return b"\x93" + body[1:] + self._inherited
        own = decode_body(body)
        return own._replace(meta=self._meta | own.meta, notes=own.notes | self._notes).encode()

    def _row(self, call: Call[Any], role: str) -> Order:
        try:
            order = enqueueing.order_of(checked(call, role), b"")
        except (TypeError, ValueError) as error:
            raise Unfit(str(error)) from None
        self.queue = self.queue or order.queue
        body = self._inherit(order.body) if self._inherited else order.body
        return order._replace(tenant=order.tenant or False, body=body, rank=call._priority is not None and order.rank)

    def _send_ahead[O: Op](self, count: str, kind: Callable[[bytes, int, bytes], O], data: bytes) -> Flow[O]:
        self._stage = self.plan["stage"] = self._stage or identity.new_stage()
        number = self.plan[count] = self.plan.get(count, 0) + 1
        while True:
            yield (op := kind(self._stage, number, data))
            if type(op.error) is Unavailable or op.reply is False:
                raise Interrupted(str(op.error or LOST))
            if (reply := op.result()) is True:
                return op
            enqueueing.note_eviction(reply)

    def _with_body_sent(self, row: Order) -> Flow[Order]:
        if len(row.body) <= bodies.LARGE:
            return row
        sent = yield from self._send_ahead("bodies", _Body, row.body)
        if isinstance(sent.answer, Exception):
            raise Unavailable(enqueueing.FULL)
        return row._replace(body=sent.reference)

    def _add_children(self, group: Group[Any], check: Callable[[], object]) -> Flow[None]:
        page: list[Order] = []
        size = cost = 0
        for size, call in enumerate(group._take(), 1):
            if size > checks.MAX_GROUP:
                raise Unfit(TOO_LARGE)
            if cost >= PAGE:
                check()
                yield from self._send_ahead("pages", _Page, _pack(page))
                page, cost = [], 0
            row = self._row(call, "a group's child")
            cost += enqueueing.cost_of(row)
            page.append(row if len(row.body) <= bodies.LARGE else (yield from self._with_body_sent(row)))
        self.plan |= {"size": size, "last": bool(page) and _pack(page), "release": group._release}

    def make(self, work: Call[Any] | Group[Any], check: Callable[[], object] = lambda: None) -> Flow[None]:
        """Fills in `plan`. `check` is called between pages, and raises to stop."""
        try:
            if isinstance(work, Group):
                yield from self._add_children(work, check)
                steps = {"join": work._then, "otherwise": work._otherwise}
            else:
                steps = {"call": work}
            for name, call in steps.items():
                if call:
                    self.plan[name] = yield from self._with_body_sent(self._row(call, "the call that a job returns"))
        except BaseException:
            self.drop()
            raise

    def drop(self) -> None:
        """Removes what was sent ahead, unless a tree has taken it."""
        if self._stage:
            with self._session.mutex:
                self._session.post(Cleanup(*ops.close_stage(self._stage)))


def _root(options: JobOptions) -> Call[Any]:
    """The job with no task that is the parent of a client's group."""
    for name in sorted({name for name, it in options.items() if it is not None} - {*GROUP_OPTIONS}):
        whom = "a task that returns the group" if name in ("debounce", "max_delay") else "its calls"
        raise TypeError(f"a group takes {', '.join(GROUP_OPTIONS)}, and not {name!r}; give that to {whom}")
    root: Call[Any] = Call("group", queue="default", **{name: it for name, it in options.items() if it is not None})  # type: ignore[arg-type]
    root._name = b""
    return root


def _enqueue_group[J: BaseJob](kind: type[J], client: Any, group: Group[Any], options: JobOptions) -> Flow[list[J]]:
    session, root = client._driver.session, _root(options)
    with tracing.send_group() as trace:
        planner = Planner(session, options.get("meta") or {}, trace)
        yield from planner.make(group)
        try:
            order = enqueueing.order_of(root, identity.new_job())._replace(queue=planner.queue or root._queue)
            [verdict] = yield from enqueueing.send_all(session, [order], planner.plan | KEEP)
        finally:
            planner.drop()
        if verdict == b"missing":
            raise Interrupted(LOST)
        jobs = [kind(client, order.id, verdict is True)]
        enqueueing.raise_refusals([order], [verdict], jobs)
        return jobs


def enqueue[J: BaseJob](kind: type[J], client: Any, work: Call[Any] | Group[Any], options: JobOptions) -> Flow[list[J]]:
    if isinstance(work, Group):
        return _enqueue_group(kind, client, work, options)
    return enqueueing.enqueue_one(kind, client, work, options)
