"""A connection. hiredis speaks RESP, and reading never has to block."""

import os
import select
import socket
import ssl
from collections.abc import Callable, Iterator
from contextlib import suppress
from time import perf_counter
from typing import Any
from weakref import WeakSet

import hiredis
import tenacity

from coord.session import identity
from coord.transport.fault import Fault, refusal

_WOULD_BLOCK = (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError)
READ_SIZE = 32768
LINGER = 200e-6

pack_command: Callable[[tuple[Any, ...]], bytes] = hiredis.pack_command
inherited: WeakSet[socket.socket] = WeakSet()


def _close_inherited() -> None:
    """A child that kept them open would make its dead parent look connected."""
    for sock in list(inherited):
        sock.close()


identity.after_fork(_close_inherited)


def retrying(longest: float, stop: Callable[[], bool], sleep: Callable[[float], object]) -> tenacity.Retrying:
    """The one policy for reconnecting: at once, then with random pauses that grow to `longest`."""
    return tenacity.Retrying(
        retry=tenacity.retry_if_exception_type(Fault),
        wait=tenacity.wait_random_exponential(0.005, max=longest),
        stop=lambda _: stop(),
        sleep=sleep,  # type: ignore[arg-type]
        retry_error_callback=lambda _: None,
    )


class Wire:
    def __init__(self, sock: socket.socket, timeout: float) -> None:
        self.socket, self._timeout = sock, timeout
        self.socket.setblocking(False)
        inherited.add(self.socket)
        self._tls = isinstance(self.socket, ssl.SSLSocket)
        self._reader, self._readable = hiredis.Reader(), select.poll()
        self._readable.register(self.socket, select.POLLIN)
        self._buffer: Any = bytearray(READ_SIZE)
        self._replies: list[Any] = []
        self.pushes: list[Any] = []
        self.subscribed = False
        self._misses = self._to_skip = 0  # of `linger`

    def send(self, data: bytes | memoryview) -> None:
        while True:
            try:
                sent = self.socket.send(data)
                if sent == len(data):
                    return
                data = memoryview(data)[sent:]
            except _WOULD_BLOCK:
                writable = select.poll()
                writable.register(self.socket, select.POLLOUT)
                if not writable.poll(self._timeout * 1000):
                    raise Fault(f"nothing could be sent for {self._timeout:g} s") from None
            except OSError as error:
                raise Fault(f"the connection failed: {error}") from None

    def read(self) -> None:
        """Takes in what has arrived, if anything."""
        reader = self._reader
        try:
            while True:
                size = self.socket.recv_into(self._buffer)
                if not size:
                    raise Fault("the server closed the connection")
                reader.feed(self._buffer, 0, size)
                while (reply := reader.gets()) is not False:
                    (self.pushes if type(reply) is hiredis.PushNotification else self._replies).append(reply)
                if size < READ_SIZE and not self._tls:
                    return
        except _WOULD_BLOCK:
            return
        except (OSError, ValueError, hiredis.HiredisError) as error:
            raise Fault(f"the connection failed: {error}") from None

    def take(self, count: int) -> list[Any] | None:
        """The replies to the last `count` commands, once all have been read."""
        replies = self._replies
        if len(replies) < count:
            return None
        self._replies = []
        return replies

    def _await_more(self) -> None:
        if not self._readable.poll(self._timeout * 1000):
            raise Fault(f"there was no answer for {self._timeout:g} s")
        self.read()

    def linger(self) -> bool:
        """Watches for a reply for a moment: going to sleep and waking take as long as a nearby server does.

        Each miss doubles the number of turns that are sat out, so for a distant server it costs next to nothing.
        """
        if self._to_skip:
            self._to_skip -= 1
            return False
        poll, end = self._readable.poll, perf_counter() + LINGER
        while not poll(0) and perf_counter() < end:
            os.sched_yield()  # to Redis itself, perhaps
        if perf_counter() < end:
            self._misses //= 2
            return True
        self._to_skip, self._misses = self._misses, min(2 * self._misses + 1, 1023)
        return False

    def receive(self, count: int) -> list[Any]:
        while len(self._replies) < count:
            self._await_more()
        replies, self._replies = self._replies, []
        return replies

    def pipeline(self, *commands: tuple[Any, ...]) -> list[Any]:
        """One round trip. An error is returned in its reply's place."""
        self.send(b"".join(map(pack_command, commands)))
        return self.receive(len(commands))

    def command(self, *args: bytes | str | int) -> Any:
        [reply] = self.pipeline(args)
        if isinstance(reply, hiredis.ReplyError):
            raise refusal(reply)
        return reply

    def subscribe(self, *channels: bytes) -> None:
        """Newer servers refuse while they are full. The client then does without, so that the backlog can drain."""
        self.send(pack_command((b"SSUBSCRIBE", *channels)))
        while len(self.pushes) < len(channels):
            self._await_more()
            if replies := self.take(1):
                if str(replies[0]).startswith("OOM"):
                    return
                raise refusal(replies[0])
        self.subscribed = True
        self.pushes = [push for push in self.pushes if push[0] != b"ssubscribe"]

    def messages(self) -> Iterator[bytes]:
        pushes, self.pushes = self.pushes, []
        for push in pushes:
            if push[0] == b"smessage":
                yield push[2]
            elif push[0] == b"sunsubscribe":
                raise Fault("the namespace has moved to another node")

    def copy_socket(self) -> socket.socket | None:
        """Another descriptor to poll. None if the wire has been closed."""
        try:
            copy = socket.socket(fileno=os.dup(self.socket.fileno()))
        except OSError:
            return None
        inherited.add(copy)
        return copy

    def interrupt(self) -> None:
        """Makes the thread that uses this wire fail now. Any thread may call it."""
        with suppress(OSError):
            socket.socket.shutdown(self.socket, socket.SHUT_RDWR)

    def close(self) -> None:
        self.interrupt()  # an event loop may have a copy
        self.socket.close()


class Waker:
    """Wakes a thread that waits in `poll`."""

    def __init__(self) -> None:
        self.socket, self._other = socket.socketpair()
        for end in (self.socket, self._other):
            end.setblocking(False)
            inherited.add(end)

    def wake(self) -> None:
        with suppress(OSError):
            self._other.send(b".")

    def reset(self) -> None:
        with suppress(OSError):
            self.socket.recv(4096)

    def close(self) -> None:
        self.socket.close()
        self._other.close()
