"""Importing the user's modules, in a process that will run their jobs."""

import importlib
import inspect
import os
import sys
import traceback
from pathlib import Path
from typing import Any

from coord.errors import ConfigError
from coord.tasks import hooks
from coord.tasks.task import Task, known_tasks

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


async def run_start_hooks() -> None:
    for hook in hooks.starters:
        try:
            if inspect.isawaitable(started := hook()):
                await started
        except Exception as error:
            raise _explain(f"the on_worker_start hook {hook.__name__} failed", error) from None
