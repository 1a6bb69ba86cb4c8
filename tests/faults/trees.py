"""The trees of a run. A root keeps a lock until its join, which checks that it has every child's result."""

import asyncio
from contextlib import suppress

import coord
import coord.aio
from coord.session.lease import clock
from tests.faults.history import Failed, Joined, Ran, job_recorder

JOB_OPTIONS = {"retries": 100, "backoff": 0.02, "max_deliveries": 100}
KEYS, SIZES = 4, [0, *10 * [1, 2, 3], 110]  # the last is sent in pages


@coord.task(lock="tree:{key}", **JOB_OPTIONS)
def root(name, key, size):
    return coord.Group((branch.call(number) for number in range(size)), then=join.call(name, key, size, clock()))


@coord.task(**JOB_OPTIONS)
async def branch(number):
    if number == 1 and coord.aio.current_job().attempt == 1:
        raise RuntimeError("as planned")
    return leaf.call(number) if number == 0 else number


@coord.task(**JOB_OPTIONS)
async def leaf(number):
    await asyncio.sleep(0.01)
    return number


@coord.task(lock="tree:{key}", **JOB_OPTIONS)
async def join(name, key, size, began):
    job = coord.aio.current_job()
    with suppress(coord.JobNotFound):  # Redis has lost the tree, and the checker judges whether it may have
        results = [await child.result() async for child in job.children]
        end = clock()
        job.check()
        if results != list(range(size)):
            job_recorder()(Failed(job.id, f"the join of {name}, with {size} children, was given {results}"))
        job_recorder()(Joined(name, job.id, key, began, end))
        job_recorder()(Ran(name, end, True))
