"""The units of rates that a client has been granted, which a restarted Redis may have forgotten."""

from collections.abc import Iterator, Sequence
from heapq import heappop, heappush

from coord import checks, resources
from coord.protocol import ops
from coord.resources import Need
from coord.session.steps import Op

EXACT = 2000  # beyond so many grants, those in one step of a period are kept as one, with the latest's token
STEPS = 1000


class Spending:
    def __init__(self) -> None:
        self._grants: list[tuple[float, int, Need]] = []  # a heap, by when their units return
        self._merge_at = EXACT

    def add(self, needs: Sequence[Need], token: int) -> None:
        for need in needs:
            if need.period:
                heappush(self._grants, (token + need.period, token, need))
        if len(self._grants) > self._merge_at:
            self._merge()

    def _merge(self) -> None:
        merged: dict[object, tuple[float, int, Need]] = {}
        for returns, token, need in sorted(self._grants):
            step = need.name, need.period, returns * STEPS // need.period
            if step in merged:
                need = need._replace(weight=min(need.weight + merged[step][2].weight, checks.MAX_COUNT))
            merged[step] = returns, token, need
        self._grants, self._merge_at = sorted(merged.values()), max(2 * len(merged), EXACT)

    def forget(self, redis_time: int) -> None:
        while self._grants and self._grants[0][0] <= redis_time:
            heappop(self._grants)

    def since(self, horizon: int) -> Iterator[Op]:
        """Tells Redis of the grants after the last one that it knows."""
        for _, token, need in self._grants:
            if token > horizon:
                yield Op(*ops.respend(resources.pack([need]), token))
