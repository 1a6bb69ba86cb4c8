"""Failures of a connection or a call, as the threads under a client see them."""

from coord.errors import Unsuitable

_PASSING = (
    *"ASK BUSY CLUSTERDOWN LATE LOADING MASTERDOWN MISCONF MOVED NOREPLICAS OOM READONLY TRYAGAIN UNBLOCKED".split(),
    "ERR WAIT cannot be used with replica",  # the primary was demoted just after the write
)


class Fault(Exception):
    """Something that may work when it is tried again."""


class Stale(Fault):
    """Redis does not know the lease, or wants its client to check in."""


def refusal(reply: object) -> Exception:
    message = str(reply)
    if message.startswith("STALE"):
        return Stale(message.removeprefix("STALE "))
    if message.startswith(_PASSING):
        return Fault(message)
    return Unsuitable(f"Redis refused a command: {message}")
