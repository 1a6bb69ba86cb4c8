"""`@coord.task`, and the registry in which workers find tasks."""

import functools
import inspect
import random
import sys
from collections.abc import Callable, Coroutine, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TypedDict, Unpack, overload

from coord import checks, resources
from coord.checks import Duration
from coord.resources import Lock, Resource, Template
from coord.tasks.call import Call, encode_arguments
from coord.tasks.cron import Cron

registry: dict[str, Task[..., Any, Any]] = {}


class TaskOptions(TypedDict, total=False):
    name: str
    queue: str
    lock: str | Sequence[str]
    needs: Sequence[Resource]
    retries: int
    retry_on: type[BaseException] | tuple[type[BaseException], ...]
    backoff: Duration | Callable[[int], Duration]
    max_deliveries: int
    process: bool
    timeout: Duration | None
    ordered: bool
    keep_result: Duration
    keep_failed: Duration
    cron: str | None
    tz: str


class Postpone(Exception):
    """Raised by a job to be run again after `delay`. It spends no retry."""

    def __init__(self, delay: Duration) -> None:
        super().__init__(delay)
        self.delay = checks.seconds(delay, "the delay")


def exponential_backoff(failures: int) -> float:
    """About 1, 2, 4... seconds, up to 10 minutes, less a random part of up to half."""
    return min(2.0 ** min(failures - 1, 10), 600.0) * random.uniform(0.5, 1.0)


def _names(function: Callable[..., Any]) -> tuple[str, str | None]:
    """A task's name, and the one that it has when its file is run as a script."""
    module = sys.modules.get(function.__module__)
    file = getattr(module, "__file__", None)
    in_script = f"{Path(file).name}:{function.__name__}" if file else None
    if function.__module__ not in ("__main__", "__mp_main__"):
        return f"{function.__module__}.{function.__name__}", in_script
    spec = getattr(module, "__spec__", None)
    return f"{spec.name}.{function.__name__}" if spec else in_script or f"__main__.{function.__name__}", None


class Task[**P, Returned, R]:
    """A function that workers can run. Calling it directly bypasses the queue and every limit."""

    def __init__(self, function: Callable[P, Returned], options: TaskOptions) -> None:
        for unknown in options.keys() - TaskOptions.__annotations__.keys():
            raise TypeError(f"{unknown!r} is not a task option; they are {', '.join(TaskOptions.__annotations__)}")
        if not callable(function) or inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise TypeError(f"a task is a def or an async def that returns, and options go by name: {function!r}")
        functools.update_wrapper(self, function, updated=())
        self.function = function
        self.is_async = inspect.iscoroutinefunction(function)
        self.name, self.script_name = (options["name"], None) if "name" in options else _names(function)
        self.queue = options.get("queue", "default")
        self._stored = checks.name(self.name, "a task's name"), checks.name(self.queue, "a queue's name")
        self._signature = inspect.signature(function)
        self._parameters = [p.name for p in self._signature.parameters.values() if p.kind <= p.POSITIONAL_OR_KEYWORD]
        self._shapes: set[object] = set()

        locks, needs = options.get("lock", ()), options.get("needs", ())
        if not isinstance(needs, Sequence) or isinstance(needs, str):
            raise TypeError(f"needs must be a list, such as [coord.Semaphore('llm', limit=20)], not {needs!r}")
        declared = [*map(Lock, [locks] if isinstance(locks, str) else locks), *needs]
        self.template = Template(declared, function) if declared else None
        self.ordered = options.get("ordered", False)
        if self.ordered and not any(isinstance(resource, Lock) for resource in declared):
            raise ValueError(f"task {self.name!r} is ordered, so it needs a lock to keep the order on")

        self.retries = checks.count(options.get("retries", 0), "retries", 0, 1_000_000)
        self.retry_on = options.get("retry_on", Exception)
        kinds = self.retry_on if isinstance(self.retry_on, tuple) else (self.retry_on,)
        if not all(isinstance(kind, type) and issubclass(kind, BaseException) for kind in kinds):
            raise TypeError(f"retry_on must be an exception class or a tuple of them, not {self.retry_on!r}")
        backoff = options.get("backoff", exponential_backoff)
        self._backoff = backoff if callable(backoff) else checks.seconds(backoff, "backoff")
        self.max_deliveries = checks.count(options.get("max_deliveries", 3), "max_deliveries", 1, 255)
        timeout = options.get("timeout")
        self.timeout = None if timeout is None else checks.seconds(timeout, "timeout", positive=True)
        self.process = options.get("process", self.timeout is not None and not self.is_async)
        self.keep_result = checks.micros(checks.seconds(options.get("keep_result", 600), "keep_result"))
        self.keep_failed = checks.micros(checks.seconds(options.get("keep_failed", 30 * 86400), "keep_failed"))
        expression = options.get("cron")
        self.cron = None if expression is None else Cron(expression, options.get("tz", "UTC"))
        if self.cron:
            self._check_arguments((), {})

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> Returned:
        return self.function(*args, **kwargs)

    def call(self, /, *args: P.args, **kwargs: P.kwargs) -> Call[R]:
        """Describes a call for `client.enqueue`. Raises `TypeError` if the arguments do not fit or cannot be sent."""
        shape = (len(args), *kwargs) if kwargs else len(args)
        if shape not in self._shapes:
            self._check_arguments(args, kwargs)
            if len(self._shapes) < 256:
                self._shapes.add(shape)
        call: Call[R] = object.__new__(Call)
        name, queue = self._stored
        body = encode_arguments(self.name, self._parameters, args, kwargs)
        call._fill(name, queue, self.spec(args, kwargs) if self.template else b"", body)
        return call

    def _check_arguments(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> None:
        try:
            self._signature.bind(*args, **kwargs)
        except TypeError as error:
            raise TypeError(f"{self.name}: {error}") from None

    def spec(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> bytes:
        return resources.pack(self.template.fill(args, kwargs)) if self.template else b""

    def backoff(self, failures: int) -> float:
        return checks.seconds(self._backoff(failures), "backoff") if callable(self._backoff) else self._backoff

    if not TYPE_CHECKING:

        def delay(self, *args, **kwargs):
            raise TypeError(f"to enqueue a job, use client.enqueue({self.function.__name__}.call(...))")

    def __reduce__(self) -> str:
        """Pickled by name, as the function was."""
        return self.function.__qualname__

    def __repr__(self) -> str:
        return f"<Task {self.name!r}>"


class _Decorator(Protocol):
    @overload
    def __call__[**P, R](
        self, function: Callable[P, Coroutine[Any, Any, R]], /
    ) -> Task[P, Coroutine[Any, Any, R], R]: ...
    @overload
    def __call__[**P, R](self, function: Callable[P, R], /) -> Task[P, R, R]: ...


@overload
def task[**P, R](
    function: Callable[P, Coroutine[Any, Any, R]], /, **options: Unpack[TaskOptions]
) -> Task[P, Coroutine[Any, Any, R], R]: ...
@overload
def task[**P, R](function: Callable[P, R], /, **options: Unpack[TaskOptions]) -> Task[P, R, R]: ...
@overload
def task(**options: Unpack[TaskOptions]) -> _Decorator: ...
def task(function: Callable[..., Any] | None = None, /, **options: Unpack[TaskOptions]) -> Any:
    """Makes a function a task.

    >>> @task(queue="reports", lock="customer:{customer_id}", retries=3)
    ... def build_report(customer_id: int) -> str: ...
    """
    if function is None:
        return functools.partial(task, **options)
    new: Task[..., Any, Any] = Task(function, options)
    old = registry.get(new.name)
    if old and old.function.__module__ != function.__module__ and "__main__" not in old.function.__module__:
        raise ValueError(f"{old.function.__module__} and {function.__module__} both define a task {new.name!r}")
    registry[new.name] = new
    return new


def known_tasks() -> dict[bytes, Task[..., Any, Any]]:
    """Every task by each name that a job may give it. A script name that two tasks share is neither's."""
    in_scripts: dict[str, list[Task[..., Any, Any]]] = {}
    for entry in registry.values():
        if entry.script_name:
            in_scripts.setdefault(entry.script_name, []).append(entry)
    named = {name: tasks[0] for name, tasks in in_scripts.items() if len(tasks) == 1} | registry
    return {checks.name(name, "a task's name"): entry for name, entry in named.items()}
