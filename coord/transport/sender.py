"""The connection for calls, and the thread that uses it when no caller can.

A caller normally sends the batch and reads its reply itself: it is then the `user` of the connection. Whatever is
slow or has gone wrong (connecting, a lost reply, a stopped event loop) is left to the thread.
"""

import threading
from typing import Any

from coord.errors import EngineError, Unavailable, Unsuitable
from coord.session.batches import Batch
from coord.session.lease import Lease, clock
from coord.session.session import Session
from coord.transport.engine import Wait
from coord.transport.facts import Facts
from coord.transport.fault import Fault, Stale, refusal
from coord.transport.primary import Primary
from coord.transport.wire import Wire, retrying

LARGE = 65536  # a longer call might not fit the socket's buffer, so an event loop leaves it to the thread


class Sender:
    def __init__(self, session: Session, primary: Primary, closed: threading.Event) -> None:
        self._session, self._batches, self._primary, self._closed = session, session.batches, primary, closed
        self.wanted = threading.Event()
        self.wire: Wire | None = None
        self._wire_for: Lease | None = None
        self.user: object = None
        self.unread = False  # the batch has been sent and no thread waits for its reply, so any may take it over
        self.replies_due = 0
        self._wait: Wait = None  # what went with the batch

    # For callers

    def claim(self, user: object) -> Batch | None:
        """Under the mutex. The next batch, if `user` may send it now."""
        if self.user is None and self._batches.pending:
            lease = self._session.lease
            if lease is self._wire_for and lease is not None and self._batches.current is None:
                self.user = user
                return self._batches.start(lease)
            self.wanted.set()
        return None

    def _send(self, wire: Wire, batch: Batch) -> None:
        self._wait = self._primary.wait if batch.durable else None
        self.replies_due = self._primary.engine.send(wire, batch.payload, batch.grows, self._wait, batch.transfers)

    def exchange(self, user: object, wire: Wire, batch: Batch, sent: bool) -> None:
        """Outside the mutex. Sees a batch through that `user` has claimed or taken over."""
        try:
            if not sent:
                self._send(wire, batch)
            if len(batch.ops) == 1 and not self._batches.pending and wire.linger():  # it would hold up other threads
                wire.read()
            replies = wire.receive(self.replies_due)
        except Fault as fault:
            with self._session.mutex:
                return self.failed(user, batch.ops[-1].started, fault)
        with self._session.mutex:
            self.finish(batch, replies)
            if self._batches.pending:
                self.pass_on()

    # The rest of these run under the mutex.

    def send_next(self, user: object) -> Batch | None:
        """Claims the next batch, sends it without blocking, and leaves it `unread`."""
        try:
            batch = self.claim(user)
            if batch is None or self.wire is None:
                return None
            if len(batch.payload) > LARGE or batch.transfers:
                self.user = None
                self.wanted.set()
                return None
            self._send(self.wire, batch)
            self.unread = True
        except Fault as fault:
            self.failed(user, clock(), fault)
            return None
        except BaseException:
            self.rescue(user)
            raise
        return batch

    def take_over(self, user: object) -> Batch | None:
        """The batch that is `unread`, for `user` to read its reply, unless its lease has been replaced."""
        self.user, self.unread = user, False
        if self._batches.current is None or self._session.lease is not self._wire_for:
            self.rescue(user)
            return None
        return self._batches.current

    def _success(self, batch: Batch, replies: list[Any]) -> bytes | None:
        """None if the call should be sent again. One that failed in the engine would fail again."""
        reply, confirmed = self._primary.engine.outcome(replies, self._wait, batch.transfers)
        if type(reply) is bytes:
            return reply if confirmed and not (batch.durable and self._primary.is_settling()) else None
        if isinstance(error := refusal(reply), EngineError):
            raise error
        return None

    def finish(self, batch: Batch, replies: list[Any]) -> None:
        """Takes in the replies to a batch, or leaves it to the thread."""
        try:
            if message := self._success(batch, replies):
                self._session.finish(batch, message)
            else:
                self.wanted.set()
        except EngineError as error:
            self._refuse(batch, EngineError, str(error))
        self.user, self.unread = None, False

    def pass_on(self) -> None:
        """Has one of those who wait send the next batch."""
        for op in self._batches.pending:
            if op.wake is not None:
                return op.rouse()
            if op.persistent:
                break
        if self._batches:
            self.wanted.set()

    def rescue(self, user: object) -> None:
        """After an interrupt or a fault, when the state of the wire is unknown."""
        if self.user is user:
            self._batches.mend()
            self.discard_wire()
            self.user, self.unread = None, False
        self.wanted.set()

    def failed(self, user: object, started: float, fault: Fault) -> None:
        self._session.stats.redis_errors += 1
        self._session.trouble("sender", started, f"{self._primary.endpoint}: {fault}")
        self.rescue(user)

    def discard_wire(self) -> None:
        self._wire_for = None
        if self.wire:
            self.wire.interrupt()

    def _refuse(self, batch: Batch, kind: type[Unavailable], why: str) -> None:
        """The call may have been run in part, and a new lease sweeps whatever that left."""
        self.discard_wire()
        self._session.stats.redis_errors += 1
        if self._batches.current is batch:
            for op in batch.ops:
                op.fail(kind(why))
            self._batches.current = None
            self._session.suspend()

    # The thread

    def run(self) -> None:
        session = self._session
        while not session.closed:
            self.wanted.wait()
            self.wanted.clear()
            retrying(self._primary.longest_pause, lambda: session.closed, self._closed.wait)(self._attempt)
            with session.mutex:
                session.troubles.pop("sender", None)
                if self.user is self:
                    self.user = None
                    self.pass_on()
        if self.wire:
            self.wire.close()

    def _attempt(self) -> None:
        session, started = self._session, clock()
        with session.mutex:
            lease, sent = session.lease, self.unread
            if sent:
                batch = self.take_over(self)
            elif self.user in (None, self) and lease is not None and self._batches:
                self.user = self
                batch = self._batches.current or self._batches.start(lease)
            else:
                batch = None
            if batch is None:
                return
        try:
            self._deliver(batch, sent)
        except Stale:
            with session.mutex:
                if session.lease is batch.lease:
                    session.suspend()
        except Fault as fault:
            with session.mutex:
                self.failed(self, started, fault)
            session.host.beat_now()  # the heartbeat finds out whether the primary has changed
            raise
        except (Unsuitable, EngineError) as error:
            with session.mutex:
                self._refuse(batch, EngineError if isinstance(error, EngineError) else Unavailable, str(error))

    def _reconnect(self, lease: Lease) -> Wire:
        primary = self._primary
        if self.wire:
            self.wire.close()
        with self._session.mutex:
            if "sender" not in self._session.troubles:  # or it would hide why the last try failed
                self._session.trouble("sender", clock(), f"{primary.endpoint} does not answer")
        self.wire = primary.connect()
        if not primary.abilities.info_in_scripts and Facts.read(self.wire).history != lease.history:
            raise Stale("the history of this server has changed")
        self._wire_for = lease
        return self.wire

    def _deliver(self, batch: Batch, sent: bool) -> None:
        primary, wire, message = self._primary, self.wire, None
        if wire is None or self._wire_for is not batch.lease:
            wire = self._reconnect(batch.lease)
        elif sent:
            message = self._success(batch, wire.receive(self.replies_due))
        if message is None and batch.durable:
            message = primary.run_durable(wire, batch)
        elif message is None:
            message = primary.engine.run(wire, batch.payload, transfers=batch.transfers)[0]
        with self._session.mutex:
            self._session.finish(batch, message)
