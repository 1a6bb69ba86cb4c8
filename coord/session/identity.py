"""Ids for this process, its clients, tickets and jobs. A client's id begins with its process's.

Each is drawn from the kernel when it is needed. A counter would be repeated by every copy of a snapshot.
"""

import os
from binascii import b2a_base64
from collections import OrderedDict
from collections.abc import Callable

MOST_IN_DOUBT = 100_000
_LETTERS = bytes.maketrans(b"+/", b"xy")

process = b""
_pid = os.getpid()
_fork_hooks: list[Callable[[], None]] = []
_in_doubt: OrderedDict[object, int | None] = OrderedDict()


def _random(length: int) -> bytes:
    return b2a_base64(os.urandom(length))[:length].translate(_LETTERS)


def number() -> int:
    return int.from_bytes(os.urandom(6))


def new_process() -> bytes:
    return _random(11) + b"."


def become(process_id: bytes | None = None) -> None:
    """A supervisor names its children, so that it can end their leases when they die."""
    global process
    process = process_id or new_process()


def new_client() -> bytes:
    notice_fork()
    return process + _random(7)


def new_job() -> bytes:
    return b"j" + _random(16)


def new_stage() -> bytes:
    return b"u" + _random(16)


def mark(job: bytes, body: bytes) -> int | None:
    """Tells one enqueue of an id from another. A second try has the mark of the first, or none for a generated id."""
    for key in (job, (job, hash(body))) if _in_doubt else ():
        if key in _in_doubt:
            return _in_doubt.pop(key)
    return 1 + number()


def doubt(job: bytes, body: bytes, its_mark: int | None) -> None:
    """Remembers an enqueue that failed, but may have been carried out."""
    if len(_in_doubt) > MOST_IN_DOUBT:
        _in_doubt.popitem(last=False)
    _in_doubt[(job, hash(body)) if its_mark else job] = its_mark


def after_fork(hook: Callable[[], None]) -> None:
    """Has `hook` run in the child of every fork, before that uses a client."""
    _fork_hooks.append(hook)


def notice_fork() -> None:
    """Servers written in C, such as uWSGI, fork without running Python's hooks."""
    global _pid
    if _pid != os.getpid():
        _pid = os.getpid()
        for hook in _fork_hooks:
            hook()


become()
after_fork(become)
os.register_at_fork(after_in_child=notice_fork)
