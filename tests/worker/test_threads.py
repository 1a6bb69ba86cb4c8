import threading
from functools import partial
from queue import SimpleQueue

from coord.worker.threads import Threads


def test_no_work_waits_for_other_work_to_end():
    threads, passed = Threads(), SimpleQueue()
    for size in (1, 20, 5, 40):
        everyone = threading.Barrier(size)
        threads.submit(*[partial(lambda barrier: passed.put(barrier.wait(30)), everyone)] * size)
        assert sorted(passed.get(timeout=30) for _ in range(size)) == list(range(size))
