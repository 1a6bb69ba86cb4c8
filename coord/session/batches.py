"""The queue of operations, and the one call that is on its way."""

from collections import deque
from collections.abc import Iterator, Sequence
from typing import Any

import msgpack

from coord.session.lease import Lease
from coord.session.steps import Op, Transfer

BATCH = 256  # in the units of Op.cost, each some microseconds of Redis's time
UPKEEP, NO_LEASE = 0, -1  # in place of a sequence number


def pack(lease: Lease, sequence: int, ops: Sequence[Op]) -> bytes:
    # cmsgpack cannot read the `bin` type.
    return msgpack.packb([lease.id, sequence, *[op.args for op in ops]], use_bin_type=False)


def take(pending: deque[Op]) -> list[Op]:
    """Removes one call's worth of operations."""
    ops, cost = [], 0
    while pending and cost < BATCH:
        ops.append(pending.popleft())
        cost += ops[-1].cost
    return ops


class Batch:
    """A call. It is sent again, unchanged, until its reply arrives or its lease is replaced."""

    __slots__ = ("cost", "durable", "grows", "lease", "ops", "payload", "transfers")

    def __init__(self, lease: Lease, ops: list[Op], payload: bytes, cost: int, durable: bool, grows: bool) -> None:
        self.lease, self.ops, self.payload = lease, ops, payload
        self.cost, self.durable, self.grows = cost, durable, grows
        self.transfers: Sequence[Transfer] = ()


class Batches:
    """Whatever piles up while one call is on its way goes in the next."""

    def __init__(self) -> None:
        self.pending: list[Op] = []  # not a deque, as a signal handler may add to it during a loop
        self.current: Batch | None = None
        self._pack = msgpack.Packer(use_bin_type=False).pack

    def __iter__(self) -> Iterator[Op]:
        if self.current:
            yield from self.current.ops
        yield from self.pending

    def __bool__(self) -> bool:
        return self.current is not None or bool(self.pending)

    def start(self, lease: Lease) -> Batch:
        """Nothing leaves the queue until it is in the batch, so an interrupt at any point loses nothing."""
        lease.sequence += 1
        pending = self.pending
        request: list[Any] = [lease.id, lease.sequence]
        ops, cost, durable, grows, plain = [], 0, False, False, False
        for op in pending:
            if plain and op.persistent:
                break  # a transfer's command follows the call, and would write again what a cleanup had removed
            op.sent = True
            ops.append(op)
            request.append(op.args)
            if op.durable:
                durable, grows = True, grows or op.grows
            cost, plain = cost + op.cost, plain or op.plain
            if cost >= BATCH:
                break
        batch = Batch(lease, ops, self._pack(request), cost, durable, grows)
        if plain:
            batch.transfers = [op for op in ops if isinstance(op, Transfer)]
        self.current = batch
        del pending[: len(ops)]
        return batch

    def mend(self) -> None:
        """Finishes what an interrupt may have kept `start` from doing."""
        if self.current and self.pending and self.pending[0] is self.current.ops[0]:
            del self.pending[: len(self.current.ops)]

    def recall(self) -> None:
        """Puts the current batch's operations back in the queue, for a new lease."""
        self.mend()
        for op in self.current.ops if self.current else ():
            op.recall()
        ops = list(self)
        self.current, self.pending = None, [op for op in ops if op.wanted()]
        for op in ops:
            if not op.wanted():
                op.signal()

    def drop_unwanted(self) -> None:
        self.pending = [op for op in self.pending if op.persistent or not op.ready]
