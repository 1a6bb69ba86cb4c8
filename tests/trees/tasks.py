"""Tasks that return calls and groups. They record what happens in the test's folder."""

import asyncio
import itertools
import os
import time
from dataclasses import dataclass

import coord
from coord import Call, Group
from tests.worker.tasks import folder, record

PAIR = coord.Semaphore("pair", limit=2)


def task(**options):
    return lambda function: coord.task(function, name=f"trees.{function.__name__}", **options)


def stay(name):
    record("start", name)
    while not (folder() / f"gate-{name}").exists():
        time.sleep(0.005)
        coord.current_job().check()


@task(keep_result=0)
def echo(value):
    return value


@task()
def note(name):
    record("start", name)
    return name


@task()
def held(name):
    stay(name)
    return name


@task()
def flaky(name):
    """Fails until its gate is open."""
    record("start", name)
    if not (folder() / f"gate-{name}").exists():
        raise KeyError(name)
    return name


@task(lock="key")
def locked(name):
    record("start", name)
    return coord.current_job().token


@task()
def takes_key():
    coord.current_job().lock("key")


@task(needs=[PAIR])
def permitted(name):
    return name


@task()
def about():
    job = coord.current_job()
    return job.meta, job.tenant, job.queue, job.client.job(job.id).info().priority


@task()
def gather(name="join"):
    record("start", name)
    children = coord.current_job().children
    results = [child.result() if child.status() == "done" else str(child.status()) for child in children]
    assert len(results) == len(children)
    (folder() / f"seen-{name}").write_text(repr(results))
    return results


@task()
async def gather_async():
    return [await child.result() async for child in coord.aio.current_job().children]


def build(plan):
    """A call is [task, *args] and a group is a dict. With `options`, a dict is a call."""
    if isinstance(plan, list):
        return globals()[plan[0]].call(*plan[1:])
    if "options" in plan:
        return build(plan["call"]).options(**plan["options"])
    steps = {name: build(plan[name]) for name in ("then", "otherwise") if name in plan}
    return Group(map(build, plan["calls"]), release=plan.get("release", False), **steps)


@task()
def returns(plan):
    return build(plan)


@task(lock="key")
def holds_key(plan):
    return build(plan)


@task(needs=[PAIR])
def holds_permit(plan):
    return build(plan)


@task(needs=[coord.Rate("once", 1, per=3600)])
def spends(plan):
    return build(plan)


@task(lock="key", needs=[coord.Rate("once", 1, per=3600)])
def spends_with_key(plan):
    return build(plan)


@task(lock="key")
def count_down(left, stops=()):
    if left in stops:
        stay(f"step-{left}")
    return count_down.call(left - 1, stops) if left else "lift-off"


def _spread(count, size=0, stop_at=None):
    def calls():
        assert asyncio._get_running_loop() is None
        for number in range(count):
            if number == stop_at:
                stay("generator")
                if (folder() / "break").exists():
                    raise KeyError("in the generator")
            yield echo.call(b"x" * size or number)

    return Group(calls())


async def _spread_async(count, size=0, stop_at=None):
    await asyncio.sleep(0)
    return _spread(count, size, stop_at)


SPREADS = {
    "thread": coord.task(_spread, name="trees.spread"),
    "loop": coord.task(_spread_async, name="trees.spread_loop"),
    "child": coord.task(_spread, name="trees.spread_child", process=True),
}


@task(retries=3)
def misfit(kind):
    record("start", kind)
    if kind == "id":
        return echo.call(1).options(id="mine")
    return Group(echo.call(1) if kind == "endless" else 1 for _ in itertools.count())


@task()
def large_chain(data, left):
    return large_chain.call(data, left - 1) if left else len(data)


@task()
def flaky_length(data):
    flaky("length")
    return len(data)


@dataclass
class Point:
    x: int


@task()
def point(x: int) -> Point:
    return Point(x)


@task()
def later_point(x: int) -> Point | Call[Point]:
    return Call("trees.point", [x]) if x else Point(0)


@task()
def points(count: int) -> Group[list[Point]]:
    return Group(later_point.call(x) for x in range(count))


@task()
def kinds():
    return [type(child.result()).__name__ for child in coord.current_job().children]


def _counts(count):
    job = coord.current_job()
    for number in range(1, count + 1):
        job.progress(number, count, "rows")
    stay("counted")


counts = coord.task(_counts, name="trees.counts")
counts_in_child = coord.task(_counts, name="trees.counts_in_child", process=True)


def _wait_for(plan, gate=None):
    if gate:
        stay(gate)
    job = coord.current_job().client.enqueue(build(plan))
    record("waits", os.getpid())
    return job.result()


waits = coord.task(_wait_for, name="trees.waits")
waits_with_key = coord.task(_wait_for, name="trees.waits_with_key", lock="key")


@task()
def takes_key_and_waits(plan):
    with coord.current_job().client.lock("key"):
        return _wait_for(plan)


@task()
async def waits_async(plan):
    return await (await coord.aio.current_job().client.enqueue(build(plan))).result()
