"""The connection on which grants, results and wake-ups arrive. Whoever waits reads it."""

from coord.protocol.replies import unpack
from coord.session.lease import Lease
from coord.session.session import Session
from coord.transport.fault import Fault
from coord.transport.wire import Wire


class Inbox:
    def __init__(self, session: Session, lease: Lease, wire: Wire) -> None:
        self._session, self._lease, self.wire = session, lease, wire
        self.broken = False

    def drain(self) -> None:
        """Under the mutex. It does not block."""
        if self.broken:
            return
        session = self._session
        try:
            self.wire.read()
            for message in self.wire.messages():
                if session.lease is self._lease:
                    session.hear(unpack(message))
        except BaseException as error:  # an interrupt may have lost a message too
            self.broken = True
            session.host.beat_now()
            if not isinstance(error, Fault):
                raise

    def close(self) -> None:
        self.broken = True
        self.wire.close()
