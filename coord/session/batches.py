"""The queue of operations, and the one call that is in flight."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import msgpack

from coord.session.lease import Lease
from coord.session.steps import Op

BATCH = 256  # in the units of Op.cost, each some microseconds of Redis's time
UPKEEP, NO_LEASE = 0, -1  # in place of a sequence number


def pack(lease: Lease, sequence: int, ops: Sequence[Op]) -> bytes:
    # cmsgpack cannot read the `bin` type.
    return msgpack.packb([lease.id, sequence, *[op.args for op in ops]], use_bin_type=False)


unpack: Callable[[bytes], Any] = partial(msgpack.unpackb, raw=True)


def take(pending: deque[Op]) -> list[Op]:
    """Removes one call's worth of operations."""
    ops, cost = [], 0
    while pending and cost < BATCH:
        ops.append(pending.popleft())
        cost += ops[-1].cost
    return ops


class Batch:
    """A call. It is sent again, unchanged, until its reply arrives or its lease is replaced."""

    __slots__ = ("confirm", "cost", "grows", "lease", "ops", "payload")

    def __init__(self, lease: Lease, ops: list[Op], payload: bytes, cost: int, confirm: bool, grows: bool) -> None:
        self.lease, self.ops, self.payload = lease, ops, payload
        self.cost, self.confirm, self.grows = cost, confirm, grows


class Batches:
    """Whatever piles up while one call is in flight goes in the next."""

    def __init__(self) -> None:
        self.pending: list[Op] = []  # not a deque, as a signal handler may add to it during a loop
        self.flight: Batch | None = None
        self._pack = msgpack.Packer(use_bin_type=False).pack

    def __iter__(self) -> Iterator[Op]:
        if self.flight:
            yield from self.flight.ops
        yield from self.pending

    def __bool__(self) -> bool:
        return self.flight is not None or bool(self.pending)

    def board(self, lease: Lease) -> Batch:
        """Nothing leaves the queue until it is in the flight, so an interrupt at any point loses nothing."""
        lease.sequence += 1
        pending = self.pending
        request: list[Any] = [lease.id, lease.sequence]
        ops, cost, durable, grows = [], 0, False, False
        for op in pending:
            op.sent = True
            ops.append(op)
            request.append(op.args)
            if op.durable:
                durable, grows = True, grows or op.grows
            cost += op.cost
            if cost >= BATCH:
                break
        self.flight = flight = Batch(lease, ops, self._pack(request), cost, durable and lease.replicated, grows)
        del pending[: len(ops)]
        return flight

    def mend(self) -> None:
        """Finishes what an interrupt may have kept `board` from doing."""
        if self.flight and self.pending and self.pending[0] is self.flight.ops[0]:
            del self.pending[: len(self.flight.ops)]

    def recall(self) -> None:
        """Puts the flight's operations back in the queue, for a new lease."""
        self.mend()
        for op in self.flight.ops if self.flight else ():
            op.recall()
        ops = list(self)
        self.flight, self.pending = None, [op for op in ops if op.wanted()]
        for op in ops:
            if not op.wanted():
                op.signal()

    def drop_unwanted(self) -> None:
        self.pending = [op for op in self.pending if op.persistent or not op.ready]
