"""Cron inside the workers. Each works out the ticks of its tasks, and Redis lets one of them enqueue."""

import asyncio
from typing import Any

from coord import checks
from coord.api.aio.driver import Driver
from coord.checks import text
from coord.errors import Unavailable
from coord.flows import enqueueing
from coord.flows.jobinfo import moment
from coord.protocol import ops
from coord.session.steps import DurableOp, Op, ask
from coord.tasks.cron import Cron
from coord.worker.loader import AnyTask
from coord.worker.logs import log


def _aliases(task: AnyTask) -> list[bytes]:
    return [checks.name(alias, "an alias") for alias in task.aliases]


async def remove_undeclared(driver: Driver, tasks: list[AnyTask]) -> None:
    """The worker that started last decides: a task that it knows without `cron` has no schedule."""
    if names := [name for task in tasks if not task.cron for name in (task._stored[0], *_aliases(task))]:
        await driver.run(ask(Op(*ops.remove_schedules(names))))


def _declare(task: AnyTask, cron: Cron, now: int, replace: bool) -> Op:
    name, queue = task._stored
    return DurableOp(
        *ops.declare_schedule(name, cron.expression, cron.zone, queue, cron.after(now), replace, _aliases(task))
    )


def _tick(task: AnyTask, schedule: Any, now: int) -> Op:
    """It follows the stored schedule, which a newer deploy may have written."""
    cron = Cron(text(schedule.expression), text(schedule.zone))
    tick = max(cron.latest(now), schedule.next)
    job_id = f"cron:{moment(tick):%Y%m%dT%H%M%SZ}:{task.name[-200:]}"
    order = enqueueing.order_of(task.call().options(id=job_id, at=moment(tick)), b"")
    return DurableOp(*ops.tick(schedule.task, schedule.next, tick, cron.after(max(now, tick)), order))


async def keep(driver: Driver, task: AnyTask, cron: Cron) -> None:
    """Runs until it is cancelled. All times are Redis's."""
    session = driver.session
    lease, schedule = session.latest, None
    op = _declare(task, cron, lease.redis_time(), replace=True)
    while True:
        try:
            previous, schedule = schedule, await driver.run(ask(op))
        except Unavailable as error:
            log.error("the schedule of %s will be tried again: %s", task.name, error)
            await asyncio.sleep(1)
            op = type(op)(*op.args)
            continue
        left = (schedule.next - session.latest.redis_time()) / 1e6 if schedule else checks.MAX_DURATION
        await asyncio.sleep(min(max(left, 0.01 if schedule == previous else 0), session.term))
        now = session.latest.redis_time()
        if session.latest is not lease:  # Redis may have lost the schedule
            lease, op = session.latest, _declare(task, cron, now, replace=False)
        elif schedule and schedule.next <= now:
            op = _tick(task, schedule, now)
        else:
            op = Op(*ops.get_schedule(task._stored[0]))
