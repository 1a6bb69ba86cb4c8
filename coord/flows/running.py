"""A job that is running: what its code can see of it, and how it is told to stop."""

from collections.abc import Callable, Collection, Sequence
from datetime import datetime
from functools import cached_property
from typing import Any, Protocol, cast

from coord import resources
from coord.checks import text
from coord.errors import LeaseLost
from coord.flows import rates, stopping
from coord.flows.hold import BaseHold
from coord.flows.jobinfo import moment
from coord.flows.progress import Meter
from coord.flows.scope import BaseScope
from coord.protocol.replies import Delivery
from coord.resources import Need
from coord.session import owner
from coord.session.lease import NEVER, clock
from coord.session.session import Session
from coord.session.spending import Settle
from coord.session.steps import Step
from coord.session.ticket import HELD, Issuer, Ticket, call_safely


class Environment(Protocol):
    """The process that runs jobs."""

    server: str

    @property
    def session(self) -> Session: ...

    def client(self, asynchronous: bool) -> Any: ...


class Run:
    """A delivery of a job, from its claim to its report."""

    stop: Exception | None = None  # what `check` raises, once the job should stop
    interrupt: Callable[[], object] | None = None  # stops its code, where that can be done; from any thread
    scopes: dict[bool, BaseCurrentJob[Any]] | None = None  # by whether they are for asyncio
    started = 0.0
    timeout = 0.0
    deadline = NEVER  # when its timeout passes
    ghost: bytes | None = None  # the ticket that stands for it once it is lost
    looked = 0.0  # when it last asked whether a job that it waits for can start
    over = False  # its code has stopped
    arguments: tuple[list[Any], dict[str, Any], dict[str, Any]] | None = None  # with its meta, if decoded already
    meta: dict[str, Any]

    def __init__(self, environment: Environment, delivery: Delivery) -> None:
        self.environment, self.delivery = environment, delivery

    @cached_property
    def ticket(self) -> Ticket:
        job = self.delivery
        ticket = Ticket(self.environment.session, resources.unpack(job.spec), job.spec, 0, False)
        ticket.id, ticket.state, ticket.token = job.id, HELD, job.token
        return ticket

    @cached_property
    def meter(self) -> Meter:
        return Meter(self.environment.session, self.delivery.id, self.delivery.token)

    @property
    def may_hold(self) -> bool:
        return bool(self.delivery.spec or self.delivery.parent)

    @property
    def waits(self) -> dict[Step, Issuer]:
        """Made on first use, and only once if threads race."""
        return cast(dict[Step, Issuer], vars(self).setdefault("_waits", {}))

    def halt(self, why: Exception) -> None:
        """The first reason stands, unless the job has been lost since."""
        if self.stop is None or isinstance(why, LeaseLost):
            self.stop = why
        if isinstance(why, LeaseLost):
            self.ticket.loss = str(why)
            for callback in self.ticket.on_loss:
                call_safely(callback)
        if self.interrupt:
            self.interrupt()
        stopping.wake_waits(self)

    def settle(self, rate: str, cost: int) -> None:
        with self.environment.session.mutex:
            needs = rates.to_settle(self.rates(rate), vars(self).setdefault("_settled", set()), rate, cost, "job")
        self.send_cost(needs, self.delivery.token, cost)

    def rates(self, wanted: str) -> Sequence[Need]:
        """The needs among which a rate can be settled."""
        return self.ticket.needs

    def send_cost(self, needs: Sequence[Need], token: int, cost: int) -> None:
        """By the worker's own session, which remembers the grant, and sends this before the job's report."""
        session = self.environment.session
        with session.mutex:
            session.post(Settle(session.holdings.spending, needs, token, cost, self.delivery.id))

    def limit(self, timeout: float) -> None:
        self.timeout, self.deadline = timeout, clock() + timeout

    def notice_timeout(self) -> None:
        """Reads the clock, since no timer fires while a job blocks the event loop."""
        if self.stop is None and clock() >= self.deadline:
            self.stop = TimeoutError(f"the job passed its timeout of {self.timeout:g} s")

    def check(self) -> None:
        self.ticket.lost()  # reads the clock
        self.notice_timeout()
        if self.stop:
            raise type(self.stop)(*self.stop.args)


class BaseCurrentJob[H: BaseHold](BaseScope[H]):
    """The job that is running, and its scope."""

    def __init__(self, run: Run, client: Any) -> None:
        super().__init__(client)
        self._run, job = run, run.delivery
        self.id = text(job.id[1:])
        self.task, self.queue, self.server = text(job.task), text(job.queue), run.environment.server
        self.tenant = text(job.tenant) or None
        self.attempt, self.token = job.attempt, job.token
        self.meta = run.meta

    @property
    def scheduled_for(self) -> datetime:
        return moment(self._run.delivery.due)

    def check(self) -> None:
        """Raises `LeaseLost`, `JobCancelled` or `TimeoutError` once the job should stop. It does no I/O."""
        self._run.check()
        super().check()

    def progress(self, done: float, total: float | None = None, note: str | None = None) -> None:
        """Says how far the job has come, for `info()`. It never waits, and is cheap enough for a tight loop."""
        self._run.meter.note(done, total, note)

    def _declared(self) -> Collection[Need]:
        return self._run.ticket.needs


def current[S: "BaseCurrentJob[Any]"](kind: type[S], asynchronous: bool) -> S:
    run = owner.running_job.get()
    if not isinstance(run, Run):
        raise RuntimeError("there is no current job; to call a task directly in a test, use coord.testing.job_context")
    if run.scopes is None:
        run.scopes = {}
    if asynchronous not in run.scopes:
        run.scopes[asynchronous] = kind(run, run.environment.client(asynchronous))
    return cast(S, run.scopes[asynchronous])
