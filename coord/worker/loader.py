"""Importing the user's modules and running their start hooks, in a process that will run their jobs."""

import asyncio
import decimal
import importlib
import inspect
import os
import sys
import traceback
from collections.abc import Awaitable, Callable
from contextvars import Context, copy_context
from pathlib import Path
from typing import Any

from coord.errors import ConfigError
from coord.tasks import hooks
from coord.tasks.task import Task, known_tasks
from coord.worker import logs

type AnyTask = Task[..., Any, Any]
FOLDER = os.getcwd()  # before the user's code can change it


def _module_name(given: str) -> str:
    """A file below the current folder has the name that `import` gives it there."""
    if not given.endswith(".py") or not Path(given).is_file():
        return given
    path = Path(os.path.abspath(given)).with_suffix("")
    if path.is_relative_to(Path.cwd()) and all(part.isidentifier() for part in path.relative_to(Path.cwd()).parts):
        sys.path.append(str(path.parent))  # for its own imports of its neighbours
        return ".".join(path.relative_to(Path.cwd()).parts)
    sys.path.insert(0, str(path.parent))
    return path.name


def _explain(what: str, error: BaseException) -> ConfigError:
    frames = [f for f in traceback.extract_tb(error.__traceback__)[1:] if "importlib" not in f.filename]
    cause = "".join(traceback.format_exception_only(error)).strip()
    return ConfigError(f"{what}: {cause}\n{''.join(traceback.format_list(frames))}".rstrip())


def load(modules: list[str]) -> dict[bytes, AnyTask]:
    sys.path.insert(0, FOLDER)
    imported = []
    for module, name in [(module, _module_name(module)) for module in modules]:
        try:
            imported.append(importlib.import_module(name))
        except (Exception, SystemExit) as error:
            raise _explain(f"cannot import {module!r}", error) from None
    tasks = known_tasks()
    if not tasks:
        found = ", ".join(f"{each.__name__!r} ({getattr(each, '__file__', None) or 'no file'})" for each in imported)
        raise ConfigError(f"no tasks in {found}: mark a function with @coord.task")
    return tasks


async def _finish(started: Awaitable[object]) -> None:
    await started


def run_start_hooks(loop: asyncio.AbstractEventLoop) -> Callable[[], Context]:
    """Call it while `loop` is not running, so that a `def` hook may block or run a loop of its own.

    Returns a function that gives each job its own copy of the context that the imports and the hooks have left.
    """
    context = copy_context()
    for hook in hooks.starters:
        asyncio.set_event_loop(loop)  # each time, as a hook's `asyncio.run` unsets it
        try:
            if inspect.isawaitable(started := context.run(hook)):
                loop.run_until_complete(loop.create_task(_finish(started), context=context))
        except (Exception, SystemExit) as error:
            raise _explain(f"the on_worker_start hook {getattr(hook, '__name__', hook)} failed", error) from None
    asyncio.set_event_loop(loop)
    logs.keep_enabled()
    # `decimal` changes its variable's value in place, so a copy of the context alone would share it.
    decimals = {variable: value for variable, value in context.items() if isinstance(value, decimal.Context)}

    def new_context() -> Context:
        own = context.copy()
        for variable, shared in decimals.items():
            own.run(variable.set, shared.copy())
        return own

    return new_context
