"""The times, on Redis's clock, at which a client has been asked to call."""

from heapq import heappop, heappush

from coord.session.lease import NEVER

NO_ALARM = 2**53


class Alarms:
    def __init__(self) -> None:
        self._heap: list[int] = []
        self._known: set[int] = set()

    def add(self, at: int) -> bool:
        """True if that brings the next one forward."""
        if at >= NO_ALARM or at in self._known:
            return False
        self._known.add(at)
        heappush(self._heap, at)
        return self._heap[0] == at

    def earliest(self) -> float:
        return self._heap[0] if self._heap else NEVER

    def clear_until(self, called_at: int) -> None:
        while self._heap and self._heap[0] <= called_at:
            self._known.discard(heappop(self._heap))
