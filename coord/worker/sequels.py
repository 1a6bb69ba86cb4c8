"""What a job says comes next, by returning a call or a group.

A group's generator is the job's own code, so it is run where the job ran, within its hooks and its timeout.
"""

import asyncio
from typing import Any

from coord import tracing
from coord.flows import bodies
from coord.flows.plans import Planner
from coord.flows.running import Run
from coord.tasks.call import Call
from coord.tasks.group import Group

KINDS = (Call, Group)


def plan(run: Run, work: Call[Any] | Group[Any]) -> Planner:
    driver = run.environment.client(False)._driver
    planner = Planner(driver.session, run.meta, tracing.current())
    driver.run(planner.make(work, run.check))
    return planner


async def plan_off_loop(run: Run, work: Call[Any] | Group[Any]) -> Planner:
    if isinstance(work, Call) and len(work._body) + len(run.delivery.body) < bodies.LARGE:
        return plan(run, work)  # nothing is sent ahead
    run.interrupt = None  # the thread would outlive a cancelled task; it stops at its next page instead
    return await asyncio.to_thread(plan, run, work)
