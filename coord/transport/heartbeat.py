"""The heartbeat: a thread that keeps the lease open, and calls when something is due."""

import logging
import select
import threading

from coord.errors import EngineError, Unsuitable
from coord.session import closing
from coord.session.lease import NEVER, clock
from coord.session.session import Session
from coord.transport.fault import Fault, Stale
from coord.transport.primary import Primary
from coord.transport.renewal import Renewal
from coord.transport.wire import Waker, retrying

log = logging.getLogger("coord")


class Heartbeat:
    def __init__(self, session: Session, primary: Primary, renewal: Renewal, closed: threading.Event) -> None:
        self._session, self._primary, self._renewal, self._closed = session, primary, renewal, closed
        self.waker, self._alarms = Waker(), renewal.alarms
        self._failing = False
        self.urgent = self.abandoned = False

    def add_alarm(self, at: int) -> None:
        """Under the mutex."""
        if self._alarms.add(at):
            self.waker.wake()

    def run(self) -> None:
        try:
            while self._await_duty():
                retrying(self._primary.longest_pause, self._may_rest, self._closed.wait)(self._attempt)
            self._renewal.close()
        finally:
            self._renewal.disconnect()
            self.waker.close()

    def _may_close(self) -> bool:
        session = self._session
        with session.mutex:
            return session.closing and not session.holdings.tickets and not (session.batches and not session.troubles)

    def _may_rest(self) -> bool:
        with self._session.mutex:
            return self._may_close() or not self._session.needs_lease()

    def _await_duty(self) -> bool:
        """Sleeps until a beat is due. False when it is time to close."""
        session = self._session
        while True:
            if self.abandoned and not session.closing:
                closing.begin(session, keep=lambda _: True)
            if self._may_close():
                return False
            with session.mutex:
                if (lease := session.lease) is None:
                    due = 0.0 if session.needs_lease() else NEVER
                    if due:
                        session.troubles.pop("heartbeat", None)
                elif self.urgent or self._renewal.wire is None:
                    due = 0.0
                else:
                    due = min(lease.beat_due, lease.local(self._alarms.earliest()))
                if due <= clock():
                    self.urgent = False
                    return True
                draining = session.closing and not session.holdings.tickets
            self._sleep(min(due - clock(), 0.002 if draining else 3600))

    def _sleep(self, seconds: float) -> None:
        """A closed connection ends it at once, so that the client checks in with a restarted server."""
        poller, wire = select.poll(), self._renewal.wire
        poller.register(self.waker.socket, select.POLLIN)
        if wire:
            poller.register(wire.socket, select.POLLIN)
        poller.poll(max(seconds, 0) * 1000)
        self.waker.reset()
        if wire:
            try:
                wire.read()
                self._renewal.hear(wire)
            except Fault:
                self._renewal.disconnect()

    def _attempt(self) -> None:
        session, started = self._session, clock()
        lease = session.lease
        try:
            if lease is None:
                self._renewal.open()
            else:
                self._renewal.renew(lease)
        except (Fault, Unsuitable, EngineError) as error:
            self._renewal.disconnect()
            why = f"{self._primary.endpoint}: {error}"
            with session.mutex:
                if isinstance(error, Stale) and lease is not None:
                    return session.suspend() if session.lease is lease else None
                session.stats.redis_errors += 1
                session.trouble("heartbeat", started, why)
                if isinstance(error, Unsuitable) and not session.worker:
                    session.give_up(Unsuitable, why)
                elif isinstance(error, EngineError) and lease is None and not session.worker:
                    session.give_up(EngineError, why, waiters=False)
                elif not self._failing and (session.worker or session.holdings.tickets):
                    self._failing = True
                    log.warning("Redis cannot be used, and will be tried again: %s", why)
            raise Fault(why) from None
        with session.mutex:
            session.troubles.pop("heartbeat", None)
        if self._failing:
            self._failing = False
            log.info("Redis can be used again")
