"""The engine's operations that change something. Each is a file of lua/ops, a function there, and its arguments.

Times and lengths are microseconds. Lua has no use for None, so what is absent is False.
"""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

type Args = tuple[Any, ...]
type Maybe[T] = T | Literal[False]

# The format


def migrate(steps: int, pause: int, resumed: bool) -> Args:
    return b"format", b"migrate", steps, pause, resumed


# Leases


def open_lease(
    term: int,
    host: str,
    pid: int,
    pause: int,
    lag: Maybe[int],
    resumed: bool,
    told: Maybe[str],
    channels: Maybe[Mapping[str, bytes]] = False,
) -> Args:
    return b"lease", b"open", term, host, pid, pause, lag, resumed, told, channels


def restore(ticket: bytes, spec: bytes, token: int, ends: int) -> Args:
    return b"lease", b"restore", ticket, spec, token, ends


def respend(spec: bytes, token: int) -> Args:
    return b"lease", b"respend", spec, token


def ready() -> Args:
    return b"lease", b"ready"


def beat(probe: int) -> Args:
    return b"lease", b"beat", probe


def resume(known: bool) -> Args:
    return b"lease", b"resume", known


def close_lease() -> Args:
    return b"lease", b"close"


def evict(process: bytes, died: bool) -> Args:
    return b"lease", b"evict", process, died


def rebuild() -> Args:
    return b"repair", b"rebuild"


# Holds


def acquire(
    ticket: bytes, spec: bytes, term: int = 0, asked: int = 0, last: bool = False, max_waiting: Maybe[int] = False
) -> Args:
    if term or asked or last or max_waiting is not False:
        return b"hold", b"acquire", ticket, spec, term, asked, last, max_waiting
    return b"hold", b"acquire", ticket, spec


def release(ticket: bytes) -> Args:
    return b"hold", b"release", ticket


def extend(ticket: bytes, term: int) -> Args:
    return b"hold", b"extend", ticket, term


def detach(ticket: bytes, term: int) -> Args:
    return b"hold", b"detach", ticket, term


def revoke(ticket: bytes) -> Args:
    return b"hold", b"revoke", ticket


def keeping(ticket: bytes, holds: Sequence[bytes]) -> Args:
    return b"hold", b"keeping", ticket, holds


def locked(name: bytes) -> Args:
    return b"hold", b"locked", name


# Rates


def settle(spec: bytes, token: int, cost: int, job: Maybe[bytes] = False) -> Args:
    return b"rate", b"settle", spec, token, cost, job


def pause_rate(name: bytes, duration: int) -> Args:
    return b"rate", b"pause", name, duration


def resume_rate(name: bytes) -> Args:
    return b"rate", b"resume", name


def refund(spec: bytes, token: int) -> Args:
    return b"rate", b"refund", spec, token


def pause_rate_until(name: bytes, ends: int) -> Args:
    return b"rate", b"pause_until", name, ends


# Settings


def set_limit(name: bytes, limit: int, per: Maybe[float] = False) -> Args:
    return b"set", b"limit", name, limit, per


def set_queue(name: bytes, changes: Mapping[str, Any]) -> Args:
    return b"set", b"queue", name, changes


def set_tenant(name: bytes, changes: Mapping[str, Any]) -> Args:
    return b"set", b"tenant", name, changes


def set_server(name: bytes, override: int) -> Args:
    return b"set", b"server", name, {"override": override}


# What is sent in several steps


def open_stage(name: bytes) -> Args:
    return b"stage", b"open", name


def add_page(name: bytes, number: int, page: bytes) -> Args:
    return b"stage", b"add", name, number, page


def add_body(name: bytes, number: int) -> Args:
    return b"stage", b"add_body", name, number


def close_stage(name: bytes) -> Args:
    return b"stage", b"close", name


def read_body() -> Args:
    return b"stage", b"read"


# Jobs


class Order(NamedTuple):
    """A job as a client describes it. scheduler/lifecycle.lua lists the `options`."""

    id: bytes
    queue: bytes
    task: bytes
    tenant: Maybe[bytes]
    spec: bytes
    body: Any  # bytes, or where a large one is
    rank: Maybe[int]
    options: Maybe[Mapping[str, Any]]


def enqueue(orders: Sequence[Order]) -> Args:
    return b"job", b"enqueue", orders


def enqueue_group(order: Order, plan: Mapping[str, Any]) -> Args:
    return b"job", b"enqueue_group", order, plan


def status(job: bytes) -> Args:
    return b"job", b"status", job


def watch(job: bytes) -> Args:
    return b"job", b"watch", job


def unwatch(job: bytes) -> Args:
    return b"job", b"unwatch", job


def children(tree: bytes, first: int, count: int) -> Args:
    return b"job", b"children", tree, first, count


def change_job(how: bytes, job: bytes) -> Args:
    """`how` is cancel, retry or forget."""
    return b"job", how, job


def find_job(job: bytes) -> Args:
    return b"selection", b"find", job


def change_selected(how: bytes, job: bytes, created: int, status: Maybe[bytes]) -> Args:
    return b"selection", b"change", how, job, created, status


def progress(job: bytes, token: int, packed: bytes) -> Args:
    return b"job", b"progress", job, token, packed


def await_job(job: bytes, token: int, awaited: bytes, holds: Sequence[bytes]) -> Args:
    return b"job", b"await", job, token, awaited, holds


def stop_awaiting(job: bytes, token: int, awaited: bytes) -> Args:
    return b"job", b"await", job, token, False, (), awaited


def hasten() -> Args:
    return b"job", b"hasten"


# Workers


def register(server: bytes, maximum: int, processes: int, queues: bytes, tasks: bytes) -> Args:
    return b"work", b"register", server, maximum, processes, queues, tasks


def report(reports: Sequence[Args]) -> Args:
    """Each is a job's id, its delivery's token, and then one of `verdicts`."""
    return b"work", b"report", reports


def claim(running: Maybe[int], cursor: Maybe[bytes] = False) -> Args:
    return b"work", b"claim", running, cursor


def adopt(delivery: Args, server: bytes, ghost: Maybe[bytes]) -> Args:
    return b"work", b"adopt", delivery, server, ghost


def recheck() -> Args:
    return b"work", b"recheck"


def pending() -> Args:
    return b"work", b"pending"


# Cron


def get_schedule(task: bytes) -> Args:
    return b"cron", b"get", task


def remove_schedules(tasks: Sequence[bytes]) -> Args:
    return b"cron", b"remove", tasks


def declare_schedule(
    task: bytes, expression: str, zone: str, queue: bytes, first: int, replace: bool, aliases: Sequence[bytes] = ()
) -> Args:
    schedule = {"expression": expression, "zone": zone, "queue": queue, "next": first}
    return b"cron", b"declare", task, schedule, replace, aliases


def tick(task: bytes, known: int, latest: int, following: int, order: Order) -> Args:
    return b"cron", b"tick", task, known, latest, following, order
