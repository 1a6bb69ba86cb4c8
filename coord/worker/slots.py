"""The jobs that a worker has claimed, and its side of the exchange with the engine. It does no I/O."""

import logging
from collections.abc import Callable, Iterator
from typing import Any

from coord import checks, resources
from coord.errors import JobCancelled, LeaseLost
from coord.flows.running import Run
from coord.flows.settings import name_set
from coord.session.lease import NEVER, clock
from coord.session.steps import Cleanup, News, Op
from coord.worker import attempt
from coord.worker.attempt import Unfit, Verdict
from coord.worker.loader import AnyTask
from coord.worker.logs import about, log
from coord.worker.options import Options
from coord.worker.site import Site
from coord.worker.stats import WorkerStats

MAX_REPORTS, MAX_REPORT_BYTES = 128, 4 * 2**20
# Claiming in halves pays while a call's time is mostly work. Over a longer round trip it would halve the rate.
NEARBY, PER_JOB = 0.0007, 0.00001
CANCELLED = "the job was cancelled"


class Exchange(Op):
    """Reports jobs that have stopped, and claims new ones."""

    claimed: list[Run]

    def __init__(self, slots: Slots, running: int, reports: list[tuple[Any, ...]]) -> None:
        self.args = (b"work", b"exchange", running, slots.resume or b"", reports, slots.distance < NEARBY)
        self.slots, self.reports, self.cost = slots, reports, 1 + len(reports)

    def settle(self, reply: Any) -> None:
        slots = self.slots
        now, rows, resume = reply
        slots.resume = None if resume is False else resume
        runs, started = slots.runs, clock()
        slots.distance = min(slots.distance, started - self.started - PER_JOB * (len(rows) + len(self.reports)))
        for report in self.reports:
            runs.pop(report[1], None)
        self.claimed = claimed = [Run(slots.site, row) for row in rows]
        for run in claimed:
            runs[run.token], run.started = run, started
            slots.stats.queue(run.queue).wait.observe(max(now - run.due, 0) / 1e6)
            if run.spec:
                slots.session.holdings.spending.add(run.ticket.needs, run.token)


class Adopt(Op):
    cost = 8

    def __init__(self, run: Run, server: bytes) -> None:
        self.args, self.run = (b"work", b"adopt", run.row, server), run

    def settle(self, reply: Any) -> None:
        if not reply:
            self.run.halt(LeaseLost("the job has been given to another worker"))


class Slots:
    """The session's employer. Jobs stay on it until Redis has taken in their reports."""

    def __init__(self, site: Site, options: Options, tasks: dict[bytes, AnyTask]) -> None:
        self.site, self.session, self.tasks, self.stats = site, site.session, tasks, WorkerStats()
        self.runs: dict[int, Run] = {}  # by token
        self.reports: list[tuple[Any, ...]] = []
        self.distance = NEVER  # the shortest round trip, less Redis's work
        self.resume: bytes | None = None  # set if the last claim was cut short
        self.news, self._logs_each_job = News(), log.isEnabledFor(logging.DEBUG)
        self.on_renewal: Callable[[float], object] = lambda _: None
        self._server = checks.name(options.server, "the server's name")
        queues = name_set(checks.name(queue, "a queue's name") for queue in options.queues)
        self._hire = (b"work", b"hire", self._server, options.maximum, options.processes, queues, name_set(tasks))

    def hire(self) -> Op:
        with self.session.mutex:
            self.session.employer = self
        return Op(*self._hire)

    def exchange(self, claim: bool) -> Exchange:
        with self.session.mutex:
            count = size = 0
            for report in self.reports:
                count, size = count + 1, size + len(report[3])
                if count == MAX_REPORTS or size > MAX_REPORT_BYTES:
                    break
            reports, self.reports = self.reports[:count], self.reports[count:]
            # A search that goes on from the middle does not answer a wake-up, which may be for a lane it has passed.
            self.news.ready = bool(self.reports or (self.resume and self.news.ready))
            return Exchange(self, len(self.runs) - count if claim else -1, reports)

    def triage(self, task: AnyTask, run: Run) -> Verdict | None:
        """What becomes of a job that must not start."""
        if run.deaths >= task.max_deliveries:
            why = f"the process that ran it died on {run.deaths} deliveries, which is its max_deliveries"
            return attempt.failed(task, run, Unfit(why))
        if run.spec or not task.template:
            return None
        try:  # it was enqueued by name, so its task's keys were not known
            return b"needs", task.spec(*attempt.arguments(run)), 0, False
        except Exception as error:
            return attempt.failed(task, run, Unfit(f"the job's keys cannot be made from its arguments: {error}"))

    def finish(self, run: Run, verdict: Verdict) -> None:
        """From any thread, once the job's code has stopped."""
        with self.session.mutex:
            run.over, run.interrupt, outcome = True, None, verdict[0]
            if isinstance(run.stop, LeaseLost):
                outcome = b"lost"
                del self.runs[run.token]
                if run.ghost:
                    self.session.post(Cleanup(b"hold", b"release", run.ghost))
            else:
                self.reports.append((run.ref, run.token, *verdict))
                if run.stop and run.stop.args == (CANCELLED,):
                    outcome = b"cancelled"
            if outcome != b"needs":
                stats = self.stats.queue(run.queue)
                stats.outcomes[outcome] += 1
                stats.run.observe(clock() - run.started)
            self.news.signal()
        if self._logs_each_job:
            log.debug("%s after %.3f s", outcome.decode(), clock() - run.started, extra=about(run))

    def halt_all(self, why: Exception) -> None:
        with self.session.mutex:
            for run in self.runs.values():
                if not run.over:
                    run.halt(why)

    def check_in(self) -> Iterator[Op]:
        yield Op(*self._hire)
        for run in self.runs.values():
            if not isinstance(run.stop, LeaseLost):
                yield Adopt(run, self._server)
            elif not run.over:
                run.ghost = run.ghost or self.session.ticket_id % next(self.session.ticket_numbers)
                held = resources.pack(need for need in run.ticket.needs if not need.period)
                yield Op(b"lease", b"restore", run.ghost, held, run.token, 0, run.queue, self._server)

    def renewed(self, trusted_until: float) -> None:
        self.on_renewal(trusted_until)

    def lose_all(self, why: str) -> None:
        for run in self.runs.values():
            run.halt(LeaseLost(f"the job may run elsewhere now: {why}"))

    def catch_up(self) -> None:
        if self.runs:
            self.session.post(Op(b"work", b"recheck"))
        self.news.signal()

    def hear(self, kind: bytes, subject: bytes, value: Any) -> None:
        if kind == b"work":
            self.news.signal()
        elif (run := self.runs.get(value)) is None:
            self.session.post(Op(b"work", b"recheck"))  # the reply that brings this job may still be on its way
        elif run.stop is None and not run.over:
            log.info("cancelled; it keeps its slot and keys until its code stops", extra=about(run))
            run.halt(JobCancelled(CANCELLED))
