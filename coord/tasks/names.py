"""What a task is called, and which definition has each name."""

import inspect
import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from types import CodeType
from typing import Any


def default_names(function: Callable[..., Any]) -> tuple[str, str | None]:
    """A task's name, and the one that it has when its file is run as a script."""
    module = sys.modules.get(function.__module__)
    file = getattr(module, "__file__", None)
    in_script = f"{os.path.basename(file)}:{function.__name__}" if file else None
    if function.__module__ not in ("__main__", "__mp_main__"):
        return f"{function.__module__}.{function.__name__}", in_script
    spec = getattr(module, "__spec__", None)
    return f"{spec.name}.{function.__name__}" if spec else in_script or f"__main__.{function.__name__}", None


@dataclass(frozen=True)
class Origin:
    """The top-level statement that defined a task, through whatever decorators and factories."""

    module: str | None
    code: CodeType  # a new object each time that the module is run
    line: int

    @classmethod
    def here(cls) -> Origin:
        frame = inspect.currentframe()
        assert frame
        while frame.f_back and frame.f_locals is not frame.f_globals:
            frame = frame.f_back
        return cls(frame.f_globals.get("__name__"), frame.f_code, frame.f_lineno)

    def repeats(self, earlier: Origin) -> bool:
        """Whether this is another run of that module: a reload, a notebook's cell, or a script that is imported too."""
        files = {os.path.realpath(origin.code.co_filename) for origin in (self, earlier)}
        return self.code is not earlier.code and (self.module == earlier.module or len(files) == 1)

    def __str__(self) -> str:
        return f"{self.code.co_filename}:{self.line}"


class Registry[T]:
    """Tasks by their names and aliases."""

    def __init__(self) -> None:
        self.tasks: dict[str, T] = {}
        self._definitions: dict[str, tuple[str, Origin]] = {}

    def add(self, task: T, names: Sequence[str], function: Callable[..., Any]) -> None:
        what, origin = getattr(function, "__qualname__", repr(function)), Origin.here()
        taken = [name for name in names if name in self.tasks]
        for name in taken:
            other, earlier = self._definitions[name]
            if not origin.repeats(earlier):
                raise ValueError(
                    f"{other} ({earlier}) and {what} ({origin}) both define a task {name!r}; "
                    "give each its own name=, and use functools.wraps in decorators"
                )
        if replaced := [self.tasks[name] for name in taken]:
            self.tasks = {name: kept for name, kept in self.tasks.items() if kept not in replaced}
        for name in names:
            self.tasks[name], self._definitions[name] = task, (what, origin)
