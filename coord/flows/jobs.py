"""Enqueueing jobs, and what can be asked about one."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from coord import checks, codec, tracing
from coord.checks import MAX_PRIORITY, Duration, text
from coord.errors import JobFailed, JobNotFound, Unavailable
from coord.flows.jobinfo import DONE, STATUSES, JobInfo, JobStatus
from coord.session import identity
from coord.session.batches import BATCH
from coord.session.lease import NEVER, clock
from coord.session.session import Session
from coord.session.steps import Cleanup, DurableOp, Flow, News, Op, ask
from coord.tasks.call import Call, JobOptions

MARK = 8  # where a row has its mark: 0 for a generated id, which needs none the first time that it is sent


def reference(job_id: str) -> bytes:
    return b"j" + checks.name(job_id, "a job's id")


def _with_options(call: Call[Any], options: JobOptions) -> Call[Any]:
    if not isinstance(call, Call):
        raise TypeError(f"expected task.call(...) or a coord.Call, not {type(call).__name__}")
    return call.options(**options) if options else call


def row_of(call: Call[Any], options: JobOptions | None = None) -> tuple[Any, ...]:
    if options:
        call = call.options(**options)
    own, rank = call._id, MAX_PRIORITY - call._priority
    if own is not None:
        ref = b"j" + own
        return ref, call._queue, call._name, call._spec, call._body, rank, call._at, call._delay, identity.mark(ref)
    row = identity.new_job(), call._queue, call._name, call._spec, call._body, rank
    return (*row, call._at, call._delay) if call._at or call._delay else row


def _cost(row: tuple[Any, ...]) -> int:
    return 1 + (len(row[3]) + 7) // 8 + (len(row[4]) >> 12)


class Enqueue(Op):
    durable = grows = True
    load: Callable[[Any], Any] | None = None
    span: tracing.Send | None = None

    def __init__(self, rows: Sequence[tuple[Any, ...]], cost: int) -> None:
        self.args, self.cost, self.rows = (b"job", b"enqueue", *rows), cost, rows

    def recall(self) -> None:
        self.args = (b"job", b"enqueue", *[(*row, 0, 0, 0)[: MARK + 1] for row in self.args[2:]])

    def failure(self, rows: Sequence[tuple[Any, ...]]) -> Exception:
        """For an operation that is over and has no reply. `rows` are all that the caller asked for."""
        error = self.error or Unavailable("Redis has reached its maxmemory, so no job can be added until some end")
        if isinstance(error, Unavailable):
            error.job_id, error.job_ids = text(self.rows[0][0][1:]), tuple(text(row[0][1:]) for row in rows)
            identity.doubt(row[0] for row in rows if not any(row[MARK:]))
        return error

    def job[J: BaseJob](self, kind: type[J], client: Any) -> J:
        error = None if self.reply else self.failure(self.rows)
        if self.span:
            self.span.end(error, text(self.rows[0][0][1:]))
        if error:
            raise error
        return kind(client, self.rows[0][0], self.reply[0], None, self.load)


def enqueue_one(call: Call[Any], options: JobOptions) -> Enqueue:
    call = _with_options(call, options)
    span = tracing.Send([call]) if tracing.on() else None
    row = row_of(span.calls[0] if span else call)
    op = Enqueue((row,), _cost(row))
    op.load, op.span = call._load, span
    return op


def enqueue_many[J: BaseJob](
    kind: type[J], client: Any, calls: Iterable[Call[Any]], options: JobOptions
) -> Flow[list[J]]:
    """Every call is checked before any is sent."""
    if isinstance(calls, Call):
        raise TypeError("enqueue_many takes several calls; for one, use enqueue")
    if options.get("id") is not None:
        raise TypeError("an id belongs to one job: give each call its own with call.options(id=...)")
    calls = [_with_options(call, options) for call in calls]
    span = tracing.Send(calls) if calls and tracing.on() else None
    rows, created, cost = list(map(row_of, span.calls if span else calls)), list[bool](), 0
    for end, row in enumerate(rows, 1):
        cost += _cost(row)
        if cost >= BATCH or end == len(rows):
            op, cost = Enqueue(rows[len(created) : end], cost), 0
            yield op
            if not op.reply:
                error = op.failure(rows)
                if span:
                    span.end(error)
                raise error
            created += op.reply
    if span:
        span.end()
    return [kind(client, row[0], new, None, call._load) for call, row, new in zip(calls, rows, created, strict=True)]


class BaseJob:
    """A handle on a job. `created` is false if the job existed already. `listed` is set by `client.jobs`."""

    __slots__ = ("_client", "_load", "_ref", "created", "listed")

    def __init__(
        self,
        client: Any,
        ref: bytes,
        created: bool = False,
        listed: JobInfo | None = None,
        load: Callable[[Any], Any] | None = None,
    ) -> None:
        self._client, self._ref, self.created, self.listed = client, ref, created, listed
        self._load = load

    @property
    def id(self) -> str:
        return text(self._ref[1:])

    def _known(self, op: Op) -> Flow[Any]:
        reply = yield from ask(op)
        if reply is False:
            raise JobNotFound(f"no job has the id {self.id!r}; it may have expired")
        return reply

    def _status(self) -> Flow[JobStatus]:
        return STATUSES[(yield from self._known(Op(b"job", b"status", self._ref)))]

    def _info(self) -> Flow[JobInfo]:
        return JobInfo.parse(*(yield from self._known(Op(b"inspect", b"job", self._ref))))

    def _change(self, how: bytes) -> Flow[bool]:
        return bool((yield from self._known(DurableOp(b"job", how, self._ref))))

    def _result(self, session: Session, timeout: Duration | None) -> Flow[Any]:
        limit, news, status = checks.wait(timeout, "timeout"), News(), 0
        news.started = clock()
        news.until = NEVER if limit is None else news.started + limit
        try:
            with session.mutex:
                session.watchers.setdefault(self._ref, set()).add(news)
            while True:
                news.ready = False
                status, outcome = yield from self._known(Op(b"job", b"watch", self._ref))
                if status >= DONE:
                    return self._unwrap(STATUSES[status], outcome)
                yield news
                if news.error:
                    raise news.error
                if not news.ready:
                    raise TimeoutError(
                        f"job {self.id!r} has not ended after {limit:g} s; `coord why` with its id says why"
                    )
        finally:
            with session.mutex:
                watchers = session.watchers.get(self._ref, set())
                watchers.discard(news)
                if not watchers and session.watchers.pop(self._ref, None) is not None and status < DONE:
                    session.post(Cleanup(b"job", b"unwatch", self._ref))

    def _unwrap(self, status: JobStatus, outcome: bytes) -> Any:
        if status is JobStatus.DONE:
            value = codec.decode(outcome) if outcome else None
            return self._load(value) if self._load else value
        if status is JobStatus.CANCELLED:
            raise JobFailed(f"job {self.id!r} was cancelled")
        error, traceback = codec.decode(outcome)
        raise JobFailed(f"job {self.id!r} failed: {error}\n\n{traceback}".rstrip(), traceback)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, BaseJob) and other._ref == self._ref

    def __hash__(self) -> int:
        return hash(self._ref)

    def __repr__(self) -> str:
        return f"<Job {self.id!r}>"
