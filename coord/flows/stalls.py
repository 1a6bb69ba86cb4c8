"""A job that waits for another's result asks now and then whether that one can ever start; see scheduler/stalls.lua."""

from typing import cast

from coord import checks
from coord.checks import text
from coord.errors import Deadlock
from coord.flows.running import Run
from coord.protocol import ops
from coord.session import owner
from coord.session.lease import clock
from coord.session.session import Session
from coord.session.steps import Cleanup, Flow, News, Op, ask
from coord.session.ticket import HELD

EVERY = 1.0


def _holds(run: Run) -> list[bytes]:
    """What the job's code has taken, and cannot give back while it waits."""
    tickets = [ticket for scope in list((run.scopes or {}).values()) for ticket in scope._tickets()]
    tickets += owner.current().tickets.values()
    return [ticket.id for ticket in tickets if ticket.state == HELD][: checks.MAX_RESOURCES]


class Watch:
    """For one wait. Outside a job it only waits."""

    def __init__(self, session: Session, awaited: bytes) -> None:
        run = cast(Run | None, owner.running_job.get())
        self._run = run if run and run.environment.session.realm == session.realm else None
        self._session, self._awaited, self._told = session, awaited, False

    def wait(self, news: News, deadline: float) -> Flow[None]:
        """Until the news or the deadline. Raises `Deadlock`."""
        while (run := self._run) and not run.over and clock() + EVERY < deadline:
            news.until = clock() + EVERY
            yield news
            if news.ready:
                return
            if clock() >= run.looked + EVERY / 2:  # a job may wait for thousands at once
                run.looked, self._told, job = clock(), True, run.delivery
                if lacking := (yield from ask(Op(*ops.await_job(job.id, job.token, self._awaited, _holds(run))))):
                    raise Deadlock(
                        f"job {text(self._awaited[1:])!r} can never end while this job waits for it: it needs "
                        f"{text(lacking)}; return its call, or a coord.Group, instead of waiting"
                    )
        news.until = deadline
        yield news

    def end(self) -> None:
        """Under the mutex."""
        if self._run and self._told:
            job = self._run.delivery
            self._session.post(Cleanup(*ops.stop_awaiting(job.id, job.token, self._awaited)))
