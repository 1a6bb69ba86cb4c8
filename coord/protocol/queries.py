"""The operations that only read: chiefly those of lua/ops/inspect.lua, browse.lua and measure.lua.

A `cursor` is the one that the page before gave, and is empty for the first.
"""

from collections.abc import Sequence
from typing import Any

type Query = tuple[Any, ...]


def _given(**fields: object) -> dict[str, object]:
    return {name: value for name, value in fields.items() if value}


def summary() -> Query:
    return b"inspect", b"summary"


def queue(name: bytes) -> Query:
    return b"inspect", b"queue", name


def queues(cursor: bytes) -> Query:
    return b"inspect", b"queues", cursor or False


def servers(cursor: bytes) -> Query:
    return b"inspect", b"servers", cursor or False


def workers(cursor: bytes) -> Query:
    return b"inspect", b"workers", cursor or False


def tenant(name: bytes) -> Query:
    return b"inspect", b"tenant", name


def tenants(cursor: bytes) -> Query:
    return b"inspect", b"tenants", cursor or False


def busy_tenants(cursor: bytes) -> Query:
    return b"inspect", b"busy_tenants", cursor or False


def limits(cursor: bytes) -> Query:
    return b"inspect", b"limits", cursor or False


def resource(name: bytes, tickets: int, skip: int = 0) -> Query:
    return b"inspect", b"resource", name, tickets, skip


def holders(name: bytes, cursor: bytes) -> Query:
    return b"inspect", b"holders", name, cursor or False


def job(ref: bytes) -> Query:
    return b"inspect", b"job", ref


def obstacle(ticket: bytes) -> Query:
    return b"inspect", b"obstacle", ticket


def ready_job_of(tenant: bytes) -> Query:
    return b"inspect", b"ready_job_of", tenant


def open_child(ref: bytes) -> Query:
    return b"inspect", b"open_child", ref


def schedules() -> Query:
    return b"cron", b"list"


def history() -> Query:
    return b"inspect", b"history"


def jobs(
    cursor: bytes,
    *,
    count: int = 100,
    status: str | None = None,
    queue: bytes = b"",
    task: bytes = b"",
    tenant: bytes = b"",
    parts: Sequence[bytes] = (),
    brief: bool = False,
    outcomes: bool = False,
) -> Query:
    query = _given(count=count, status=status and status.encode(), queue=queue, task=task, tenant=tenant, parts=parts)
    query |= _given(brief=brief, outcomes=outcomes)
    return b"browse", b"jobs", query, cursor or False


def resources(
    cursor: bytes, *, count: int, kinds: bytes = b"lsr", notable: bool = False, parts: Sequence[bytes] = ()
) -> Query:
    return b"browse", b"resources", _given(count=count, kinds=kinds, notable=notable, parts=parts), cursor or False


def totals() -> Query:
    return b"measure", b"totals"


def reservations(cursor: bytes) -> Query:
    return b"measure", b"reservations", cursor or False


def check(cursor: bytes, budget: int | None = None) -> Query:
    return b"repair", b"check", cursor, budget or False


def ages(source: bytes, cursor: bytes) -> Query:
    return b"measure", b"ages", source, cursor or False


def ages_of(tickets: Sequence[bytes]) -> Query:
    return b"measure", b"ages_of", tickets


def demand(queue: bytes, cursor: bytes) -> Query:
    return b"measure", b"demand", queue, cursor or False


def due_demand(cursor: bytes) -> Query:
    return b"measure", b"due_demand", cursor or False


def last_repair() -> Query:
    return b"repair", b"last"
