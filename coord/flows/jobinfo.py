"""Jobs as they stand, one by one or in listings."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from enum import StrEnum
from typing import Any

from coord import checks, codec, resources
from coord.checks import MAX_PRIORITY, text
from coord.resources import Resource
from coord.session.steps import Flow, Op, ask
from coord.tasks.call import decode_arguments


class JobStatus(StrEnum):
    SCHEDULED = "scheduled"
    WAITING = "waiting"
    RUNNING = "running"
    DONE = "done"
    FAILED = "failed"
    CANCELLED = "cancelled"


# By the engine's number. It tells a job that waits in a line (2) from one that waits for a slot (3).
STATUSES = dict(enumerate(map(JobStatus, "scheduled waiting waiting running done failed cancelled".split()), 1))
DONE = 5
_LISTS = {JobStatus.WAITING: (b"ready", b"line", b"turn", b"aside", b"scheduled")}


def moment(redis_time: float) -> datetime:
    return datetime.fromtimestamp(0, UTC) + timedelta(microseconds=redis_time)


@dataclass(frozen=True)
class JobInfo:
    """A job as it stood when it was read. Listings leave out `args`, `kwargs` and `meta`."""

    id: str
    status: JobStatus
    queue: str
    task: str
    priority: int
    enqueued_at: datetime
    due_at: datetime | None
    started_at: datetime | None
    ended_at: datetime | None
    attempts: int
    failures: int
    deaths: int  # deliveries that ended with the death of a process
    server: str | None
    needs: tuple[Resource, ...]
    waiting_for: Resource | None  # the one in whose line it stands
    cancelling: bool
    error: str | None
    traceback: str | None
    args: list[Any] | None = None
    kwargs: dict[str, Any] | None = None
    meta: dict[str, Any] | None = None

    @classmethod
    def parse(cls, row: list[Any], body: bytes, outcome: bytes) -> JobInfo:
        ref, status, queue, task, rank, asked, due, began, attempts, failures, deaths, server, spec, cancel, line = row
        needs = {need.name: resources.as_resource(need) for need in resources.unpack(spec)}
        error, traceback = codec.decode(outcome) if outcome else (None, None)
        args = kwargs = meta = None
        with suppress(Exception):  # no body, or one that cannot be read, which the job's error will say
            args, kwargs, meta = decode_arguments(body)
        ended = status >= DONE
        return cls(
            id=text(ref[1:]),
            status=STATUSES[status],
            queue=text(queue),
            task=text(task),
            priority=MAX_PRIORITY - rank,
            enqueued_at=moment(asked),
            due_at=None if ended else moment(due),
            started_at=moment(began) if began and (ended or STATUSES[status] is JobStatus.RUNNING) else None,
            ended_at=moment(due) if ended else None,
            attempts=attempts,
            failures=failures,
            deaths=deaths,
            server=text(server) or None,
            needs=tuple(needs.values()),
            waiting_for=needs.get(line),
            cancelling=cancel,
            error=error,
            traceback=traceback,
            args=args,
            kwargs=kwargs,
            meta=meta,
        )


def page(status: JobStatus, source: bytes, queue: bytes, after: bytes) -> Flow[tuple[list[JobInfo], bytes]]:
    """One page of a listing, and where the next starts."""
    rows, after = yield from ask(Op(b"inspect", b"jobs", source, queue, after))
    infos = [JobInfo.parse(*row) for row in rows]
    found = [info for info in infos if info.status is status]
    if status is JobStatus.WAITING and source == b"scheduled" and len(found) < len(infos):
        return found, b""  # the rest are not due either
    return found, after or b""


class Listing:
    """Jobs by status, a page at a time."""

    def __init__(self, status: str | None, queue: str | None) -> None:
        if status is not None and status not in list(JobStatus):
            raise ValueError(f"status must be one of {', '.join(JobStatus)}, not {status!r}")
        statuses = list(JobStatus) if status is None else [JobStatus(status)]
        self._sources = [(s, source) for s in statuses for source in _LISTS.get(s, (s.encode(),))]
        self._queue = b"" if queue is None else checks.name(queue, "a queue's name")
        self._after = b""

    def next_page(self) -> Flow[list[JobInfo]]:
        """Empty at the end."""
        while self._sources:
            infos, self._after = yield from page(*self._sources[0], self._queue, self._after)
            if not self._after:
                del self._sources[0]
            if infos:
                return infos
        return []

    def up_to(self, limit: int | None) -> Flow[list[JobInfo]]:
        most = checks.MAX_COUNT if limit is None else checks.count(limit, "limit", 0)
        found: dict[str, JobInfo] = {}  # a job that moves on during the listing can be met twice
        while len(found) < most and (infos := (yield from self.next_page())):
            found.update((info.id, info) for info in infos)
        return list(found.values())[:most]
