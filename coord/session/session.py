"""A client's side of the protocol: its lease, its calls, and what it makes of replies and messages.

The mutex guards all of it. Methods take it themselves only where they say so.
"""

import logging
import threading
from collections.abc import Iterable
from typing import Any, Protocol

from coord.errors import Closed, Unavailable
from coord.protocol.replies import unpack
from coord.session import identity, wording
from coord.session.batches import Batch, Batches
from coord.session.holdings import Holdings
from coord.session.lease import NEVER, Lease, clock
from coord.session.stats import ClientStats
from coord.session.steps import News, Op, Step
from coord.session.ticket import WAITING

log = logging.getLogger("coord")


class Host(Protocol):
    """What a session asks of the threads that do its I/O. None of these blocks."""

    def send_soon(self) -> None: ...
    def beat_now(self) -> None: ...
    def beat_at(self, redis_time: int) -> None: ...
    def review_now(self) -> None: ...


class Worker(Protocol):
    """Its running jobs hang on the lease too. It is called under the mutex, in any thread."""

    def check_in(self) -> Iterable[Op]: ...
    def renewed(self, trusted_until: float) -> None: ...
    def lose_all(self, why: str) -> None: ...
    def catch_up(self) -> None: ...
    def hear(self, kind: bytes, subject: bytes, value: Any) -> None: ...


class Session:
    def __init__(self, host: Host, realm: object, term: float, patience: float, stats: ClientStats) -> None:
        self.host, self.realm, self.term, self.patience, self.stats = host, realm, term, patience, stats
        self.mutex = threading.RLock()
        self.id = identity.new_client()
        self.ticket_id, self.ticket_numbers = b"t" + self.id + b":%012x", iter(identity.number, None)
        self.batches, self.holdings = Batches(), Holdings(self)
        self.watchers: dict[bytes, set[News]] = {}  # those who wait for a job to end
        self.worker: Worker | None = None
        self.lease: Lease | None = None  # set while calls may be sent
        self.latest = Lease(self.id, 0, term, "")  # the last one that was open
        self.trusted_until = NEVER
        self.pause_ends = 0.0  # the local time by which the latest pause of grants is over
        self.troubles: dict[str, tuple[float, str]] = {}  # by thread: since when, and why
        self.review_due = NEVER
        self.probe_heard = 0
        self.closing = self.closed = self.forked = False
        self.awaiting_end: list[Step] = []

    # Calls

    def submit(self, op: Op) -> None:
        identity.notice_fork()
        op.queued = True
        if self.lease is None or self.closing or self.troubles:
            if self.forked or self.closed or (self.closing and not op.persistent):
                return op.fail(Closed("the client is closed"))
            self.review_by(clock() + 0.05)
            if self.lease is None:
                self.host.beat_now()
        op.started = clock()
        self.batches.pending.append(op)

    def post(self, op: Op) -> None:
        """Submits an operation that nobody waits for."""
        self.submit(op)
        self.host.send_soon()

    def finish(self, batch: Batch, message: bytes) -> None:
        if self.batches.current is batch:
            self.apply(batch.ops, unpack(message))
            self.batches.current = None

    def apply(self, ops: Iterable[Op], reply: list[Any]) -> None:
        messages, next_expiry = reply[0], reply[1]  # and then a result for each operation
        if messages:
            self.hear(messages)  # first, so that a new holder runs before the one that released
        position = 2
        for op in ops:
            op.take_reply(reply[position])
            op.ready = True
            if op.wake is not None:
                op.rouse()
            position += 1
        # A lease or a term that ends may be what keeps this client waiting, and somebody has to call then.
        if (self.holdings.waiting or self.worker) and self.latest.local(next_expiry) < self.latest.beat_due:
            self.host.beat_at(next_expiry)

    def hear(self, events: list[list[Any]]) -> None:
        for kind, subject, value in events:
            if kind == b"granted" or kind == b"deadlock":
                ticket = self.holdings.tickets.get(subject)
                if ticket and kind == b"granted":
                    self.holdings.grant(ticket, value)
                elif ticket:
                    self.holdings.refuse(ticket, wording.deadlock(value))
            elif kind == b"alarm":
                self.host.beat_at(value)
            elif kind == b"probe":
                self.probe_heard = value
            elif kind == b"ended":
                for watcher in self.watchers.get(subject, ()):
                    watcher.signal()
            elif self.worker:
                self.worker.hear(kind, subject, value)

    def listening(self) -> bool:
        return bool(self.holdings.waiting or self.watchers or self.worker)

    def catch_up(self, *, ask_again: bool) -> None:
        """Finds whatever the inbox may have missed."""
        for op in list(self.holdings.ask_again()) if ask_again else ():
            self.post(op)
        for ticket in self.holdings.waiting.values():
            ticket.declared = False
            ticket.signal()
        for watcher in self._watchers():
            watcher.signal()
        if self.worker:
            self.worker.catch_up()

    def _watchers(self) -> list[News]:
        return [watcher for watchers in self.watchers.values() for watcher in watchers]

    # The lease

    def needs_lease(self) -> bool:
        return bool(self.batches or self.holdings.tickets or self.listening() or self.trusted_until < NEVER)

    def suspend(self) -> None:
        """Stops calls until a new lease is open. Holds are trusted for as long as they were."""
        self.lease = None
        self.batches.recall()
        self.host.beat_now()

    def rename(self) -> None:
        """Another process has this client's id, as both were restored from one snapshot. It keeps what was held."""
        self.id = identity.new_client()
        self.lose_all("a copy of this process has taken it over")

    def revoke(self, revoked: list[bytes], redis_time: int) -> None:
        for ticket_id in revoked:
            if ticket := self.holdings.tickets.get(ticket_id):
                if ticket.state == WAITING:  # its grant is still on the way
                    self.holdings.grant(ticket, redis_time)
                self.holdings.lose(ticket, "an operator revoked it")

    def renewed(self, lease: Lease, sent: float, redis_time: int) -> None:
        self.trusted_until = lease.renewed(sent, redis_time)
        self.review_by(self.trusted_until)
        self.holdings.spending.forget(redis_time)
        if self.worker:
            self.worker.renewed(self.trusted_until)

    def lose_all(self, why: str) -> None:
        if self.trusted_until < NEVER:
            self.stats.lease_losses += 1
            held = len(self.holdings.tickets) > len(self.holdings.waiting) or self.worker
            log.log(logging.WARNING if held else logging.DEBUG, "lease lost: %s", why)
        self.holdings.lose_all(why)
        if self.worker:
            self.worker.lose_all(why)
        self.trusted_until = NEVER

    def expire(self) -> float:
        """Takes the mutex, and ends what can no longer be trusted. Returns when to look again."""
        with self.mutex:
            now = clock()
            if now >= self.trusted_until:
                cause = "".join(f" ({why})" for _, why in list(self.troubles.values())[:1])
                self.lose_all(f"its lease of {self.term:g} s could not be renewed in time{cause}")
                self.suspend()
            return min(self.trusted_until, self.holdings.expire(now))

    # Trouble

    def review_by(self, time: float) -> None:
        if time < self.review_due:
            self.review_due = time
            self.host.review_now()

    def trouble(self, thread: str, since: float, why: str) -> None:
        self.troubles[thread] = self.troubles.get(thread, (since,))[0], why
        self.review_by(clock())

    def review(self) -> None:
        """Does what is due by the clock, and sets `review_due`."""
        self.review_due = NEVER
        due = self.expire()
        if self.troubles and self.patience < NEVER and (self.batches or self.listening()):
            now = clock()
            since, why = min(self.troubles.values())
            if now >= since + self.patience:
                message = f"Redis could not be used for {self.patience:g} s: {why}"
                self.give_up(Unavailable, message, now - self.patience, waiters="heartbeat" in self.troubles)
            due = min(due, max(since + self.patience, now + 0.05))
        self.review_due = min(self.review_due, due)

    def give_up(self, kind: type[Exception], why: str, started_by: float = NEVER, *, waiters: bool = True) -> None:
        """Fails the calls, and perhaps the waits, that had started by a time."""
        for op in self.batches:
            if op.started <= started_by or op.persistent:
                op.fail(kind(why))
        self.batches.drop_unwanted()
        if waiters:
            self.end_waits(kind, why, started_by)

    def end_waits(self, kind: type[Exception], why: str, started_by: float = NEVER) -> None:
        for ticket in list(self.holdings.waiting.values()):
            if ticket.started <= started_by:
                self.holdings.withdraw(ticket, kind(why))
        for watcher in self._watchers():
            if watcher.started <= started_by:
                watcher.fail(kind(why))
