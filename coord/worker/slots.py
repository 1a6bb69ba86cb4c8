"""The jobs that a worker has claimed, and its side of the exchange with the engine. It does no I/O."""

import logging
from collections.abc import Callable, Iterator
from typing import Any

from coord import checks, resources
from coord.errors import JobCancelled, JobNotFound, LeaseLost, Unavailable
from coord.flows import bodies
from coord.flows.running import Run
from coord.flows.settings import name_set
from coord.protocol import ops, verdicts
from coord.protocol.replies import Delivery
from coord.protocol.verdicts import Verdict
from coord.session.lease import clock
from coord.session.steps import Cleanup, Flow, News, Op
from coord.worker.environment import JobEnvironment
from coord.worker.loader import AnyTask
from coord.worker.logs import about, log
from coord.worker.options import Options
from coord.worker.reports import Report, Reports
from coord.worker.stats import WorkerStats

CANCELLED = "the job was cancelled"


class Claim(Op):
    claimed: list[Run]

    def __init__(self, slots: Slots, running: int | None) -> None:
        self.args, self.slots = ops.claim(running is not None and running, slots.cursor or False), slots

    def take_reply(self, reply: Any) -> None:
        slots, started = self.slots, clock()
        now, rows, cursor = reply
        slots.cursor = cursor or None
        self.claimed = [Run(slots.environment, Delivery(*row)) for row in rows]
        for run in self.claimed:
            job = run.delivery
            slots.runs[job.token], run.started = run, started
            slots.stats.queue(job.queue).wait.observe(max(now - job.due, 0) / 1e6)
            if job.spec and (needs := resources.unpack(job.spec))[-1].period:
                slots.session.holdings.spending.add(needs, job.token)


class Adopt(Op):
    cost = 8

    def __init__(self, slots: Slots, run: Run, server: bytes) -> None:
        job = run.delivery
        if type(job.body) is bytes:
            self.cost += (len(job.body) >> 12) + len(job.spec) // 4
        else:
            job = job._replace(body=vars(job.body))
        self.args = ops.adopt(job, server, False if run.over else run.ghost or False)
        self.slots, self.run = slots, run

    def take_reply(self, reply: Any) -> None:
        if not reply:
            self.slots.lose(self.run, "the job has been given to another worker")


class Slots:
    """The session's worker. Jobs stay on it until Redis has taken in their reports."""

    def __init__(self, environment: JobEnvironment, options: Options, tasks: dict[bytes, AnyTask]) -> None:
        self.environment, self.session, self.tasks = environment, environment.session, tasks
        self.stats = WorkerStats()
        self.runs: dict[int, Run] = {}  # by token
        self.reports = Reports(self.session, self.runs)
        self.cursor: bytes | None = None  # set if the last claim was cut short
        self.news, self._logs_each_job = News(), log.isEnabledFor(logging.DEBUG)
        self.on_renewal: Callable[[float], object] = lambda _: None
        self._lost: set[Run] = set()  # whose code has yet to stop
        self._last_recheck: Op | None = None
        self._server = checks.name(options.server, "the server's name")
        queues = name_set(checks.name(queue, "a queue's name") for queue in options.queues)
        self._registration = ops.register(self._server, options.maximum, options.processes, queues, name_set(tasks))

    def register(self) -> Op:
        with self.session.mutex:
            self.session.worker = self
        return Op(*self._registration)

    def exchange(self, claims: bool) -> Flow[list[Run]]:
        """Reports the jobs that have stopped and claims new ones, in one call unless something is large."""
        if self.reports.refused:
            yield from self.reports.send_refused()
        session, reports = self.session, self.reports.take()
        report = Report(self.reports, reports) if reports else None
        try:
            if report and report.uploads:
                yield from report.prepare()
            with session.mutex:
                # A search that goes on from the middle answers no wake-up, which may be for a lane it has passed.
                self.news.ready = bool(self.reports or (self.cursor and self.news.ready))
                claim = Claim(self, len(self.runs) - len(reports) if claims else None)
                if report:
                    session.submit(report)
                session.submit(claim)
            yield claim
        finally:
            if report:
                report.end()
        if self.reports:
            self.news.ready = True
        claim.result()
        return (yield from self._ready_to_start(claim.claimed))

    def _ready_to_start(self, runs: list[Run]) -> Flow[list[Run]]:
        large = {run: bodies.Download(run.delivery.body) for run in runs if type(run.delivery.body) is not bytes}
        if not (large or self._lost):
            return runs
        yield from bodies.send_all(self.session, list(large.values()))
        still_running = {run.delivery.id for run in list(self._lost)}
        for run in runs:
            try:
                if run.delivery.id in still_running and run not in self._lost:
                    self.finish(run, verdicts.NOT_YET)
                elif run in large:
                    run.delivery = run.delivery._replace(body=large[run].result())
            except JobNotFound:  # its arguments will not decode, which fails it
                run.delivery = run.delivery._replace(body=b"")
            except Unavailable:
                self.finish(run, verdicts.RETURNED)
        return [run for run in runs if not run.over]

    def finish(self, run: Run, verdict: Verdict) -> None:
        """From any thread, once the job's code has stopped."""
        with self.session.mutex:
            run.over, run.interrupt, outcome = True, None, verdicts.kind(verdict)
            self.reports.add(run, verdict)
            if run.ghost:
                self.session.post(Cleanup(*ops.release(run.ghost)))
            if isinstance(run.stop, LeaseLost):
                outcome = b"lost"
                self._lost.discard(run)
            elif run.stop and run.stop.args == (CANCELLED,):
                outcome = b"cancelled"
            if outcome != b"reroute":
                stats = self.stats.queue(run.delivery.queue)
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

    def lose(self, run: Run, why: str) -> None:
        run.halt(LeaseLost(why))
        if not run.over:
            self._lost.add(run)

    def check_in(self) -> Iterator[Op]:
        yield Op(*self._registration)
        for run in self.runs.values():
            run.ghost = run.ghost or self.session.ticket_id % next(self.session.ticket_numbers)
            yield Adopt(self, run, self._server)

    def renewed(self, trusted_until: float) -> None:
        self.on_renewal(trusted_until)

    def lose_all(self, why: str) -> None:
        for run in self.runs.values():
            self.lose(run, f"the job may run elsewhere now: {why}")

    def _recheck(self) -> None:
        """Each reads all the worker's jobs, so one serves for all the reasons that come before it is sent."""
        if not (last := self._last_recheck) or last.sent or last.ready:
            self._last_recheck = Op(*ops.recheck())
            self.session.post(self._last_recheck)

    def catch_up(self) -> None:
        if self.runs:
            self._recheck()
        self.news.signal()

    def hear(self, kind: bytes, subject: bytes, value: Any) -> None:
        if kind == b"work":
            self.news.signal()
        elif (run := self.runs.get(value)) is None:
            self._recheck()  # the reply that brings this job may still be on its way
        elif run.stop is None and not run.over:
            log.info("cancelled; it keeps its slot and keys until its code stops", extra=about(run))
            run.halt(JobCancelled(CANCELLED))
