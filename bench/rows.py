"""Every row of the benchmark. To add one, write a trial as `trial.py` describes, and list a `Row` here."""

from dataclasses import replace

from bench.commands import Command
from bench.jobs import Drain, Enqueue, ToStart, Tree
from bench.locks import Processes, Shards, Tasks, Threads
from bench.queues import Shape
from bench.rates import MeteredApi
from bench.results import Row, Target
from bench.settings import FAR, LOOPBACK, REPLICA, SHARDS
from bench.tenants import Newcomer, Shares

# The libraries whose packages have another name.
PACKAGES = {"redis-py": "redis", "docket": "pydocket"}

LOCKS = "redis-py", "python-redis-lock", "py-redis-semaphore"
RENEWING = "python-redis-lock renewing", "py-redis-semaphore"
NO_CHOICE = "huey", "rq", "saq", "bullmq", "docket"  # these never prefetch
THREADED = "celery threads", "dramatiq", "taskiq list", "taskiq stream", "ardiq", "streaq", *NO_CHOICE
QUEUES = "celery prefork", *THREADED
NO_PREFETCH = (
    *(f"{name} no-prefetch" for name in ("celery prefork", "dramatiq", "taskiq list", "ardiq", "streaq")),
    *NO_CHOICE,
)
BULK = "ardiq", "streaq", "bullmq", "docket", "rq"
BINARY = "huey", "ardiq", "streaq", "docket"  # the others encode a body as JSON, or compress it
TWO_SLOTS, TEN_MS = Drain(Shape(slots=2)), 0.01


def both(far: float | Target, loopback: float | Target) -> dict[str, Target]:
    """A bare number is how many times as fast as the fastest peer."""
    pairs = (FAR, far), (LOOPBACK, loopback)
    return {setting: each if isinstance(each, Target) else Target(times=each) for setting, each in pairs}


def twin(row: Row, setup: str, title: str) -> tuple[Row, Row]:
    """A row, and the same for another set-up of coord."""
    return row, replace(row, name=f"{row.name}-{setup}", title=title, ours=f"coord {setup}")


def _locks() -> list[Row]:
    lone = both(Target(floor=95), Target(times=2, cpu=True))
    fair = both(Target(times=2, floor=90), 4)
    contending, polling = (*LOCKS, "redis-py spinning"), ("redis-fifo-lock", "redis-py", "redis-py spinning")
    hands, one_key = both(Target(floor=85), 2.5), Tasks(one_key=True)
    return [
        Row("lock", "Lock and unlock, one thread", Threads(1), LOCKS, lone, floor=1 / 2),
        Row("lock-renewing", "The same, against locks that renew", Threads(1), RENEWING, settings=(FAR, LOOPBACK)),
        Row("contended", "8 processes on one lock, changes of hands", Processes(), contending, hands, floor=1),
        Row("contended-share", "The same, smallest share against largest", Processes(), metric="share"),
        Row("threads", "32 threads, a key each", Threads(32), LOCKS, both(2, 5)),
        Row("tasks", "100 tasks, a key each", Tasks(), ("redis-py",), both(4, 6)),
        Row("one-key", "100 tasks on one key, against the fair peer", one_key, polling[:1], fair, floor=1),
        Row("one-key-any", "The same, against any peer", one_key, polling, floor=1),
    ]


def _jobs() -> list[Row]:
    per_slot, per_call = both(Target(floor=85), 2), both(Target(floor=90), 2)
    wide = Row("drain", "Drain, 32 slots, `async def`", Drain(Shape()), QUEUES, both(3.5, 8))
    narrow = Row("two-slots", "Drain, 2 slots, `async def`", TWO_SLOTS, QUEUES, per_slot, floor=2)
    bulk = Row("bulk", "Enqueue in bulk", Enqueue(bulk=True), BULK, both(5, 6))
    single = Row("enqueue", "Enqueue one by one", Enqueue(), THREADED, per_call, floor=1)
    return [
        *twin(wide, "def", "Drain, 32 slots, `def`"),
        *twin(narrow, "def", "Drain, 2 slots, `def`"),
        Row("two-slots-no-prefetch", "Drain, 2 slots, against peers without prefetch", TWO_SLOTS, NO_PREFETCH, floor=2),
        Row("maximum", "Drain under a queue maximum of 4", Drain(Shape(maximum=4)), ("bullmq", "docket"), both(5, 10)),
        Row("keys", "Drain over 100 keys", Drain(Shape(keys=100)), ("docket",), both(5, 12)),
        *twin(bulk, "asyncio", "Enqueue in bulk, asyncio"),
        *twin(single, "asyncio", "Enqueue one by one, asyncio"),
        Row("start", "Enqueue to start, idle worker", ToStart(), QUEUES, both(1, 1), "p50"),
    ]


def _trees() -> list[Row]:
    celery, plain = ("celery prefork", "celery threads"), (FAR, LOOPBACK)
    rows = (
        ("group", "A group of 10,000 and its join, against Celery's chord", Tree(), celery, 10),
        ("group-flows", "The same, against BullMQ's flows", Tree(), ("bullmq",), 5),
        ("chain", "Steps of a chain", Tree(chain=True), celery, 10),
    )
    return [Row(*row, both(times, times), settings=plain, needs="Group") for *row, times in rows]


def _work() -> list[Row]:
    used, plain = both(Target(value=85), Target(value=97)), (FAR, LOOPBACK)
    limits = (
        ("maximum", "a queue maximum of 4", Shape(pause=TEN_MS, maximum=4), ("bullmq", "docket")),
        ("semaphore", "a semaphore of 4", Shape(pause=TEN_MS, semaphore=4), ("docket",)),
        ("lock", "a lock", Shape(pause=TEN_MS, keys=1), ("docket",)),
    )
    fleet = Drain(Shape(slots=50, workers=4, pause=TEN_MS), 0.6)
    in_one_process = tuple(peer for peer in THREADED if peer != "rq")  # 200 processes would swamp the host
    sizes = {"1 KiB": 2**10, "64 KiB": 2**16, "1 MiB": 2**20, "15 MiB": 15 * 2**20}
    return [
        *(
            Row(f"use-{name}", f"10 ms jobs, use of {limit}", Drain(shape), peers, used, "use")
            for name, limit, shape, peers in limits
        ),
        Row("fleet", "10 ms jobs, 200 slots over 4 workers", fleet, in_one_process, settings=plain),
        *(
            Row(
                f"body-{text.replace(' ', '').lower()}",
                f"Enqueue to start, a body of {text}",
                ToStart(size),
                BINARY,
                metric="p50",
                settings=plain,
            )
            for text, size in sizes.items()
        ),
    ]


def _confirmation() -> list[Row]:
    cases = ("enqueue", "an enqueue", Enqueue(), 1, 1), ("lock", "a lock", Threads(1), 1, 0)
    return [
        Row(
            f"confirm-{name}",
            f"What the replica adds to {what}",
            trial,
            (),
            {REPLICA: Target(value=most)},
            "added",
            callers=callers,
            settings=(REPLICA,),
        )
        for name, what, trial, callers, most in (*cases, ("job", "a job", TWO_SLOTS, 2, 0))
    ]


def _alone(table: str, *rows: Row) -> list[Row]:
    return [replace(row, table=table, settings=(LOOPBACK,)) for row in rows]


def _features() -> list[Row]:
    kinds = {"shared": "A shared lock", "semaphore": "A semaphore", "rate": "A rate"}
    kinds["together"] = "A lock, a semaphore and a rate"
    callers = {"thread": ("one thread", Threads(1)), "tasks": ("100 tasks", Tasks())}
    rows = [
        Row(f"feature-{kind}-{name}", f"{title}, {who}", trial, ours=f"coord {kind}")
        for kind, title in kinds.items()
        for name, (who, trial) in callers.items()
    ]
    return _alone("features", *rows)


def _namespace() -> list[Row]:
    huge = Row("backlog", "", Drain(Shape(keys=100_000), backlog=1_000_000), once=True)
    longest = {LOOPBACK: Target(value=10)}
    return [
        *_alone(
            "namespace",
            Row("ceiling-lock", "Ceiling: locks, one caller a process", Threads(1), metric="ceiling"),
            Row("ceiling-tasks", "Ceiling: locks, 100 tasks a process", Tasks(), metric="ceiling"),
            Row("ceiling-contended", "Ceiling: changes of hands", Processes(), metric="ceiling"),
            Row("ceiling-two-slots", "Ceiling: jobs, 2 slots a worker", TWO_SLOTS, metric="ceiling"),
            Row("ceiling-drain", "Ceiling: jobs, 32 slots a worker", Drain(Shape()), metric="ceiling"),
            replace(huge, title="1,000,000 jobs on 100,000 keys: drain, 32 slots"),
            replace(huge, name="backlog-script", title="The same: longest script", metric="longest", targets=longest),
            replace(huge, name="backlog-memory", title="The same: memory for a job", metric="bytes"),
        ),
        Row(
            "shards",
            "Rate that a namespace keeps beside a busy one on another shard",
            Shards(),
            (),
            {SHARDS: Target(value=90)},
            "kept",
            settings=(SHARDS,),
            table="namespace",
        ),
    ]


def _tenants() -> list[Row]:
    in_turn, two = ("celery prefork no-prefetch", "rq"), Shape(slots=8, pause=2 * TEN_MS, tenants=2)
    wait, even = Newcomer(two), {LOOPBACK: Target(value=90)}
    none, ten = Drain(Shape(), 1.5), Drain(Shape(tenants=10), 1.5)  # the first few thousand jobs cost more
    few, many = Drain(Shape(slots=1, tenants=10)), Drain(Shape(slots=1, tenants=100_000), backlog=200_000)
    rows = [
        Row(
            "tenant-wait", "A small tenant's wait behind 3,000 jobs of 10 to 30 ms, 8 slots", wait, in_turn, metric="ms"
        ),
        Row("tenant-million", "The same, behind 1,000,000", replace(wait, backlog=1_000_000), metric="ms", once=True),
        Row(
            "tenant-shares", "Jobs of 20 and 200 ms: smaller share against larger", Shares(two), in_turn, even, "share"
        ),
        Row("tenant-cost-none", "Redis's time for a no-op job with its enqueue, 32 slots", none, metric="whole"),
        Row("tenant-cost-ten", "The same, with 10 tenants", ten, metric="whole"),
        Row("tenant-cost-claim", "Redis's time for a claim and a report, 1 slot, 10 tenants", few, metric="redis"),
        Row("tenant-cost-many", "The same, with 100,000 tenants", many, metric="redis", once=True),
    ]
    return _alone("tenants", *(replace(row, needs="Client.set_tenant") for row in rows))


def _rates() -> list[Row]:
    row = Row("api", "", MeteredApi(), ("limits", "pyrate-limiter"), once=True, needs="Client.pause_rate")
    return _alone(
        "rates",
        replace(row, title="Use of the token limit", metric="use", targets={LOOPBACK: Target(value=95)}),
        replace(row, name="api-order", title="Calls granted in their tenant's order", metric="order"),
        replace(row, name="api-redis", title="Redis's time for a call", metric="redis"),
    )


def _commands() -> list[Row]:
    quick = {LOOPBACK: Target(value=100)}
    commands = {"enqueue": "enqueue bench.job", "status": "status", "run": "run key -- true"}
    return _alone(
        "commands",
        Row("command-python", "Python, doing nothing", Command("-c pass"), metric="ms"),
        Row("command-import", "Python with `import coord`", Command("-c 'import coord'"), metric="ms"),
        *(
            Row(f"command-{name}", f"`coord {words}`", Command(f"-m coord {words}"), (), quick, "ms")
            for name, words in commands.items()
        ),
    )


ROWS = [
    *_locks(),
    *_jobs(),
    *_trees(),
    *_work(),
    *_confirmation(),
    *_features(),
    *_namespace(),
    *_tenants(),
    *_rates(),
    *_commands(),
]
