"""A namespace's last hour, by the minute."""

from collections import Counter
from datetime import datetime, timedelta
from typing import NamedTuple

from coord.api.sync.client import Client
from coord.flows.jobinfo import JobStatus
from coord.inspect import listing

MINUTES = 60
COUNTED = 500  # jobs of each ending


class Minute(NamedTuple):
    """A count is None if it is not known."""

    at: datetime
    done: int | None
    failed: int | None
    waiting: int | None


def _ended(client: Client, status: JobStatus, minutes: list[datetime]) -> list[int | None]:
    jobs, more = listing.jobs(client, status, rows=COUNTED)
    counts = Counter(job.ended_at.replace(second=0, microsecond=0) for job in jobs if job.ended_at)
    return [None if more and minute <= min(counts, default=minute) else counts[minute] for minute in minutes]


def last_hour(client: Client, now: datetime, waiting: int) -> list[Minute]:
    """The oldest first. Ended jobs are counted among the newest that are kept, and `waiting` is the present number."""
    minutes = [now.replace(second=0, microsecond=0) - timedelta(minutes=ago) for ago in reversed(range(MINUTES))]
    done, failed = (_ended(client, status, minutes) for status in (JobStatus.DONE, JobStatus.FAILED))
    return list(map(Minute, minutes, done, failed, [*[None] * (MINUTES - 1), waiting], strict=True))
