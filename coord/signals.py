"""Which signals to handle, and how long the main thread may sleep without missing one."""

import signal
import time
from collections.abc import Iterable
from contextlib import suppress
from queue import Empty, SimpleQueue

# The kernel may hand a signal to any thread. Python then runs its handler only when the main thread next wakes.
NAP = 0.25


def heeded(numbers: Iterable[signal.Signals]) -> list[signal.Signals]:
    """One that is ignored, as under nohup, stays ignored."""
    return [number for number in numbers if signal.getsignal(number) != signal.SIG_IGN]


def next_event[T](events: SimpleQueue[T], deadline: float = float("inf")) -> T:
    """For the main thread, from a queue that its handlers put to. Raises `Empty` at `deadline`, a monotonic time."""
    while (left := deadline - time.monotonic()) > NAP:
        with suppress(Empty):
            return events.get(timeout=NAP)
    return events.get(timeout=max(left, 0))
