"""A worker process's counts, which its supervisor collects at each scrape."""

from collections import defaultdict

from coord.session.stats import Histogram

MAX_QUEUES = 100  # further queues are counted together, so that the number of series is bounded
OTHER = b"(other)"


class QueueStats:
    def __init__(self) -> None:
        self.outcomes: defaultdict[bytes, int] = defaultdict(int)
        self.run, self.wait = Histogram(), Histogram()


class WorkerStats:
    def __init__(self) -> None:
        self.queues: dict[bytes, QueueStats] = {}

    def queue(self, name: bytes) -> QueueStats:
        found = self.queues.get(name)
        if found is None:
            name = name if len(self.queues) < MAX_QUEUES else OTHER
            found = self.queues.get(name) or self.queues.setdefault(name, QueueStats())
        return found
