"""A child process: it runs one job at a time for its worker, which may kill it at any moment."""

import asyncio
import mmap
import os
import signal
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import suppress

import coord
from coord import orphans, resources
from coord.flows.running import Run
from coord.protocol.replies import Delivery
from coord.resources import Need
from coord.session.lease import clock
from coord.worker import attempt, forks, loader, spawn
from coord.worker.children import SETTLED, TRUST
from coord.worker.environment import JobEnvironment


class ChildRun(Run):
    channel: spawn.Channel

    def send_cost(self, needs: Sequence[Need], token: int, cost: int) -> None:
        """To the worker, which remembers the grant, and outlives this process."""
        self.channel.send([SETTLED, resources.pack(needs), token, cost])


def _die_with_lease(trust: memoryview[float], working: threading.Event) -> None:
    while working.wait():
        if (left := trust[0] - clock()) > 0:
            time.sleep(left)
        elif working.is_set():
            orphans.kill_group(os.getpid())


def main() -> None:
    channel, options, (_, trust_file, supervisor_socket) = spawn.attach()
    os.set_inheritable(supervisor_socket, False)
    for stop in forks.STOP_SIGNALS:
        signal.signal(stop, lambda *_: None)  # a signal to the whole service is the worker's to handle
    forks.prepare()
    trust, working = memoryview(mmap.mmap(trust_file, TRUST.size)).cast("d"), threading.Event()
    threading.Thread(target=_die_with_lease, args=(trust, working), daemon=True).start()
    with asyncio.Runner() as runner, suppress(EOFError):
        try:
            tasks, environment = loader.load(options.modules), JobEnvironment(options.server, coord.Client())
            new_context = loader.run_start_hooks(runner.get_loop())
        except coord.ConfigError as error:
            return channel.send(str(error))
        channel.send(None)
        while row := channel.receive():
            run = ChildRun(environment, Delivery(*row))
            run.channel = channel
            working.set()
            if (task := tasks.get(run.delivery.task)) is None:
                verdict = attempt.put_off(run, "its task is no longer in the worker's modules on disk")
            elif task.is_async:
                verdict = runner.run(attempt.run_async_def(task, run), context=new_context())
            else:
                verdict = new_context().run(attempt.run_def, task, run)
            working.clear()
            with suppress(Exception):  # the job may have closed or replaced it
                sys.stdout.flush()
            channel.send(verdict)


if __name__ == "__main__":
    main()
