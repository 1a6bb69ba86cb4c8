"""The recipe's task, with the stand-in's period. The workers import this module."""

import os

import coord
import coord.aio
from bench.rates.load import PERIOD, PORT, REQUESTS, TOKENS, Prompt, send

SECONDS = int(os.environ[PERIOD])
PER = SECONDS * 60.5 / 60
NEEDS = [coord.Rate("requests", REQUESTS * SECONDS, PER), coord.Rate("tokens", TOKENS * SECONDS, PER, "{estimate}")]


class Throttled(Exception):
    pass


@coord.task(needs=NEEDS, tenant="{tenant}", retries=20, retry_on=Throttled, backoff=0)
async def ask(number: int, tenant: str, estimate: int, cost: int) -> None:
    job = coord.aio.current_job()
    reply = await send(int(os.environ[PORT]), Prompt(number, tenant, estimate, cost), job.token / 1e6)
    if "retry_after" in reply:
        await job.client.pause_rate("requests", reply["retry_after"])
        await job.settle("tokens", 0)
        raise Throttled
    await job.settle("tokens", reply["tokens"])
