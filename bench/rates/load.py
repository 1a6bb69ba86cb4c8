"""What every contender is asked to send to the stand-in API, and how one call is made."""

import asyncio
import json
from random import Random
from typing import Any, NamedTuple

TENANTS, WORKERS, SLOTS = 4, 2, 16
REQUESTS, TOKENS = 100, 20_000  # the API's limits, for each second of its period
MEAN_COST = 400
PORT, PERIOD = "BENCH_API_PORT", "BENCH_API_PERIOD"  # the variables that tell coord's workers of the API


class Prompt(NamedTuple):
    number: int
    tenant: str
    estimate: int
    cost: int


def backlog(count: int) -> list[Prompt]:
    """An estimate is from one to five times the cost."""
    random = Random(1)
    costs = [random.randint(MEAN_COST // 4, 7 * MEAN_COST // 4) for _ in range(count)]
    return [Prompt(n, f"t{n % TENANTS}", round(cost * random.uniform(1, 5)), cost) for n, cost in enumerate(costs)]


async def send(port: int, prompt: Prompt, granted: float) -> dict[str, Any]:
    """The reply has `tokens`, or `retry_after`."""
    body = json.dumps({"number": prompt.number, "tenant": prompt.tenant, "reply": prompt.cost, "granted": granted})
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    writer.write(f"POST / HTTP/1.0\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode())
    response = await reader.read()
    writer.close()
    return json.loads(response.partition(b"\r\n\r\n")[2])
