"""A session with its connections and threads, which start at the first call."""

import atexit
import threading
from weakref import WeakSet, finalize

from coord.protocol.script import Keys
from coord.session import closing
from coord.session.lease import clock
from coord.session.session import Session
from coord.session.stats import ClientStats
from coord.transport.endpoint import Address, Endpoint
from coord.transport.engine import Engine
from coord.transport.heartbeat import Heartbeat
from coord.transport.inbox import Inbox
from coord.transport.sender import Sender
from coord.transport.wire import Bell, Wire, connecting

STALL = 0.1  # how long an event loop may leave a call unsent or unread before the sender takes over

_links: WeakSet[Link] = WeakSet()


class Link:
    engine: Engine  # reads the Lua files, so it is made with the threads

    def __init__(self, endpoint: Endpoint, namespace: bytes, term: float, patience: float, stats: ClientStats) -> None:
        self.endpoint, self.keys = endpoint, Keys(namespace)
        self.timeout = max(min(patience / 2, 3.0), 0.05)
        self.beat_timeout = min(self.timeout, term / 3)  # leaves time for another try within the lease
        self.longest_pause = min(term / 10, patience / 4, 0.5)
        self.address: Address | None = None
        self.session = Session(self, (str(endpoint), namespace), term, patience, stats)
        self.sender = Sender(self)
        self.inbox: Inbox | None = None
        self.closed = threading.Event()
        self.watching = False
        self._heartbeat: Heartbeat | None = None
        self._review = threading.Event()
        self._seen: object = None
        _links.add(self)

    def connect(self, timeout: float | None = None) -> Wire:
        with connecting():
            return Wire(self.endpoint.connect(self.address, timeout or self.timeout), timeout or self.timeout)

    def new_bell(self) -> Bell:
        """For a driver. It is closed when nothing can be polling it any more."""
        bell = Bell()
        finalize(self, bell.close).atexit = False
        return bell

    def send_soon(self) -> None:
        self.sender.wanted.set()

    def review_now(self) -> None:
        self._review.set()

    def beat_at(self, redis_time: int) -> None:
        if self._heartbeat:
            self._heartbeat.add_alarm(redis_time)

    def beat_now(self) -> None:
        with self.session.mutex:
            if self._heartbeat:
                self._heartbeat.urgent = not self.session.closing or self._heartbeat.urgent
                self._heartbeat.bell.ring()
            elif self.session.closing:
                self.finish()
            else:
                self._start()

    def _start(self) -> None:
        self.engine = Engine(self.keys, self.beat_timeout)
        self._heartbeat = Heartbeat(self)
        for name, run in (("heartbeat", self._heartbeat.run), ("sender", self.sender.run), ("clock", self._run_clock)):
            threading.Thread(target=run, name=f"coord-{name}", daemon=True).start()

    def abandon(self) -> None:
        """The client was garbage-collected, in any thread at any point. What it holds stays held."""
        if self._heartbeat and not self.session.forked:
            self._heartbeat.abandoned = True
            self._heartbeat.bell.ring()

    def watch(self) -> None:
        """Has the clock thread see to it that calls go on if their event loop stops."""
        with self.session.mutex:
            self.watching = True
            self.session.review_by(clock() + STALL)

    def _run_clock(self) -> None:
        """It does no I/O, so holders learn of a loss on time whatever the network does."""
        session = self.session
        while not session.closed:
            self._review.clear()
            with session.mutex:
                session.review()
                if self.watching:
                    first = next(iter(session.batches), None)
                    if first is not None and first is self._seen:
                        self.send_soon()
                    self._seen, self.watching = first, first is not None
                    if self.watching:
                        session.review_due = min(session.review_due, clock() + STALL)
            self._review.wait(min(session.review_due - clock(), 3600))

    def finish(self) -> None:
        with self.session.mutex:
            closing.finish(self.session)
            self.sender.discard_wire()
            if self.inbox:
                self.inbox.close()
        for event in (self.closed, self._review, self.sender.wanted):
            event.set()


def _close_at_exit() -> None:
    """A daemon thread may still be inside its block. Its hold then ends with the lease."""
    others = {thread.ident for thread in threading.enumerate()} - {threading.get_ident()}
    ending = [
        link
        for link in list(_links)
        if not link.session.forked
        and closing.begin(link.session, lambda t: t.in_block and t.owner is not None and t.owner.thread in others)
    ]
    for link in ending:
        link.closed.wait(2 * link.timeout)


def disown_all() -> None:
    """In the child of a fork."""
    for link in list(_links):
        closing.disown(link.session)
        link.sender.wanted, link._review = threading.Event(), threading.Event()  # their locks may be held


atexit.register(_close_at_exit)
