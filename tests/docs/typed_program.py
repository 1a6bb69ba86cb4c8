"""A user's program over the whole interface. It is type-checked against the wheel, and never run.

Strict mypy reports an unused `type: ignore`, so each one here asserts that a mistake is flagged.
"""

from collections.abc import AsyncIterator, Iterator
from datetime import UTC, datetime, timedelta
from typing import Any, assert_type

import redis

import coord
import coord.testing

client = coord.Client(
    "redis://localhost:6379/0", namespace="default", lease=15, unavailable_after=timedelta(seconds=10)
)
aclient = coord.aio.Client(redis.Redis(decode_responses=True))


@coord.task(queue="reports", lock="customer:{customer_id}", retries=3)
def build_report(customer_id: int) -> str:
    job = coord.current_job()
    assert_type((job.id, job.attempt, job.server, job.token), tuple[str, int, str, int])
    assert_type((job.scheduled_for, job.meta, job.client), tuple[datetime, dict[str, Any], coord.Client])
    assert_type((job.task, job.queue), tuple[str, str])
    job.check()
    job.lock("k", wait=0)
    raise coord.Postpone(30)


@coord.task(
    name="fetch",
    lock=["a", "b"],
    needs=[coord.Lock("c"), coord.Semaphore("d", limit=3), coord.Rate("e", 500, per=60)],
    retry_on=(OSError, KeyError),
    backoff=lambda failures: 2.0**failures,
    max_deliveries=3,
    process=False,
    timeout=timedelta(minutes=1),
    ordered=True,
    keep_result=600,
    keep_failed=timedelta(days=30),
)
async def fetch(url: str, *, pages: int = 1) -> list[bytes]:
    job = coord.aio.current_job()
    assert_type(job.client, coord.aio.Client)
    await job.limit("writer")
    return []


@coord.task(cron="0 9 * * *", tz="Europe/Oslo")
def morning() -> None: ...


@coord.task
def bare(number: float) -> float:
    return number


@coord.on_worker_start
def connect() -> None: ...


@coord.around_job
def traced(job: coord.CurrentJob) -> Iterator[None]:
    yield


@coord.around_job
async def async_traced() -> AsyncIterator[None]:
    yield


@client.lock("invoice:{id}")
def bill(id: int) -> str:
    return ""


@aclient.semaphore("exports", limit=5)
async def export(id: int) -> bytes:
    return b""


def locks() -> int:
    assert_type(client.ping(), bool)
    assert_type(bill(1), str)
    hold = client.lock("k", wait=0).acquire()
    assert_type((hold, hold.token, hold.lost, hold.wait_lost(1)), tuple[coord.Hold, int, bool, bool])
    hold.check()
    hold.on_lost(lambda: print("lost"))
    hold.extend(60)
    hold.release()
    assert_type(client.lock("a", "b", shared=True, reentrant=True, max_hold=60).locked(), bool)
    ticket = client.lock("k").acquire_detached(ttl=300)
    client.extend(str(ticket), ttl=300)
    assert_type(client.release(str(ticket)), bool)
    client.set_limit("llm", 8)
    client.set_limit("llm", None)
    with client.scope() as run, client.rate("llm", 500, per=60, weight=1):
        run.limit("writer", limit=2)
        run.release("writer")
        run.lock("orders/item:7", wait=0)
    with client.hold(coord.Semaphore("tenant:7", limit=3), coord.Rate("llm", 500, per=60), wait=5) as both:
        assert_type(both, coord.Hold)
    with client.semaphore("exports", limit=5, weight=2, wait=10) as hold:
        return hold.token  # a block swallows no exception, so no other return is needed


def jobs() -> None:
    job = client.enqueue(build_report.call(42), at=datetime.now(UTC), id="report-42", priority=1, meta={"a": 1})
    assert_type(job, coord.Job[str])
    assert_type((job.id, job.created, job.cancel(), job.retry()), tuple[str, bool, bool, bool])
    assert_type((job.status(), job.result(timeout=10)), tuple[coord.JobStatus, str])
    assert_type(client.enqueue(fetch.call("u", pages=2), delay=5, queue="q").result(), list[bytes])
    assert_type(client.enqueue(bare.call(1)).result(), float)
    assert_type(client.enqueue_many(build_report.call(i).options(id=str(i)) for i in range(3)), list[coord.Job[str]])
    assert_type(client.enqueue(coord.Call("reports.build_report", args=[42], queue="reports")), coord.Job[Any])
    assert_type(client.job("id"), coord.Job[Any])
    assert_type(client.jobs(status="failed", queue="reports"), list[coord.Job[Any]])
    assert_type(build_report(1), str)
    client.set_queue("imports", maximum=3, servers=["A"], paused=False)
    client.set_server("A", max_jobs=4)
    snapshot = client.snapshot()
    assert_type((snapshot.queues[0].running, snapshot.servers[0].name), tuple[int, str])
    assert_type(snapshot.resources[0].holders[0].token, int | None)
    assert_type(coord.testing.run_jobs(client), int)
    with coord.Client() as other:
        assert_type(other, coord.Client)
    client.close()


async def with_asyncio() -> None:
    assert_type(await export(1), bytes)
    assert_type(await fetch("u"), list[bytes])
    async with coord.aio.Client() as own, own.lock("k") as hold, own.scope() as run:
        assert_type((hold, await hold.wait_lost(1), await own.ping()), tuple[coord.aio.Hold, bool, bool])
        await hold.extend(60)
        await run.limit("writer")
        await run.release("writer")
    await (await aclient.rate("llm", 5).acquire()).release()
    assert_type(await aclient.release(str(await aclient.lock("k").acquire_detached(ttl=5))), bool)
    job = await aclient.enqueue(fetch.call("u"))
    assert_type((await job.result(), await job.status()), tuple[list[bytes], coord.JobStatus])
    assert_type(await aclient.enqueue_many([build_report.call(1)]), list[coord.aio.Job[str]])
    assert_type(await aclient.snapshot(), coord.Snapshot)


def errors(busy: coord.Busy, down: coord.Unavailable, failed: coord.JobFailed) -> list[type[coord.Error]]:
    assert_type((busy.retry_after, down.job_id, failed.traceback), tuple[float | None, str | None, str])
    return [coord.LeaseLost, coord.Deadlock, coord.Closed, coord.JobNotFound, coord.ConfigError]


def mistakes() -> None:
    build_report.call("42")  # type: ignore[arg-type]
    build_report.call()  # type: ignore[call-arg]
    fetch.call("u", page=2)  # type: ignore[call-arg]
    bare.call(None)  # type: ignore[arg-type]
    bill("1")  # type: ignore[arg-type]
    client.enqueue(build_report)  # type: ignore[arg-type]
    client.enqueue(build_report.call(1), at="noon")  # type: ignore[arg-type]
    client.enqueue(build_report.call(1), countdown=1)  # type: ignore[call-arg]
    client.lock("k", timeout=5)  # type: ignore[arg-type]
    coord.task(retries="3")  # type: ignore[call-overload]
    coord.Clint()  # type: ignore[attr-defined]
    aclient.ping()  # type: ignore[unused-coroutine]


@coord.task
def chained(n: int) -> str | coord.Call[str]:
    return chained.call(n - 1) if n else "end"


@coord.task
async def fanned(n: int) -> coord.Group[list[str]] | None:
    async for child in coord.aio.current_job().children:
        await child.result()
    return coord.Group(chained.call(i) for i in range(n)) if n else None


@coord.task
def joined() -> coord.Group[float]:
    coord.current_job().progress(len(coord.current_job().children), 10, "rows")
    return coord.Group([fanned.call(1), chained.call(1)], then=bare.call(1), otherwise=chained.call(0))


def trees() -> None:
    assert_type(client.enqueue(chained.call(3)).result(), str)
    assert_type(client.enqueue(fanned.call(3)).result(), list[str] | None)
    assert_type(client.enqueue(joined.call()).result(), float)
    assert_type(client.enqueue(coord.Group([joined.call()])).result(), list[float])
