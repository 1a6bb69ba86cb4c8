"""A proxy on loopback that resets, black-holes, or tampers with chosen connections to one server.

A connection is chosen by a function of its opening bytes, which hold its user, its name and its subscriptions.
"""

import select
import socket
import threading
from contextlib import suppress

OPENING = 2048


def anyone(opening):
    return True


def inbox(opening):
    return b"SSUBSCRIBE" in opening and not heartbeat(opening)


def heartbeat(opening):
    return b"acl_check_cmd" in opening  # it checks the server


def calls(opening):
    return not heartbeat(opening) and (b"EVALSHA" in opening or b"FCALL" in opening)


def named(*names):
    """By user or by `client_name`."""
    return lambda opening: any(f"\r\n{name}\r\n".encode() in opening for name in names)


class Trap:
    """Catches one reply, and cuts its connection or keeps the reply back until `release`."""

    def __init__(self, text, cut, who):
        self.text, self.cut, self.who = text, cut, who
        self.sprung, self._released = threading.Event(), threading.Event()

    def wait(self):
        assert self.sprung.wait(30), f"{self.text!r} never passed through the proxy"

    def release(self):
        self._released.set()

    def spring(self):
        self.sprung.set()
        if self.cut:
            raise ConnectionResetError
        self._released.wait()


class Pipe:
    def __init__(self, proxy, client):
        self._proxy, self._client, self._server = proxy, client, socket.socket()
        self.opening, self._request, self._cut = b"", b"", False

    def run(self):
        with self._client, self._server, suppress(OSError):
            self._server.connect(("127.0.0.1", self._proxy.target))
            poller = select.poll()
            for end in (self._client, self._server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                poller.register(end, select.POLLIN)
            while all(self._forward(fd == self._client.fileno()) for fd, _ in poller.poll()):
                pass
        self._proxy.pipes.discard(self)

    def _forward(self, is_request):
        source, sink = (self._client, self._server) if is_request else (self._server, self._client)
        data = b""
        with suppress(ConnectionResetError):
            data = source.recv(1 << 18)
        if is_request:
            self._request = data
            if len(self.opening) < OPENING:
                self.opening += data[:OPENING]
        elif self._proxy.traps and not data.startswith(b"-NOSCRIPT"):
            self._proxy.try_traps(self.opening, self._request + data)
        self._proxy.await_passage(self)
        if self._cut:
            return False
        sink.sendall(data)
        return bool(data)

    def cut(self):
        self._cut = True
        for end in (self._client, self._server):
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)


class Proxy:
    def __init__(self, target):
        self.target, self.pipes, self.traps = target, set(), []
        self._hole, self._set_traps, self._changed = None, [], threading.Condition()
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self.url = f"redis://127.0.0.1:{self.port}/0"
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with self._listener, suppress(OSError):
            while True:
                self.pipes.add(pipe := Pipe(self, self._listener.accept()[0]))
                threading.Thread(target=pipe.run, daemon=True).start()

    def await_passage(self, pipe):
        if self._hole:
            with self._changed:
                self._changed.wait_for(lambda: not (self._hole and self._hole(pipe.opening)))

    def try_traps(self, opening, exchange):
        with self._changed:
            trap = next((trap for trap in self.traps if trap.text in exchange and trap.who(opening)), None)
            if trap is None:
                return
            self.traps.remove(trap)
        trap.spring()

    def reset(self, who=anyone):
        """Whatever was on its way is lost."""
        for pipe in list(self.pipes):
            if who(pipe.opening):
                pipe.cut()

    def black_hole(self, who=anyone):
        """Nothing passes, not even a close, on old connections or new. It all arrives, late, at `heal`."""
        self._hole = who

    def drop_reply(self, text, who=anyone):
        """The next reply that has `text`, or answers a request that had it, is lost with its connection."""
        return self._set(Trap(text, True, who))

    def delay_reply(self, text, who=anyone):
        return self._set(Trap(text, False, who))

    def _set(self, trap):
        self._set_traps.append(trap)
        self.traps.append(trap)
        return trap

    def heal(self):
        with self._changed:
            self._hole, self.traps = None, []
            self._changed.notify_all()
        while self._set_traps:
            self._set_traps.pop().release()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self.reset()
        self.heal()
