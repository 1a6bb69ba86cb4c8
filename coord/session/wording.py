"""Text for people: the engine's reasons as sentences, and users' names made safe to show."""

from typing import Any

from coord import resources
from coord.checks import text
from coord.errors import Busy, Deadlock


def printable(value: object) -> str:
    """One line that cannot move a cursor, change colours, reorder its surroundings or fail to encode."""
    line = str(value)
    return line if line.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in line)


def span(seconds: float) -> str:
    for unit, size in (("d", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{max(seconds, 0):.1f} s"


def _holder(row: list[Any]) -> str:
    ticket, host, pid, _, _, _, detached, task, _ = row
    process = f"pid {pid} on {text(host)}" if pid else ""
    if task:
        return f"job {text(ticket[1:])!r}" + (f" ({process})" if process else "")
    return f"a detached hold taken by {process}" if detached else process or "a process whose lease has ended"


def busy(reply: list[Any]) -> Busy:
    name, used, limit, waiting, holders, retry_after, now = reply
    what = resources.describe(name)
    who = ", ".join(
        f"held by {_holder(row)} for {span((now - row[3]) / 1e6)}" if row[3] else f"reserved for {_holder(row)}"
        for row in holders
    )
    if name.startswith(b"l"):
        message = f"{what} is {who or 'being handed over'}"
    else:
        message = f"{what} is at {used:,} of {limit:,}" + (f", {who}" if who else "")
    if waiting:
        message += f"; {waiting:,} waiting"
    if retry_after < 0:
        return Busy(message)
    return Busy(f"{message}; retry in {span(retry_after / 1e6)}", retry_after / 1e6)


def deadlock(path: list[list[Any]]) -> Deadlock:
    """Each step is a lock and its holder, or a semaphore and one of its holders, all of whom are stuck."""
    steps = ", which waits for ".join(
        f"{resources.describe(name)}, {'a permit of which is ' if name.startswith(b's') else ''}held by {_holder(row)}"
        for name, row in path
    )
    return Deadlock(f"this owner waits for {steps}, which is this owner or cannot go on without it")
