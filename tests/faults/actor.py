"""A client process of a run: `python -m tests.faults.actor KIND WHO SEED`. It stops at a line on its input."""

import asyncio
import os
import sys
import threading
import time
import traceback
from contextlib import suppress
from pathlib import Path
from random import Random

import redis

import coord
import coord.aio
from coord.session.lease import NEVER, clock, margin
from coord.transport import resume
from tests.faults.history import ALONE, Failed, Held, Lapsed, Pulse, Recorder
from tests.faults.workload import Workload


async def repeat(workload, step):
    try:
        while not workload.stopping:
            try:
                await step()
            except coord.EngineError:
                if not (workload.folder / "damaged").exists():
                    raise
    except Exception:
        workload.record(Failed(workload.who, traceback.format_exc()))


async def gather(workload):
    await asyncio.gather(*(repeat(workload, step) for step in workload.loops()))


def watch(workload, pulse):
    session, losses, renewed = workload.client._driver.session, 0, 0.0
    while True:
        if session.stats.lease_losses > losses:
            losses = session.stats.lease_losses
            workload.record(Lapsed(workload.who, clock()))
        if (trusted_until := session.trusted_until) < NEVER:
            renewed = trusted_until - session.term + margin(session.term)
        pulse.write(workload.last_asked, renewed)
        time.sleep(0.02)


def run_coord(kind, who, folder, seed):
    workload = Workload(kind(unavailable_after=None), who, folder, Random(seed))
    threading.Thread(target=watch, args=(workload, Pulse(folder, who)), daemon=True).start()
    runs = [gather(workload)] if workload.is_async else [repeat(workload, step) for step in workload.loops()]
    threads = [threading.Thread(target=asyncio.run, args=[run]) for run in runs]
    for thread in threads:
        thread.start()
    sys.stdin.readline()
    workload.stopping = True
    for thread in threads:
        thread.join()


def remove_the_pause():
    """Makes every server look as if an operator had resumed it."""
    resume.is_marked = lambda *_: True


def run_redis_py(who, folder):
    """redis-py's `Lock`, trusted as coord's is: until its expiry, counted from before it was asked for."""
    term, record, pulse = float(os.environ["COORD_LEASE"]), Recorder(folder, who), Pulse(folder, who)
    server = redis.Redis.from_url(os.environ["COORD_URL"])

    def camp():
        while True:
            with suppress(redis.RedisError):
                lock, asked = server.lock("coord:camp", timeout=term), clock()
                if lock.acquire(blocking=False):
                    start = clock()
                    (folder / "camper").write_text(who)
                    while (now := clock()) < asked + term - margin(term):
                        record(Held(who, round(start * 1e6), [("camp", ALONE, ALONE)], asked, start, now))
                        pulse.write(now, now)
                        time.sleep(0.02)
                pulse.write(asked, asked)
            time.sleep(0.02)

    threading.Thread(target=camp, daemon=True).start()
    sys.stdin.readline()


def main(kind, who, seed):
    folder = Path(os.environ["TEST_FOLDER"])
    if kind == "redis-py":
        return run_redis_py(who, folder)
    if kind == "no-pause":
        remove_the_pause()
    run_coord(coord.Client if kind == "threads" else coord.aio.Client, who, folder, seed)


if __name__ == "__main__":
    main(*sys.argv[1:])
