"""A request: resources and how to wait for them. It may be kept, shared and used again."""

import inspect
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING, Any, Self

from coord import checks, resources
from coord.checks import Duration
from coord.errors import Deadlock, LeaseLost, Unavailable
from coord.flows.hold import BaseHold
from coord.resources import EXCLUSIVE, Need, Template
from coord.session import owner as owners
from coord.session.holdings import Ask
from coord.session.lease import NEVER, clock
from coord.session.owner import Owner
from coord.session.session import Session
from coord.session.steps import Cleanup, DurableOp, Flow, Op, ask
from coord.session.ticket import HELD, WAITING, Ticket

PAUSE_RETRY = 0.1
DEADLOCK_NOTICE = 2.0  # a shorter wait ends by itself as soon as a deadlock has to be reported


@dataclass(frozen=True)
class DetachedHold:
    """A hold that outlives its process. `str(it)` is what `client.extend` and `client.release` take."""

    id: str
    token: int

    def __str__(self) -> str:
        return self.id


def _detached_id(ticket: str | DetachedHold) -> bytes:
    if not isinstance(ticket, str | DetachedHold):
        raise TypeError(f"expected what acquire_detached returned, or its str, not {type(ticket).__name__}")
    text = str(ticket).strip()
    if not re.fullmatch(r"t[\w.]{1,200}:[0-9a-f]{10,16}", text, re.ASCII):
        raise ValueError(f"{text[:80]!r} is not the ticket of a detached hold")
    return text.encode()


def extend_detached(ticket: str | DetachedHold, ttl: Duration) -> Flow[None]:
    term = checks.micros(checks.seconds(ttl, "ttl", positive=True))
    if not (yield from ask(DurableOp(b"term", b"extend", _detached_id(ticket), term))):
        raise LeaseLost(f"the detached hold {ticket} has ended")


def release_detached(ticket: str | DetachedHold) -> Flow[bool]:
    op = Cleanup(b"hold", b"release", _detached_id(ticket))
    op.durable = True
    return bool((yield from ask(op)))


class BaseRequest[H: BaseHold]:
    def __init__(
        self, client: Any, needs: Sequence[Need], wait: Duration | None, max_hold: Duration | None, reentrant: bool
    ) -> None:
        self._client, self._needs, self._spec, self._reentrant = client, needs, resources.pack(needs), reentrant
        self._wait = None if wait is None else checks.wait(wait, "wait")
        self._term = 0.0 if max_hold is None else checks.seconds(max_hold, "max_hold", positive=True)
        self._open: list[H] = []  # holds whose blocks have not been left

    def _ask(self, session: Session, hold: BaseHold, in_block: bool) -> Ask | None:
        """Queues the request, unless the owner holds all of it already. On any exception, abandon the hold."""
        needs, spec = self._needs, self._spec
        if owners.holds_anything():
            needs = self._enter_again(session, hold, owners.current())
            if not needs:
                return None
            spec = resources.pack(needs)
        return self._queue(hold, Ticket(session, needs, spec, self._term, in_block))

    def _queue(self, hold: BaseHold, ticket: Ticket) -> Ask:
        session, op = ticket.session, Ask(ticket, self._wait == 0)
        with session.mutex:
            hold._tickets = (ticket, *hold._tickets)
            session.holdings.tickets[ticket.id] = ticket
            session.submit(op)
            hold._owner = owners.current()
            if ticket.in_block or self._reentrant:
                hold._owner.add(ticket)
            ticket.started = ticket.started or op.started
        return op

    def _see_through(self, hold: BaseHold, op: Ask) -> Flow[None]:
        """The rest of an acquisition. It has nothing to do if `op.granted()`."""
        while True:
            yield op
            ticket = op.ticket
            if op.error is not None:
                if not op.sent:
                    with ticket.session.mutex:
                        ticket.session.holdings.end(ticket)
                raise op.error
            if ticket.state == WAITING:
                yield from self._stand_in_line(ticket, hold._owner)
            if ticket.error is not None:
                raise ticket.error
            if not ticket.lost():
                return hold.check()  # of what it entered again
            if not ticket.asked and ticket.trusted_until <= clock():
                raise LeaseLost(f"the max_hold of {self._term:g} s on {ticket} was over before it was granted")
            again = Ticket(ticket.session, ticket.needs, ticket.spec, ticket.term, ticket.in_block)
            again.started, hold._tickets = ticket.started, hold._tickets[1:]
            op = self._queue(hold, again)

    def _acquire(self, session: Session, hold: BaseHold, in_block: bool) -> Flow[None]:
        if op := self._ask(session, hold, in_block):
            yield from self._see_through(hold, op)

    def _enter_again(self, session: Session, hold: BaseHold, owner: Owner) -> Sequence[Need]:
        """Rests the hold on the owner's tickets that cover some of its needs, and returns the others."""
        job, hold._owner = owners.job_ticket(), owner
        of_job = (
            {need.name for need in job.needs if not need.stage} if job and job.session.realm == session.realm else ()
        )
        remaining, entered = [], {}
        for need in self._needs:
            outer = job if need.name in of_job else owner.locks.get((session, need.name))
            if outer is None or outer.state != HELD or outer.lost():
                remaining.append(need)
                continue
            what = resources.describe(need.name)
            if need.weight == EXCLUSIVE and need not in outer.needs:
                raise Deadlock(f"this owner holds {what} shared, so it can never have it alone; leave that block first")
            if not self._reentrant:
                who = "this job" if outer is job else "this owner"
                raise Deadlock(f"{who} already holds {what}; pass reentrant=True to enter again")
            entered[outer.id] = outer
        with session.mutex:
            for outer in entered.values():
                outer.users = outer.users or {0}
                hold._tickets = hold._entered = (*hold._entered, outer)
                outer.users.add(id(hold))
        return remaining

    def _kept(self, ticket: Ticket, owner: Owner, job: Ticket | None) -> list[bytes]:
        """The holds that stay taken for as long as this ticket waits."""
        session, long = ticket.session, self._wait is None or self._wait > DEADLOCK_NOTICE
        held = [
            t.id
            for t in list(owner.tickets.values())
            if t.state == HELD and (t.session is session or (long and t.session.realm == session.realm))
        ]
        return [*islice(reversed(held), checks.MAX_RESOURCES), *([job.id] if job and job.needs else ())]

    def _stand_in_line(self, ticket: Ticket, owner: Owner) -> Flow[None]:
        job = owners.job_ticket()
        deadline = NEVER if self._wait is None else ticket.started + self._wait
        kept = self._kept(ticket, owner, job) if job or len(owner.tickets) > (ticket.owner is owner) else None
        while True:
            ticket.ready, ticket.until = False, deadline
            if ticket.state != WAITING:
                return
            if clock() >= deadline:
                yield from ask(Ask(ticket, True))
                if ticket.state == WAITING and clock() >= deadline + ticket.session.patience:
                    raise Unavailable(f"{ticket} cannot be granted yet: grants are paused while Redis recovers")
                ticket.until = clock() + PAUSE_RETRY
            elif kept and not ticket.declared:
                ticket.declared = True
                op = Op(b"wait", b"keeping", ticket.id, kept)
                op.cost = len(kept)
                if not (yield from ask(op)):
                    ticket.declared, ticket.until = False, clock() + PAUSE_RETRY
            yield ticket

    def _acquire_detached(self, session: Session, hold: BaseHold, ttl: Duration) -> Flow[DetachedHold]:
        term = checks.micros(checks.seconds(ttl, "ttl", positive=True))
        if self._needs[0].period or self._reentrant or self._term:
            raise ValueError(
                "a detached hold needs a lock or a semaphore, and has ttl instead of max_hold or reentrant"
            )
        try:
            while True:
                yield from self._acquire(session, hold, False)
                ticket = hold._tickets[0]
                detached = yield from ask(DurableOp(b"term", b"detach", ticket.id, term))
                with session.mutex:
                    if detached and not ticket.lost():
                        session.holdings.end(ticket)
                        return DetachedHold(ticket.id.decode(), ticket.token)
                    session.holdings.lose(ticket, "it had ended in Redis")
                hold._tickets = ()
        finally:
            hold._abandon()

    def _abandon(self, hold: H) -> None:
        hold._abandon()
        self._left(hold)

    def _locked(self) -> Flow[bool]:
        for need in self._needs:
            if (yield from ask(Op(b"wait", b"locked", need.name))):
                return True
        return False

    def _to_leave(self, site: object) -> H:
        """The hold whose block is being left, perhaps in another thread and context than entered it."""
        hold = self._open[-1]
        if hold._site is site:
            return hold
        holds = self._open[::-1]
        for hold in holds:
            if hold._site is site:
                return hold
        owner = owners.current()
        own = (hold for hold in holds if hold._owner is owner)
        # An owner whose holds were lost has been replaced, so those are known by their thread and task.
        lost = (h for h in holds if h._owner.thread == owner.thread and h._owner.task is owner.task and h.lost)
        return next(own, None) or next(lost, holds[-1])

    def _left(self, hold: H) -> bool:
        """False if another thread, whose block could not be told from this one's, has just left it."""
        try:
            self._open.remove(hold)
        except ValueError:
            return False
        hold._site = None
        return True

    def _per_call(self, function: Callable[..., Any]) -> Callable[[Sequence[Any], dict[str, Any]], Self]:
        """For use as a decorator: makes each call's request from its arguments."""
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise TypeError("a generator's body runs after its call has returned; use a with block inside it")
        template = Template([resources.as_resource(need) for need in self._needs], function)
        options = self._wait, self._term or None, self._reentrant
        return lambda args, kwargs: type(self)(self._client, template.fill(args, kwargs), *options)

    if not TYPE_CHECKING:

        def release(self):
            raise TypeError("a request is not a hold: call release() on what acquire() returned")

    def __repr__(self) -> str:
        return f"<Request for {', '.join(resources.describe(need.name) for need in self._needs)}>"
