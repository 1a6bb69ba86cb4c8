"""Which names get a series of their own."""

import time
from collections.abc import Iterable

MOST = 200
LINGER = 3600.0


class Labels:
    """A name keeps its place until it has not been seen for an hour.

    That bounds the series over time as well as in one scrape, and lets an idle name read 0 instead of vanishing.
    """

    def __init__(self) -> None:
        self.seen: dict[str, float] = {}

    def update(self, notable: Iterable[str], others: Iterable[str] = ()) -> None:
        """Half of the places are kept for `notable` names."""
        now = time.monotonic()
        self.seen = {name: when for name, when in self.seen.items() if now - when < LINGER}
        for names, room in ((notable, MOST), (others, MOST // 2)):
            for name in names:
                if name in self.seen or len(self.seen) < room:
                    self.seen[name] = now
