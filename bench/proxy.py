"""A proxy that adds 1 ms to each round trip: `python -m bench.proxy LISTENER_FD REDIS_PORT COUNTS_FILE`.

It shares the cores with what it measures, so it is one thread that never spins or parses. All of the delay is on the
way to Redis, which takes one timer instead of two. Clients cannot tell: whatever one causes in another goes both ways.
"""

import select
import signal
import socket
import sys
from collections import deque
from contextlib import suppress

from bench.trial import clock, share

DELAY = 0.001
CHUNKS, LATE = range(2)


class Proxy:
    def __init__(self, listener: socket.socket, port: int, counts: memoryview) -> None:
        self._listener, self._port, self._counts = listener, port, counts
        self._poller, self._buffer = select.epoll(), memoryview(bytearray(2**20))
        self._routes: dict[int, tuple[socket.socket, socket.socket, bool]] = {}  # source, sink, whether delayed
        self._delayed: deque[tuple[float, socket.socket, bytes]] = deque()
        self._unsent: dict[socket.socket, bytearray] = {}

    def run(self) -> None:
        """Until standard input closes."""
        poller, delayed, counts, listener = self._poller, self._delayed, self._counts, self._listener.fileno()
        for source in (listener, 0):
            poller.register(source, select.EPOLLIN)
        while True:
            if delayed and (wait := delayed[0][0] - clock()) > 0:
                select.select([poller], [], [], wait)  # epoll's own timeout is in whole milliseconds
            for fd, events in poller.poll(0 if delayed else None):
                if fd in self._routes:
                    self._serve(fd, events)
                elif fd == listener:
                    self._accept()
                elif fd == 0:
                    return
            while delayed and (late := clock() - delayed[0][0]) >= 0:
                _, sink, data = delayed.popleft()
                self._send(sink, data)
                counts[CHUNKS] += 1
                counts[LATE] += late

    def _accept(self) -> None:
        client, server = self._listener.accept()[0], socket.create_connection(("127.0.0.1", self._port))
        for source, sink in ((client, server), (server, client)):
            source.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            source.setblocking(False)
            self._routes[source.fileno()] = source, sink, source is client
            self._poller.register(source, select.EPOLLIN)

    def _serve(self, fd: int, events: int) -> None:
        source, sink, delayed = self._routes[fd]
        if events & select.EPOLLOUT and (unsent := self._unsent.get(source)):
            with suppress(OSError):
                del unsent[: source.send(unsent)]
            if not unsent:
                del self._unsent[source]
                self._poller.modify(fd, select.EPOLLIN)
        try:
            size = source.recv_into(self._buffer)
        except BlockingIOError:
            return
        except OSError:
            size = 0
        if not size:
            for end in (source, sink):
                del self._routes[end.fileno()]
                self._unsent.pop(end, None)
                end.close()
        elif delayed:
            self._delayed.append((clock() + DELAY, sink, bytes(self._buffer[:size])))
        else:
            self._send(sink, self._buffer[:size])

    def _send(self, sink: socket.socket, data: bytes | memoryview) -> None:
        """Never blocks: a client may write much before it reads."""
        if sink in self._unsent:
            self._unsent[sink] += data
            return
        try:
            sent = sink.send(data)
        except BlockingIOError:
            sent = 0
        except OSError:  # it has closed
            return
        if sent < len(data):
            self._unsent[sink] = bytearray(data[sent:])
            self._poller.modify(sink, select.EPOLLIN | select.EPOLLOUT)


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    Proxy(socket.socket(fileno=int(sys.argv[1])), int(sys.argv[2]), share(sys.argv[3]).cast("d")).run()
