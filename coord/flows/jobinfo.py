"""Jobs as they stand, one by one or in listings."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from enum import StrEnum
from functools import partial
from typing import Any, NamedTuple

from coord import checks, codec, resources
from coord.checks import MAX_PRIORITY, text
from coord.flows import bodies
from coord.protocol import queries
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


def moment(redis_time: float) -> datetime:
    return datetime.fromtimestamp(0, UTC) + timedelta(microseconds=redis_time)


def _id(ref: bytes) -> str | None:
    return text(ref[1:]) or None


class Progress(NamedTuple):
    done: float
    total: float | None
    note: str | None


@dataclass(frozen=True)
class TreeInfo:
    """What a job has returned: first its children run, and then one step."""

    id: str
    children: int
    open: int  # children that have not ended
    failed: int  # children that failed or were cancelled
    failed_child: str | None  # the id of one of those
    step: str | None  # the id of the next call of a chain, of `then` or of `otherwise`, once it exists
    released: bool  # the job gave up its locks and permits
    waiting_for: str | None  # "children" or "step", until the tree has ended

    def child(self, number: int) -> str:
        """The id of a child, counting from 0."""
        return f"{self.id}.{number}"

    @classmethod
    def parse(cls, row: Any) -> TreeInfo:
        return cls(
            id=text(row.id),
            children=row.size,
            open=row.open,
            failed=row.failures,
            failed_child=_id(row.culprit),
            step=_id(row.step),
            released=row.released,
            waiting_for=("step" if row.step else "children") if row.active else None,
        )


def _progress(row: Any) -> Progress | None:
    if row.tree and row.tree.size:
        return Progress(row.tree.size - row.tree.open, row.tree.size, None)
    return Progress(*codec.decode(row.progress)) if row.progress else None


@dataclass(frozen=True)
class JobInfo:
    """A job as it stood when it was read. Listings leave out `args`, `kwargs` and `meta`."""

    id: str
    status: JobStatus
    queue: str
    task: str  # empty for a group that a client enqueued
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
    waiting_for: Resource | None  # the one that holds it up
    cancelling: bool
    error: str | None
    traceback: str | None
    args: list[Any] | None = None
    kwargs: dict[str, Any] | None = None
    meta: dict[str, Any] | None = None
    tenant: str | None = None
    expires_at: datetime | None = None  # by when it must start
    parent: str | None = None
    progress: Progress | None = None
    tree: TreeInfo | None = None

    @classmethod
    def parse(cls, row: Any, body: bytes = b"", outcome: bytes = b"") -> JobInfo:
        needs = {(need.name, need.period): resources.as_resource(need) for need in resources.unpack(row.spec)}
        error, traceback = codec.decode(outcome) if outcome else (None, None)
        args = kwargs = meta = None
        with suppress(Exception):  # no body, or one that cannot be read, which the job's error will say
            args, kwargs, meta = decode_arguments(body)
        status = JobStatus(row.status.decode())
        begun = row.ended or status is JobStatus.RUNNING or (row.tree and row.tree.active)
        return cls(
            id=text(row.id[1:]),
            status=status,
            queue=text(row.queue),
            task=text(row.task),
            priority=MAX_PRIORITY - row.rank,
            enqueued_at=moment(row.created),
            due_at=None if row.ended else moment(row.due),
            started_at=moment(row.started) if row.started and begun else None,
            ended_at=moment(row.ended) if row.ended else None,
            attempts=row.attempt,
            failures=row.failures,
            deaths=row.deaths,
            server=text(row.server) or None,
            needs=tuple(needs.values()),
            waiting_for=needs.get((row.waiting_for.name, row.waiting_for.per)) if row.waiting_for else None,
            cancelling=row.cancelling,
            error=error,
            traceback=traceback,
            args=args,
            kwargs=kwargs,
            meta=meta,
            tenant=text(row.tenant) or None,
            expires_at=moment(row.deadline) if row.deadline else None,
            parent=_id(row.parent),
            progress=_progress(row),
            tree=TreeInfo.parse(row.tree) if row.tree else None,
        )


def read(ref: bytes) -> Flow[JobInfo | None]:
    if not (row := (yield from ask(Op(*queries.job(ref))))):
        return None
    return JobInfo.parse(row, (yield from bodies.fetch(row.body)), (yield from bodies.fetch(row.outcome)))


def listed(rows: Iterable[Any]) -> Flow[list[JobInfo]]:
    infos = []
    for row in rows:
        infos.append(JobInfo.parse(row, outcome=(yield from bodies.fetch(row.outcome))))
    return infos


def page(query: queries.Query) -> Flow[tuple[list[JobInfo], bytes]]:
    """The jobs of a `queries.jobs`, and the cursor of the next page, which is empty after the last."""
    reply = yield from ask(Op(*query))
    return (yield from listed(reply.rows)), reply.cursor or b""


class Listing:
    """Jobs by status, a page at a time."""

    def __init__(self, status: str | None, queue: str | None, task: str | None = None, tenant: str | None = None):
        if status is not None and status not in list(JobStatus):
            raise ValueError(f"status must be one of {', '.join(JobStatus)}, not {status!r}")
        given = {"queue": queue, "task": task, "tenant": tenant}
        names: dict[str, Any] = {
            what: checks.name(name, f"a {what}'s name") for what, name in given.items() if name is not None
        }
        self.query: Callable[..., queries.Query] = partial(queries.jobs, status=status, **names)
        self._cursor: bytes | None = b""

    def next_page(self) -> Flow[list[JobInfo]]:
        """Empty at the end."""
        while self._cursor is not None:
            infos, cursor = yield from page(self.query(self._cursor))
            self._cursor = cursor or None
            if infos:
                return infos
        return []

    def up_to(self, limit: int | None) -> Flow[list[JobInfo]]:
        most = checks.MAX_COUNT if limit is None else checks.count(limit, "limit", 0)
        found: dict[str, JobInfo] = {}  # a job that moves on during the listing can be met twice
        while len(found) < most and (infos := (yield from self.next_page())):
            found.update((info.id, info) for info in infos)
        return list(found.values())[:most]
