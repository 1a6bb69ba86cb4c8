"""What a client knows of rates, and a restarted Redis may have forgotten: grants, their true costs, and pauses."""

from collections.abc import Iterator, Sequence
from heapq import heappop, heappush
from math import ceil
from typing import Any, NamedTuple

from coord import checks, resources
from coord.protocol import ops
from coord.resources import Need
from coord.session.steps import Cleanup, DurableOp, Op

EXACT = 2000  # beyond so many entries, those in one step of a period are kept as one
STEPS = 1000  # as in admission/rates.lua


class Entry(NamedTuple):
    """Units that were spent at the time of `token`, or with a negative weight given back."""

    returns: float
    token: int
    stamp: int  # a history whose horizon is before it does not know of this
    need: Need


class Spending:
    def __init__(self) -> None:
        self._entries: list[Entry] = []  # a heap
        self._merge_at = EXACT
        self._pauses: dict[bytes, tuple[int, int]] = {}  # by name: its end and its stamp

    def add(self, needs: Sequence[Need], token: int, stamp: int = 0) -> None:
        for need in needs:
            if need.period:
                heappush(self._entries, Entry(token + need.period, token, stamp or token, need))
        if len(self._entries) > self._merge_at:
            self._merge()

    def _merge(self) -> None:
        """Units count as spent with the latest of their step, and as given back with the earliest."""
        merged: dict[object, Entry] = {}
        for entry in sorted(self._entries):
            need, refund = entry.need, entry.need.weight < 0
            step = need.name, need.period, ceil(entry.returns / ceil(need.period / STEPS)), refund
            if earlier := merged.get(step):
                weight = max(-checks.MAX_COUNT, min(need.weight + earlier.need.weight, checks.MAX_COUNT))
                entry = earlier._replace(stamp=min(earlier.stamp, entry.stamp)) if refund else entry
                entry = entry._replace(need=need._replace(weight=weight))
            merged[step] = entry
        self._entries, self._merge_at = sorted(merged.values()), max(2 * len(merged), EXACT)

    def pause(self, name: bytes, ends: int, stamp: int) -> None:
        self._pauses[name] = max(self._pauses.get(name, (0, 0)), (ends, stamp))

    def resume(self, name: bytes) -> None:
        self._pauses.pop(name, None)

    def forget(self, redis_time: int) -> None:
        while self._entries and self._entries[0].returns <= redis_time:
            heappop(self._entries)
        self._pauses = {name: pause for name, pause in self._pauses.items() if pause[0] > redis_time}

    def since(self, horizon: int) -> Iterator[Op]:
        """Tells Redis of what came after the last that it knows."""
        refunds = []
        for at, entry in enumerate(self._entries):
            _, token, stamp, need = entry
            if stamp > horizon:
                spec = resources.pack([need._replace(weight=abs(need.weight))])
                if need.weight > 0:
                    yield Op(*ops.respend(spec, token))
                else:
                    refunds.append(Op(*ops.refund(spec, token)))
                    # A check-in may be repeated, and then a refund must go only where its grant does.
                    self._entries[at] = entry._replace(stamp=token)
        yield from refunds
        for name, (ends, stamp) in self._pauses.items():
            if stamp > horizon:
                yield Op(*ops.pause_rate_until(name, ends))


class Settle(Cleanup):
    """Replaces the weights of rates that were granted with `token` by their true cost."""

    def __init__(self, spending: Spending, needs: Sequence[Need], token: int, true_cost: int, job: bytes = b"") -> None:
        self._spending, self._token, self._true_cost, self._job = spending, token, true_cost, job
        self._changes = [need._replace(weight=true_cost - need.weight) for need in needs if need.weight != true_cost]
        self._send(needs)

    def _send(self, needs: Sequence[Need]) -> None:
        self._needs, self.cost = needs, 2 * len(needs) or 1
        self.args = ops.settle(resources.pack(needs), self._token, self._true_cost, self._job or False)

    def _note_refunds(self, stamp: int) -> None:
        changes, self._changes = self._changes, [change for change in self._changes if change.weight > 0]
        self._spending.add([change for change in changes if change.weight < 0], self._token, stamp)

    def take_reply(self, reply: Any) -> None:
        self._note_refunds(self._token if reply.once else reply.stamp)
        overruns, self._changes = self._changes, []
        self._spending.add(overruns, reply.stamp)

    def recall(self) -> None:
        """It may have run. A refund made twice would break the limit, so only an overrun is sent again."""
        self._note_refunds(self._token)
        self._send([need for need in self._needs if need.weight < self._true_cost])


class Pause(DurableOp):
    def __init__(self, spending: Spending, name: bytes, duration: int) -> None:
        self.args, self._spending, self._name = ops.pause_rate(name, duration), spending, name

    def take_reply(self, reply: Any) -> None:
        self.reply = reply
        self._spending.pause(self._name, reply.ends, reply.stamp)
