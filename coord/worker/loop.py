"""A worker: an event loop that claims jobs for its free slots, runs them, and stops in stages."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from contextvars import Context
from functools import partial

import coord.aio
from coord.errors import Busy, JobCancelled, Unavailable
from coord.flows.running import Run
from coord.protocol import ops, verdicts
from coord.protocol.verdicts import Verdict
from coord.session.lease import NEVER, clock
from coord.session.steps import Op, ask
from coord.worker import attempt, cron
from coord.worker.children import Children
from coord.worker.environment import JobEnvironment
from coord.worker.loader import AnyTask
from coord.worker.logs import about, log
from coord.worker.options import Options
from coord.worker.slots import Slots
from coord.worker.threads import Threads
from coord.worker.triage import triage

GRACE = 2.0  # for jobs to stop once they have been told to
BURST_RECHECK = 0.1
BRIEF = 0.0002


class Worker:
    def __init__(
        self, options: Options, tasks: dict[bytes, AnyTask], new_context: Callable[[], Context], supervisor_socket: int
    ) -> None:
        self.options, self.client = options, coord.aio.Client(unavailable_after=None)
        self.environment = JobEnvironment(options.server, self.client)
        self.slots = Slots(self.environment, options, tasks)
        self.draining = False
        self._loop, self._driver = asyncio.get_running_loop(), self.client._driver
        self._threads = Threads()
        self._threads_are_brief = False  # going by the last job that one ran
        self._new_context = new_context
        self._ended: list[tuple[Run, Verdict]] = []  # in threads, and not yet reported
        self._children = Children(options, self.slots.session, supervisor_socket)
        self.slots.on_renewal = self._children.trust_until
        self._tasks: set[asyncio.Task[None]] = set()
        self._schedules: list[asyncio.Task[None]] = []
        self.out_of_time = asyncio.Event()

    async def open(self) -> tuple[int | None, int]:
        """Waits for Redis. Returns this server's maximum as an operator has set it, and as its workers state it."""
        await self.client.ping()  # a server that can never be used is an error here, and only a delay later
        self._children.trust_until(self.slots.session.trusted_until)
        server = await self._driver.run(ask(self.slots.register()))
        self.slots.session.host.beat_now()  # to learn when the next scheduled job is due
        tasks = list(dict.fromkeys(self.slots.tasks.values()))
        await cron.remove_undeclared(self._driver, tasks)
        self._schedules = [asyncio.create_task(cron.keep(self._driver, task, task.cron)) for task in tasks if task.cron]
        return server.override if server.override >= 0 else None, server.stated

    async def serve(self) -> None:
        """Returns once it has drained, or in a burst once nothing is due."""
        slots, driver = self.slots, self._driver
        while True:
            try:
                claimed = await driver.run(slots.exchange(claims=not self.draining))
            except Unavailable as error:
                log.error("%s", error)
                await asyncio.sleep(1)
                continue
            self._start_all(claimed)
            slots.news.until = NEVER
            if not slots.runs and slots.cursor is None:
                if self.draining or (self.options.burst and not await driver.run(ask(Op(*ops.pending())))):
                    return
                if self.options.burst:
                    slots.news.until = clock() + BURST_RECHECK
            if claimed and self._tasks:
                await asyncio.sleep(0)  # so that short jobs are reported together
            if claimed and slots.reports and self._threads_are_brief:
                await self._await_end(claimed[-1])
            if slots.cursor is None:
                await driver.wait(slots.news)

    async def _await_end(self, run: Run) -> None:
        """Brief jobs in threads would otherwise split into shifts, each waiting for the other's round trip."""
        news = self.slots.news
        with self.slots.session.mutex:
            news.ready, news.until = run.over, clock() + 5 * BRIEF
        await self._driver.wait(news)
        news.ready, news.until = True, NEVER

    def _start_all(self, runs: list[Run]) -> None:
        if work := [*filter(None, map(self._start, runs))]:
            self._threads.submit(*work)
        elif runs:
            self._threads_are_brief = False

    def _start(self, run: Run) -> Callable[[], None] | None:
        """Returns what a thread must do for the job, if anything."""
        task = self.slots.tasks[run.delivery.task]
        if self.draining:
            self.slots.finish(run, verdicts.RETURNED)
        elif verdict := triage(task, run):
            self.slots.finish(run, verdict)
        elif run.delivery.deaths:
            return partial(self._run_in_thread, self._run_suspect, task, run)
        elif task.process:
            return partial(self._run_in_thread, self._children.run, task, run)
        elif task.is_async:
            self._tasks.add(self._loop.create_task(self._run_async(task, run), context=self._new_context()))
        elif task.timeout:
            return partial(
                self._run_in_thread, partial(self._run_timed, self._limit(task, run, task.timeout)), task, run
            )
        else:
            return partial(self._run_in_thread, attempt.run_def, task, run)
        return None

    def _run_suspect(self, task: AnyTask, run: Run) -> Verdict:
        """A job that was running when a process died is told from its neighbours by running in a child.

        It may kill the whole server, so its last delivery runs beside no other suspect.
        """
        last = run.delivery.deaths + 1 == task.max_deliveries
        key = f"coord:suspects:{self.options.server[:200]}"
        try:
            hold = self.environment.client(False).lock(key, shared=not last, wait=0).acquire()
        except Busy, Unavailable:
            return verdicts.NOT_YET
        try:
            return self._children.run(task, run)
        finally:
            hold.release()

    def _limit(self, task: AnyTask, run: Run, timeout: float) -> asyncio.TimerHandle:
        run.limit(timeout)
        return self._loop.call_later(timeout, self._time_out, task, run)

    def _run_in_thread(self, way: Callable[[AnyTask, Run], Verdict], task: AnyTask, run: Run) -> None:
        began = clock()
        try:
            verdict = self._new_context().run(way, task, run)
        except Exception as error:  # the job's own are verdicts by now; nothing may leave it running for ever
            verdict = attempt.judge(task, run, None, error)
        self._threads_are_brief = clock() - began < BRIEF
        with self.slots.session.mutex:
            self._ended.append((run, verdict))
            first = len(self._ended) == 1
        if first:  # behind the jobs that have yet to start, so that short jobs are reported together
            self._threads.submit(self._report_ended)

    def _report_ended(self) -> None:
        with self.slots.session.mutex:
            ended, self._ended = self._ended, []
            for run, verdict in ended:
                self.slots.finish(run, verdict)

    async def _run_async(self, task: AnyTask, run: Run) -> None:
        own = asyncio.current_task()
        assert own is not None
        run.interrupt = partial(self._loop.call_soon_threadsafe, self._cancel, run, own)
        timer = self._limit(task, run, task.timeout) if task.timeout else None
        self.slots.finish(run, await attempt.run_async_def(task, run))
        self._tasks.discard(own)
        if timer:
            timer.cancel()

    @staticmethod
    def _cancel(run: Run, task: asyncio.Task[None]) -> None:
        if run.interrupt:
            task.cancel()

    def _run_timed(self, timer: asyncio.TimerHandle, task: AnyTask, run: Run) -> Verdict:
        try:
            return attempt.run_def(task, run)
        finally:
            with suppress(RuntimeError):  # the loop has been closed
                self._loop.call_soon_threadsafe(timer.cancel)

    def _time_out(self, task: AnyTask, run: Run) -> None:
        with self.slots.session.mutex:
            if run.deadline == NEVER:  # its code has stopped
                return
            run.halt(attempt.time_out(task, run))
        if not task.is_async:
            log.warning("passed its timeout, and keeps its slot and keys until its thread ends", extra=about(run))

    def drain(self) -> None:
        if not self.draining:
            self.draining = True
            log.info("stopping: running jobs (%d) have %g s to end", len(self.slots.runs), self.options.drain_timeout)
            for schedule in self._schedules:
                schedule.cancel()
            self._loop.call_later(self.options.drain_timeout, self.hurry)
            with self.slots.session.mutex:
                self.slots.news.signal()
                if not self.slots.runs:  # Redis may be out of reach, and there is nothing to tell it
                    self._loop.call_later(GRACE, self.out_of_time.set)

    def hurry(self) -> None:
        self.drain()
        if self.slots.runs:
            log.warning("stopping now: unfinished jobs (%d) return to their place", len(self.slots.runs))
        self.slots.halt_all(JobCancelled("the worker is stopping, and the job will run again"))
        self._loop.call_later(GRACE, self.out_of_time.set)

    async def close(self) -> bool:
        """Once no job's code runs. False if Redis could not be told in time."""
        for schedule in self._schedules:
            schedule.cancel()
        self._children.retire()
        done, _ = await asyncio.wait([asyncio.create_task(self.client.close())], timeout=GRACE)
        return bool(done)
