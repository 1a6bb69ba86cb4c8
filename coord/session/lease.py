"""Lease arithmetic. Redis's times are microseconds on its clock; local ones are seconds on `clock`."""

import time
from functools import partial

# A clock that goes on while the machine is suspended, as CLOCK_MONOTONIC does on macOS.
clock = partial(time.clock_gettime, getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC))
NEVER = float("inf")
DEFAULT_TERM = 15.0
SHORTEST_PAUSE = DEFAULT_TERM  # a client that a restarted server has never heard of is likely to have that lease


class Lease:
    """One generation of a client's lease."""

    def __init__(self, client: bytes, generation: int, term: float, history: str) -> None:
        self.id = b"%b/%06x" % (client, generation)
        self.term = term
        self.sequence = 0
        self.history = history  # of the server that it was opened on
        self.beat_due = 0.0
        self._offset = 0.0

    def renewed(self, sent: float, redis_time: int) -> float:
        """Takes in a confirmed renewal that was sent at `sent`, and returns until when it can be trusted."""
        self._offset = sent - redis_time / 1e6
        self.beat_due = sent + self.term / 3
        return sent + self.term - margin(self.term)

    def local(self, redis_time: float) -> float:
        """A local time that is no later than the moment at which Redis's clock shows `redis_time`."""
        return redis_time / 1e6 + self._offset

    def redis_time(self) -> int:
        return round((clock() - self._offset) * 1e6)


def margin(term: float) -> float:
    """How long before Redis would end a hold its holder gives it up: time to stop, and room for drift."""
    return min(term / 10, 1.0)
