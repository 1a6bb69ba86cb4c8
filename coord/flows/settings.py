"""An operator's settings: live limits, queues, tenants and servers."""

import logging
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
    if (yield from ask(DurableOp(*ops.set_limit(name, -1 if limit is None else checks.count(limit, "limit", 0))))):
        logging.getLogger("coord").warning(
            "the limit is on semaphore %r, which is not in use; the rate of that name, which is, takes its limit from "
            "set_rate, `coord rate` or [rates]",
            semaphore,
        )


def _changes(paused: bool | None, **counts: int | None) -> dict[str, object]:
    changes: dict[str, object] = {name: checks.count(it, name, 0) for name, it in counts.items() if it is not None}
    return changes if paused is None else changes | {"paused": checks.flag(paused, "paused")}


def set_tenant(tenant: str, weight: float | None, maximum: int | None, paused: bool | None) -> Flow[None]:
    changes = _changes(paused, maximum=maximum)
    if weight is not None:
        changes["weight"] = checks.share(weight, "weight")
    yield from ask(DurableOp(*ops.set_tenant(checks.name(tenant, "a tenant's name"), changes)))


def set_queue(
    queue: str, maximum: int | None, servers: Iterable[str] | None, paused: bool | None, max_waiting: int | None
) -> Flow[None]:
    changes = _changes(paused, maximum=maximum, max_waiting=max_waiting)
    if isinstance(servers, str):
        raise TypeError(f"servers must be a list of names, such as [{servers!r}]")
    if servers is not None:
        changes["servers"] = name_set(dict.fromkeys(checks.name(name, "a server's name") for name in servers))
    yield from ask(DurableOp(*ops.set_queue(checks.name(queue, "a queue's name"), changes)))


def set_server(server: str, max_jobs: int | None) -> Flow[None]:
    maximum = -1 if max_jobs is None else checks.count(max_jobs, "max_jobs", 0)
    yield from ask(DurableOp(*ops.set_server(checks.name(server, "a server's name"), maximum)))
