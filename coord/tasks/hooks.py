"""Hooks for what every job needs: database connections, error reporting, tracing."""

import inspect
from collections.abc import Callable
from contextlib import asynccontextmanager, contextmanager
from typing import Any

starters: list[Callable[[], Any]] = []
wrappers: list[Callable[[Any], Any]] = []


def on_worker_start[F: Callable[..., Any]](function: F) -> F:
    """Runs a `def` or `async def` once in each process that runs jobs, before its first.

    A `def` runs in the main thread while no event loop is running. An `async def` runs on the jobs' loop.
    """
    starters.append(function)
    return function


def around_job[F: Callable[..., Any]](function: F) -> F:
    """Wraps every job, where it runs, in a context manager or a generator that yields once.

    The function takes the job, or nothing. An async one wraps only `async def` tasks.
    """
    make: Callable[..., Any] = function
    if inspect.isgeneratorfunction(function):
        make = contextmanager(function)
    elif inspect.isasyncgenfunction(function):
        make = asynccontextmanager(function)
    wrappers.append(make if inspect.signature(function).parameters else lambda job: make())
    return function
