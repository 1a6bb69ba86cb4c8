"""Tasks that settle a rate, in each of the ways in which a job can run."""

import os
import time

import coord
import coord.aio

TOKENS = [coord.Rate("tokens", 100, per=600, weight="{estimate}"), coord.Rate("tokens", 900, 1200, "{estimate}")]


def _settle(estimate, cost):
    coord.current_job().settle("tokens", cost)


async def _settle_async(estimate, cost):
    await coord.aio.current_job().settle("tokens", cost)


in_thread = coord.task(_settle, name="rated.in_thread", needs=TOKENS)
on_loop = coord.task(_settle_async, name="rated.on_loop", needs=TOKENS)
in_child = coord.task(_settle, name="rated.in_child", needs=TOKENS, process=True)
on_childs_loop = coord.task(_settle_async, name="rated.on_childs_loop", needs=TOKENS, process=True)
KINDS = [in_thread, on_loop, in_child, on_childs_loop]


@coord.task(needs=TOKENS, process=True, max_deliveries=1)
def then(estimate, cost, what):
    _settle(estimate, cost)
    if what == "again":
        _settle(estimate, 0)
    if what == "die":
        os._exit(1)


@coord.task(needs=TOKENS, timeout=0.5)
def then_hang(estimate, cost):
    _settle(estimate, cost)
    time.sleep(60)


@coord.task(needs=[coord.Rate("shared", 200, per=0.1, weight="{estimate}")], tenant="{tenant}")
async def for_tenant(tenant, estimate, cost):
    job = coord.aio.current_job()
    await job.settle("shared", cost)
    return job.token
