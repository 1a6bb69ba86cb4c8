"""What a worker can say of a delivery: a name in lua/ops/work.lua, and what that takes. Times are microseconds."""

from collections.abc import Mapping
from typing import Any

type Verdict = tuple[Any, ...]

RETURNED: Verdict = (b"returned",)
DIED: Verdict = (b"died",)


def kind(verdict: Verdict) -> bytes:
    return verdict[0]  # type: ignore[no-any-return]


def done(result: Any, keep: int, summary: bytes = b"") -> Verdict:
    """`result` is bytes, or where a large one is. The `summary` is kept in place of long arguments."""
    return b"done", result, keep, summary


def failed(error: bytes, keep: int) -> Verdict:
    return b"failed", error, keep


def retry(error: bytes, delay: int, ordered: bool) -> Verdict:
    return b"retry", error, delay, ordered


def postpone(delay: int, ordered: bool, keep_place: bool = False) -> Verdict:
    return b"postpone", b"", delay, ordered, keep_place


def deferred(error: bytes, delay: int) -> Verdict:
    """It could not be started here and now. That is no attempt, and it keeps its place."""
    return b"deferred", error, delay


NOT_YET = deferred(b"", 1_000_000)


def reroute(queue: bytes, tenant: bytes, spec: bytes, expiry: Mapping[str, int] = frozendict()) -> Verdict:
    """The task's `expiry` is for a job that has none of its own."""
    return b"reroute", queue, tenant, spec, dict(expiry)


def continued(plan: dict[str, Any]) -> Verdict:
    """It returned a call or a group; see scheduler/trees.lua."""
    return b"continued", plan
