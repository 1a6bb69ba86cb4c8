"""Ids for this process, its clients, tickets and jobs. A client's id begins with its process's.

Each is drawn from the kernel when it is needed. A counter would be repeated by every copy of a snapshot.
"""

import os
from binascii import b2a_base64
from collections.abc import Callable, Iterable

MOST_IN_DOUBT = 100_000
_LETTERS = bytes.maketrans(b"+/", b"xy")

process = b""
_pid = os.getpid()
_fork_hooks: list[Callable[[], None]] = []
_in_doubt: set[bytes] = set()  # generated ids whose enqueue failed, so that their next use is a second try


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


def mark(job: bytes) -> int:
    """Tells one enqueue of an id from another. A second try has the mark of the first."""
    if job in _in_doubt:
        _in_doubt.discard(job)
        return 0
    return 1 + number()


def doubt(jobs: Iterable[bytes]) -> None:
    if len(_in_doubt) > MOST_IN_DOUBT:
        _in_doubt.clear()
    _in_doubt.update(jobs)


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
