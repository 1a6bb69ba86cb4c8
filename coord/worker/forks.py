"""A process that a job forks, as `multiprocessing` may, is a copy of a worker that must not act as one."""

import os
import signal
import sys
import threading
import traceback

STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT)


def prepare() -> None:
    """Call it once this process has its handlers for `STOP_SIGNALS`. Its forks get Python's own back."""
    ours = {number: signal.getsignal(number) for number in STOP_SIGNALS}
    forking = threading.local()

    def block() -> None:
        """A signal that comes before the fork has its handlers waits for them."""
        forking.mask = signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)

    def unblock() -> None:
        signal.pthread_sigmask(signal.SIG_SETMASK, forking.mask)

    def start_fork() -> None:
        signal.set_wakeup_fd(-1)
        for number, handler in ours.items():
            if signal.getsignal(number) is handler:
                signal.signal(number, signal.default_int_handler if number == signal.SIGINT else signal.SIG_DFL)
        unblock()

    os.register_at_fork(before=block, after_in_parent=unblock, after_in_child=start_fork)


def exit_unless(pid: int) -> None:
    """In a `finally` around a job's function. A fork that leaves it ends as a script would, and runs no further job."""
    if os.getpid() == pid:
        return
    error, status = sys.exception(), 1
    try:
        code = error.code if isinstance(error, SystemExit) else error
        if isinstance(code, int | None):
            status = (code or 0) % 256
        else:
            traceback.print_exception(error)
        sys.stdout.flush()
    finally:
        os._exit(status)
