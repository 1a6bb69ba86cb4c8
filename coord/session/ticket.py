"""A ticket: one request of one client, from asking to its end."""

import logging
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from coord import resources
from coord.resources import Need
from coord.session.lease import NEVER, clock
from coord.session.stats import MIXED
from coord.session.steps import News

if TYPE_CHECKING:
    from coord.session.owner import Owner
    from coord.session.session import Session

WAITING, HELD, ENDED = 0, 1, 2
CLOSED = "its client was closed"
FORKED = "it belongs to the process that this one was forked from"


def call_safely(callback: Callable[[], object]) -> None:
    try:
        callback()
    except Exception:
        logging.getLogger("coord").exception("an on_lost callback failed")


class Ticket(News):
    state = WAITING
    token = 0
    asked = 0  # its place in line, once Redis has given it one
    declared = False  # whether Redis knows what its owner holds while it waits
    granted_at = 0.0
    ends = 0  # in Redis's time, for a hold with a term
    trusted_until = NEVER
    loss: str | None = None
    users: set[int] | None = None  # once it has been entered again: ids of the holds that rest on it, 0 for its own
    owner: Owner | None = None
    on_loss: tuple[Callable[[], object], ...] = ()  # run under the mutex, so they must not block

    def __init__(self, session: Session, needs: Sequence[Need], spec: bytes, term: float, in_block: bool) -> None:
        self.session, self.needs, self.spec, self.term, self.in_block = session, needs, spec, term, in_block
        self.id = session.ticket_id % next(session.ticket_numbers)
        stage = needs[0].stage if needs else 0
        self.stats = session.stats.kinds[stage if len(needs) < 2 or stage == needs[-1].stage else MIXED]

    def lost(self) -> str | None:
        """Why the hold cannot be trusted. It reads the clock, so it does not depend on any thread having run."""
        if self.state == HELD:
            now = clock()
            if now >= self.session.trusted_until or now >= self.trusted_until:
                self.session.expire()
        return self.loss

    def __str__(self) -> str:
        names = [resources.describe(need.name) for need in self.needs[:3]]
        return ", ".join(names) + (f" and {len(self.needs) - 3} more" if len(self.needs) > 3 else "")
