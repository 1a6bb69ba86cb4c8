"""A run: client and worker processes record a history while faults are injected."""

import itertools
import subprocess
import sys
import time
from contextlib import contextmanager
from random import Random

from coord.session.lease import clock
from tests.faults import checker, history, nemesis
from tests.faults.history import Failed, Fault, Lapsed, Pulse, Recorder
from tests.faults.workload import SERVER_SLOTS
from tests.support.waiting import until

CALM = 0.3  # after each fault, so that there are times in which nobody may be passed over


class Run:
    def __init__(self, topology, folder, seed, lease, kinds=("asyncio", "asyncio", "threads"), workers=2):
        self.topology, self.folder, self.lease, self.random = topology, folder, lease, Random(seed)
        self._space, self._record, self._numbers = topology.space(folder), Recorder(folder, "run"), itertools.count()
        self._space.keep("jobs", "rates", "settings")
        self._kinds, self._worker_count, self.clients, self.workers = kinds, workers, {}, []

    def play(self, faults):
        """Returns the history. A run that cannot go on ends early, and its history says why."""
        try:
            with self._noting_failure():
                self.workers = [self._start_worker() for _ in range(self._worker_count)]
                for kind in self._kinds:
                    self._start_client(kind)
                self._await_clients(clock())
                for fault in faults:
                    self._inject(fault)
                self._drain()
        finally:
            with self._noting_failure():
                self._space.close(check=bool(self.workers))
            self._record.close()
        return checker.History(history.read(self.folder))

    @contextmanager
    def _noting_failure(self):
        try:
            yield
        except (AssertionError, subprocess.TimeoutExpired) as error:
            self._record(Failed("run", str(error)))

    def _inject(self, fault):
        self.lost_writes = False
        start, touched = clock(), fault(self)
        forgets = self.lost_writes or fault in nemesis.FORGETTING
        self.topology.heal()
        healed, everyone = clock(), list(self.clients)
        try:
            self._await_clients(healed)
        finally:
            touched = everyone if touched is None else touched
            self._record(Fault(fault.__name__, start, healed, clock(), everyone, touched, forgets))
        time.sleep(CALM)

    def _await_clients(self, since):
        """Until each has been served, and has then renewed its lease, which repairs its connections."""
        pulses = [Pulse(self.folder, who) for who in self.clients]
        until(lambda: all(pulse.read()[0] > since for pulse in pulses), "a grant to every client", checker.PROGRESS)
        served = clock()
        until(lambda: all(pulse.read()[1] > served for pulse in pulses), "a renewal by every client", checker.PROGRESS)

    def _drain(self):
        for process in self.clients.values():
            process.tell()
        for process in self.clients.values():
            assert process.wait() == 0, process.log
        if self.workers:
            observer = self._observer()
            until(
                lambda: not any(q.waiting + q.running + q.scheduled + q.parents for q in observer.snapshot().queues),
                "jobs",
                90,
            )
        for worker in self.workers:
            assert worker.popen.poll() is None, worker.log

    def _start_client(self, kind):
        who = f"{kind}_{next(self._numbers)}"
        command = sys.executable, "-m", "tests.faults.actor", kind, who, self.random.random()
        self.clients[who] = self._space.start(*command, COORD_URL=self._space.url_as(who), COORD_LEASE=self.lease)

    def _start_worker(self):
        arguments = "tests.faults.workload", "--server", "shared", "--max-jobs", SERVER_SLOTS
        return self._space.worker(*arguments, COORD_URL=self._space.url_as("worker"), COORD_LEASE=self.lease)

    def victim(self):
        return self.random.choice(list(self.clients))

    def worker_process(self):
        """The id of a process that runs jobs, which is a child of the one that was started."""
        with self._observer() as observer:
            pids = until(lambda: [w.pid for s in observer.snapshot().servers for w in s.workers if w.connected])
        return self.random.choice(pids)

    def _observer(self):
        return self._space.client(lease=self.lease, unavailable_after=None)

    def camper(self):
        """The client that was last granted the lock that is held for long."""
        path = self.folder / "camper"
        return until(lambda: path.exists() and path.read_text(), "a camper")

    def replace_client(self, who):
        self.clients.pop(who).kill()
        self._record(Lapsed(who, clock()))
        self._start_client(who.partition("_")[0])

    def replace_worker(self, position):
        self.workers[position].kill()
        self.workers[position] = self._start_worker()
