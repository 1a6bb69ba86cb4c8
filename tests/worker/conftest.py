import os
from pathlib import Path

import pytest

import coord
from tests.support.waiting import until


class Fleet:
    def __init__(self, space):
        self.space, self.client = space, space.client()
        space.keep("jobs")

    def worker(self, *options, **env):
        return self.space.worker("tests.worker.tasks", *options, **env)

    def app(self, source, *options, **env):
        """A worker of a module `app` with this source."""
        (self.space.folder / "app.py").write_text(source)
        return self.space.worker("app", *options, **env)

    def enqueue(self, task, *args, **kwargs):
        """A job of a task of `app`."""
        return self.client.enqueue(coord.Call(f"app.{task}", args, kwargs))

    def events(self, kind=None):
        """Each is (kind, name, pid)."""
        path = self.space.folder / "events"
        rows = [line.split() for line in path.read_text().splitlines()] if path.exists() else []
        return [(row[0], row[1], int(row[2])) for row in rows if kind in (None, row[0])]

    def started(self):
        return [name for _, name, _ in self.events("start")]

    def await_start(self, name, times=1):
        """Returns the pid of the process that runs it."""
        until(lambda: self.started().count(name) >= times, f"{name} to start {times} times")
        return [pid for _, started, pid in self.events("start") if started == name][times - 1]

    def open(self, *names):
        for name in names:
            (self.space.folder / f"gate-{name}").touch()

    def running(self):
        return sum(server.running for server in self.client.snapshot().servers)


def alive(pid):
    try:
        os.kill(pid, 0)
        return not Path("/proc").is_dir() or " Z " not in Path(f"/proc/{pid}/stat").read_text()
    except OSError:
        return False


@pytest.fixture
def fleet(space):
    return Fleet(space)
