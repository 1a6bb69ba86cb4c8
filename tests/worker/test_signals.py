import signal
import threading
import time
from queue import Empty, SimpleQueue

import pytest

from coord.signals import next_event


def test_a_deadline_holds_when_it_passes_inside_a_signal_handler():
    events, timeout = SimpleQueue(), 0.1
    previous = signal.signal(signal.SIGUSR1, lambda *_: time.sleep(2 * timeout))
    interrupt = threading.Timer(timeout / 4, signal.pthread_kill, (threading.get_ident(), signal.SIGUSR1))
    rescue = threading.Timer(10, events.put, ("the deadline was forgotten",))
    try:
        interrupt.start()
        rescue.start()
        with pytest.raises(Empty):
            next_event(events, time.monotonic() + timeout)
    finally:
        rescue.cancel()
        interrupt.join()
        signal.signal(signal.SIGUSR1, previous)
