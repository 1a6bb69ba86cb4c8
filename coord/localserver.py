"""A Redis or Valkey server of one's own, on loopback, for development, the demo and tests."""

import os
import random
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from coord.errors import ConfigError
from coord.transport import resume
from coord.transport.wire import inherited

NO_SERVER = (
    "there is no redis-server or valkey-server on PATH; install one with `apt install redis-server`, "
    "`brew install redis` or `conda install -c conda-forge redis-server`"
)
# The watcher's input closes when this process ends, however it ends.
_WATCHER = 'read -r _ || { kill -CONT "$1"; kill -"$2" "$1"; [ -z "$3" ] || rm -rf -- "$3"; }'

_PORTS = range(20000, 32768)  # below those that the system gives to outgoing connections
MOST_CLAIMS = 64
_claims: list[int] = []  # UDP sockets, which keep `free_port` in any process from choosing their numbers again


def find_binary() -> str:
    """`COORD_REDIS_SERVER`, or the first server on PATH or beside this Python."""
    path = os.pathsep.join([os.environ.get("PATH", ""), str(Path(sys.executable).parent)])
    names = [chosen] if (chosen := os.environ.get("COORD_REDIS_SERVER")) else ["redis-server", "valkey-server"]
    for name in names:
        if binary := shutil.which(name, path=path):
            return binary
    raise ConfigError(f"COORD_REDIS_SERVER is {chosen!r}, which cannot be run" if chosen else NO_SERVER)


def free_port() -> int:
    """One that stays free until its server starts, and while that restarts."""
    for port in random.SystemRandom().sample(_PORTS, 100):
        with suppress(OSError), socket.socket() as probe, socket.socket(type=socket.SOCK_DGRAM) as claim:
            for each in (probe, claim):
                each.bind(("127.0.0.1", port))
            _claims.append(claim.detach())
            if len(_claims) > MOST_CLAIMS:
                os.close(_claims.pop(0))
            return port
    raise ConfigError(f"no port from {_PORTS[0]} to {_PORTS[-1]} could be opened on 127.0.0.1")


def end_pause(connection: redis.Redis) -> None:
    connection.script_load(resume.mark(str(connection.info("replication")["master_replid"])).source)


class LocalServer:
    """It never outlives this process. Without a `folder` it keeps nothing.

    `config` is a file for the server to read before `arguments`.
    """

    def __init__(
        self,
        port: int | None = None,
        folder: Path | None = None,
        arguments: Sequence[str] = (),
        config: Path | None = None,
    ) -> None:
        self._any_port, self._temporary = port is None, folder is None
        self.port, self.arguments, self._config = port or free_port(), list(arguments), config
        self.folder = folder or Path(tempfile.mkdtemp(prefix="coord-redis-"))
        self.process: subprocess.Popen[bytes] | None = None

    @property
    def url(self) -> str:
        return f"redis://127.0.0.1:{self.port}/0"

    def connect(self) -> redis.Redis:
        return redis.Redis("127.0.0.1", self.port, retry=Retry(NoBackoff(), 0))

    def start(self, *, fresh: bool = True) -> Self:
        """A `fresh` server does not pause, as after `coord resume`."""
        for attempts_left in (2, 1, 0):
            self._spawn()
            if self._await_ready():
                break
            self.kill()
            if not (self._any_port and attempts_left):
                last = (self.folder / "redis.log").read_text(errors="replace").strip().splitlines()[-2:]
                raise ConfigError(f"the server did not start on port {self.port}: {' '.join(last)}")
            self.port = free_port()  # another process took it first
        self._any_port = False
        if fresh:
            with self.connect() as connection:
                end_pause(connection)
        return self

    def _spawn(self) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        command = [find_binary(), *([str(self._config)] if self._config else [])]
        command += ["--port", str(self.port), "--bind", "127.0.0.1", "--dir", str(self.folder.resolve())]
        command += self.arguments if "--sentinel" in self.arguments else ["--save", "", *self.arguments]
        self._lifeline, other = socket.socketpair()
        inherited.add(self._lifeline)
        with other, (self.folder / "redis.log").open("wb") as log:
            self.process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True
            )
            ending = ["KILL", str(self.folder)] if self._temporary else ["TERM", ""]
            self._watcher = subprocess.Popen(
                ["sh", "-c", _WATCHER, "coord-watcher", str(self.process.pid), *ending],
                stdin=other.fileno(),
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def _await_ready(self) -> bool:
        """Goes by the server's own log: whatever answers on the port may be somebody else's server."""
        deadline = time.monotonic() + 120
        while self.process and self.process.poll() is None and time.monotonic() < deadline:
            log = (self.folder / "redis.log").read_bytes().lower()
            if b"ready to accept" in log or b"sentinel id is" in log:
                return True
            time.sleep(0.005)
        return False

    def kill(self, how: signal.Signals = signal.SIGKILL) -> None:
        """Ends the process and keeps its files, so that it can be started again."""
        if self.process:
            self.process.send_signal(how)
            self.process.wait()
            with self._lifeline, suppress(OSError):
                self._lifeline.sendall(b"\n")
            self._watcher.wait()
            self.process = None

    def stop(self) -> None:
        self.kill(signal.SIGKILL if self._temporary else signal.SIGTERM)
        if self._temporary:
            shutil.rmtree(self.folder, ignore_errors=True)

    def __enter__(self) -> Self:
        return self if self.process else self.start()

    def __exit__(self, *_: object) -> None:
        self.stop()
