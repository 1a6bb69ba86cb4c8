"""A session with its connections and threads, which start at the first call."""

import atexit
import threading
from weakref import WeakSet, finalize

from coord.protocol.script import Keys
from coord.session import closing, identity
from coord.session.lease import clock
from coord.session.session import Session
from coord.session.stats import ClientStats
from coord.transport.endpoint import Endpoint
from coord.transport.heartbeat import Heartbeat
from coord.transport.inbox import Inbox
from coord.transport.primary import Primary
from coord.transport.renewal import Renewal
from coord.transport.sender import Sender
from coord.transport.wire import Waker

STALL = 0.1  # how long an event loop may leave a call unsent or unread before the sender takes over

_links: WeakSet[Link] = WeakSet()


class Link:
    def __init__(self, endpoint: Endpoint, namespace: bytes, term: float, patience: float, stats: ClientStats) -> None:
        self.primary = Primary(endpoint, Keys(namespace), term, patience)
        self.session = Session(self, (str(endpoint), namespace), term, patience, stats)
        self.closed = threading.Event()
        self.sender = Sender(self.session, self.primary, self.closed)
        self._renewal = Renewal(self.session, self.primary, self.sender)
        self.threads: list[threading.Thread] = []
        self.watching = False
        self._heartbeat: Heartbeat | None = None
        self._review = threading.Event()
        self._seen: object = None
        _links.add(self)

    @property
    def inbox(self) -> Inbox | None:
        return self._renewal.inbox

    @property
    def append_only(self) -> bool | None:
        """Whether the server has an append-only file. None before connecting, or if it does not tell."""
        return {"0": False, "1": True}.get(self.primary.facts.get("aof_enabled", ""))

    def new_waker(self) -> Waker:
        """For a driver. It is closed when nothing can be polling it any more."""
        waker = Waker()
        finalize(self, waker.close).atexit = False
        return waker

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
                self._heartbeat.waker.wake()
            elif self.session.closing:
                self.finish()
            else:
                self._start()

    def _start(self) -> None:
        self._heartbeat = Heartbeat(self.session, self.primary, self._renewal, self.closed)
        runs = {"heartbeat": self._run_heartbeat, "sender": self.sender.run, "clock": self._run_clock}
        self.threads = [threading.Thread(target=run, name=f"coord-{name}", daemon=True) for name, run in runs.items()]
        for thread in self.threads:
            thread.start()

    def _run_heartbeat(self) -> None:
        assert self._heartbeat is not None
        try:
            self._heartbeat.run()
        finally:
            self.finish()

    def abandon(self) -> None:
        """The client was garbage-collected, in any thread at any point. What it holds stays held."""
        identity.notice_fork()
        if self._heartbeat and not self.session.forked:
            self._heartbeat.abandoned = True
            self._heartbeat.waker.wake()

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
    identity.notice_fork()
    others = {thread.ident for thread in threading.enumerate()} - {threading.get_ident()}
    ending = [
        link
        for link in list(_links)
        if not link.session.forked
        and closing.begin(link.session, lambda t: t.in_block and t.owner is not None and t.owner.thread in others)
    ]
    for link in ending:
        link.closed.wait(2 * link.primary.timeout)


def _disown_all() -> None:
    """In the child of a fork."""
    for link in list(_links):
        closing.disown(link.session)
        link.sender.wanted, link._review = threading.Event(), threading.Event()  # their locks may be held


identity.after_fork(_disown_all)
atexit.register(_close_at_exit)
