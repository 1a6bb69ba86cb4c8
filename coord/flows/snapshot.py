"""The state of a namespace, as frozen dataclasses. It is read a page at a time, not in one step."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from itertools import count
from typing import Any

from coord import checks
from coord.checks import text
from coord.flows.jobinfo import moment
from coord.flows.settings import names_in
from coord.protocol import queries
from coord.resources import EXCLUSIVE, KINDS
from coord.session.session import Session
from coord.session.steps import Flow, Op, ask

TENANTS = 20  # of those that run the most, and again of those that wait the most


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
    parent: bool = False  # a job that holds for its tree, with no process
    tenant: str | None = None


@dataclass(frozen=True)
class PeriodInfo:
    """One period of a rate."""

    per: float
    used: int
    limit: int | None
    override: int | None
    waiting: int

    @property
    def debt(self) -> int:
        """Units over the limit, which have to come back before any are granted."""
        return 0 if self.limit is None else max(self.used - self.limit, 0)


@dataclass(frozen=True)
class ResourceInfo:
    """For a rate, `used` and `limit` are those of the period that is nearest to its limit."""

    kind: str  # lock, semaphore or rate
    name: str
    used: int
    limit: int | None  # in force: the override, or what the last request stated; None for shared locks
    override: int | None
    waiting: int
    set_aside: int  # waiters that are not connected, or are heavier than the limit
    holders: tuple[TicketInfo, ...]
    waiters: tuple[TicketInfo, ...]  # in order
    reserved: int = 0  # how many of its holders have only a reservation
    periods: tuple[PeriodInfo, ...] = ()  # of a rate, the shortest first
    paused_for: float = 0.0  # seconds

    @property
    def idle(self) -> bool:
        return not (self.used or self.waiting or self.set_aside or self.paused_for) and self.override is None


@dataclass(frozen=True)
class QueueInfo:
    name: str
    maximum: int = 0
    paused: bool = False
    servers: tuple[str, ...] = ()
    running: int = 0
    waiting: int = 0
    scheduled: int = 0
    failed: int = 0
    parents: int = 0  # jobs that wait for their trees. They are not among `waiting`
    max_waiting: int = 0

    @property
    def idle(self) -> bool:
        return self == QueueInfo(self.name)


@dataclass(frozen=True)
class TenantInfo:
    name: str
    weight: float = 1
    maximum: int = 0
    paused: bool = False
    running: int = 0
    waiting: int = 0

    @property
    def idle(self) -> bool:
        return self == TenantInfo(self.name)

    @property
    def held_back(self) -> bool:
        """It is paused, or at its maximum."""
        return self.paused or 0 < self.maximum <= self.running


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
    lock_reservations: int
    tenants: tuple[TenantInfo, ...]  # those that run the most jobs, and those with the most waiting

    def resource(self, name: str, kind: str | None = None) -> ResourceInfo | None:
        return next((r for r in self.resources if r.name == name and kind in (None, r.kind)), None)

    def queue(self, name: str) -> QueueInfo:
        """An idle queue has zeros."""
        return next((queue for queue in self.queues if queue.name == name), QueueInfo(name))

    def tenant(self, name: str) -> TenantInfo | None:
        """None if it is not among the busiest."""
        return next((tenant for tenant in self.tenants if tenant.name == name), None)

    def server(self, name: str) -> ServerInfo | None:
        return next((server for server in self.servers if server.name == name), None)


def _ticket(row: Any, lock: bool, now: int) -> TicketInfo:
    return TicketInfo(
        id=text(row.id[1:] if row.job else row.id),
        task=text(row.task) if row.job else None,
        host=text(row.host) or None,
        pid=row.pid or None,
        weight=1 if lock else row.weight,
        shared=lock and row.weight == 1,
        token=row.token or None,
        age=max(now - (row.token or row.asked), 0) / 1e6,
        ends_at=moment(row.ends) if row.ends else None,
        detached=row.detached,
        parent=row.parent,
        tenant=text(row.tenant) or None,
    )


def _override(*stored: int) -> int | None:
    return next((limit for limit in stored if limit >= 0), None)


def _period(part: Any, shared_override: int) -> PeriodInfo:
    override = _override(part.override, shared_override)
    limit = part.stated or None if override is None else override
    return PeriodInfo(part.per / 1e6, part.used, limit, override, part.waiting)


def _fullness(period: PeriodInfo) -> tuple[bool, bool, float]:
    return period.limit == 0, period.waiting > 0, period.used / (period.limit or 1)


def _resource(reply: Any) -> ResourceInfo:
    kind, parts = KINDS[reply.name[:1]], sorted(reply.parts, key=lambda part: part.per)
    periods, override = [_period(part, reply.override) for part in parts], _override(reply.override)
    tightest = max(periods, key=_fullness, default=PeriodInfo(0, 0, override, override, 0))
    used, limit, lock = tightest.used, tightest.limit, kind == "lock"
    if lock:
        used, limit = used // EXCLUSIVE + used % EXCLUSIVE, None if used % EXCLUSIVE else 1
    holders, waiters = (
        {row.id: _ticket(row, lock, reply.now) for row in rows} for rows in (reply.holders, reply.waiters)
    )  # one that moves between two slices can be in both
    return ResourceInfo(
        kind=kind,
        name=text(reply.name[1:]),
        used=used,
        limit=limit,
        override=next((each.override for each in (tightest, *periods) if each.override is not None), None),
        waiting=sum(part.waiting for part in parts),
        set_aside=sum(part.aside for part in parts),
        holders=tuple(holders.values()),
        waiters=tuple(waiters.values()),
        reserved=sum(part.reserved for part in parts),
        periods=tuple(periods) if kind == "rate" else (),
        paused_for=max(reply.paused_until - reply.now, 0) / 1e6,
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
    replies = yield from ask_all(session, [Op(*queries.resource(name, tickets)) for name in names], 8 + tickets)
    for reply in replies:
        while reply.next:
            more = yield from ask(Op(*queries.resource(reply.name, tickets, reply.next)))
            reply.holders, reply.waiters = reply.holders + more.holders, reply.waiters + more.waiters
            reply.next = more.next
    return list(map(_resource, replies))


def stored_names(name: str, kind: str | None) -> list[bytes]:
    if kind not in (None, *KINDS.values()):
        raise ValueError(f"kind must be one of {', '.join(KINDS.values())}, not {kind!r}")
    return [letter + checks.name(name, "a resource's name") for letter in KINDS if kind in (None, KINDS[letter])]


def read_named(session: Session, name: str, kind: str | None, tickets: int) -> Flow[list[ResourceInfo]]:
    """The resource of that kind and name, or with no kind the lock, the semaphore and the rate, idle or not."""
    return read_resources(session, stored_names(name, kind), tickets)


def read_pages(query: Callable[[bytes], queries.Query], most: int | None = None) -> Flow[list[Any]]:
    pages, cursor = [], b""
    for _ in count() if most is None else range(most):
        pages.append((yield from ask(Op(*query(cursor)))))
        if not (cursor := pages[-1].cursor):
            break
    return pages


def _rows(query: Callable[[bytes], queries.Query], pages: int | None = None) -> Flow[list[Any]]:
    return [row for page in (yield from read_pages(query, pages)) for row in page.rows]


def read_holders(name: str, kind: str) -> Flow[list[TicketInfo]]:
    """All of them, however many."""
    pages = yield from read_pages(partial(queries.holders, *stored_names(name, kind)))
    return [_ticket(row, kind == "lock", page.now) for page in pages for row in page.rows]


def read_limits() -> Flow[dict[str, int]]:
    """Those that an operator has set on semaphores."""
    return {text(row.name[1:]): row.limit for row in (yield from _rows(queries.limits)) if row.name[:1] == b"s"}


def read_rate_limits() -> Flow[dict[tuple[str, float | None], int]]:
    """The same for rates, by name and period. With no period, it is for all of them."""
    rows = yield from _rows(queries.limits)
    return {(text(row.name[1:]), row.per / 1e6 or None): row.limit for row in rows if row.name[:1] == b"r"}


def read_schedules() -> Flow[list[ScheduleInfo]]:
    reply = yield from ask(Op(*queries.schedules()))
    return [
        ScheduleInfo(
            task=text(row.task),
            cron=text(row.expression),
            tz=text(row.zone),
            queue=text(row.queue),
            next_at=moment(row.next),
            due_in=(row.next - reply.now) / 1e6,
            last_job=text(row.last[1:]) or None,
        )
        for row in reply.schedules
    ]


def _queue(row: Any) -> QueueInfo:
    counts = row.running, row.waiting, row.scheduled, row.failed, row.parents
    return QueueInfo(text(row.name), row.maximum, row.paused, names_in(row.servers), *counts, row.max_waiting)


def read_queue(name: str) -> Flow[QueueInfo]:
    """A queue that Redis does not know has no jobs and the default settings."""
    return _queue((yield from ask(Op(*queries.queue(checks.name(name, "a queue's name"))))))


def read_queues() -> Flow[tuple[QueueInfo, ...]]:
    return tuple(map(_queue, (yield from _rows(queries.queues))))


def _tenant(row: Any) -> TenantInfo:
    return TenantInfo(text(row.name), row.weight, row.maximum, row.paused, row.running, row.waiting)


def read_tenant(name: str) -> Flow[TenantInfo]:
    return _tenant((yield from ask(Op(*queries.tenant(checks.name(name, "a tenant's name"))))))


def read_named_tenants(session: Session, names: Iterable[str]) -> Flow[list[TenantInfo]]:
    ops = [Op(*queries.tenant(checks.name(name, "a tenant's name"))) for name in names]
    return list(map(_tenant, (yield from ask_all(session, ops, 1))))


def read_tenants() -> Flow[tuple[TenantInfo, ...]]:
    """All that have jobs or settings, however many."""
    return tuple(map(_tenant, (yield from _rows(queries.tenants))))


def page_of_tenants(cursor: bytes) -> Flow[tuple[list[TenantInfo], bytes]]:
    """With the cursor of the next page. Pages come by backlog, the longest first, to within a factor of two."""
    page = yield from ask(Op(*queries.tenants(cursor)))
    return list(map(_tenant, page.rows)), page.cursor or b""


def busiest_tenants(most: int = TENANTS) -> Flow[tuple[TenantInfo, ...]]:
    """Up to `most` by running jobs and as many by waiting ones, the longest backlog first."""
    pages = 1 + most // 50
    rows = (yield from _rows(queries.tenants, pages)) + (yield from _rows(queries.busy_tenants, 4 + pages))
    found = {row.name: _tenant(row) for row in rows}.values()
    by_waiting = sorted(found, key=lambda t: (-t.waiting, -t.running, t.name))
    chosen = {*by_waiting[:most], *sorted(by_waiting, key=lambda t: -t.running)[:most]}
    return tuple(tenant for tenant in by_waiting if tenant in chosen)


def read_servers() -> Flow[tuple[ServerInfo, ...]]:
    records = yield from _rows(queries.servers)
    workers: dict[bytes, list[WorkerInfo]] = {}
    for page in (yield from read_pages(queries.workers)):
        crews = {crew.name: (names_in(crew.queues), names_in(crew.tasks)) for crew in page.crews}
        for w in page.rows:
            worker = WorkerInfo(text(w.host), w.pid, w.maximum, *crews[w.crew], w.running, w.connected, w.slots)
            workers.setdefault(w.server, []).append(worker)
    servers = []
    for row in records:
        override, own = _override(row.override), tuple(workers.get(row.name, ()))
        maximum = row.stated or None if override is None else override
        servers.append(ServerInfo(text(row.name), maximum, override, row.running, own))
    return tuple(servers)


def resource_names(most: int, kinds: bytes = b"lsr", *, notable: bool = False) -> Flow[tuple[list[bytes], bool]]:
    """The `notable` ones, with a setting or a line, come first, so they are the last to be cut. True if some were."""
    found: dict[bytes, None] = {}
    cursor = b""
    while len(found) <= most:
        page = yield from ask(Op(*queries.resources(cursor, count=min(most + 1, 1000), kinds=kinds, notable=notable)))
        found.update(dict.fromkeys(page.rows))
        if not (cursor := page.cursor):
            break
    return list(found)[:most], len(found) > most


def read_totals() -> Flow[dict[str, tuple[int, int, int]]]:
    """By kind of resource, the numbers of holds, reservations and waiters."""
    totals = yield from ask(Op(*queries.totals()))
    reserved = [totals.offers, *(yield from _rows(queries.reservations))]
    return {
        kind: (getattr(totals.holds, kind), sum(getattr(row, kind) for row in reserved), getattr(totals.waiters, kind))
        for kind in KINDS.values()
    }


def ping() -> Flow[bool]:
    yield from ask(Op(*queries.summary()))
    return True


def take(session: Session, resources: int, tickets: int) -> Flow[Snapshot]:
    checks.count(resources, "resources", 0)
    checks.count(tickets, "tickets", 0, 1000)
    summary = yield from ask(Op(*queries.summary()))
    holds, reservations, waiters = (yield from read_totals())["lock"]
    queues = yield from read_queues()
    servers = yield from read_servers()
    names, truncated = yield from resource_names(resources)
    infos = yield from read_resources(session, names, tickets)
    return Snapshot(
        taken_at=moment(summary.now),
        recovering=summary.paused,
        clients=summary.clients,
        queues=queues,
        servers=servers,
        resources=tuple(info for info in infos if not info.idle),
        truncated=truncated,
        lock_holds=holds,
        lock_waiters=waiters,
        lock_reservations=reservations,
        tenants=(yield from busiest_tenants()) if summary.tenants else (),
    )
