"""Tasks of tenants, under each kind of limit."""

import asyncio

import coord
import coord.aio
from tests.worker.tasks import _gated_async, record

POOL, API = coord.Semaphore("pool", 2), coord.Rate("api", 2, per=0.04)


async def _work(org, seconds=0.0, key=None):
    await asyncio.sleep(seconds)
    return coord.aio.current_job().token


work = coord.task(_work, name="work", tenant="{org}")
keyed = coord.task(_work, name="keyed_work", tenant="{org}", lock="key:{key}")
permitted = coord.task(_work, name="permitted", tenant="{org}", needs=[POOL])
rated = coord.task(_work, name="rated_work", tenant="{org}", needs=[API])
anybodys = coord.task(_work, name="anybodys")
wide = coord.task(_gated_async, name="wide", needs=[coord.Semaphore("wide", 20)], lock="key:{key}")


@coord.task(retries=1, backoff=0)
async def second_time(name, how):
    record("start", name)
    if coord.aio.current_job().attempt == 1:
        raise OSError if how == "retry" else coord.Postpone(0, keep_place=how == "keep_place")
