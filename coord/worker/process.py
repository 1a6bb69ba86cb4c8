"""A worker process, as its supervisor starts it."""

import asyncio
import logging
import os
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from contextvars import Context
from typing import Any

from coord.checks import text
from coord.errors import ConfigError
from coord.session.stats import ClientStats, Histogram
from coord.worker import forks, loader, spawn
from coord.worker.loader import AnyTask
from coord.worker.logs import log
from coord.worker.loop import Worker
from coord.worker.options import Options
from coord.worker.spawn import Channel

CANNOT_START, LEFT_JOBS = 78, 75  # exit statuses


def _histogram(histogram: Histogram) -> list[Any]:
    return [list(histogram.counts), histogram.total]


def _report(worker: Worker) -> dict[str, Any]:
    slots, session = worker.slots, worker.slots.session
    clients: list[ClientStats] = [session.stats, worker.environment.stats]
    with session.mutex:
        running = [run for run in slots.runs.values() if not run.over]
        return {
            "ready": session.lease is not None and not session.troubles and not worker.draining,
            "running": len(running),
            "overdue": sum(run.stop is not None for run in running),
            "lease_losses": sum(stats.lease_losses for stats in clients),
            "redis_errors": sum(stats.redis_errors for stats in clients),
            "queues": {
                text(name): {
                    "outcomes": {outcome.decode(): count for outcome, count in stats.outcomes.items()},
                    "run": _histogram(stats.run),
                    "wait": _histogram(stats.wait),
                }
                for name, stats in slots.stats.queues.items()
            },
        }


def _obey(channel: Channel, worker: Worker, loop: asyncio.AbstractEventLoop) -> None:
    """In a thread, so that a scrape is answered while a job blocks the loop."""
    with suppress(EOFError, RuntimeError):
        while order := channel.receive():
            if order == "report":
                channel.send(["report", _report(worker)])
            else:
                loop.call_soon_threadsafe(worker.hurry if order == "hurry" else worker.drain)


async def _work(
    channel: Channel,
    options: Options,
    tasks: dict[bytes, AnyTask],
    new_context: Callable[[], Context],
    supervisor_socket: int,
) -> None:
    loop = asyncio.get_running_loop()
    worker = Worker(options, tasks, new_context, supervisor_socket)
    for stop in forks.STOP_SIGNALS:
        loop.add_signal_handler(stop, worker.drain)
    forks.prepare()
    threading.Thread(target=_obey, args=(channel, worker, loop), name="coord-orders", daemon=True).start()

    async def work() -> None:
        maximums, names = await worker.open(), sorted({task.name for task in tasks.values()})
        channel.send(["started", [*maximums, names, worker.client._driver.link.append_only]])
        await worker.serve()

    working, out_of_time = asyncio.create_task(work()), asyncio.create_task(worker.out_of_time.wait())
    await asyncio.wait([working, out_of_time], return_when=asyncio.FIRST_COMPLETED)
    if working.done():
        await working
    working.cancel()
    # Threads cannot be stopped. Their jobs stay taken until this process has gone; the supervisor returns them.
    if worker.slots.runs or not await worker.close():
        logging.shutdown()
        with suppress(Exception):
            sys.stdout.flush()
        os._exit(LEFT_JOBS)


def main() -> None:
    channel, options, (supervisor_socket,) = spawn.attach()
    try:
        # A loop made by hand, because `asyncio.run` would stop jobs at exit and report them as failed.
        tasks, loop = loader.load(options.modules), asyncio.new_event_loop()
        new_context = loader.run_start_hooks(loop)
        loop.run_until_complete(_work(channel, options, tasks, new_context, supervisor_socket))
    except ConfigError as error:
        channel.send(["refused", str(error)])
        sys.exit(CANNOT_START)
    except BaseException:
        log.exception("the worker failed")
        os._exit(1)  # closing its lease would free the keys of jobs that still run


if __name__ == "__main__":
    main()
