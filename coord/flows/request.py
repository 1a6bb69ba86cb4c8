"""A request: resources and how to wait for them. It may be kept, shared and used again.

An acquisition is `_ask`, one call to Redis, and, unless that call granted it, `_await_grant`.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any

from coord import checks, resources, tracing
from coord.checks import Duration
from coord.errors import LeaseLost
from coord.flows import detached, reentry, stopping
from coord.flows.blocks import OpenBlocks
from coord.flows.detached import DetachedHold
from coord.flows.hold import BaseHold
from coord.flows.waiting import Waiter
from coord.protocol import ops
from coord.resources import Need, Resource
from coord.session import owner as owners
from coord.session.holdings import Ask
from coord.session.lease import clock
from coord.session.steps import Flow, Op, ask
from coord.session.ticket import WAITING, Ticket


class BaseRequest[H: BaseHold]:
    _computed: Sequence[Resource] = ()  # its resources, if only a decorated call can say how much it needs

    def __init__(
        self,
        client: Any,
        needs: Sequence[Need],
        wait: Duration | None,
        max_hold: Duration | None,
        reentrant: bool,
        max_waiting: int | None,
    ) -> None:
        self._client, self._needs, self._spec, self._reentrant = client, needs, resources.pack(needs), reentrant
        self._wait = None if wait is None else checks.wait(wait, "wait")
        self._term = 0.0 if max_hold is None else checks.seconds(max_hold, "max_hold", positive=True)
        self._max_waiting = None if max_waiting is None else checks.count(max_waiting, "max_waiting", 0)
        self._blocks: OpenBlocks[H] = OpenBlocks()

    def _ask(self, hold: BaseHold, in_block: bool) -> Ask | None:
        """Queues the request, unless the owner holds all of it already. On any exception, abandon the hold."""
        if self._computed:
            resources.refuse_computed(next(filter(resources.has_computed, self._computed)))
        needs, spec = self._needs, self._spec
        if owners.holds_anything():
            needs = reentry.enter_again(hold, needs, self._reentrant)
            if not needs:
                return None
            spec = resources.pack(needs)
        return self._submit(hold, Ticket(hold._session, needs, spec, self._term, in_block))

    def _submit(self, hold: BaseHold, ticket: Ticket) -> Ask:
        session = hold._session
        op = Ask(session.holdings, ticket, self._wait == 0, self._max_waiting)
        with session.mutex:
            hold._tickets = (ticket, *hold._tickets)
            session.holdings.tickets[ticket.id] = ticket
            session.submit(op)
            hold._owner = owners.current()
            if ticket.in_block or self._reentrant:
                hold._owner.add(ticket)
            ticket.started = ticket.started or op.started
        return op

    def _await_grant(self, hold: BaseHold, op: Ask, scope: Callable[[], Iterable[Ticket]] | None = None) -> Flow[None]:
        """The rest of an acquisition. A grant that is lost before the caller hears of it is asked for again."""
        session = hold._session
        while True:
            yield op
            ticket = op.ticket
            if op.error is not None:
                if not op.sent:
                    with session.mutex:
                        session.holdings.end(ticket)
                raise op.error
            if ticket.state == WAITING:
                waiter = Waiter(session, ticket, self._wait, hold._owner, scope, hold._blocks_thread)
                with tracing.wait(ticket.needs):
                    yield from stopping.with_job(session, waiter.stand_in_line())
            if ticket.error is not None:
                raise ticket.error
            if not ticket.lost():
                return hold.check()  # of what it entered again
            if not ticket.asked and ticket.trusted_until <= clock():
                raise LeaseLost(f"the max_hold of {self._term:g} s on {ticket} was over before it was granted")
            again = Ticket(session, ticket.needs, ticket.spec, ticket.term, ticket.in_block)
            again.started, hold._tickets = ticket.started, hold._tickets[1:]
            op = self._submit(hold, again)

    def _acquire_detached(self, hold: BaseHold, ttl: Duration) -> Flow[DetachedHold]:
        term = checks.micros(checks.seconds(ttl, "ttl", positive=True))
        if self._needs[0].period or self._reentrant or self._term:
            raise ValueError(
                "a detached hold needs a lock or a semaphore, and has ttl instead of max_hold or reentrant"
            )
        try:
            while True:
                if op := self._ask(hold, False):
                    yield from self._await_grant(hold, op)
                if result := (yield from detached.detach(hold._session, hold._tickets[0], term)):
                    return result
                hold._tickets = ()
        finally:
            hold._abandon()

    def _abandon(self, hold: H) -> None:
        hold._abandon()
        self._blocks.leave(hold)

    def _locked(self) -> Flow[bool]:
        for need in self._needs:
            if (yield from ask(Op(*ops.locked(need.name)))):
                return True
        return False

    if not TYPE_CHECKING:

        def release(self):
            raise TypeError("a request is not a hold: call release() on what acquire() returned")

    def __repr__(self) -> str:
        return f"<Request for {', '.join(resources.describe(need.name) for need in self._needs)}>"
