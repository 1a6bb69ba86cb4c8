"""What the processes of a run saw. Times are seconds on one clock that all of them share."""

import json
import os
import struct
from functools import cache
from pathlib import Path
from typing import NamedTuple

ALONE = 2**30  # the weight and the limit of a lock; a shared holder weighs 1


class Held(NamedTuple):
    """`who` trusted the hold from `start` to `end`. A long hold is recorded again as it goes on."""

    who: str
    token: int
    claims: list  # of name, weight and limit
    asked: float
    start: float
    end: float
    in_line: float | None = None  # by when it was certainly waiting
    detached: bool = False


class Spent(NamedTuple):
    """Units of a rate. A token is Redis's time of the grant, in microseconds."""

    who: str
    token: int
    name: str
    weight: int
    limit: int
    per: float
    at: float


class Settled(NamedTuple):
    """The grant `token` cost `change` more. From `start` to `end`, in Redis's time, a debt counts and a refund may."""

    who: str
    token: int
    name: str
    change: int
    start: int
    end: int
    at: float


class Paused(NamedTuple):
    """A rate was certainly paused from `start` to `end`, in Redis's time."""

    who: str
    name: str
    start: int
    end: int
    at: float


class Refused(NamedTuple):
    who: str


class Enqueued(NamedTuple):
    """Acknowledged. The jobs of one `sequence` belong to an ordered task and share a key."""

    job: str
    asked: float
    sequence: str | None = None


class Ran(NamedTuple):
    job: str
    start: float
    succeeded: bool


class Started(NamedTuple):
    """The first start of a tenant's job. `due`, `started` and `expires` are Redis's time, in seconds."""

    job: str
    tenant: str
    due: float
    started: float
    expires: float | None
    at: float


class Updated(NamedTuple):
    """An acknowledged enqueue with `debounce`."""

    key: str
    version: int
    asked: float


class Applied(NamedTuple):
    key: str
    version: int


class Joined(NamedTuple):
    """The job `join` has read the children of a tree, whose root had its `key` from `start` to `end`."""

    tree: str
    join: str
    key: int
    start: float
    end: float


class Lapsed(NamedTuple):
    """`who` lost its lease, or was killed, shortly before `at`."""

    who: str
    at: float


class Fault(NamedTuple):
    """By `settled`, every one of the `clients` had connected again."""

    name: str
    start: float
    healed: float
    settled: float
    clients: list
    touched: list  # those whose connections it could break
    forgets: bool = False  # Redis lost writes that it had confirmed


class Failed(NamedTuple):
    """An exception that no promise allows, or a process or a ticket that never ended."""

    who: str
    why: str


KINDS = {name: kind for name, kind in list(globals().items()) if hasattr(kind, "_fields")}


class Recorder:
    """One write an event, so that a process that is killed has recorded all but its last moment."""

    def __init__(self, folder, who):
        self._file = os.open(folder / f"{who}.history", os.O_WRONLY | os.O_CREAT | os.O_APPEND)

    def __call__(self, event):
        os.write(self._file, f"{json.dumps([type(event).__name__, *event])}\n".encode())

    def close(self):
        os.close(self._file)


@cache
def job_recorder():
    return Recorder(Path(os.environ["TEST_FOLDER"]), f"worker-{os.getpid()}")


def read(folder):
    for path in sorted(folder.glob("*.history")):
        with path.open() as lines:
            for line in lines:
                if line.endswith("\n"):
                    kind, *fields = json.loads(line)
                    yield KINDS[kind](*fields)


class Pulse:
    """A client's latest news for the harness: when it asked for its last grant, and sent its last renewal."""

    def __init__(self, folder, who):
        self._path = folder / f"{who}.pulse"
        self._path.touch()

    def write(self, asked, renewed):
        with self._path.open("r+b") as file:
            file.write(struct.pack("dd", asked, renewed))

    def read(self):
        return struct.unpack("dd", self._path.read_bytes() or bytes(16))
