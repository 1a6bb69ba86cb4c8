"""What the engine answers. A table with named fields arrives as an object that has them as attributes."""

from collections.abc import Callable, Iterable
from functools import partial
from types import SimpleNamespace
from typing import Any, NamedTuple

import msgpack


class Fields(SimpleNamespace):
    pass


def _fields(pairs: Iterable[tuple[bytes, Any]]) -> Fields:
    return Fields(**{name.decode(): value for name, value in pairs})


unpack: Callable[[bytes], Any] = partial(msgpack.unpackb, raw=True, object_pairs_hook=_fields)


class Delivery(NamedTuple):
    """A job as a worker gets it. There is one for every job, so it travels as a list; see scheduler/claims.lua."""

    id: bytes
    token: int
    queue: bytes
    task: bytes
    tenant: bytes = b""
    spec: bytes = b""
    body: Any = b""  # bytes, or where a large one is
    rank: int = 0
    due: int = 0
    created: int = 0
    attempt: int = 1
    failures: int = 0
    deaths: int = 0
    unrouted: bool = False  # it was enqueued by name, and has yet to be told where it belongs
    parent: bytes = b""
    tree: bytes = b""  # for a join or an `otherwise`: the id of the group before it, and its size
    children: int = 0
    expires: bool = False  # it had a time by which to start
