"""An operator's settings: live limits, queues and servers."""

from collections.abc import Iterable

from coord import checks
from coord.checks import text
from coord.session.steps import DurableOp, Flow, Op, ask

_END = b"\xfe"


def name_set(names: Iterable[bytes]) -> bytes:
    """The engine's form of a set of names, which it can search without unpacking."""
    joined = _END.join(names)
    return joined and _END + joined + _END


def names_in(packed: bytes) -> tuple[str, ...]:
    return tuple(text(name) for name in packed.split(_END) if name)


def set_limit(semaphore: str, limit: int | None) -> Flow[None]:
    name = b"s" + checks.name(semaphore, "a semaphore's name")
    yield from ask(DurableOp(b"set", b"limit", name, -1 if limit is None else checks.count(limit, "limit", 0)))
    for where in (b"clients", b"jobs", b"turns"):
        after = b""
        while after := (yield from ask(Op(b"set", b"review", name, where, after))):
            pass


def set_queue(queue: str, maximum: int | None, servers: Iterable[str] | None, paused: bool | None) -> Flow[None]:
    if isinstance(servers, str):
        raise TypeError(f"servers must be a list of names, such as [{servers!r}]")
    if paused is not None and not isinstance(paused, bool):
        raise TypeError(f"paused must be True or False, not {paused!r}")
    changes = (
        maximum is not None and checks.count(maximum, "maximum", 0),
        servers is not None and name_set(dict.fromkeys(checks.name(name, "a server's name") for name in servers)),
        paused is not None and int(paused),
    )
    yield from ask(DurableOp(b"set", b"queue", checks.name(queue, "a queue's name"), *changes))


def set_server(server: str, max_jobs: int | None) -> Flow[None]:
    maximum = -1 if max_jobs is None else checks.count(max_jobs, "max_jobs", 0)
    yield from ask(DurableOp(b"set", b"server", checks.name(server, "a server's name"), maximum))
