"""A hold: what the user has of a ticket. The drivers' `Hold` classes add the methods that wait."""

import threading
import warnings
from collections.abc import Callable
from functools import cache
from typing import Any

from coord import checks
from coord.checks import Duration
from coord.errors import LeaseLost
from coord.flows import rates, stopping
from coord.protocol import ops
from coord.session import owner as owners
from coord.session.holdings import TERM_SLACK, Release
from coord.session.lease import NEVER, clock
from coord.session.session import Session
from coord.session.spending import Settle
from coord.session.steps import Flow, Op, Step
from coord.session.ticket import CLOSED, ENDED, FORKED, HELD, Owner, Ticket, call_safely


class Extend(Op):
    def __init__(self, session: Session, ticket: Ticket, term: float) -> None:
        self.args = ops.extend(ticket.id, checks.micros(term + TERM_SLACK))
        self.holdings, self.ticket, self.persistent = session.holdings, ticket, session.closing

    def take_reply(self, reply: Any) -> None:
        holdings = self.holdings
        if not reply:
            holdings.lose(self.ticket, "it had ended in Redis")
        elif not self.ticket.lost() and self.ticket.state == HELD:
            holdings.set_term(self.ticket, reply)


class BaseHold:
    _tickets: tuple[Ticket, ...] = ()  # its own, then those of its owner that it entered again
    _entered: tuple[Ticket, ...] = ()  # the latter
    _released = False
    _loss: str | None = None  # as it stood at the release
    _watching: tuple[Callable[[], object], ...] = ()
    _awaiting_loss: tuple[Step, ...] = ()
    _signals_loss = False
    _frame: object = None  # the one that entered its block
    _owner: Owner
    _session: Session
    _blocks_thread: bool  # whether its waits do

    @property
    def token(self) -> int:
        """The fencing token: an int that rises with every grant."""
        return self._tickets[0].token

    @property
    def lost(self) -> bool:
        """Whether the hold ended without being released. Loss is final."""
        return self._why_lost() is not None

    def check(self) -> None:
        """Raises `LeaseLost` once the hold cannot be trusted. It does no I/O."""
        why = self._why_lost()
        if why is not None or self._released:
            raise self._error(why or "it was released")

    def on_lost(self, callback: Callable[[], object]) -> None:
        """Calls `callback()` in a thread of its own when the hold is lost, or now if it has been."""
        self._watch(lambda: threading.Thread(target=call_safely, args=(callback,), daemon=True).start())

    def _error(self, why: str) -> LeaseLost:
        return LeaseLost(f"the hold on {self._tickets[0]} has ended: {why}")

    def _why_lost(self) -> str | None:
        if self._released:
            return self._loss
        for ticket in self._tickets:
            if why := ticket.lost():
                return why
        return None

    def _lose(self, why: str) -> None:
        with self._session.mutex:
            for ticket in self._tickets:
                self._session.holdings.lose(ticket, why)

    def _watch(self, callback: Callable[[], object]) -> None:
        """`callback` runs once, under the mutex of the session that finds the loss."""
        with self._tickets[0].session.mutex:
            if self._why_lost() is not None:
                callback()
            elif not self._released:
                if len(self._tickets) > 1:
                    callback = cache(callback)
                self._watching += (callback,)
                for ticket in self._tickets:
                    ticket.on_loss += (callback,)

    def _enter_block(self) -> None:
        """For a hold from `acquire`: whoever enters its block is its owner from now on."""
        ticket = self._tickets[0]
        with ticket.session.mutex:
            if ticket.state == HELD and ticket not in self._entered and not ticket.in_block and not self._released:
                if ticket.owner is not None:
                    ticket.owner.remove(ticket)
                owners.current().add(ticket)
                ticket.in_block = True

    def _let_go(self) -> list[Op]:
        """Ends the hold here, and queues the operations that end it in Redis."""
        releases: list[Op] = []
        if self._released or not self._tickets:
            return releases
        session = self._session
        with session.mutex:
            if self._released:
                return releases
            for ticket in self._tickets:
                self._loss = self._loss or ticket.lost()
                if ticket.users:
                    ticket.on_loss = tuple(c for c in ticket.on_loss if c not in self._watching)
                    ticket.users.discard(id(self) if ticket in self._entered else 0)  # an interrupt may repeat it
                    if ticket.users:
                        continue
                if ticket.state != ENDED or ticket.loss:
                    op = Release(ticket)
                    if ticket.loss:
                        session.post(op)
                    else:
                        session.submit(op)
                        session.holdings.end(ticket)
                        releases.append(op)
            self._released = True
            if self._awaiting_loss:
                self._signal_waiters()
        return releases

    def _signal_waiters(self) -> None:
        for step in self._awaiting_loss:
            step.signal()

    def _abandon(self) -> None:
        """Releases without waiting, whatever an interrupt has left half done."""
        self._let_go()
        if self._tickets:
            self._session.host.send_soon()

    def _leave(self, failed: bool, interrupted: bool = False) -> None:
        """After the release at the end of a block. A close or a fork is the caller's own doing, and no error."""
        if self._loss and not failed and (interrupted or self._loss not in (CLOSED, FORKED)):
            raise self._error(self._loss)

    def _extend(self, duration: Duration) -> Flow[None]:
        term = checks.seconds(duration, "the duration", positive=True)
        self.check()
        ticket = self._tickets[0]
        if not ticket.term:
            raise ValueError("only a hold with max_hold has an end to move")
        with self._session.mutex:
            self._session.holdings.limit_trust(ticket, min(ticket.trusted_until, clock() + term))
        op = Extend(self._session, ticket, term)
        yield op
        self.check()
        op.result()

    def _settle(self, rate: str, cost: int) -> Flow[None]:
        session, ticket = self._session, self._tickets[0]
        with session.mutex:
            own = () if ticket in self._entered else ticket.needs
            needs = rates.to_settle(own, vars(self).setdefault("_settled", set()), rate, cost, "hold")
            op = Settle(session.holdings.spending, needs, ticket.token, cost)
            session.submit(op)
        try:
            yield op
        except BaseException:
            session.host.send_soon()
            raise

    def _wait_lost(self, timeout: Duration | None) -> Flow[bool]:
        return stopping.with_job(self._session, self._await_loss(timeout))

    def _await_loss(self, timeout: Duration | None) -> Flow[bool]:
        step, limit = Step(), checks.wait(timeout, "timeout")
        step.until = NEVER if limit is None else clock() + limit
        mutex = self._session.mutex
        with mutex:
            if not self._signals_loss:
                self._signals_loss = True
                self._watch(self._signal_waiters)
            step.ready = self._released or self.lost
            self._awaiting_loss += (step,)
        try:
            yield step
        finally:
            with mutex:
                self._awaiting_loss = tuple(s for s in self._awaiting_loss if s is not step)
        return self.lost

    def __del__(self) -> None:
        if not self._released and self._tickets and self._tickets[0].state == HELD:
            message = f"a hold on {self._tickets[0]} was dropped without release; it lasts until its client is closed"
            warnings.warn(message, ResourceWarning, stacklevel=2, source=self)

    def __repr__(self) -> str:
        state = "lost" if self.lost else "released" if self._released else "held"
        return f"<Hold on {self._tickets[0]}, {state}, token {self.token}>" if self._tickets else "<Hold>"
