"""What can be asked about a job."""

from collections.abc import Callable
from typing import Any

from coord import checks
from coord.checks import Duration, text
from coord.errors import JobNotFound
from coord.flows import jobinfo, outcomes, stalls
from coord.flows.jobinfo import JobInfo, JobStatus
from coord.protocol import ops
from coord.protocol.replies import Delivery
from coord.session.lease import NEVER, clock
from coord.session.session import Session
from coord.session.steps import Cleanup, DurableOp, Flow, News, Op, ask

ENDED = frozenset({b"done", b"failed", b"cancelled"})


def reference(job_id: str) -> bytes:
    return b"j" + checks.name(job_id, "a job's id")


class BaseJob:
    """A handle on a job. `created` is false if the job existed already. `listed` is set by `client.jobs`."""

    __slots__ = ("_client", "_ending", "_load", "_ref", "created", "listed")
    _instead_of_sending = "use its id, or to run a call next, return task.call(...) without enqueueing it"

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
        self._ending: Any = None  # of a group's child, which cannot change while its join runs

    @property
    def id(self) -> str:
        return text(self._ref[1:])

    def _known(self, flow: Flow[Any]) -> Flow[Any]:
        reply = yield from flow
        if reply is False or reply is None:
            raise JobNotFound(f"no job has the id {self.id!r}; it may have expired")
        return reply

    def _status(self) -> Flow[JobStatus]:
        if self._ending:
            return JobStatus(text(self._ending.status))
        return JobStatus(text((yield from self._known(ask(Op(*ops.status(self._ref)))))))

    def _info(self) -> Flow[JobInfo]:
        return self._known(jobinfo.read(self._ref))

    def _change(self, how: bytes) -> Flow[bool]:
        return bool((yield from self._known(ask(DurableOp(*ops.change_job(how, self._ref))))))

    def _result(self, session: Session, timeout: Duration | None) -> Flow[Any]:
        limit, news, ended = checks.wait(timeout, "timeout"), News(), False
        if self._ending:
            return (yield from outcomes.result(self._ending, None))
        news.started = clock()
        deadline, stall = NEVER if limit is None else news.started + limit, stalls.Watch(session, self._ref)
        try:
            with session.mutex:
                session.watchers.setdefault(self._ref, set()).add(news)
            while True:
                news.ready = False
                ending = yield from self._known(ask(Op(*ops.watch(self._ref))))
                if ended := ending.status in ENDED:
                    return (yield from outcomes.result(ending, self._load))
                yield from stall.wait(news, deadline)
                if news.error:
                    raise news.error
                if not news.ready:
                    raise TimeoutError(
                        f"job {self.id!r} has not ended after {limit:g} s; `coord why` with its id says why"
                    )
        finally:
            with session.mutex:
                stall.end()
                watchers = session.watchers.get(self._ref, set())
                watchers.discard(news)
                if not watchers and session.watchers.pop(self._ref, None) is not None and not ended:
                    session.post(Cleanup(*ops.unwatch(self._ref)))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, BaseJob) and other._ref == self._ref

    def __hash__(self) -> int:
        return hash(self._ref)

    def __repr__(self) -> str:
        return f"<Job {self.id!r}>"


class BaseChildren:
    def __init__(self, client: Any, join: Delivery) -> None:
        self._client, self._tree, self._size = client, join.tree, join.children

    def __len__(self) -> int:
        return self._size

    def _page[J: BaseJob](self, kind: type[J], first: int) -> Flow[list[J]]:
        """Empty at the end."""
        page = []
        for ending in (yield from outcomes.children(self._tree, first, self._size)) if first < self._size else ():
            page.append(child := kind(self._client, ending.id))
            child._ending = ending if ending.status in ENDED else None  # Redis may have lost its report
        return page
