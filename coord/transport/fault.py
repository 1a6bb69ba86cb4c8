"""Failures of a connection or a call, as the threads under a client see them."""

from coord.errors import EngineError, Unsuitable
from coord.protocol import script

_PASSING = (
    *"ASK BUSY CLUSTERDOWN LOADING MASTERDOWN MISCONF MOVED NOREPLICAS OOM READONLY TRYAGAIN UNBLOCKED".split(),
    "ERR max number of clients",
    "ERR WAIT cannot be used with replica",  # the primary was demoted just after the write
)


class Fault(Exception):
    """Something that may work when it is tried again."""


class Stale(Fault):
    """The client has to open a new lease, and check in."""


class Outdated(Stale):
    """The namespace has to be migrated before a lease can be opened."""


class Rebuilding(Fault):
    """The namespace is being repaired. Each call of the client that `leads` takes that a step further."""

    def __init__(self, message: str, leads: bool) -> None:
        super().__init__(message)
        self.leads = leads


def refusal(reply: object) -> Exception:
    message = str(reply)
    if message.startswith(("STALE ", "LATE ")):
        return Stale(message.partition(" ")[2])
    if message.startswith("OUTDATED "):
        return Outdated(message.partition(" ")[2])
    if message.startswith(("REBUILD ", "REBUILDING ")):
        return Rebuilding(message.partition(" ")[2], leads=message.startswith("REBUILD "))
    if message.startswith("FORMAT "):
        return Unsuitable(
            f"the namespace has format {message.partition(' ')[2]}, which a newer coord wrote; "
            "upgrade this one, or use another namespace"
        )
    if message.startswith("ENGINE "):
        return EngineError(f"a call failed in the engine: {script.with_locations(message.removeprefix('ENGINE '))}")
    if message.startswith(_PASSING):
        return Fault(message)
    return Unsuitable(f"Redis refused a command: {message}")
