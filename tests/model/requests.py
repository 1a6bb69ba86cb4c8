"""What the reference knows of requests, jobs and settings. Times are in microseconds."""

from dataclasses import dataclass, field
from math import inf

from coord.resources import EXCLUSIVE

SLACK = 100_000  # how late a timer may be acted on


def key(need):
    """Each period of a rate is a resource of its own."""
    return need.name, need.period


@dataclass(eq=False)
class Request:
    id: bytes
    client: object = field(repr=False)
    needs: list
    order: int = 0  # of asking
    term: int = 0
    keeps: Request | None = None  # what its owner holds while it waits
    token: int = 0
    asked: int = 0
    present: bool = True
    since: int = 0  # in the order of asking: from when it has been present and light enough without a break
    ends: float = inf
    able_since: float = inf  # from when nothing that the promises allow has been in its way
    busy: object = None  # why it was refused

    @property
    def keys(self):
        return {key(need) for need in self.needs}

    @property
    def locks(self):
        return {need.name for need in self.needs if not need.stage}

    def excludes(self, other):
        return any(
            a.name == b.name and not a.stage and EXCLUSIVE in (a.weight, b.weight)
            for a in self.needs
            for b in other.needs
        )


@dataclass(eq=False)
class Job(Request):
    body: bytes = b""  # no other job's; the engine chooses the ids of descendants
    queue: bytes = b"p"
    task: bytes = b"x"
    tenant: bytes = b""
    priority: int = 0
    due: int = 0
    place: tuple = ()  # a time, and the order among jobs with that time
    status: str = "new"
    cancelled: bool = False
    ordered: bool = False  # it keeps its turn on its locks until it is due
    started: int = 0  # the token of its last start
    attempts: int = 0
    picked: bool = False  # a worker has had a slot for it, so it may stand in a line
    overtaken: int = 0  # by so many starts in a row in its capped queue
    deadline: float = inf
    latest: float = inf  # to when it may be put off
    successor: Job | None = None
    parent: Job | None = field(default=None, repr=False)
    tree: Tree | None = field(default=None, repr=False)
    verdict: object = None  # what its enqueue returned

    @property
    def ended(self):
        return self.status in ("done", "failed", "cancelled", "gone")

    @property
    def expiry(self):
        return inf if self.attempts else self.deadline

    @property
    def rank(self):
        return -self.priority, *self.place


@dataclass(eq=False)
class Tree:
    """What a job returns. A chain is a group with no children."""

    children: list = field(default_factory=list)
    then: Job | None = None
    otherwise: Job | None = None
    release: bool = False
    step: Job | None = None  # the copy of `then` or `otherwise` that has been made


@dataclass
class Use:
    """Units that are surely taken until one time, and surely free after another."""

    by: Request
    need: object
    until: float = inf
    gone: float = inf


@dataclass
class Queue:
    maximum: int = 0
    servers: list = field(default_factory=list)
    paused: bool = False
    max_waiting: int = 0
    passed: int = 0  # starts in a row by workers that cannot run all its jobs


@dataclass
class Tenant:
    weight: float = 1
    maximum: int = 0
    paused: bool = False
