"""Jobs and names, a page at a time. A page costs a bounded number of reads, so it may be short and not the last."""

from collections.abc import Callable

from coord import checks
from coord.checks import text
from coord.flows import jobinfo
from coord.flows.jobinfo import JobInfo, JobStatus, Listing
from coord.inspect.phrases import Subject
from coord.protocol import queries
from coord.resources import KINDS
from coord.session.steps import Flow, Op, ask

ROWS = 50  # a page stops at the first read that gives it so many
READS = 30
_RESOURCES, _JOBS = b"r", b"j"  # the first byte of a search's cursor

type Cursor = bytes  # where a page starts. It is empty for the first, and after the last


def _fill[T](
    read: Callable[[Cursor], Flow[tuple[list[T], Cursor]]], cursor: Cursor, rows: int
) -> Flow[tuple[list[T], Cursor]]:
    found = list[T]()
    for _ in range(READS):
        more, cursor = yield from read(cursor)
        found += more
        if not cursor or len(found) >= rows:
            break
    return found, cursor


def jobs(
    status: JobStatus,
    queue: str | None = None,
    after: Cursor = b"",
    keep: Callable[[JobInfo], bool] = lambda _: True,
    rows: int = ROWS,
    *,
    task: str | None = None,
    tenant: str | None = None,
) -> Flow[tuple[list[JobInfo], Cursor]]:
    """Failed jobs come newest first. So do other ended ones within a page, and running ones oldest first."""
    query = Listing(status, queue, task, tenant).query

    def read(cursor: Cursor) -> Flow[tuple[list[JobInfo], Cursor]]:
        found, cursor = yield from jobinfo.page(query(cursor, count=rows))
        return list(filter(keep, found)), cursor

    found, after = yield from _fill(read, after, rows)
    found = list({job.id: job for job in found}.values())  # one that moves on meanwhile can be met twice
    if status is JobStatus.RUNNING:
        found.sort(key=lambda job: job.started_at or job.enqueued_at)
    elif found and found[0].ended_at:
        found.sort(key=lambda job: job.ended_at or job.enqueued_at, reverse=True)
    return found, after


def search(part: str, after: Cursor = b"") -> Flow[tuple[list[Subject], Cursor]]:
    """The resources and then the jobs that have `part` in their name or id, in either case."""
    checks.name(part, "what you look for")
    cases = part, part.lower(), part.upper(), part.title()  # the engine folds only ASCII
    parts = list({case.encode("utf-8", "surrogatepass").lower() for case in cases})

    def read(cursor: Cursor) -> Flow[tuple[list[Subject], Cursor]]:
        if cursor[:1] == _JOBS:
            page = yield from ask(Op(*queries.jobs(cursor[1:], count=ROWS, parts=parts)))
            return [Subject("job", text(row.id[1:])) for row in page.rows], _JOBS + page.cursor if page.cursor else b""
        page = yield from ask(Op(*queries.resources(cursor[1:], count=ROWS, parts=parts)))
        found = [Subject(KINDS[name[:1]], text(name[1:])) for name in page.rows]
        return found, _RESOURCES + page.cursor if page.cursor else _JOBS

    found, after = yield from _fill(read, after, ROWS)
    return list(dict.fromkeys(found)), after
