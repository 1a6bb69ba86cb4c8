"""The end of a session: by `close()`, or in the child of a fork."""

import threading
from collections.abc import Callable

from coord.errors import Closed
from coord.protocol import ops
from coord.session import owner
from coord.session.holdings import Release
from coord.session.session import Session
from coord.session.steps import Cleanup, Flow, Step
from coord.session.ticket import CLOSED, ENDED, FORKED, HELD, Ticket


def begin(session: Session, keep: Callable[[Ticket], bool]) -> bool:
    """Ends every ticket but the holds to `keep`. True if none is left, so that the lease ends now."""
    with session.mutex:
        session.closing = True
        holdings = session.holdings
        kept = {t.id for t in holdings.tickets.values() if t.state == HELD and keep(t)}
        for ticket in [t for t in holdings.tickets.values() if t.id not in kept]:
            if kept:
                session.post(Release(ticket))
            if ticket.state == HELD:
                holdings.lose(ticket, CLOSED)
            else:
                holdings.refuse(ticket, Closed("the client was closed"))
        session.end_waits(Closed, "the client was closed")
        session.host.beat_now()
        return not kept


def ending(session: Session) -> Step:
    step = Step()
    with session.mutex:
        step.ready = session.closed
        session.awaiting_end.append(step)
    return step


def close(session: Session) -> Flow[None]:
    """A hold whose block another thread or task is still inside lasts until that block is left."""
    caller = owner.current()
    if begin(session, lambda ticket: ticket.in_block and ticket.owner is not caller):
        yield ending(session)
    else:
        yield Cleanup(*ops.read_body())  # its reply comes after those of the releases


def finish(session: Session) -> None:
    with session.mutex:
        session.lease = None
        session.give_up(Closed, "the client was closed")
        session.closed = True
        for step in session.awaiting_end:
            step.signal()


def disown(session: Session) -> None:
    """In the child of a fork, where the parent's threads do not exist and its holds are not the child's."""
    session.mutex = threading.RLock()
    session.forked, session.lease = True, None
    for ticket in session.holdings.tickets.values():
        ticket.state, ticket.loss = ENDED, FORKED
