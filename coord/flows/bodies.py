"""Large arguments and results. Lua would copy and hash them, so they are written and read beside the engine."""

from collections.abc import Sequence
from typing import Any

from coord.errors import JobNotFound, Unavailable
from coord.protocol import ops
from coord.session import identity
from coord.session.batches import BATCH
from coord.session.session import Session
from coord.session.steps import Cleanup, Flow, Transfer

LARGE = 2**18  # as in store/bodies.lua; up to here Lua costs less than the two round trips more


class Upload(Transfer):
    """Its stage says whose the body is, so that it goes if its client dies before a job has taken it."""

    def __init__(self, data: bytes) -> None:
        self.field, self.data = identity.new_stage(), data
        self.args, self.cost = ops.open_stage(self.field), len(data) >> 14

    def command(self, key: bytes) -> tuple[bytes, ...]:
        return b"HSET", key, self.field, self.data

    @property
    def reference(self) -> dict[str, bytes]:
        """What the engine takes in place of the body."""
        return {"field": self.field}


class Download(Transfer):
    cost = BATCH // 8

    def __init__(self, reference: Any) -> None:
        self.args, self.field = ops.read_body(), reference.field

    def command(self, key: bytes) -> tuple[bytes, ...]:
        return b"HGET", key, self.field

    def result(self) -> bytes:
        super().result()
        if isinstance(self.answer, Exception):
            raise Unavailable(f"Redis refused to read a large body: {self.answer}")
        if not isinstance(self.answer, bytes):
            raise JobNotFound("the job was removed while it was being read")
        return self.answer


def send_all(session: Session, transfers: Sequence[Transfer]) -> Flow[None]:
    """In as few calls as their sizes allow. Each has its own `result`."""
    with session.mutex:
        for transfer in transfers:
            session.submit(transfer)
    yield from reversed(transfers)


def close_stages(session: Session, uploads: Sequence[Upload]) -> None:
    """Removes the bodies that no job has taken."""
    with session.mutex:
        for upload in uploads:
            session.post(Cleanup(*ops.close_stage(upload.field)))


def fetch(value: Any) -> Flow[bytes]:
    """A body or an outcome as the engine gave it: itself, or where a large one is."""
    if type(value) is bytes:
        return value
    yield (download := Download(value))
    return download.result()
