"""A ticket, which is one request of one client from asking to its end, and the owner that keeps it."""

import logging
from collections.abc import Callable, Iterator, Sequence
from threading import RLock
from typing import Any, Protocol
lazy import asyncio

from coord import resources
from coord.resources import Need
from coord.session.lease import NEVER, clock
from coord.session.stats import MIXED, ClientStats
from coord.session.steps import News

WAITING, HELD, ENDED = 0, 1, 2
CLOSED = "its client was closed"
FORKED = "it belongs to the process that this one was forked from"


def call_safely(callback: Callable[[], object]) -> None:
    try:
        callback()
    except Exception:
        logging.getLogger("coord").exception("an on_lost callback failed")


class Issuer(Protocol):
    """What a ticket knows of its session."""

    mutex: RLock
    realm: object  # equal for sessions that share their resources
    stats: ClientStats
    ticket_id: bytes
    trusted_until: float

    @property
    def ticket_numbers(self) -> Iterator[int]: ...
    def expire(self) -> float: ...


class Ticket(News):
    state = WAITING
    token = 0
    asked = 0  # its place in line, once Redis has given it one
    declared = False  # whether Redis knows what stays held while it waits
    granted_at = 0.0
    ends = 0  # in Redis's time, for a hold with a term
    trusted_until = NEVER
    loss: str | None = None
    users: set[int] | None = None  # once it has been entered again: ids of the holds that rest on it, 0 for its own
    owner: Owner | None = None
    on_loss: tuple[Callable[[], object], ...] = ()  # run under the mutex, so they must not block

    def __init__(self, session: Issuer, needs: Sequence[Need], spec: bytes, term: float, in_block: bool) -> None:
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


class Owner:
    """A thread or a task, in one context. `outer` gives the owner in whose block that context was copied."""

    __slots__ = ("__weakref__", "locks", "outer", "task", "thread", "tickets")

    def __init__(self, thread: int, task: asyncio.Task[Any] | None, outer: Callable[[], Owner | None] | None) -> None:
        self.thread, self.task, self.outer = thread, task, outer
        self.tickets: dict[bytes, Ticket] = {}
        self.locks: dict[tuple[Issuer, bytes], Ticket] = {}

    def add(self, ticket: Ticket) -> None:
        ticket.owner = self
        self.tickets[ticket.id] = ticket
        for need in ticket.needs:
            if not need.stage:
                self.locks[ticket.session, need.name] = ticket

    def remove(self, ticket: Ticket) -> None:
        if ticket.id in self.tickets:
            for need in ticket.needs:
                self.locks.pop((ticket.session, need.name), None)
            del self.tickets[ticket.id]
