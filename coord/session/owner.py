"""Who is asking: the thread or task and its job, so that waiting for oneself can be told from waiting for another."""

import os
import sys
import threading
import weakref
from contextvars import ContextVar
from typing import Any, Protocol
lazy import asyncio

from coord.session.steps import Step
from coord.session.ticket import Issuer, Owner, Ticket
lazy from coord.session import awaiting


class RunningJob(Protocol):
    stop: Exception | None  # why it should stop, once it should
    over: bool  # its code has stopped

    @property
    def ticket(self) -> Ticket:
        """Stands for the resources that the job declared."""

    @property
    def may_hold(self) -> bool:
        """Whether it has declared resources, or has ancestors that may have."""

    @property
    def waits(self) -> dict[Step, Issuer]:
        """What its threads and tasks are waiting for, and in which session."""


_owner: ContextVar[Owner | None] = ContextVar("coord_owner", default=None)
running_job: ContextVar[RunningJob | None] = ContextVar("coord_job", default=None)


def current() -> Owner:
    """An owner that holds nothing is replaced: contexts that were copied from its own must not share it."""
    owner, thread = _owner.get(), threading.get_ident()
    try:
        task = asyncio.current_task() if "asyncio" in sys.modules else None
    except RuntimeError:  # no loop is running
        task = None
    if owner is None or not owner.tickets or owner.thread != thread or owner.task is not task:
        owner = Owner(thread, task, None if owner is None else weakref.ref(owner) if owner.tickets else owner.outer)
        _owner.set(owner)
    return owner


def held_up_by(owner: Owner, blocks_thread: bool) -> list[Owner]:
    """The other owners that cannot leave their blocks while this one waits."""
    found: list[Owner] = []
    tasks: set[asyncio.Task[Any]] = set()
    if owner.task:
        tasks = asyncio.all_tasks(owner.task.get_loop()) if blocks_thread else awaiting.awaiters(owner.task)
    outer = owner.outer and owner.outer()
    while outer:
        if outer.thread == owner.thread:
            if owner.task and not outer.task:  # it is running the event loop
                found.append(outer)
        elif outer.task and outer.tickets:
            for task in awaiting.in_to_thread(outer.task.get_loop(), lambda context: context.get(_owner) is owner):
                tasks |= {task, *awaiting.awaiters(task)}
        outer = outer.outer and outer.outer()
    for task in tasks - {owner.task}:
        if task and (other := task.get_context().get(_owner)) and other.task is task:
            found.append(other)
    return found


def runs_beside(other: Owner, owner: Owner) -> bool:
    """Whether `other` is another thread or task than `owner`, and has not ended."""
    if other.task:
        return other.task is not owner.task and not other.task.done()
    return other.thread != owner.thread and any(thread.ident == other.thread for thread in threading.enumerate())


def holds_anything() -> bool:
    """A quick test, which may also be true of a context that was copied from a holder's."""
    owner = _owner.get()
    return bool(owner and owner.locks) or running_job.get() is not None


def job_ticket() -> Ticket | None:
    run = running_job.get()
    return run.ticket if run else None


def _forget_in_child() -> None:
    _owner.set(None)
    running_job.set(None)


os.register_at_fork(after_in_child=_forget_in_child)
