"""Metrics, liveness and readiness for all of a worker's processes, on one port."""

import threading
from collections.abc import Iterator
from copy import deepcopy

from prometheus_client import Metric
from prometheus_client.registry import Collector

from coord.metrics import NAMESPACE, OTHER, Family
from coord.worker.listener import Listener, Reply, Request, exposition
from coord.worker.logs import log
from coord.worker.stats import MAX_QUEUES
from coord.worker.supervisor import Report, Supervisor

# These start at 0 with their queue, so that `increase` sees the first failure.
OUTCOMES = ("done", "failed", "retry", "postpone", "deferred", "continued", "cancelled", "returned", "died", "lost")


class Totals:
    """What only ever rises, over the processes that live and those that have ended."""

    def __init__(self) -> None:
        self.jobs = Family("counter", "coord_worker_jobs", "Attempts that have ended.", "queue", "outcome")
        self.run = Family("histogram", "coord_worker_job_run_seconds", "Time that an attempt ran.", "queue")
        self.wait = Family("histogram", "coord_worker_job_wait_seconds", "Time from due to started.", "queue")
        self.losses = Family("counter", "coord_worker_lease_losses", "Leases that were lost.").add(0)
        self.errors = Family("counter", "coord_worker_redis_errors", "Failed connections and calls to Redis.").add(0)

    def add(self, report: Report, named: set[str]) -> None:
        """`named` are the queues with a label of their own. Each process has its own first few, so it is shared."""
        self.losses.add(report["lease_losses"])
        self.errors.add(report["redis_errors"])
        for name, counts in report["queues"].items():
            if len(named) < MAX_QUEUES:
                named.add(name)
            queue = name if name in named else OTHER
            for outcome, count in (dict.fromkeys(OUTCOMES, 0) | counts["outcomes"]).items():
                self.jobs.add(count, queue, outcome)
            self.run.observe(counts["run"][0], counts["run"][1], queue)
            self.wait.observe(counts["wait"][0], counts["wait"][1], queue)


class Exporter(Collector):
    def __init__(self, supervisor: Supervisor) -> None:
        self._supervisor, self._asking = supervisor, threading.Lock()
        self._retired, self._named = Totals(), set[str]()
        supervisor.retire = lambda report: self._retired.add(report, self._named)

    def _ready_processes(self) -> int:
        """Asks every process for its counts. One that does not answer is not ready, whatever it said last."""
        with self._asking:
            before = [each.last_report for each in self._supervisor.supervised]
            reports = self._supervisor.reports()
        return sum(bool(new and new is not old and new["ready"]) for new, old in zip(reports, before, strict=True))

    def collect(self) -> Iterator[Metric]:
        supervisor, ready = self._supervisor, self._ready_processes()
        with supervisor.mutex:  # a process is retired under it, and must be counted exactly once
            live = [each.last_report for each in supervisor.supervised if each.last_report]
            totals = deepcopy(self._retired)
            for report in live:
                totals.add(report, self._named)
        gauges = {
            "slots": ("The server's maximum that this worker was started with.", supervisor.options.maximum),
            "running_jobs": ("Jobs whose code is running.", sum(report["running"] for report in live)),
            "overdue_jobs": ("Jobs that still run after being told to stop.", sum(r["overdue"] for r in live)),
            "processes": ("Processes that there should be.", len(supervisor.supervised)),
            "ready_processes": ("Processes that hold a lease and take jobs.", ready),
        }
        families = [
            *vars(totals).values(),
            Family("counter", "coord_worker_restarts", "Processes that were replaced.").add(supervisor.restarts),
            *(Family("gauge", f"coord_worker_{name}", meaning).add(value) for name, (meaning, value) in gauges.items()),
        ]
        common = {NAMESPACE: supervisor.client.namespace, "server": supervisor.options.server}
        return (family.metric(**common) for family in families)

    def readiness(self, _: Request) -> Reply:
        if self._supervisor.stopping.is_set():
            return Reply("draining\n", 503)
        return Reply("ready\n") if self._ready_processes() else Reply("no process can take jobs\n", 503)


def serve(supervisor: Supervisor, host: str, port: int) -> Listener:
    """Serves in the background. Liveness does not depend on Redis, because a restart would not bring Redis back."""
    exporter = Exporter(supervisor)
    routes = {
        "/metrics": lambda _: exposition(exporter),
        "/healthz": lambda _: Reply("alive\n"),
        "/readyz": exporter.readiness,
    }
    listener = Listener(host, port, routes).start()
    log.info("metrics: %s/metrics", listener.url)
    return listener
