"""A command that runs while a hold lasts, in a process group of its own, under `_guard`."""

import errno
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue

import coord
from coord import orphans, signals
from coord.cli._common import Failure

ENDING = (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM)
PASSED_ON = (*ENDING, signal.SIGUSR1, signal.SIGUSR2, signal.SIGALRM, signal.SIGWINCH, signal.SIGTSTP)


def _pass_terminal(owner: int, heir: int) -> bool:
    """Between process groups. False if `owner` is not in the foreground of a terminal."""
    blocked = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTTOU])
    try:
        with suppress(OSError), open("/dev/tty", "rb", buffering=0) as terminal:
            if os.tcgetpgrp(terminal.fileno()) == owner:
                os.tcsetpgrp(terminal.fileno(), heir)
                return True
        return False
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, blocked)


class Command:
    def __init__(self, words: Sequence[str], hold: coord.Hold, grace: float, **variables: str) -> None:
        self._words, self._hold, self._grace = words, hold, grace
        self._events: SimpleQueue[tuple[str, int]] = SimpleQueue()
        self._leader, self._variables = 0, variables | {"COORD_TOKEN": str(hold.token)}

    def run(self) -> int:
        """The exit status, or minus a signal. If the hold is lost, nothing is left running."""
        for number in signals.heeded(PASSED_ON):
            signal.signal(number, lambda number, _: self._events.put(("signal", number)))
        self._hold.on_lost(lambda: self._events.put(("lost", 0)))
        line, other = orphans.exit_sockets()
        other.set_inheritable(True)
        with other:
            guard = subprocess.Popen(
                [sys.executable, "-I", "-S", Path(__file__).with_name("_guard.py"), str(other.fileno()), *self._words],
                env=os.environ | self._variables,
                close_fds=False,  # the command gets what the shell opened for it
                process_group=0,
            )
        reports = line.makefile("rb")
        try:
            started = int(reports.readline() or -errno.ECHILD)
            if started < 0:
                raise Failure(
                    f"cannot run {self._words[0]!r}: {os.strerror(-started)}", 126 + (-started == errno.ENOENT)
                )
            self._leader = started
            threading.Thread(target=self._listen, args=(reports,), daemon=True).start()
            status = self._attend()
            if not self._hold.lost:
                with suppress(OSError):
                    line.sendall(b"\n")
            return status
        finally:
            with suppress(OSError):
                line.shutdown(socket.SHUT_WR)
            guard.wait()
            _pass_terminal(self._leader, os.getpgrp())

    def _listen(self, reports: Iterable[bytes]) -> None:
        with suppress(OSError):
            for report in reports:
                self._events.put(("status", int(report)))
        self._events.put(("unguarded", 0))

    def _signal(self, number: int) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._leader, number)

    def _attend(self) -> int:
        while True:
            event, value = signals.next_event(self._events)
            if event == "signal":
                self._signal(value)
                if value in ENDING:
                    self._signal(signal.SIGCONT)  # a stopped process cannot act on it
            elif event == "unguarded":
                self._signal(signal.SIGKILL)
                return -signal.SIGKILL
            elif event == "lost":
                self._stop()
                return -signal.SIGTERM
            elif os.WIFSTOPPED(value):
                self._stopped(os.WSTOPSIG(value))
            else:
                return os.waitstatus_to_exitcode(value)

    def _stop(self) -> None:
        self._signal(signal.SIGTERM)
        deadline = time.monotonic() + self._grace
        with suppress(Empty):
            while signals.next_event(self._events, deadline)[0] != "status":
                pass

    def _stopped(self, cause: int) -> None:
        """The command gets the terminal only once it asks, so that the rest of a pipeline can keep it."""
        if cause == signal.SIGSTOP:
            return  # whoever sent it will continue it, and the hold is renewed meanwhile
        if cause == signal.SIGTSTP or not _pass_terminal(os.getpgrp(), self._leader):
            # To the shell this job is stopped only once its own process group is.
            had_terminal = _pass_terminal(self._leader, os.getpgrp())
            handler = signal.signal(signal.SIGTSTP, signal.SIG_DFL)
            if had_terminal:
                os.killpg(os.getpgrp(), cause)
            else:
                signal.raise_signal(cause)
            signal.signal(signal.SIGTSTP, handler)
        if not self._hold.lost:
            self._signal(signal.SIGCONT)
