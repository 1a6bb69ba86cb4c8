"""A namespace for one test: its clients and processes, and the check that it is left clean."""

import os
import signal
import subprocess
import sys
import textwrap
import time
from contextlib import suppress
from pathlib import Path
from uuid import uuid4

import msgpack
import redis

import coord
from coord.protocol.script import Keys
from coord.session import closing
from tests.support.waiting import until

ROOT = Path(__file__).parents[2]
FIXED = {b"Head", b"Format", b"Recovering", b"History", b"Repair", b"~", b"~" * 65}


def close_now(client):
    """Gives back everything, whoever is inside a block."""
    link = client._driver.link
    assert link.session.mutex.acquire(timeout=30), "the client's mutex is still held"
    try:
        closing.begin(link.session, keep=lambda _: False)
    finally:
        link.session.mutex.release()
    assert link.closed.wait(30), "the client did not close"


class Process:
    """A real process, whose output is in `log`."""

    def __init__(self, command, env, log_path, cwd):
        self._path = log_path
        with log_path.open("wb") as log:
            self.popen = subprocess.Popen(
                command, env=env, cwd=cwd, stdin=subprocess.PIPE, stdout=log, stderr=log, start_new_session=True
            )
        self.pid = self.popen.pid

    @property
    def log(self):
        return self._path.read_text(errors="replace")

    def said(self, text, times=1):
        def seen():
            exited = self.popen.poll() is not None
            if self.log.count(text) >= times:
                return True
            assert not exited, f"it exited without saying {text!r}:\n{self.log}"

        until(seen, f"{text!r} in {self._path}")
        return self

    def tell(self, line=""):
        self.popen.stdin.write(f"{line}\n".encode())
        self.popen.stdin.flush()

    def signal(self, number):
        self.popen.send_signal(number)

    def signal_another_thread(self, number):
        """On Linux, a signal to a thread's id goes to that thread."""
        tasks = Path(f"/proc/{self.pid}/task")
        os.kill(max(int(task.name) for task in tasks.iterdir()) if tasks.is_dir() else self.pid, number)

    def wait(self, timeout=60):
        return self.popen.wait(timeout)

    def kill(self):
        self.popen.kill()
        self.popen.wait()

    def kill_group(self):
        os.killpg(self.pid, signal.SIGKILL)
        self.popen.wait()

    def stop(self):
        for number, patience in ((signal.SIGCONT, 0), (signal.SIGTERM, 1), (signal.SIGTERM, 10), (signal.SIGKILL, 10)):
            self.signal(number)
            with suppress(subprocess.TimeoutExpired):
                self.wait(patience)
        with suppress(OSError):
            self.popen.stdin.close()


class Space:
    def __init__(self, url, folder):
        self.url, self.folder, self.name = url, folder, f"t-{uuid4().hex[:12]}"
        self.redis = redis.Redis.from_url(url)
        self.keys = Keys(self.name.encode())
        self._clients, self._processes, self._kept = [], [], set()
        self.observer = coord.Client(url, self.name)

    def client(self, kind=coord.Client, url=None, **settings):
        self._clients.append(kind(url or self.url, self.name, **settings))
        return self._clients[-1]

    def env(self, **more):
        path = os.pathsep.join([str(ROOT), str(self.folder)])
        own = {"COORD_URL": self.url, "COORD_NAMESPACE": self.name, "PYTHONPATH": path, "PYTHONUNBUFFERED": "1"}
        return {**os.environ, **own, "TEST_FOLDER": str(self.folder), **{k: str(v) for k, v in more.items()}}

    def start(self, *command, **env):
        log_path = self.folder / f"process-{len(self._processes)}.log"
        self._processes.append(Process([str(part) for part in command], self.env(**env), log_path, self.folder))
        return self._processes[-1]

    def python(self, source, **env):
        """Runs source that has `coord` imported and a `client`."""
        return self.start(
            sys.executable, "-c", f"import coord\nclient = coord.Client()\n{textwrap.dedent(source)}", **env
        )

    def coord(self, *arguments, **env):
        return self.start(sys.executable, "-m", "coord", *arguments, **env)

    def worker(self, *arguments, **env):
        return self.coord("worker", *arguments, **env).said("tasks: ")

    def resource(self, name, kind=None):
        return self.observer.snapshot().resource(name, kind)

    def await_waiters(self, name, count):
        until(lambda: (found := self.resource(name)) and found.waiting == count, f"{count} waiting for {name!r}")

    def commands_run(self, function):
        """By the whole server meanwhile. The check that renewals take further now and then is put off for good."""
        self.redis.hset(self.keys.state, "Repair", msgpack.packb([0, 0, "", False, 0, 0, False, 2**52]))
        before = self.redis.info("stats")["total_commands_processed"]
        function()
        return self.redis.info("stats")["total_commands_processed"] - before

    def keep(self, *what):
        """What the test means to leave: "jobs" (ended ones), "backlog", "settings", "rates", "cron" or "everything"."""
        self._kept.update(what)

    def contents(self):
        state, index, jobs, backlog, ended = self.keys.all
        found = {key: self.redis.hkeys(key) for key in (state, jobs)}
        found |= {key: self.redis.zrange(key, 0, -1) for key in (index, backlog, ended)}
        return {key.rpartition(b":")[2].decode(): set(entries) - FIXED for key, entries in found.items()}

    def leftovers(self):
        allowed = {
            "jobs": {"jobs": b"jboun", "ended": b"dfcF", "state": b"Q", "index": b"q"},
            "backlog": {"jobs": b"jboun", "backlog": b"skRbp", "state": b"QNTUGlsrt", "index": b"qabfthlokez"},
            "settings": {"state": b"QVTsr", "index": b"qsmt"},
            "rates": {"state": b"rY", "index": b"gkR"},
            "cron": {"jobs": b"c", "index": b"u"},
        }
        return [
            (key, entry)
            for key, entries in self.contents().items()
            for entry in entries
            if not any(entry[0] in allowed[kept].get(key, b"") for kept in self._kept)
        ]

    def close(self, check=True):
        for process in self._processes:
            process.stop()
        for client in [*self._clients, self.observer]:
            close_now(client)
        try:
            if check and "everything" not in self._kept:
                self._check_clean()
        finally:
            self.redis.close()

    def _check_clean(self):
        """The leases of killed processes are reaped by the next call after their end."""
        deadline = time.monotonic() + 20
        while left := self.leftovers():
            assert time.monotonic() < deadline, f"the namespace is not clean: {left[:10]}"
            time.sleep(0.05)
            with coord.Client(self.url, self.name) as client:
                client.ping()
        assert set(self.redis.keys(f"coord:{{{self.name}}}*")) in (set(), set(self.keys.all))
