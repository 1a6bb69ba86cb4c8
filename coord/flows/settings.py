"""An operator's settings: live limits, queues and servers."""

from collections.abc import Iterable

from coord import checks
from coord.checks import text
from coord.protocol import ops
from coord.session.steps import DurableOp, Flow, ask

_END = b"\xfe"


def name_set(names: Iterable[bytes]) -> bytes:
    """The engine's form of a set of names, which it can search without unpacking."""
    joined = _END.join(names)
    return joined and _END + joined + _END


def names_in(packed: bytes) -> tuple[str, ...]:
    return tuple(text(name) for name in packed.split(_END) if name)


def set_limit(semaphore: str, limit: int | None) -> Flow[None]:
    name = b"s" + checks.name(semaphore, "a semaphore's name")
    yield from ask(DurableOp(*ops.set_limit(name, -1 if limit is None else checks.count(limit, "limit", 0))))


def set_queue(queue: str, maximum: int | None, servers: Iterable[str] | None, paused: bool | None) -> Flow[None]:
    changes: dict[str, object] = {}
    if maximum is not None:
        changes["maximum"] = checks.count(maximum, "maximum", 0)
    if isinstance(servers, str):
        raise TypeError(f"servers must be a list of names, such as [{servers!r}]")
    if servers is not None:
        changes["servers"] = name_set(dict.fromkeys(checks.name(name, "a server's name") for name in servers))
    if paused is not None:
        if not isinstance(paused, bool):
            raise TypeError(f"paused must be True or False, not {paused!r}")
        changes["paused"] = paused
    yield from ask(DurableOp(*ops.set_queue(checks.name(queue, "a queue's name"), changes)))


def set_server(server: str, max_jobs: int | None) -> Flow[None]:
    maximum = -1 if max_jobs is None else checks.count(max_jobs, "max_jobs", 0)
    yield from ask(DurableOp(*ops.set_server(checks.name(server, "a server's name"), maximum)))
