"""A client's tickets. Every method runs under the session's mutex."""

from collections import deque
from collections.abc import Iterator
from heapq import heapify, heappop, heappush
from typing import Any, Protocol

from coord.checks import micros
from coord.protocol import ops
from coord.session import wording
from coord.session.lease import NEVER, Lease, clock, margin
from coord.session.spending import Spending
from coord.session.steps import Cleanup, Op
from coord.session.ticket import ENDED, HELD, WAITING, Ticket, call_safely

TERM_SLACK = 0.1  # Redis ends a hold this much later than its holder does


class Heartbeat(Protocol):
    def beat_now(self) -> None: ...


class Client(Protocol):
    """What holdings ask of their session."""

    closing: bool
    latest: Lease
    term: float

    @property
    def host(self) -> Heartbeat: ...
    def post(self, op: Op) -> None: ...
    def review_by(self, time: float) -> None: ...


class Ask(Op):
    """Asks for a ticket's resources, or asks how it stands. With `last`, it leaves the line if it must wait."""

    def __init__(self, holdings: Holdings, ticket: Ticket, last: bool, max_waiting: int | None = None) -> None:
        term = micros(ticket.term + TERM_SLACK) if ticket.term else 0
        self.args = ops.acquire(
            ticket.id, ticket.spec, term, ticket.asked, last, max_waiting is not None and max_waiting
        )
        self.holdings, self.ticket, self.cost = holdings, ticket, len(ticket.needs)
        self._catch_ups = holdings.catch_ups

    def take_reply(self, reply: Any) -> None:
        holdings, ticket = self.holdings, self.ticket
        if type(reply) is not int:
            ticket.stats.busy += 1
            holdings.refuse(ticket, wording.busy(reply))
        elif ticket.state == ENDED:
            holdings.give_back(ticket)
        elif reply > 0:
            holdings.grant(ticket, reply)
        elif ticket.state == WAITING:
            ticket.asked = -reply
            if self._catch_ups != holdings.catch_ups and ticket.id not in holdings.waiting:
                holdings.ask_late(ticket)
            holdings.waiting[ticket.id] = ticket

    def wanted(self) -> bool:
        return not self.ready and self.ticket.state == WAITING

    def granted(self) -> bool:
        return self.ticket.state == HELD and self.error is None and not self.ticket.lost()


class Release(Cleanup):
    def __init__(self, ticket: Ticket) -> None:
        self.args, self.cost = ops.release(ticket.id), len(ticket.needs)


class Holdings:
    def __init__(self, session: Client) -> None:
        self._session = session
        self.tickets: dict[bytes, Ticket] = {}
        self.waiting: dict[bytes, Ticket] = {}  # those that Redis has put in a line
        self.catch_ups = 0  # how often all of those have been asked for again
        self._terms: list[tuple[float, bytes]] = []
        self._leaving: deque[tuple[float, bytes]] = deque()
        self.spending = Spending()

    def grant(self, ticket: Ticket, token: int) -> None:
        if ticket.state == WAITING:
            ticket.token, ticket.granted_at = token, clock()
            ticket.stats.wait.observe(ticket.granted_at - ticket.started)
            if ticket.term:
                self.set_term(ticket, token + micros(ticket.term + TERM_SLACK))
            if ticket.needs[-1].period:
                self.spending.add(ticket.needs, token)
            ticket.state = HELD
            if ticket.needs[0].period:
                self.end(ticket)  # only rates: there is nothing to hold
                if ticket.asked:
                    self.give_back(ticket)
        ticket.signal()
        self.waiting.pop(ticket.id, None)  # last, so that after an interrupt it is asked about again

    def set_term(self, ticket: Ticket, ends: int) -> None:
        ticket.ends = ends
        self.limit_trust(ticket, self._session.latest.local(ends) - TERM_SLACK)

    def limit_trust(self, ticket: Ticket, until: float) -> None:
        ticket.trusted_until = until
        if len(self._terms) > 2 * len(self.tickets) + 64:
            self._terms = [(t.trusted_until, t.id) for t in self.tickets.values() if t.trusted_until < NEVER]
            heapify(self._terms)
        heappush(self._terms, (until, ticket.id))
        self._session.review_by(until)

    def end(self, ticket: Ticket) -> None:
        if ticket.state == HELD:
            ticket.stats.hold.observe(clock() - ticket.granted_at)
        self.waiting.pop(ticket.id, None)
        if ticket.owner is not None:
            ticket.owner.remove(ticket)
        self.tickets.pop(ticket.id, None)
        ticket.on_loss = ()
        ticket.state = ENDED  # last, so that an interrupt makes all of this happen again
        if self._session.closing:
            self._session.host.beat_now()

    def refuse(self, ticket: Ticket, error: Exception) -> None:
        if ticket.state == WAITING:
            ticket.error = error
            self.end(ticket)
            ticket.signal()

    def give_back(self, ticket: Ticket) -> None:
        self._session.post(Release(ticket))

    def withdraw(self, ticket: Ticket, error: Exception) -> None:
        """Ends a wait that Redis still knows of."""
        self.give_back(ticket)
        self.refuse(ticket, error)

    def lose(self, ticket: Ticket, why: str) -> None:
        """The holder gets a moment to stop before its place is given back."""
        if ticket.state != HELD:
            return
        ticket.loss = why
        ticket.stats.lost += 1
        leaves = clock() + margin(self._session.term)
        self._leaving.append((leaves, ticket.id))
        self._session.review_by(leaves)
        callbacks = ticket.on_loss
        self.end(ticket)
        for callback in callbacks:
            call_safely(callback)

    def lose_all(self, why: str) -> None:
        for ticket in list(self.tickets.values()):
            self.lose(ticket, why)

    def expire(self, now: float) -> float:
        """Ends the holds whose term is over. Returns when there is next something to do."""
        while self._terms and self._terms[0][0] <= now:
            ticket = self.tickets.get(self._terms[0][1])
            if ticket and ticket.trusted_until <= now:
                self.lose(ticket, "it reached its max_hold")
            heappop(self._terms)
        while self._leaving and self._leaving[0][0] <= now:
            self._session.post(Cleanup(*ops.release(self._leaving.popleft()[1])))
        return min(self._terms[0][0] if self._terms else NEVER, self._leaving[0][0] if self._leaving else NEVER)

    def ask_again(self) -> Iterator[Op]:
        self.catch_ups += 1
        for ticket in self.waiting.values():
            yield Ask(self, ticket, last=False)

    def ask_late(self, ticket: Ticket) -> None:
        """For one that `ask_again` missed, as the reply that it waits was still on its way."""
        self._session.post(Ask(self, ticket, last=False))

    def check_in(self, horizon: int | None) -> Iterator[Op]:
        """What a new lease must be told. Rates granted after `horizon` are unknown to Redis."""
        for ticket in self.tickets.values():
            if ticket.state == HELD:
                op = Op(*ops.restore(ticket.id, ticket.spec, ticket.token, ticket.ends))
                op.cost = 2 * len(ticket.needs)
                yield op
        if horizon is not None:
            yield from self.spending.since(horizon)
        yield from self.ask_again()
