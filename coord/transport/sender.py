"""The connection for calls, and the thread that uses it when no caller can.

A caller normally sends the batch and reads its reply itself: it is then the `carrier`. Whatever is slow or
has gone wrong (connecting, a lost reply, a stopped event loop) is left to the thread.
"""

import threading
from typing import TYPE_CHECKING, Any

from coord.errors import Unavailable, Unsuitable
from coord.session.batches import Batch
from coord.session.lease import Lease, clock
from coord.transport.fault import Fault, Stale
from coord.transport.wire import Wire, retrying

if TYPE_CHECKING:
    from coord.transport.link import Link

LARGE = 65536  # a longer call might not fit the socket's buffer, so the thread sends it


class Sender:
    def __init__(self, link: Link) -> None:
        self._link, self._session, self._batches = link, link.session, link.session.batches
        self.wanted = threading.Event()
        self.wire: Wire | None = None
        self._wire_for: Lease | None = None
        self.carrier: object = None
        self.parked = False  # the call has been sent and nobody is reading yet, so anyone may take it over

    # For callers. All of it runs under the mutex.

    def board(self, carrier: object) -> Batch | None:
        """The next call, if `carrier` may send it now."""
        if self.carrier is None and self._batches.pending:
            lease = self._session.lease
            if lease is self._wire_for and lease is not None and self._batches.flight is None:
                self.carrier = carrier
                return self._batches.board(lease)
            self.wanted.set()
        return None

    def depart(self, carrier: object) -> Batch | None:
        """Sends it too, without blocking, and leaves it `parked`."""
        try:
            flight = self.board(carrier)
            if flight is None or self.wire is None:
                return None
            if len(flight.payload) > LARGE:
                self.carrier = None
                self.wanted.set()
                return None
            self.wire.send(self._link.engine.command(flight))
            self.parked = True
        except Fault as fault:
            self.failed(carrier, clock(), fault)
            return None
        except BaseException:
            self.rescue(carrier)
            raise
        return flight

    def take_over(self, carrier: object) -> Batch | None:
        """The call that is `parked`, for `carrier` to read its reply, unless its lease has been replaced."""
        self.carrier, self.parked = carrier, False
        if self._batches.flight is None or self._session.lease is not self._wire_for:
            self.rescue(carrier)
            return None
        return self._batches.flight

    def land(self, flight: Batch, replies: list[Any]) -> None:
        """Takes in the replies of a flight. The thread sends it again unless they are plain success."""
        if type(replies[0]) is bytes and (not flight.confirm or (type(replies[1]) is int and replies[1] > 0)):
            self._session.land(flight, replies[0])
        else:
            self.wanted.set()
        self.carrier, self.parked = None, False

    def pass_on(self) -> None:
        """Has one of those who wait send the next call."""
        for op in self._batches.pending:
            if op.wake is not None:
                return op.rouse()
            if op.persistent:
                break
        if self._batches:
            self.wanted.set()

    def rescue(self, carrier: object) -> None:
        """After an interrupt or a fault, when the state of the wire is unknown."""
        if self.carrier is carrier:
            self._batches.mend()
            self.discard_wire()
            self.carrier, self.parked = None, False
        self.wanted.set()

    def failed(self, carrier: object, started: float, fault: Fault) -> None:
        self._session.stats.redis_errors += 1
        self._session.trouble("sender", started, f"{self._link.endpoint}: {fault}")
        self.rescue(carrier)

    def discard_wire(self) -> None:
        self._wire_for = None
        if self.wire:
            self.wire.interrupt()

    # The thread

    def run(self) -> None:
        session, link = self._session, self._link
        while not session.closed:
            self.wanted.wait()
            self.wanted.clear()
            retrying(link.longest_pause, lambda: session.closed, link.closed.wait)(self._carry)
            with session.mutex:
                session.troubles.pop("sender", None)
                if self.carrier is self:
                    self.carrier = None
                    self.pass_on()
        if self.wire:
            self.wire.close()

    def _carry(self) -> None:
        session, started = self._session, clock()
        with session.mutex:
            lease, sent = session.lease, self.parked
            if sent:
                flight = self.take_over(self)
            elif self.carrier in (None, self) and lease is not None and self._batches:
                self.carrier = self
                flight = self._batches.flight or self._batches.board(lease)
            else:
                flight = None
            if flight is None:
                return
        try:
            self._deliver(flight, sent)
        except Stale:
            with session.mutex:
                if session.lease is flight.lease:
                    session.suspend()
        except Fault as fault:
            with session.mutex:
                self.failed(self, started, fault)
            self._link.beat_now()  # the heartbeat finds out whether the primary has changed
            raise
        except Unsuitable as error:
            self._refuse(flight, error)

    def _deliver(self, flight: Batch, sent: bool) -> None:
        link, message = self._link, None
        if self.wire is None or self._wire_for is not flight.lease:
            if self.wire:
                self.wire.close()
            with self._session.mutex:
                self._session.trouble("sender", clock(), f"{link.endpoint} does not answer")
            self.wire, self._wire_for = link.connect(), flight.lease
        elif sent:
            replies = self.wire.receive(1 + flight.confirm)
            message = replies[0] if type(replies[0]) is bytes and not flight.confirm else None
        message = message or link.engine.run(self.wire, flight.payload, flight.grows, flight.confirm)
        with self._session.mutex:
            self._session.land(flight, message)

    def _refuse(self, flight: Batch, error: Unsuitable) -> None:
        """The call may have been run in part, and a new lease sweeps whatever that left."""
        with self._session.mutex:
            self.discard_wire()
            self._session.stats.redis_errors += 1
            if self._batches.flight is flight:
                for op in flight.ops:
                    op.fail(Unavailable(str(error)))
                self._batches.flight = None
                self._session.suspend()
