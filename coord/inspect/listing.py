"""Jobs and names, a page at a time. A page costs a bounded number of reads, so it may be short and not the last."""

from collections.abc import Callable, Sequence
from functools import partial

from coord import checks
from coord.api.sync.client import Client
from coord.checks import text
from coord.flows import jobinfo
from coord.flows.jobinfo import JobInfo, JobStatus
from coord.inspect.phrases import Subject
from coord.resources import KINDS
from coord.session.steps import Op, ask

ROWS = 50  # a page stops at the first read that gives it so many
READS = 12

type Cursor = bytes  # where a page starts. It is empty for the first, and after the last
type Source[T] = Callable[[bytes], tuple[list[T], bytes]]


def _walk[T](
    sources: Sequence[Source[T]], cursor: Cursor, keep: Callable[[T], bool], rows: int
) -> tuple[list[T], Cursor]:
    place, after, found = cursor[0] if cursor else 0, cursor[1:], list[T]()
    for _ in range(READS):
        if place >= len(sources) or len(found) >= rows:
            break
        read, after = sources[place](after)
        found += filter(keep, read)
        place += not after
    return found, bytes([place]) + after if place < len(sources) else b""


def _job_sources(client: Client, status: JobStatus, queue: str | None) -> list[Source[JobInfo]]:
    def read(source: bytes, after: bytes) -> tuple[list[JobInfo], bytes]:
        return client._driver.run(jobinfo.page(status, source, stored, after))

    stored = checks.name(queue, "a queue's name") if queue else b""
    return [partial(read, source) for source in jobinfo._LISTS.get(status, (status.encode(),))]


def jobs(
    client: Client,
    status: JobStatus,
    queue: str | None = None,
    after: Cursor = b"",
    keep: Callable[[JobInfo], bool] = lambda _: True,
    rows: int = ROWS,
) -> tuple[list[JobInfo], Cursor]:
    """Ended jobs come newest first, and running ones oldest first."""
    found, after = _walk(_job_sources(client, status, queue), after, keep, rows)
    found = list({job.id: job for job in found}.values())  # one that moves on meanwhile can be met twice
    if status is JobStatus.RUNNING:
        found.sort(key=lambda job: job.started_at or job.enqueued_at)
    elif found and found[0].ended_at:
        found.sort(key=lambda job: job.ended_at or job.enqueued_at, reverse=True)
    return found, after


def search(client: Client, part: str, after: Cursor = b"") -> tuple[list[Subject], Cursor]:
    """The resources and the jobs that have `part` in their name or id, in either case."""

    def resources(lists: Sequence[bytes], after: bytes) -> tuple[list[Subject], bytes]:
        found, start = list[bytes](), after[1:]
        for place in range(after[0] if after else 0, len(lists)):
            names, start = client._driver.run(ask(Op(b"inspect", b"names", lists[place], start or b"", 200)))
            found += [name[1:].partition(b"\xfd")[0] if name[:1] == b"t" else name for name in names]
            if start:
                break
        subjects = [Subject(KINDS[name[:1]], text(name[1:])) for name in found]
        return subjects, bytes([place]) + start if start else b""

    def ids(source: Source[JobInfo], after: bytes) -> tuple[list[Subject], bytes]:
        found, after = source(after)
        return [Subject("job", job.id) for job in found], after

    sources: list[Source[Subject]] = [partial(resources, b"m ls lr ll lt z hs g hl".split())]
    sources += [partial(ids, source) for status in JobStatus for source in _job_sources(client, status, None)]
    found, after = _walk(sources, after, lambda subject: part.lower() in subject.name.lower(), ROWS)
    return list(dict.fromkeys(found)), after
