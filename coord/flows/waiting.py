"""Standing in line: from Redis's answer that a ticket must wait, until it is granted or refused."""

from collections.abc import Callable, Iterable
from itertools import islice

from coord import checks
from coord.errors import Unavailable
from coord.protocol import ops
from coord.session import owner as owners
from coord.session.holdings import Ask
from coord.session.lease import NEVER, clock
from coord.session.session import Session
from coord.session.steps import Flow, Op, ask
from coord.session.ticket import HELD, WAITING, Owner, Ticket

PAUSE_RETRY = 0.1
SHORT_WAIT = 2.0  # ends by itself about as soon as a deadlock outside its own owner and client could be reported
LOOK_AGAIN, LOOKS_A_SECOND = 0.5, 200  # for who is held up by a waiter: nothing says when a task is awaited


class Waiter:
    """One ticket's wait. `scope` lists the holds of its scope, if it has one."""

    def __init__(
        self,
        session: Session,
        ticket: Ticket,
        wait: float | None,
        owner: Owner,
        scope: Callable[[], Iterable[Ticket]] | None,
        blocks_thread: bool,
    ) -> None:
        self._session, self._ticket, self._owner, self._scope = session, ticket, owner, scope
        self._blocks_thread = blocks_thread
        self._deadline = NEVER if wait is None else ticket.started + wait
        self._is_long = wait is None or wait > SHORT_WAIT

    def stand_in_line(self) -> Flow[None]:
        """The grant, or a deadlock, comes as a message, which changes the ticket's state and signals it."""
        ticket, held, next_look = self._ticket, self._held_meanwhile(()), self._next_look()
        told: list[bytes] = []
        while True:
            ticket.ready, ticket.until = False, min(self._deadline, next_look)
            if ticket.error is not None:
                raise ticket.error
            if ticket.state != WAITING:
                return
            if clock() >= self._deadline:
                yield from self._give_up()
            elif clock() >= next_look:
                others = owners.held_up_by(self._owner, self._blocks_thread)
                held, next_look = self._held_meanwhile(others), self._next_look()
                continue
            elif held != told or (held and not ticket.declared):
                told = held if (yield from self._declare(held)) else told
            yield ticket

    def _give_up(self) -> Flow[None]:
        """Redis answers `Busy`, unless it has granted the ticket meanwhile or is in a pause, which is waited out."""
        session, ticket = self._session, self._ticket
        yield from ask(Ask(session.holdings, ticket, last=True))
        if ticket.state == WAITING and clock() >= max(self._deadline, session.pause_ends) + session.patience:
            raise Unavailable(f"{ticket} cannot be granted yet: grants are paused while Redis recovers")
        ticket.until = clock() + PAUSE_RETRY

    def _declare(self, held: list[bytes]) -> Flow[bool]:
        """Redis looks for a deadlock through these holds. It does not during a pause, and then this is false."""
        ticket, op = self._ticket, Op(*ops.keeping(self._ticket.id, held))
        ticket.declared, op.cost = True, 1 + len(held)
        if (yield from ask(op)):
            return True
        ticket.declared, ticket.until = False, clock() + PAUSE_RETRY
        return False

    def _held_meanwhile(self, others: Iterable[Owner]) -> list[bytes]:
        """The holds, of locks and of semaphores, that cannot be released before this wait ends."""
        session, job = self._session, owners.running_job.get()
        tickets = [ticket for other in others for ticket in list(other.tickets.values())]
        if self._scope:  # another part of it that is still running may yet release what it took
            tickets += [t for t in self._scope() if t.owner and not owners.runs_beside(t.owner, self._owner)]
        tickets += self._owner.tickets.values()
        ids = {
            ticket.id: None
            for ticket in tickets
            if ticket.state == HELD
            and (ticket.session is session or (self._is_long and ticket.session.realm == session.realm))
        }
        return sorted(
            [*islice(reversed(ids), checks.MAX_RESOURCES), *([job.ticket.id] if job and job.may_hold else ())]
        )

    def _next_look(self) -> float:
        if self._is_long and (self._owner.task or self._owner.outer or self._scope):
            return clock() + max(LOOK_AGAIN, len(self._session.holdings.waiting) / LOOKS_A_SECOND)
        return NEVER
