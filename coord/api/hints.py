"""Clear errors for the commonest hints. Type checkers do not see these methods, so they still flag the hints."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, NoReturn

HINTS = {
    "timeout": "make the request with wait= to limit the wait, or max_hold= to limit the hold",
    "blocking": "make the request with wait=0 for one that does not wait",
    "blocking_timeout": "make the request with wait=",
    "wait": "pass it when you make the request, as in client.lock(key, wait=5).acquire()",
}


def refuse(options: Mapping[str, object]) -> NoReturn:
    name = next(iter(options))
    raise TypeError(f"there is no {name}= here" + (f": {HINTS[name]}" if name in HINTS else ""))


class ForThreads:
    if not TYPE_CHECKING:

        def __aenter__(self, *_):
            raise TypeError("this comes from coord.Client, so use `with`; `async with` needs a coord.aio.Client")

        __aexit__ = __aenter__


class ForAsyncio:
    if not TYPE_CHECKING:

        def __enter__(self, *_):
            raise TypeError("this comes from coord.aio.Client, so use `async with`")

        __exit__ = __enter__
