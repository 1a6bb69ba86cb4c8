"""The state of a namespace, as frozen dataclasses. It is read a page at a time, not in one step."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from coord import checks
from coord.checks import text
from coord.flows.jobinfo import moment
from coord.flows.settings import names_in
from coord.resources import EXCLUSIVE, KINDS
from coord.session.session import Session
from coord.session.steps import Flow, Op, ask


@dataclass(frozen=True)
class TicketInfo:
    """A holder or a waiter. A holder with no `token` has a reservation, and waits for something else."""

    id: str  # of the ticket, or of the job
    task: str | None  # set for a job
    host: str | None
    pid: int | None
    weight: int
    shared: bool
    token: int | None
    age: float  # seconds since it was granted, or since it asked
    ends_at: datetime | None
    detached: bool


@dataclass(frozen=True)
class ResourceInfo:
    kind: str  # lock, semaphore or rate
    name: str
    used: int
    limit: int | None  # in force: the override, or what the last request stated; None for shared locks
    override: int | None
    waiting: int
    set_aside: int  # waiters that are not connected, or are heavier than the limit
    holders: tuple[TicketInfo, ...]
    waiters: tuple[TicketInfo, ...]  # in order

    @property
    def idle(self) -> bool:
        return not (self.used or self.waiting or self.set_aside) and self.override is None


@dataclass(frozen=True)
class QueueInfo:
    name: str
    maximum: int
    paused: bool
    servers: tuple[str, ...]
    running: int
    waiting: int
    scheduled: int
    failed: int

    @property
    def idle(self) -> bool:
        return self == QueueInfo(self.name, 0, False, (), 0, 0, 0, 0)


@dataclass(frozen=True)
class WorkerInfo:
    host: str
    pid: int
    max_jobs: int  # as it was started
    queues: tuple[str, ...]  # none for any
    tasks: tuple[str, ...]
    running: int
    connected: bool
    slots: int  # its share of the server's


@dataclass(frozen=True)
class ServerInfo:
    name: str
    max_jobs: int | None
    override: int | None
    running: int
    workers: tuple[WorkerInfo, ...]

    def serving(self, queue: QueueInfo, task: str | None = None) -> list[WorkerInfo]:
        """Its connected workers that may run the queue's jobs, or those of one task."""
        return [
            w
            for w in (self.workers if self.name in (queue.servers or (self.name,)) else ())
            if w.connected and queue.name in (w.queues or (queue.name,)) and (task is None or task in w.tasks)
        ]


@dataclass(frozen=True)
class ScheduleInfo:
    task: str
    cron: str
    tz: str
    queue: str
    next_at: datetime
    due_in: float  # seconds; negative if no worker has enqueued that tick yet
    last_job: str | None


@dataclass(frozen=True)
class Snapshot:
    taken_at: datetime
    recovering: bool  # grants are paused after a restart or a failover
    clients: int
    queues: tuple[QueueInfo, ...]
    servers: tuple[ServerInfo, ...]
    resources: tuple[ResourceInfo, ...]
    truncated: bool  # there are more resources than were asked for
    lock_holds: int
    lock_waiters: int

    def resource(self, name: str, kind: str | None = None) -> ResourceInfo | None:
        return next((r for r in self.resources if r.name == name and kind in (None, r.kind)), None)

    def queue(self, name: str) -> QueueInfo | None:
        return next((queue for queue in self.queues if queue.name == name), None)

    def server(self, name: str) -> ServerInfo | None:
        return next((server for server in self.servers if server.name == name), None)


def _ticket(row: list[Any], lock: bool, now: int) -> TicketInfo:
    ticket, host, pid, token, asked, ends, detached, task, weight = row
    return TicketInfo(
        id=text(ticket[1:] if task else ticket),
        task=text(task) or None,
        host=text(host) or None,
        pid=pid or None,
        weight=1 if lock else weight,
        shared=lock and weight == 1,
        token=token or None,
        age=max(now - (token or asked), 0) / 1e6,
        ends_at=moment(ends) if ends else None,
        detached=detached,
    )


def _resource(row: list[Any]) -> ResourceInfo:
    name, used, stated, override, waiting, aside, holders, waiters, now = row
    lock, limit = name.startswith(b"l"), override if override >= 0 else stated or None
    if lock:
        used, limit = used // EXCLUSIVE + used % EXCLUSIVE, None if used % EXCLUSIVE else 1
    return ResourceInfo(
        kind=KINDS[name[:1]],
        name=text(name[1:]),
        used=used,
        limit=limit,
        override=override if override >= 0 else None,
        waiting=waiting,
        set_aside=aside,
        holders=tuple(_ticket(holder, lock, now) for holder in holders),
        waiters=tuple(_ticket(waiter, lock, now) for waiter in waiters),
    )


def ask_all(session: Session, ops: Sequence[Op], cost: int) -> Flow[list[Any]]:
    """The replies, in as few calls as the `cost` of each operation allows."""
    with session.mutex:
        for op in ops:
            op.cost = cost
            session.submit(op)
    yield from reversed(ops)
    return [op.result() for op in ops]


def read_resources(session: Session, names: list[bytes], tickets: int) -> Flow[list[ResourceInfo]]:
    """Resources by their stored names, each with up to `tickets` holders and as many waiters."""
    ops = [Op(b"inspect", b"resource", name, tickets) for name in names]
    return list(map(_resource, (yield from ask_all(session, ops, 8 + tickets))))


def stored_names(name: str, kind: str | None) -> list[bytes]:
    if kind not in (None, *KINDS.values()):
        raise ValueError(f"kind must be one of {', '.join(KINDS.values())}, not {kind!r}")
    return [letter + checks.name(name, "a resource's name") for letter in KINDS if kind in (None, KINDS[letter])]


def read_named(session: Session, name: str, kind: str | None, tickets: int) -> Flow[list[ResourceInfo]]:
    """The resource of that kind and name, or with no kind the lock, the semaphore and the rate, idle or not."""
    return read_resources(session, stored_names(name, kind), tickets)


def _all_rows(what: bytes, *arguments: bytes) -> Flow[list[Any]]:
    rows: list[Any] = []
    after: Any = b""
    while after is not False:
        page, after = yield from ask(Op(b"inspect", what, after, *arguments))
        rows += page
    return rows


def read_holders(name: str, kind: str) -> Flow[list[TicketInfo]]:
    """All of them, however many."""
    rows = yield from _all_rows(b"holders", *stored_names(name, kind))
    return [_ticket(row, kind == "lock", now) for row, now in rows]


def read_limits() -> Flow[dict[str, int]]:
    return {text(name): limit for name, limit in (yield from _all_rows(b"limits"))}


def read_schedules() -> Flow[list[ScheduleInfo]]:
    now, rows = yield from ask(Op(b"cron", b"list"))
    return [
        ScheduleInfo(
            text(task), text(cron), text(zone), text(queue), moment(due), (due - now) / 1e6, text(last[1:]) or None
        )
        for task, cron, zone, queue, due, last in rows
    ]


def _queue(row: list[Any]) -> QueueInfo:
    name, maximum, paused, servers, *counts = row
    return QueueInfo(text(name), maximum, bool(paused), names_in(servers), *counts)


def read_queue(name: str) -> Flow[QueueInfo]:
    """A queue that Redis does not know has no jobs and the default settings."""
    return _queue((yield from ask(Op(b"inspect", b"queue", checks.name(name, "a queue's name")))))


def read_queues() -> Flow[tuple[QueueInfo, ...]]:
    return tuple(map(_queue, (yield from _all_rows(b"queues"))))


def read_servers() -> Flow[tuple[ServerInfo, ...]]:
    records = yield from _all_rows(b"servers")
    workers: dict[bytes, list[WorkerInfo]] = {}
    for server, maximum, host, pid, queues, tasks, *state in (yield from _all_rows(b"workers")):
        worker = WorkerInfo(text(host), pid, maximum, names_in(queues), names_in(tasks), *state)
        workers.setdefault(server, []).append(worker)
    servers = []
    for name, running, override, stated in records:
        maximum, own = override if override >= 0 else stated or None, tuple(workers.get(name, ()))
        servers.append(ServerInfo(text(name), maximum, override if override >= 0 else None, running, own))
    return tuple(servers)


def resource_names(most: int) -> Flow[tuple[list[bytes], bool]]:
    """Those with an override or a line come first, so they are the last to be cut. True if some were."""
    found: dict[bytes, None] = {}
    for source in (b"m", b"ls", b"lr", b"ll", b"lt", b"z", b"hs", b"g", b"hl"):
        after: Any = b""
        while after is not False and len(found) <= most:
            names, after = yield from ask(Op(b"inspect", b"names", source, after, most + 1))
            found.update((name[1:].partition(b"\xfd")[0] if name[:1] == b"t" else name, None) for name in names)
    return list(found)[:most], len(found) > most


def ping() -> Flow[bool]:
    yield from ask(Op(b"inspect", b"summary"))
    return True


def take(session: Session, resources: int, tickets: int) -> Flow[Snapshot]:
    checks.count(resources, "resources", 0)
    checks.count(tickets, "tickets", 0, 1000)
    now, paused, _, clients, holds, waiters = yield from ask(Op(b"inspect", b"summary"))
    queues = yield from read_queues()
    servers = yield from read_servers()
    names, truncated = yield from resource_names(resources)
    infos = yield from read_resources(session, names, tickets)
    live = tuple(info for info in infos if not info.idle)
    return Snapshot(moment(now), paused > 0, clients, queues, servers, live, truncated, holds[0], waiters[0])
