"""Running jobs without a worker, and bringing about what is hard to wait for."""

import asyncio
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from contextvars import copy_context
from datetime import UTC, datetime
from typing import Any

import coord
from coord import checks
from coord.api.client import BaseClient
from coord.flows.hold import BaseHold
from coord.flows.running import Run
from coord.protocol import ops, verdicts
from coord.protocol.replies import Delivery
from coord.protocol.verdicts import Verdict
from coord.resources import Need
from coord.session import identity
from coord.session.owner import running_job
from coord.session.steps import Op, ask
from coord.tasks.task import known_tasks
from coord.worker import attempt
from coord.worker.environment import JobEnvironment, copy_client
from coord.worker.loader import AnyTask
from coord.worker.options import Options
from coord.worker.slots import Slots
from coord.worker.triage import triage


def _run(task: AnyTask, run: Run) -> Verdict:
    if not task.is_async:
        return copy_context().run(attempt.run_def, task, run)
    if asyncio._get_running_loop() is None:
        return asyncio.run(attempt.run_async_def(task, run))
    with ThreadPoolExecutor(1) as pool:  # the caller's loop is blocked in this call
        return pool.submit(_run, task, run).result()


def run_jobs(client: BaseClient[Any, Any], *, server: str = "test", most: int = 10_000) -> int:
    """Runs the queued jobs of the imported tasks one by one in this thread, and returns how many ran.

    Delays and backoffs are skipped, and retries and jobs that jobs enqueue or return are run too. Limits and keys
    hold, so a job that waits for one is left waiting. `process` and `timeout` are ignored.
    """
    with copy_client(client, coord.Client) as own, closing(JobEnvironment(server, own)) as environment:
        slots = Slots(environment, Options([], server, max_jobs=1), known_tasks())
        driver, count = own._driver, 0
        driver.run(ask(slots.register()))
        while True:
            for run in (claimed := driver.run(slots.exchange(claims=True))):
                if (count := count + 1) > most:
                    raise RuntimeError(f"jobs are still coming after {most:,} runs; is one postponing itself for ever?")
                task = slots.tasks[run.delivery.task]
                verdict = triage(task, run) or _run(task, run)
                count -= verdicts.kind(verdict) == b"reroute"
                slots.finish(run, verdict)
            if not (claimed or slots.cursor or slots.reports or driver.run(ask(Op(*ops.hasten())))):
                return count


def lose(hold: BaseHold) -> None:
    """Makes a hold lost, as if its lease had run out."""
    hold._lose("a test made it lost")


class _DirectCall(Run):
    """It has been granted nothing, so any rate may be settled, to no effect."""

    def rates(self, wanted: str) -> Sequence[Need]:
        return [coord.Rate(wanted, 1).need()]

    def send_cost(self, needs: Sequence[Need], token: int, cost: int) -> None:
        pass


@contextmanager
def job_context(
    client: BaseClient[Any, Any],
    *,
    id: str | None = None,
    attempt: int = 1,
    server: str = "test",
    tenant: str | None = None,
    meta: Mapping[str, Any] | None = None,
    scheduled_for: datetime | None = None,
) -> Iterator[coord.CurrentJob]:
    """Gives `current_job()` something to return while a task is called directly."""
    ref = identity.new_job() if id is None else b"j" + checks.name(id, "a job's id")
    due = checks.micros((scheduled_for or datetime.now(UTC)).timestamp())
    delivery = Delivery(ref, due, b"default", b"test", due=due, created=due, attempt=attempt, failures=attempt - 1)
    if tenant is not None:
        delivery = delivery._replace(tenant=checks.name(tenant, "a tenant's name"))
    run = _DirectCall(JobEnvironment(server, client), delivery)
    run.meta = dict(meta or {})
    reset = running_job.set(run)
    try:
        with coord.current_job() as job:
            yield job
    finally:
        running_job.reset(reset)
        for scope in (run.scopes or {}).values():
            for _, hold in scope._holds.values():
                hold._abandon()
