"""Counts that are cheap enough to keep on the fast path. `coord.metrics` exports them."""

from bisect import bisect_left

BOUNDS = (0.001, 0.005, 0.025, 0.1, 0.5, 1.0, 5.0, 15.0, 60.0, 300.0, 1800.0)
KINDS = ("lock", "semaphore", "rate", "mixed")  # the first three by `Need.stage`
MIXED = 3


class Histogram:
    def __init__(self) -> None:
        self.counts = [0] * (len(BOUNDS) + 1)  # not cumulative
        self.total = 0.0

    def observe(self, seconds: float) -> None:
        self.counts[bisect_left(BOUNDS, seconds)] += 1
        self.total += seconds


class KindStats:
    def __init__(self) -> None:
        self.wait, self.hold = Histogram(), Histogram()
        self.busy = self.lost = 0


class ClientStats:
    def __init__(self) -> None:
        self.kinds = [KindStats() for _ in KINDS]
        self.lease_losses = self.redis_errors = 0
