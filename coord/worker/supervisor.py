"""Keeps the worker processes alive, gives back what a dead one had, and stops them in stages."""

import signal
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any

import coord
from coord import signals
from coord.errors import ConfigError
from coord.protocol import ops
from coord.session import identity
from coord.session.lease import NEVER
from coord.session.steps import Cleanup
from coord.worker.logs import log
from coord.worker.loop import GRACE
from coord.worker.options import Options
from coord.worker.process import LEFT_JOBS
from coord.worker.spawn import Spawned

Report = dict[str, Any]
STEADY = 10.0  # a process that has lived this long is restarted without delay


class Supervised:
    """One of `--processes`: a worker process, and those that replace it."""

    def __init__(self, supervisor: Supervisor) -> None:
        self._supervisor = supervisor
        self.worker: Spawned | None = None
        self.reports: SimpleQueue[Report] = SimpleQueue()
        self.last_report: Report | None = None
        self.asked = False  # a frozen process reads nothing, so it is asked only once

    def keep_alive(self) -> None:
        supervisor, pause = self._supervisor, 0.0
        try:
            while worker := supervisor.spawn(self):
                born = time.monotonic()
                self._listen(worker)
                status = self._reap(worker)
                if supervisor.stopping.is_set() or (status == 0 and supervisor.options.burst):
                    return
                pause = 0.0 if time.monotonic() - born > STEADY else min(max(pause * 2, 0.1), 30)
                log.error("worker %d ended with status %d; another starts in %g s", worker.process.pid, status, pause)
                supervisor.restarts += 1
                supervisor.stopping.wait(pause)
        finally:
            supervisor.events.put("ended")

    def _listen(self, worker: Spawned) -> None:
        with suppress(EOFError):
            while True:
                kind, value = worker.channel.receive()
                if kind == "report":
                    self.last_report, self.asked = value, False
                    self.reports.put(value)
                elif kind == "started":
                    self._supervisor.announce(*value)
                else:
                    self._supervisor.refused(value)

    def _reap(self, worker: Spawned) -> int:
        supervisor = self._supervisor
        with supervisor.mutex:
            self.worker = None
            if self.last_report:
                supervisor.retire(self.last_report)
            self.last_report, self.asked = None, False
        worker.wait_gone(GRACE)  # its children share its exit socket
        status = worker.reap()
        if worker.wait_gone(GRACE) and status != 0 and supervisor.started:
            died = status != LEFT_JOBS and not supervisor.killing
            supervisor.client._driver.call(Cleanup(*ops.evict(worker.id, died)))
        worker.exit_socket.close()
        return status


class Supervisor:
    def __init__(self, options: Options) -> None:
        self.options, self.client = options, coord.Client(unavailable_after=3)
        self.mutex, self.stopping = threading.Lock(), threading.Event()
        self.events: SimpleQueue[str] = SimpleQueue()
        self.supervised = [Supervised(self) for _ in range(options.processes)]
        self.started = self.killing = False
        self.restarts = 0
        self.retire: Callable[[Report], None] = lambda _: None  # takes an ended process's last report
        self._refusal: str | None = None

    def spawn(self, each: Supervised) -> Spawned | None:
        with self.mutex:
            if not self.stopping.is_set():
                each.worker = Spawned("coord.worker.process", self.options, identity.new_process())
            return each.worker

    def announce(self, override: int | None, stated: int, tasks: list[str], append_only: bool | None) -> None:
        with self.mutex:
            if self.started:
                return
            self.started = True
        options = self.options
        maximum = stated if override is None else override
        source = "the default; raise it with --max-jobs" if options.max_jobs is None else "from --max-jobs"
        if override is not None:
            source = f"set by an operator, which wins over --max-jobs {options.maximum}"
        elif stated > options.maximum:
            source = f"from another worker of that name; this one takes {options.maximum}, and --server parts them"
        log.info("server %r runs at most %d jobs at once (%s)", options.server, maximum, source)
        if append_only is False:
            log.warning("Redis has no append-only file, so its restart can lose waiting jobs; set `appendonly yes`")
        log.info("queues: %s", ", ".join(options.queues) or "every queue that holds its tasks")
        log.info("tasks: %s", ", ".join(tasks))
        if maximum < options.processes:
            idle = options.processes - maximum
            log.warning("a maximum of %d leaves %d of the %d processes idle", maximum, idle, options.processes)

    def refused(self, why: str) -> None:
        """At the start it is final. Later it may be a deploy that is half done, so it is tried again."""
        if self.started:
            log.error("%s", why)
        else:
            self._refusal = why
            self.stopping.set()
            self.events.put("refused")

    def order(self, order: str) -> None:
        with self.mutex:
            for worker in [each.worker for each in self.supervised if each.worker]:
                if order == "kill":
                    worker.kill()
                else:
                    worker.channel.send(order)

    def reports(self, patience: float = 1.0) -> list[Report | None]:
        """Each process's counts: fresh, or its last if it is slow to answer, or None if it has given none."""
        deadline = time.monotonic() + patience
        with self.mutex:
            for each in self.supervised:
                each.reports = SimpleQueue()
                if each.worker and not each.asked:
                    each.asked = True
                    each.worker.channel.send("report")
        for each in self.supervised:
            with suppress(Empty):
                each.reports.get(timeout=max(deadline - time.monotonic(), 0) if each.worker else 0)
        return [each.last_report for each in self.supervised]

    def run(self, reloading: bool = False) -> None:
        """Returns when every process has stopped. Raises `ConfigError` if they cannot start.

        While `reloading`, the event "changed" replaces the processes, and an error at their start waits for one.
        """
        for stop in (signal.SIGTERM, signal.SIGINT, *signals.heeded([signal.SIGHUP])):
            signal.signal(stop, lambda *_: self.events.put("signal"))
        while "signal" not in (events := self._supervise()) and reloading:
            if "changed" not in events:
                log.error("%s\nwaiting for a change", self._refusal or "every process has stopped")
                if signals.next_event(self.events) == "signal":
                    break
            self.started, self.killing, self._refusal = False, False, None
            self.stopping.clear()
        self.client.close()
        if self._refusal and not reloading:
            raise ConfigError(self._refusal)

    def _supervise(self) -> set[str]:
        """Until every process has ended for good. Returns the events that came."""
        for each in self.supervised:
            threading.Thread(target=each.keep_alive, name="coord-supervise", daemon=True).start()
        stages = [("drain", self.options.drain_timeout), ("hurry", GRACE + 1), ("kill", NEVER)]
        alive, deadline, events = len(self.supervised), NEVER, set()
        while alive:
            try:
                event = signals.next_event(self.events, deadline)
            except Empty:
                event = "late"
            events.add(event)
            if event == "ended":
                alive -= 1
            elif stages and (event != "changed" or deadline == NEVER):  # a further edit does not hurry the jobs
                self.stopping.set()
                order, patience = stages.pop(0)
                self.killing = order == "kill"
                self.order(order)
                deadline = time.monotonic() + patience
        return events
