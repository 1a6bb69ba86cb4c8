"""Retrying, cancelling and forgetting many jobs.

A selection is read first, so that exactly what was counted is changed, once and in order. It is kept in a private
SQLite database, which moves to a temporary file when it outgrows a few megabytes.
"""

import re
import weakref
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import batched
from typing import Any, Self, TypedDict
lazy import sqlite3

from coord import checks, codec
from coord.checks import Duration, text
from coord.flows import bodies
from coord.flows.jobinfo import JobStatus, Listing
from coord.flows.jobs import reference
from coord.flows.snapshot import ask_all
from coord.protocol import ops
from coord.session.session import Session
from coord.session.steps import DurableOp, Flow, Op, ask

CHUNK = 1000
COST = 4  # of changing a job that needs nothing

# Retried jobs keep their order on a key. The newest is cancelled first, or each would hand its key to the next, which
# might start. Parents go before that, or they would fail with their children, and start their `otherwise`.
IN_ORDER = ("ORDER BY created",)
TO_CANCEL = ("WHERE parent ORDER BY created", "WHERE NOT parent ORDER BY created DESC")

type OnProgress = Callable[[int], object]
type OnReplies = Callable[[Sequence[tuple[bytes, int]]], object]


class Filters(TypedDict, total=False):
    queue: str
    task: str
    tenant: str
    error: str | re.Pattern[str]  # part of the last error's type and message
    older_than: Duration  # since it ended, or else since it was enqueued
    newer_than: Duration


def _pattern(error: str | re.Pattern[str]) -> re.Pattern[str]:
    if isinstance(error, re.Pattern) and isinstance(error.pattern, str):
        return error
    return re.compile(re.escape(text(checks.name(error, "error"))), re.IGNORECASE)


class Criteria:
    """Checks its arguments. A filter of None is refused, because leaving it out would select more than was meant."""

    def __init__(self, status: str | Iterable[str], filters: Filters) -> None:
        for name, value in filters.items():
            if name not in Filters.__optional_keys__:
                raise TypeError(f"jobs cannot be selected by {name!r}; use {', '.join(Filters.__annotations__)}")
            if value is None:
                raise TypeError(f"{name} is None; to select jobs whatever their {name}, leave it out")
        statuses = list(status) if isinstance(status, Iterable) and not isinstance(status, str) else [status]
        if not statuses or None in statuses:
            raise ValueError(f"name a status, or several: {', '.join(JobStatus)}")
        names = filters.get("queue"), filters.get("task"), filters.get("tenant")
        self.error = _pattern(filters["error"]) if "error" in filters else None
        self.queries = [
            partial(Listing(each, *names).query, count=CHUNK, brief=True, outcomes=bool(self.error))
            for each in statuses
        ]
        self._least = checks.micros(checks.seconds(filters.get("older_than", 0), "older_than"))
        self._most = checks.micros(checks.seconds(filters.get("newer_than", checks.MAX_DURATION), "newer_than"))
        if self._most <= self._least:
            raise ValueError("no job can match, as newer_than is not more than older_than")

    def matching(self, rows: Sequence[Any], now: int) -> Flow[list[Any]]:
        rows = [row for row in rows if self._least <= max(now - (row.ended or row.created), 0) < self._most]
        if self.error is None:
            return rows
        found = []
        for row in rows:
            if row.outcome and self.error.search(codec.decode((yield from bodies.fetch(row.outcome)))[0]):
                found.append(row)
        return found


class BaseSelection:
    """The jobs that matched when it was made. `len()` counts them, and `counts` does so by status."""

    def __init__(self, client: Any) -> None:
        self._client, self.counts = client, Counter[JobStatus]()
        self._jobs = sqlite3.connect("", check_same_thread=False)
        weakref.finalize(self, self._jobs.close)
        self._query("CREATE TABLE jobs (created, ref, status, parent, needs, PRIMARY KEY (created, ref)) WITHOUT ROWID")

    def _query(self, statement: str, *values: object) -> sqlite3.Cursor:
        try:
            return self._jobs.execute(statement, values)
        except sqlite3.OperationalError as error:
            raise OSError(f"a large selection needs room for a file in $TMPDIR: {error}") from None

    def _add(self, rows: Iterable[Any], whatever_status: bool = False) -> None:
        for row in rows:  # a job that moves on during the reading can be met twice
            values = row.created, row.id, None if whatever_status else row.status, row.parent, row.needs
            if self._query("INSERT OR IGNORE INTO jobs VALUES (?, ?, ?, ?, ?)", *values).rowcount:
                self.counts[JobStatus(row.status.decode())] += 1

    def _read(self, criteria: Criteria, progress: OnProgress | None = None) -> Flow[Self]:
        began = 0
        for query in criteria.queries:
            cursor: bytes | None = b""
            while cursor is not None:
                page = yield from ask(Op(*query(cursor)))
                began, cursor = began or page.now, page.cursor or None
                self._add((yield from criteria.matching(page.rows, began)))
                if progress:
                    progress(len(self))
        return self

    def _read_ids(self, session: Session, ids: Iterable[str]) -> Flow[list[str]]:
        """Returns those that no job has."""
        unknown = []
        for chunk in batched({job_id: reference(job_id) for job_id in ids}.items(), CHUNK, strict=False):
            rows = yield from ask_all(session, [Op(*ops.find_job(ref)) for _, ref in chunk], 1)
            self._add(filter(None, rows), whatever_status=True)
            unknown += [job_id for (job_id, _), row in zip(chunk, rows, strict=True) if not row]
        return unknown

    def _change(
        self, session: Session, how: bytes, progress: OnProgress | None, replies: OnReplies | None = None
    ) -> Flow[int]:
        parts = TO_CANCEL if how == b"cancel" else IN_ORDER
        rows = (row for part in parts for row in self._query(f"SELECT ref, created, status, needs FROM jobs {part}"))
        changed = seen = 0
        for chunk in batched(rows, CHUNK, strict=False):
            sent = [DurableOp(*ops.change_selected(how, ref, made, status or False)) for ref, made, status, _ in chunk]
            answers = yield from ask_all(session, sent, COST * (1 + max(needs for *_, needs in chunk)))
            changed, seen = changed + sum(answers), seen + len(chunk)
            if replies:
                replies([(row[0], answer) for row, answer in zip(chunk, answers, strict=True)])
            if progress:
                progress(seen)
        return changed

    def ids(self, limit: int = 100) -> list[str]:
        """The first so many, in the order in which they were enqueued."""
        rows = self._query("SELECT ref FROM jobs ORDER BY created LIMIT ?", checks.count(limit, "limit", 0))
        return [text(ref[1:]) for (ref,) in rows]

    def __len__(self) -> int:
        return self.counts.total()

    def __repr__(self) -> str:
        return f"<Selection of {len(self):,} jobs>"
