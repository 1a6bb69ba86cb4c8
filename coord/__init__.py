"""Fair locks, semaphores, rates and job limits on Redis, from one admission engine."""

from importlib import import_module
from typing import TYPE_CHECKING

from coord.errors import (
    Busy,
    Closed,
    ConfigError,
    Deadlock,
    EngineError,
    Error,
    IdInUse,
    JobCancelled,
    JobFailed,
    JobNotFound,
    LeaseLost,
    Unavailable,
)
lazy from coord.api.sync.client import Client
lazy from coord.api.sync.current import CurrentJob, current_job
lazy from coord.api.sync.hold import Hold, Request
lazy from coord.api.sync.job import Job
lazy from coord.api.sync.scope import Scope
lazy from coord.api.sync.selection import Selection
lazy from coord.flows.detached import DetachedHold
lazy from coord.flows.jobinfo import JobInfo, JobStatus
lazy from coord.flows.snapshot import Snapshot
lazy from coord.resources import Lock, Rate, Semaphore
lazy from coord.tasks.call import Call
lazy from coord.tasks.group import Group
lazy from coord.tasks.hooks import around_job, on_worker_start
lazy from coord.tasks.task import Postpone, Task, task

if TYPE_CHECKING:
    from coord import aio as aio
    from coord import metrics as metrics
    from coord import testing as testing
else:

    def __getattr__(name: str) -> object:
        if name in ("aio", "metrics", "testing"):  # slow to import, and many programs never need them
            return import_module(f"coord.{name}")
        raise AttributeError(f"module 'coord' has no attribute {name!r}")


__all__ = [
    "Busy",
    "Call",
    "Client",
    "Closed",
    "ConfigError",
    "CurrentJob",
    "Deadlock",
    "DetachedHold",
    "EngineError",
    "Error",
    "Group",
    "Hold",
    "IdInUse",
    "Job",
    "JobCancelled",
    "JobFailed",
    "JobInfo",
    "JobNotFound",
    "JobStatus",
    "LeaseLost",
    "Lock",
    "Postpone",
    "Rate",
    "Request",
    "Scope",
    "Selection",
    "Semaphore",
    "Snapshot",
    "Task",
    "Unavailable",
    "around_job",
    "current_job",
    "on_worker_start",
    "task",
]
