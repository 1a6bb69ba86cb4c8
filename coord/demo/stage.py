"""A namespace and a folder on the demo's own server, and the processes that play there."""

import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Self

import coord
from coord import orphans
from coord.demo.programs.props import CUES, JOURNAL
from coord.demo.record import Event
from coord.localserver import LocalServer

PATIENCE = 30.0


class Stalled(Exception):
    """Something that had to happen did not."""


class Stage:
    def __init__(self, server: LocalServer) -> None:
        self.url = server.url
        self.folder = Path(tempfile.mkdtemp(dir=server.folder))  # it goes with the server, even after a kill
        (self.folder / CUES).mkdir()
        self.client = coord.Client(self.url, self.folder.name, lease=15)
        self._processes: dict[str, subprocess.Popen[bytes]] = {}
        self._exit_sockets: list[socket.socket] = []

    def start(self, name: str, module: str, *arguments: str, lease: float = 15) -> subprocess.Popen[bytes]:
        env = {key: value for key, value in os.environ.items() if not key.startswith("COORD_")}
        env |= {"COORD_URL": self.url, "COORD_NAMESPACE": self.client.namespace, "COORD_LEASE": str(lease)}
        ours, its = orphans.exit_sockets()
        self._exit_sockets.append(ours)
        with its, (self.folder / f"{name}.log").open("wb") as log:
            self._processes[name] = subprocess.Popen(
                [sys.executable, "-m", "coord.demo.launch", str(its.fileno()), module, *arguments],
                cwd=self.folder,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[its.fileno()],
                start_new_session=True,
            )
        return self._processes[name]

    def start_servers(self, tasks: ModuleType, maximums: dict[str, int], lease: float = 15) -> None:
        for name, most in maximums.items():
            self.start(name, "coord", "worker", tasks.__name__, f"--server={name}", f"--max-jobs={most}", lease=lease)
        self.until(
            lambda: sum(bool(server.workers) for server in self.client.snapshot().servers) == len(maximums),
            "the servers to start",
        )

    def kill(self, name: str) -> None:
        process = self._processes.pop(name)
        process.kill()
        process.wait()

    def cue(self, *names: str) -> None:
        """Lets these pieces of `props.work` end."""
        for name in names:
            (self.folder / CUES / name).touch()

    def lines(self, name: str) -> list[str]:
        path = self.folder / name
        return path.read_text(encoding="utf-8", errors="replace").split("\n")[:-1] if path.exists() else []

    def events(self) -> list[Event]:
        return [Event(**json.loads(line)) for line in self.lines(JOURNAL)]

    def until(self, condition: Callable[[], object], what: str) -> None:
        deadline, pause = time.monotonic() + PATIENCE, 0.005
        while not condition():
            if crashed := [name for name, process in self._processes.items() if process.poll()]:
                raise self._stalled(f"{', '.join(crashed)} failed while the demo waited for {what}")
            if time.monotonic() > deadline:
                raise self._stalled(f"waited {PATIENCE:g} s in vain for {what}")
            time.sleep(pause := min(pause * 1.5, 0.04))

    def _stalled(self, why: str) -> Stalled:
        logs = [f"  {name}: {line}" for name in self._processes for line in self.lines(f"{name}.log")[-10:]]
        return Stalled("\n".join([why, *logs]))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for name in list(self._processes):
            self.kill(name)
        for end in self._exit_sockets:
            end.close()
        self.client.close()
