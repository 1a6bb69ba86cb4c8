"""Runs flows on the caller's thread, which does the I/O itself whenever no other thread is doing it."""

import select
import threading

from coord import signals
from coord.errors import Unavailable
from coord.session.lease import clock
from coord.session.steps import Flow, Op, Step
lazy from coord.transport.link import Link
lazy from coord.transport.wire import Waker

LONGEST_SLEEP = 3600.0
REENTRY_CHECK = 0.1  # how long a call waits for its turn before it looks whether it is waiting for itself
REENTERED = "a signal handler or a finalizer cannot wait for Redis while its thread is in another call of this client"


def _gate_for(step: Step) -> threading.Lock:
    gate = threading.Lock()
    gate.acquire()
    step.wake = gate.release
    return gate


class Driver:
    def __init__(self, link: Link) -> None:
        self.link, self.session = link, link.session
        self._reader: Step | None = None  # the wait whose thread reads the inbox for all
        self._callers: dict[Op, int] = {}  # the thread of each call in progress
        self._followers: dict[Step, None] = {}
        self._waker: Waker | None = None

    def run[T](self, flow: Flow[T]) -> T:
        try:
            while True:
                step = next(flow)
                if isinstance(step, Op):
                    self.call(step)
                else:
                    self._wait(step)
        except StopIteration as done:
            return done.value  # type: ignore[no-any-return]
        finally:
            flow.close()

    def call(self, op: Op) -> None:
        session, sender = self.session, self.link.sender
        try:
            self._callers[op] = threading.get_ident()
            while not op.ready:
                with session.mutex:
                    if not op.queued:
                        session.submit(op)
                    if op.ready:
                        break
                    sent, wire = sender.unread, sender.wire
                    batch = sender.take_over(op) if sent else sender.claim(op)
                    if batch is None or wire is None:
                        gate = _gate_for(op)
                if batch is not None and wire is not None:
                    sender.exchange(op, wire, batch, sent)
                elif not gate.acquire(timeout=REENTRY_CHECK):
                    self._keep_waiting(op, gate)
            del self._callers[op]
        except BaseException:
            with session.mutex:
                op.wake = None
                self._callers.pop(op, None)
                sender.rescue(op)
            raise

    def _keep_waiting(self, op: Op, gate: threading.Lock) -> None:
        if self.reentered(own_calls=1):
            with self.session.mutex:
                op.fail(Unavailable(REENTERED))  # a release is finished in the background
            self.link.send_soon()
        else:
            gate.acquire()

    def reentered(self, own_calls: int = 0) -> bool:
        """Whether this thread has interrupted work of the client's that the caller would have to wait for."""
        me = threading.get_ident()
        if list(self._callers.values()).count(me) > own_calls or any(t.ident == me for t in self.link.threads):
            return True
        try:
            threading.Condition(self.session.mutex).notify()  # only the mutex's owner may
        except RuntimeError:
            return False
        return True

    def _wait(self, step: Step) -> None:
        longest = signals.NAP if threading.get_ident() == threading.main_thread().ident else LONGEST_SLEEP
        try:
            while (left := min(step.until - clock(), longest)) > 0:
                with self.session.mutex:
                    if step.ready:
                        break
                    gate = None if step.listens and self._reader in (None, step) else _gate_for(step)
                    if gate is None:
                        self._reader, step.wake = step, self._own_waker().wake
                    elif step.listens:
                        self._followers[step] = None
                if gate is None:
                    self._read_inbox(step, left)
                else:
                    gate.acquire(timeout=left)
            self._stop_waiting(step)
        except BaseException:  # not `finally`, which an interrupt could cut short
            self._stop_waiting(step)
            raise

    def _stop_waiting(self, step: Step) -> None:
        with self.session.mutex:
            step.wake = None
            self._followers.pop(step, None)
            if self._reader is step:
                self._reader = None
            if self._reader is None and self._followers:
                next(reversed(self._followers)).rouse()  # the newest is likely to wait the longest

    def _own_waker(self) -> Waker:
        if self._waker is None:
            self._waker = self.link.new_waker()
        return self._waker

    def _read_inbox(self, step: Step, seconds: float) -> None:
        mutex, poller = self.session.mutex, select.poll()
        with mutex:
            if step.ready:
                return
            waker, inbox = self._own_waker(), self.link.inbox
            poller.register(waker_fd := waker.socket.fileno(), select.POLLIN)
            if inbox and not inbox.broken:
                poller.register(inbox.wire.socket, select.POLLIN)
        ready = poller.poll(seconds * 1000)
        with mutex:
            step.wake = None
            for fd, _ in ready:
                if fd == waker_fd:
                    waker.reset()
                elif inbox:
                    inbox.drain()
