"""Runs flows on the caller's thread, which does the I/O itself whenever no other thread is doing it."""

import select
import sys
from _thread import LockType, allocate_lock
from threading import get_ident, main_thread
from traceback import walk_stack
from typing import TYPE_CHECKING

from coord import signals
from coord.errors import Unavailable
from coord.session.lease import clock
from coord.session.steps import Flow, Op, Step
from coord.transport.fault import Fault

if TYPE_CHECKING:
    from coord.transport.link import Link
    from coord.transport.wire import Bell

LONGEST_SLEEP = 3600.0
REENTRY_CHECK = 0.1  # how long a call waits for its turn before it looks whether it is waiting for itself
REENTERED = "a signal handler or a finalizer cannot wait for Redis while its thread is in another call of this client"


def _gate_for(step: Step) -> LockType:
    gate = allocate_lock()
    gate.acquire()
    step.wake = gate.release
    return gate


class Driver:
    def __init__(self, link: Link) -> None:
        self.link, self.session = link, link.session
        self._reader: Step | None = None  # the wait whose thread reads the inbox for all
        self._followers: dict[Step, None] = {}
        self._bell: Bell | None = None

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
            while not op.ready:
                with session.mutex:
                    if not op.queued:
                        session.submit(op)
                    if op.ready:
                        return
                    sent, wire = sender.parked, sender.wire
                    flight = sender.take_over(op) if sent else sender.board(op)
                    if flight is None or wire is None:
                        gate = _gate_for(op)
                if flight is None or wire is None:
                    if not gate.acquire(timeout=REENTRY_CHECK):
                        self._keep_waiting(op, gate)
                    continue
                try:
                    if not sent:
                        wire.send(self.link.engine.command(flight))
                    if session.send_early and wire.linger():
                        wire.read()
                    replies = wire.receive(1 + flight.confirm)
                except Fault as fault:
                    with session.mutex:
                        sender.failed(op, flight.ops[-1].started, fault)
                    continue
                with session.mutex:
                    sender.land(flight, replies)
                    # Among many threads, sending under the mutex or watching for the reply would hold up the rest.
                    session.send_early = None if session.batches.pending or len(flight.ops) > 1 else sender.depart
                    if session.batches.pending:
                        sender.pass_on()
        except BaseException:
            with session.mutex:
                op.wake = None
                sender.rescue(op)
            raise

    def _keep_waiting(self, op: Op, gate: LockType) -> None:
        if self.reentered(own_calls=1):
            with self.session.mutex:
                op.fail(Unavailable(REENTERED))  # a release is finished in the background
            self.link.send_soon()
        else:
            gate.acquire()

    def reentered(self, own_calls: int = 0) -> bool:
        """Whether this thread has interrupted work of the client's that the caller would have to wait for."""
        link, found = self.link, 0
        for frame, _ in walk_stack(sys._getframe()):
            if frame.f_code.co_qualname in ("Driver.call", "Sender.run", "Heartbeat.run"):
                found += frame.f_locals.get("self") in (self, link.sender, link._heartbeat or self)
        return found > own_calls or self.session.mutex._is_owned()  # type: ignore[attr-defined]

    def _wait(self, step: Step) -> None:
        longest = signals.NAP if get_ident() == main_thread().ident else LONGEST_SLEEP
        try:
            while (left := min(step.until - clock(), longest)) > 0:
                with self.session.mutex:
                    if step.ready:
                        break
                    gate = None if step.listens and self._reader in (None, step) else _gate_for(step)
                    if gate is None:
                        self._reader, step.wake = step, self._own_bell().ring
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

    def _own_bell(self) -> Bell:
        if self._bell is None:
            self._bell = self.link.new_bell()
        return self._bell

    def _read_inbox(self, step: Step, seconds: float) -> None:
        mutex, poller = self.session.mutex, select.poll()
        with mutex:
            if step.ready:
                return
            bell, inbox = self._own_bell(), self.link.inbox
            poller.register(bell_fd := bell.socket.fileno(), select.POLLIN)
            if inbox and not inbox.broken:
                poller.register(inbox.wire.socket, select.POLLIN)
        ready = poller.poll(seconds * 1000)
        with mutex:
            step.wake = None
            for fd, _ in ready:
                if fd == bell_fd:
                    bell.reset()
                elif inbox:
                    inbox.drain()
