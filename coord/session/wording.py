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


def _holder(holder: Any) -> str:
    process = f"pid {holder.pid} on {text(holder.host)}" if holder.pid else ""
    if holder.task:
        return f"job {text(holder.id[1:])!r}" + (f" ({process})" if process else "")
    return f"a detached hold taken by {process}" if holder.detached else process or "a process whose lease has ended"


def busy(reply: Any) -> Busy:
    what = resources.describe(reply.name)
    who = ", ".join(
        f"held by {_holder(it)} for {span((reply.now - it.token) / 1e6)}" if it.token else f"reserved for {_holder(it)}"
        for it in reply.holders
    )
    if resources.kind(reply.name) == "lock":
        message = f"{what} is {who or 'being handed over'}"
    elif reply.paused:
        message = f"{what} is paused"
    else:
        message = f"{what} is at {reply.used:,} of {reply.limit:,}" + (f", {who}" if who else "")
    if reply.waiting:
        message += f"; {reply.waiting:,} waiting"
    if reply.retry_after is False:
        return Busy(message)
    return Busy(f"{message}; retry in {span(reply.retry_after / 1e6)}", reply.retry_after / 1e6)


def deadlock(path: list[Any]) -> Deadlock:
    """Each step is a lock and its holder, or a semaphore and one of its holders, all of whom are stuck."""
    steps = []
    for step in path:
        part = "a permit of which is " if resources.kind(step.name) == "semaphore" else ""
        steps.append(f"{resources.describe(step.name)}, {part}held by {_holder(step.holder)}")
    chain = ", which waits for ".join(steps)
    return Deadlock(f"this owner waits for {chain}, which is this owner or cannot go on without it")
