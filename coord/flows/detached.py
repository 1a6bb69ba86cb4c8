"""Holds that outlive their process."""

import re
from dataclasses import dataclass

from coord import checks
from coord.checks import Duration
from coord.errors import EngineError, LeaseLost
from coord.protocol import ops
from coord.session.session import Session
from coord.session.steps import Cleanup, DurableOp, Flow, ask
from coord.session.ticket import Ticket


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


def detach(session: Session, ticket: Ticket, term: int) -> Flow[DetachedHold | None]:
    """Takes a held ticket off its lease. None if it was lost first."""
    detached = yield from ask(DurableOp(*ops.detach(ticket.id, term)))
    with session.mutex:
        if detached and not ticket.lost():
            session.holdings.end(ticket)
            return DetachedHold(ticket.id.decode(), ticket.token)
        session.holdings.lose(ticket, "it had ended in Redis")
    return None


def extend_detached(ticket: str | DetachedHold, ttl: Duration) -> Flow[None]:
    term = checks.micros(checks.seconds(ttl, "ttl", positive=True))
    if not (yield from ask(DurableOp(*ops.extend(_detached_id(ticket), term)))):
        raise LeaseLost(f"the detached hold {ticket} has ended")


class _Release(Cleanup):
    durable = True

    def fail(self, error: Exception) -> None:
        """A call that failed in the engine is not sent again, and no new lease sweeps a detached hold."""
        if isinstance(error, EngineError) and not self.ready:
            self.error = error
        self.signal()


def release_detached(ticket: str | DetachedHold) -> Flow[bool]:
    return bool((yield from ask(_Release(*ops.release(_detached_id(ticket))))))
