"""The trial of a fleet that calls an API which limits requests and tokens."""

import os
import subprocess
import sys
import time
from collections import defaultdict
from dataclasses import dataclass
from importlib import import_module

from bench.host import Child, forking
from bench.rates import load, peers
from bench.rates.provider import Provider, Request
from bench.trial import Meter, Run, Sample, WrongResult, clock, require, until
lazy import coord

SECONDS, PERIODS = 10, 2


def in_order(calls: list[Request]) -> float:
    """The percent of prompts that were first granted before every later one of their tenant."""
    first = {call.body["number"]: call.body for call in reversed(calls)}
    latest, kept = defaultdict(int), 0
    for body in sorted(first.values(), key=lambda body: body["granted"]):
        kept += body["number"] >= latest[body["tenant"]]
        latest[body["tenant"]] = max(latest[body["tenant"]], body["number"])
    return 100 * kept / len(first)


def _serve(url: str, number: int) -> None:
    command = [sys.executable, "-m", "coord", "worker", "bench.rates.with_coord", "--url", url]
    command += [f"--server=bench-{number}", f"--max-jobs={load.SLOTS}"]
    raise WrongResult(f"coord worker ended: {subprocess.run(command, stderr=subprocess.PIPE, text=True).stderr}")


def _start_coord(run: Run, port: int, seconds: int, prompts: list[load.Prompt]) -> list[Child]:
    os.environ |= {load.PORT: str(port), load.PERIOD: str(seconds)}
    workers = [Child(_serve, run.place.url, number) for number in range(load.WORKERS)]
    with coord.Client(run.place.url) as client:
        client.set_queue("default", paused=True)
        client.enqueue_many(import_module("bench.rates.with_coord").ask.call(*prompt) for prompt in prompts)
        until(lambda: len(client.snapshot().servers) == load.WORKERS or any(w.check() for w in workers), "the workers")
    return workers


def _start_peer(run: Run, port: int, seconds: int, prompts: list[load.Prompt]) -> list[Child]:
    taken = forking.Value("i")
    return [Child(lambda: run.loop(peers.work(run, port, seconds, prompts, taken))) for _ in range(load.WORKERS)]


@dataclass(frozen=True)
class MeteredApi:
    """A backlog that outlasts the run. The API's period stands for a minute, and its latency for half a second."""

    def __call__(self, run: Run) -> Sample:
        seconds = max(round(SECONDS * run.scale), 1)
        calls = load.TOKENS * seconds // load.MEAN_COST  # in a period, so there is about one 429 in each
        api = Provider(load.REQUESTS * seconds, load.TOKENS * seconds, seconds, seconds / 120, overload=calls * 9 // 10)
        start = _start_coord if run.library == "coord" else _start_peer
        workers = start(run, api.server_port, seconds, load.backlog((PERIODS + 2) * calls))
        with api:
            meter = Meter(run.place)
            if run.library == "coord":
                with coord.Client(run.place.url) as client:
                    client.set_queue("default", paused=False)
            until(lambda: api.log or any(worker.check() for worker in workers), "the first call")
            time.sleep(api.log[0].at + PERIODS * seconds - clock())
            sample = meter.sample(len(api.calls("served"))) | {"use": 100 * api.use(clock())}
        for worker in workers:
            worker.check()
        require(not api.calls("exceeded"), f"{len(api.calls('exceeded'))} calls exceeded the API's limits")
        return sample | {"order": in_order(api.log)}
