"""Threads for `def` tasks: about as many as have ever been busy at once."""

import threading
from collections import deque
from collections.abc import Callable
from queue import SimpleQueue

from coord.worker.logs import log


class Threads:
    """Starts work in order, and lets none wait for other work to end.

    Threads are woken one at a time: each wakes the next if it leaves work behind. So one thread gets through a row
    of short jobs before the next is awake, and long jobs get a thread each. Unlike `ThreadPoolExecutor`, it does not
    keep the process from exiting.
    """

    def __init__(self) -> None:
        self._mutex = threading.Lock()
        self._work: deque[Callable[[], object]] = deque()
        self._wakeups: SimpleQueue[None] = SimpleQueue()
        self._idle = 0
        self._waking = False  # a thread is on its way

    def submit(self, *work: Callable[[], object]) -> None:
        """From any thread. The work must not raise."""
        with self._mutex:
            self._work.extend(work)
            self._wake_one()

    def _wake_one(self) -> None:
        if self._waking or not self._work:
            return
        if self._idle:
            self._idle -= 1
            self._wakeups.put(None)
        else:
            try:
                threading.Thread(target=self._serve, name="coord-job", daemon=True).start()
            except RuntimeError as error:
                if threading.current_thread() is threading.main_thread():
                    raise  # there may be no thread at all; the supervisor returns the jobs
                log.error("jobs wait for a thread to be free: %s", error)
                return
        self._waking = True

    def _serve(self) -> None:
        while True:
            work = self._take(just_woken=True)
            while work:
                work()
                work = self._take(just_woken=False)
            self._wakeups.get()

    def _take(self, just_woken: bool) -> Callable[[], object] | None:
        with self._mutex:
            if just_woken:
                self._waking = False
            if not self._work:
                self._idle += 1
                return None
            work = self._work.popleft()
            self._wake_one()
            return work
