"""A queue that signal handlers can put to, and whose timeout holds.

`queue.Queue` takes a lock, which a handler could wait for in the thread that has it. On Python 3.11,
`SimpleQueue.get` waits for ever if its timeout passes while it handles a signal or waits for the processor.
"""

import threading
import time
from collections import deque
from contextlib import suppress
from queue import Empty

from coord.signals import NAP


class Mailbox[T]:
    def __init__(self) -> None:
        self._items: deque[T] = deque()
        self._bell = threading.Lock()
        self._bell.acquire()

    def put(self, item: T) -> None:
        self._items.append(item)
        with suppress(RuntimeError):  # it has been rung already
            self._bell.release()

    def get(self, timeout: float | None = None) -> T:
        deadline = float("inf") if timeout is None else time.monotonic() + timeout
        while True:
            if self._items:
                with suppress(IndexError):  # another reader has taken it
                    return self._items.popleft()
            if (left := deadline - time.monotonic()) <= 0:
                raise Empty
            self._bell.acquire(timeout=min(left, NAP))
