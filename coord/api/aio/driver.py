"""Runs flows on an event loop, which sends calls and reads replies without blocking."""

import asyncio
from asyncio import AbstractEventLoop, Future
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from coord.session.batches import Batch
from coord.session.lease import NEVER, clock
from coord.session.steps import Flow, Op, Step
from coord.transport.fault import Fault

if TYPE_CHECKING:
    import socket

    from coord.transport.inbox import Inbox
    from coord.transport.link import Link
    from coord.transport.wire import Wire

HALF_CROWD = 12
SMALL = 8  # the cost of a call whose reply is worth watching for


class Watch:
    """Has the loop call back when a wire can be read. It watches a copy, as another thread may close the wire."""

    def __init__(self, loop: AbstractEventLoop, callback: Callable[[], None]) -> None:
        self._loop, self._callback = loop, callback
        self.wire: Wire | None = None
        self._copy: socket.socket | None = None

    def follow(self, wire: Wire | None) -> None:
        if self._copy is not None:
            self._loop.remove_reader(self._copy)
            self._copy.close()
        self.wire, self._copy = wire, wire.copy_socket() if wire else None
        if self._copy is not None:
            self._loop.add_reader(self._copy, self._callback)


class Port:
    """One event loop's use of a link."""

    def __init__(self, link: Link, loop: AbstractEventLoop) -> None:
        self._link, self._session, self._sender, self.loop = link, link.session, link.sender, loop
        self._replies, self._news = Watch(loop, self._read_reply), Watch(loop, self._read_inbox)
        self._inbox: Inbox | None = None
        self._flight: Batch | None = None
        self._woken, self._landing, self._lingered = 0, False, False
        self._flush_planned, self._enough = False, 1

    def resolve(self, future: Future[None]) -> None:
        """From any thread. `_landing` shows that it is the loop's, without the system call that asking takes."""
        if not self._landing and asyncio._get_running_loop() is not self.loop:
            with suppress(RuntimeError):  # the loop has been closed
                self.loop.call_soon_threadsafe(self.resolve, future)
        elif not future.done():
            self._woken += 1
            future.set_result(None)

    def plan_flush(self) -> None:
        """Where tasks call together, the batch waits for the rest of this turn of the loop.

        A crowd goes in two halves, so that Redis works on one while the loop works on the other.
        """
        if not self._link.watching:
            self._link.watch()
        if self._sender.carrier is None:
            if len(self._session.batches.pending) >= self._enough and not self._lingered:
                self._flush()
            elif not self._flush_planned:
                self._flush_planned = True
                self.loop.call_soon(self._flush)

    def _flush(self) -> None:
        self._flush_planned = False
        with self._session.mutex:
            flight, wire = self._sender.depart(self), self._sender.wire
            if flight is None or wire is None:
                return
            self._flight = flight
            if self._replies.wire is not wire:
                self._replies.follow(wire)
            if flight.cost < SMALL and not self._lingered and wire.linger():
                self._lingered = True  # at most once a turn, or other tasks would neither run nor call together
                self.loop.call_soon(self._next_turn)
                self._read_reply()

    def _next_turn(self) -> None:
        self._lingered = False

    def _failed(self, error: BaseException) -> None:
        if not isinstance(error, Fault):
            self._sender.rescue(self)
            raise error
        self._sender.failed(self, self._flight.ops[-1].started if self._flight else clock(), error)

    def _read_reply(self) -> None:
        sender, flight, wire = self._sender, self._flight, self._replies.wire
        with self._session.mutex:
            if sender.carrier is not self or flight is None or wire is None:
                return self._replies.follow(None)
            try:
                wire.read()
                if replies := wire.take(1 + flight.confirm):
                    self._woken, self._landing = 0, True
                    sender.land(flight, replies)
                    waiting, self._landing = len(self._session.batches.pending), False
                    callers = self._woken + waiting
                    self._flight, self._enough = None, min(callers, max(callers // 2, HALF_CROWD))
                    if waiting:
                        self._flush()
            except BaseException as error:
                self._landing = False
                self._failed(error)

    def listen(self) -> None:
        """Under the mutex."""
        inbox = self._link.inbox
        if inbox is not self._inbox and inbox is not None and not inbox.broken:
            self._inbox = inbox
            self._news.follow(inbox.wire)

    def _read_inbox(self) -> None:
        assert self._inbox is not None
        with self._session.mutex:
            self._inbox.drain()
            if self._inbox.broken:
                self._news.follow(None)

    def close(self) -> None:
        self._replies.follow(None)
        self._news.follow(None)


class Driver:
    def __init__(self, link: Link) -> None:
        self.link, self.session = link, link.session
        self._ports: dict[AbstractEventLoop, Port] = {}

    def port(self) -> Port:
        """Under the mutex. A client may outlive a loop, or serve several."""
        loop = asyncio.get_running_loop()
        port = self._ports.get(loop)
        if port is None:
            for closed in [old for old in self._ports if old.is_closed()]:
                self._ports.pop(closed).close()
            port = self._ports[loop] = Port(self.link, loop)
        return port

    def leave_loop(self) -> None:
        with self.session.mutex:
            if self.session.closed:
                self.port().close()

    async def run[T](self, flow: Flow[T]) -> T:
        try:
            while True:
                step = next(flow)
                if isinstance(step, Op):
                    while future := self.begin(step):
                        await future
                else:
                    await self.wait(step)
        except StopIteration as done:
            return done.value  # type: ignore[no-any-return]
        finally:
            flow.close()

    def begin(self, op: Op) -> Future[None] | None:
        """Sends the operation soon. Returns what to await before asking again, or None once it is over."""
        if op.ready:
            return None
        with self.session.mutex:
            if not op.queued:
                self.session.submit(op)
            if op.ready:
                return None
            port = self.port()
            future = port.loop.create_future()
            op.wake = partial(port.resolve, future)
            port.plan_flush()
        return None if op.ready else future

    async def wait(self, step: Step) -> None:
        while (left := step.until - clock()) > 0:
            with self.session.mutex:
                if step.ready:
                    return
                port = self.port()
                future = port.loop.create_future()
                step.wake = wake = partial(port.resolve, future)
                if step.listens:
                    port.listen()
            timer = port.loop.call_later(left, wake) if left < NEVER else None
            try:
                await future
            finally:
                if timer:
                    timer.cancel()
