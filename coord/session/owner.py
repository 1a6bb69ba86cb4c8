"""Owners: who is inside a block, so that waiting for oneself can be told from waiting for another."""

import os
import sys
from contextvars import ContextVar
from threading import get_ident
from typing import Protocol

from coord.session.ticket import Ticket


class RunningJob(Protocol):
    @property
    def ticket(self) -> Ticket:
        """Stands for the resources that the job declared."""


class Owner:
    """A thread or a task, in one context."""

    __slots__ = ("locks", "task", "thread", "tickets")

    def __init__(self, thread: int, task: object) -> None:
        self.thread, self.task = thread, task
        self.tickets: dict[bytes, Ticket] = {}
        self.locks: dict[tuple[object, bytes], Ticket] = {}

    def add(self, ticket: Ticket) -> None:
        ticket.owner = self
        self.tickets[ticket.id] = ticket
        for need in ticket.needs:
            if not need.stage:
                self.locks[ticket.session, need.name] = ticket

    def remove(self, ticket: Ticket) -> None:
        if ticket.id in self.tickets:
            for need in ticket.needs:
                self.locks.pop((ticket.session, need.name), None)
            del self.tickets[ticket.id]


_owner: ContextVar[Owner | None] = ContextVar("coord_owner", default=None)
running_job: ContextVar[RunningJob | None] = ContextVar("coord_job", default=None)


def current() -> Owner:
    """An owner that holds nothing is replaced: contexts that were copied from its own must not share it."""
    owner, thread, asyncio = _owner.get(), get_ident(), sys.modules.get("asyncio")
    task = asyncio and (loop := asyncio._get_running_loop()) and asyncio.current_task(loop)
    if owner is None or not owner.tickets or owner.thread != thread or owner.task is not task:
        owner = Owner(thread, task)
        _owner.set(owner)
    return owner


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
