"""Ids for this process, its clients and its jobs. A client's id begins with its process's."""

import os
from base64 import b64encode
from collections.abc import Iterable, Iterator
from itertools import count

MOST_IN_DOUBT = 100_000

process = b""
_job_prefix = b""
_first_mark = 0
_clients: Iterator[int] = count()
_jobs: Iterator[int] = count()
_in_doubt: set[bytes] = set()  # generated ids whose enqueue failed, so that their next use is a second try


def _random(length: int) -> bytes:
    return b64encode(os.urandom(length), b"xy")[:length]


def new_process() -> bytes:
    return _random(11) + b"."


def become(process_id: bytes | None = None) -> None:
    """A supervisor names its children, so that it can end their leases when they die."""
    global process, _job_prefix, _first_mark, _clients, _jobs
    _first_mark = 1 + int.from_bytes(os.urandom(6))
    process, _job_prefix, _clients, _jobs = process_id or new_process(), b"j" + _random(11), count(), count()


def new_client() -> bytes:
    return b"%b%d" % (process, next(_clients))


def new_job() -> bytes:
    return b"%b%x" % (_job_prefix, next(_jobs))


def mark(job: bytes) -> int:
    """Tells one enqueue of an id from another. A second try has the mark of the first."""
    if job in _in_doubt:
        _in_doubt.discard(job)
        return 0
    return _first_mark + next(_jobs)


def doubt(jobs: Iterable[bytes]) -> None:
    if len(_in_doubt) > MOST_IN_DOUBT:
        _in_doubt.clear()
    _in_doubt.update(jobs)


become()
os.register_at_fork(after_in_child=become)
