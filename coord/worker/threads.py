"""Threads for `def` tasks: as many as have ever been busy at once."""

import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from contextvars import copy_context
from queue import Empty, SimpleQueue

from coord.flows.running import Run
from coord.mailbox import Mailbox
from coord.transport.gamble import Gamble
from coord.worker.attempt import Verdict
from coord.worker.loader import AnyTask

Way = Callable[[AnyTask, Run], Verdict]
LINGER = 300e-6


class Threads:
    """Unlike `ThreadPoolExecutor`, it makes no futures, and does not keep the process from exiting."""

    def __init__(self, finish: Callable[[Run, Verdict], None]) -> None:
        self._finish, self._context = finish, copy_context()
        self._jobs: deque[tuple[Way, AnyTask, Run]] = deque()
        self._calls: SimpleQueue[None] = SimpleQueue()  # each wakes an idle thread
        self._idle: list[None] = []
        self._emptied: Mailbox[None] = Mailbox()
        self._waiting = Gamble()

    def add(self, way: Way, task: AnyTask, run: Run) -> None:
        self._jobs.append((way, task, run))

    def start(self) -> None:
        """Gives each job that was added a thread.

        One thread first gets a moment to run them all. Waking more takes longer than short jobs do, and those
        that end in time are reported together, without waking the loop.
        """
        if self._jobs and self._waiting.worth_it():
            self._emptied = Mailbox()
            self._wake(1)
            with suppress(Empty):
                self._emptied.get(LINGER)
                self._waiting.settle(True)
                return
            self._waiting.settle(False)
        self._wake(len(self._jobs))

    def _wake(self, count: int) -> None:
        for _ in range(count - self._calls.qsize()):
            if self._idle:
                self._idle.pop()
                self._calls.put(None)
            else:
                threading.Thread(target=self._serve, name="coord-job", daemon=True).start()

    def _serve(self) -> None:
        while True:
            emptied = self._emptied
            while self._run_next():
                pass
            self._idle.append(None)
            emptied.put(None)
            self._calls.get()

    def _run_next(self) -> bool:
        try:
            way, task, run = self._jobs.popleft()
        except IndexError:
            return False
        self._finish(run, self._context.copy().run(way, task, run))
        return True
