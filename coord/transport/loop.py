"""An event loop's use of a link: it sends calls and reads replies without blocking."""

import asyncio
import socket
from asyncio import AbstractEventLoop, Future
from collections.abc import Callable
from contextlib import suppress

from coord.session.batches import Batch
from coord.session.lease import clock
from coord.transport.fault import Fault
from coord.transport.inbox import Inbox
from coord.transport.link import Link
from coord.transport.wire import Wire

SMALL = 8  # the cost of a call whose reply is worth watching for


def _running_loop() -> AbstractEventLoop | None:
    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        return None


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
    def __init__(self, link: Link, loop: AbstractEventLoop) -> None:
        self._link, self._session, self._sender, self.loop = link, link.session, link.sender, loop
        self._replies, self._news = Watch(loop, self._read_reply), Watch(loop, self._read_inbox)
        self._inbox: Inbox | None = None
        self._batch: Batch | None = None
        self._woken, self._lingered = 0, False
        self._flush_planned, self._enough = False, 1

    def resolve(self, future: Future[None]) -> None:
        """From any thread."""
        if _running_loop() is not self.loop:
            with suppress(RuntimeError):  # the loop has been closed
                self.loop.call_soon_threadsafe(self.resolve, future)
        elif not future.done():
            self._woken += 1
            future.set_result(None)

    def plan_flush(self) -> None:
        """Where tasks call together, the batch waits until all have, or this turn of the loop is over."""
        if not self._link.watching:
            self._link.watch()
        if self._sender.user is None:
            if len(self._session.batches.pending) >= self._enough and not self._lingered:
                self._flush()
            elif not self._flush_planned:
                self._flush_planned = True
                self.loop.call_soon(self._flush)

    def _flush(self) -> None:
        self._flush_planned = False
        with self._session.mutex:
            batch, wire = self._sender.send_next(self), self._sender.wire
            if batch is None or wire is None:
                return
            self._batch = batch
            if self._replies.wire is not wire:
                self._replies.follow(wire)
            if batch.cost < SMALL and not self._lingered and wire.linger():
                self._lingered = True  # at most once a turn, or other tasks would neither run nor call together
                self.loop.call_soon(self._next_turn)
                self._read_reply()

    def _next_turn(self) -> None:
        self._lingered = False

    def _failed(self, error: BaseException) -> None:
        if not isinstance(error, Fault):
            self._sender.rescue(self)
            raise error
        self._sender.failed(self, self._batch.ops[-1].started if self._batch else clock(), error)

    def _read_reply(self) -> None:
        sender, batch, wire = self._sender, self._batch, self._replies.wire
        with self._session.mutex:
            if sender.user is not self or batch is None or wire is None:
                return self._replies.follow(None)
            try:
                wire.read()
                if replies := wire.take(sender.replies_due):
                    self._woken = 0
                    sender.finish(batch, replies)
                    waiting = len(self._session.batches.pending)
                    self._batch, self._enough = None, self._woken + waiting
                    if waiting:
                        self._flush()
            except BaseException as error:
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
