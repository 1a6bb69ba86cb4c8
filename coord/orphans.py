"""Child processes that die with their parent, and take their own process group with them.

The two hold a pair of exit sockets, on which each can see that the other has gone.
"""

import fcntl
import os
import signal
import socket
import threading
from contextlib import suppress

from coord.transport.wire import inherited


def exit_sockets() -> tuple[socket.socket, socket.socket]:
    """The parent's end, which it keeps open, and the child's, which it passes on and closes."""
    ends = socket.socketpair()
    inherited.add(ends[0])
    return ends


def kill_group(leader: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, signal.SIGKILL)


def die_with_parent(fd: int) -> None:
    """In a child that leads its own process group. `fd` is its exit socket."""
    os.set_inheritable(fd, False)
    if hasattr(fcntl, "F_SETSIG"):  # Linux: the kernel sends the signal, even if C code holds the GIL
        fcntl.fcntl(fd, fcntl.F_SETOWN, -os.getpid())
        fcntl.fcntl(fd, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(fd, fcntl.F_SETFL, fcntl.fcntl(fd, fcntl.F_GETFL) | os.O_ASYNC)

    def watch() -> None:
        os.read(fd, 1)
        kill_group(os.getpid())

    threading.Thread(target=watch, name="coord-parent", daemon=True).start()
