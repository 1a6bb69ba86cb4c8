"""Starting one of the worker's processes, and talking to it."""

import os
import select
import socket
import subprocess
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from io import TextIOWrapper
from typing import Any

import msgpack

from coord import orphans
from coord.session import identity
from coord.transport.wire import inherited
from coord.worker import logs
from coord.worker.options import Options


class Channel:
    """Messages between a parent and its child."""

    def __init__(self, sock: socket.socket) -> None:
        self.socket, self._sending = sock, threading.Lock()
        self._unpacker = msgpack.Unpacker(unicode_errors="surrogatepass", strict_map_key=False)
        sock.set_inheritable(False)
        inherited.add(sock)

    def send(self, message: object) -> None:
        """If the other side has gone, `receive` says so."""
        with self._sending, suppress(OSError):
            self.socket.sendall(msgpack.packb(message, unicode_errors="surrogatepass"))

    def receive(self, timeout: float | None = None) -> Any:
        """Raises `TimeoutError`, or `EOFError` if the other side has gone."""
        while (message := next(self._unpacker, self)) is self:
            if timeout is not None:
                poller = select.poll()
                poller.register(self.socket, select.POLLIN)
                if not poller.poll(min(timeout * 1000, 2**31 - 1)):
                    raise TimeoutError
            try:
                data = self.socket.recv(2**17)
            except OSError:
                data = b""
            if not data:
                raise EOFError
            self._unpacker.feed(data)
        return message


class Spawned:
    """A new interpreter in a session of its own. `keep_open` is passed to it after its own descriptors."""

    def __init__(
        self, module: str, options: Options, process_id: bytes, keep_open: Sequence[int] = (), folder: str | None = None
    ) -> None:
        self.id = process_id
        self.exit_socket, its_exit = orphans.exit_sockets()
        ours, its = socket.socketpair()
        with its, its_exit:
            fds = [its.fileno(), its_exit.fileno(), *keep_open]
            command = [sys.executable, "-P", "-m", module, *map(str, fds)]
            self.process = subprocess.Popen(
                command, cwd=folder, stdin=subprocess.DEVNULL, pass_fds=fds, start_new_session=True
            )
        self.channel = Channel(ours)
        self.channel.send([process_id, asdict(options)])

    def kill(self) -> None:
        if self.process.returncode is None:
            orphans.kill_group(self.process.pid)

    def has_exited(self) -> bool:
        """It is not reaped, so the id of its process group is still safe to kill."""
        return os.waitid(os.P_PID, self.process.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is not None

    def wait_gone(self, timeout: float) -> bool:
        """Whether it has exited in time, and so have the processes that share its exit socket."""
        gone = select.poll()
        gone.register(self.exit_socket, select.POLLIN)
        return bool(gone.poll(max(timeout, 0) * 1000))

    def reap(self) -> int:
        """Ends whatever is left of its process group, and returns its exit status."""
        self.kill()
        self.channel.socket.close()
        return self.process.wait()


def attach() -> tuple[Channel, Options, list[int]]:
    """In the new process: its channel, its options, and its exit socket followed by what else it was passed."""
    own, *fds = map(int, sys.argv[1:])
    del sys.argv[1:]
    orphans.die_with_parent(fds[0])
    channel = Channel(socket.socket(fileno=own))
    process_id, settings = channel.receive()
    identity.become(process_id)
    options = Options(**settings)
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(line_buffering=True)  # it may be killed at any moment
    logs.configure(options.log_format, options.log_level)
    return channel, options, fds
