"""`@coord.task`, and the registry in which workers find tasks."""

import functools
import inspect
from collections.abc import Callable, Coroutine, Mapping, Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Any, NamedTuple, Never, Protocol, TypedDict, Unpack, overload
lazy import random

from coord import checks, codec, resources, templates
from coord.checks import Duration
from coord.resources import Lock, Resource, Template
from coord.tasks.annotations import Annotations
from coord.tasks.call import NO_OPTIONS, Call, decode_body, encode_arguments, expiry
from coord.tasks.group import Group
from coord.tasks.names import Registry, default_names
from coord.templates import Pattern
lazy from coord.tasks.cron import Cron

KEEP_RESULT, KEEP_FAILED = 600, 30 * 86400

registry: Registry[Task[..., Any, Any]] = Registry()


class TaskOptions(TypedDict, total=False):
    name: str
    aliases: Sequence[str]
    queue: str
    tenant: str | None
    expires: Duration | datetime | None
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


class Declared(NamedTuple):
    """What a task's code says of one job. `spec` is its packed needs, and an empty `tenant` is none."""

    queue: bytes
    spec: bytes
    tenant: bytes


class Postpone(Exception):
    """Raised by a job to be run again after `delay`. It spends no retry.

    It then waits behind the jobs that are due by then, unless it is to `keep_place`.
    """

    def __init__(self, delay: Duration, *, keep_place: bool = False) -> None:
        super().__init__(delay)
        self.delay = checks.seconds(delay, "the delay")
        self.keep_place = checks.flag(keep_place, "keep_place")


def exponential_backoff(failures: int) -> float:
    """About 1, 2, 4... seconds, up to 10 minutes, less a random part of up to half."""
    return min(2.0 ** min(failures - 1, 10), 600.0) * random.uniform(0.5, 1.0)


class Task[**P, Returned, R]:
    """A function that workers can run. Calling it directly bypasses the queue and every limit."""

    _instead_of_sending = "to run it next, a job returns task.call(...)"

    def __init__(self, function: Callable[P, Returned], options: TaskOptions) -> None:
        for unknown in options.keys() - TaskOptions.__annotations__.keys():
            raise TypeError(f"{unknown!r} is not a task option; they are {', '.join(TaskOptions.__annotations__)}")
        if not callable(function) or inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise TypeError(f"a task is a def or an async def that returns, and options go by name: {function!r}")
        functools.update_wrapper(self, function, updated=())
        self.function = function
        self.is_async = inspect.iscoroutinefunction(function)
        self.name, self.script_name = (options["name"], None) if "name" in options else default_names(function)
        self.queue = options.get("queue", "default")
        self.aliases = options.get("aliases", ())
        if not isinstance(self.aliases, Sequence) or isinstance(self.aliases, str):
            raise TypeError(f"aliases must be a list, such as ['shop.old_name'], not {self.aliases!r}")
        for alias in self.aliases:
            checks.name(alias, "an alias")
        checks.name(self.queue, "a queue's name")
        self._queue = Pattern(self.queue, function)
        self._stored = (
            checks.name(self.name, "a task's name"),
            (self._queue.constant or "").encode(errors="surrogatepass"),
        )
        self.tenant, self._tenant = options.get("tenant"), None
        if self.tenant is not None:
            checks.name(self.tenant, "a tenant's name")
            self._tenant = Pattern(self.tenant, function)
        expires = options.get("expires")
        self.expiry = NO_OPTIONS if expires is None else expiry(expires)
        self._signature = templates.signature(function)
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
        self.keep_result = checks.micros(checks.seconds(options.get("keep_result", KEEP_RESULT), "keep_result"))
        self.keep_failed = checks.micros(checks.seconds(options.get("keep_failed", KEEP_FAILED), "keep_failed"))
        expression = options.get("cron")
        self.cron = None if expression is None else Cron(expression, options.get("tz", "UTC"))
        if self.cron:
            self._check_arguments((), {})
            self._stored = self._stored[0], self.declared((), {})[0]

    @functools.cached_property
    def _annotations(self) -> Annotations:
        return Annotations(self.function, self.name)

    @functools.cached_property
    def _json_annotations(self) -> Annotations:
        return Annotations(self.function, self.name, from_json=True)

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> Returned:
        return self.function(*args, **kwargs)

    # Where the function returns a call or a group, the job's result is theirs.
    @overload
    def call[T](self: Task[P, Any, Call[T] | Group[T]], /, *args: P.args, **kwargs: P.kwargs) -> Call[T]: ...
    @overload
    def call[T](
        self: Task[P, Any, Call[T] | Group[T] | None], /, *args: P.args, **kwargs: P.kwargs
    ) -> Call[T | None]: ...
    @overload
    def call[T](self: Task[P, Any, T | Call[T] | Group[T]], /, *args: P.args, **kwargs: P.kwargs) -> Call[T]: ...
    def call(self, /, *args: P.args, **kwargs: P.kwargs) -> Call[Any]:
        """Describes a call for `client.enqueue`. Raises `TypeError` if the arguments do not fit or cannot be sent."""
        self._check_arguments(args, kwargs)
        annotations = self._annotations
        values: tuple[Sequence[Any], Mapping[str, Any]] = args, kwargs
        if annotations.converts:
            values = annotations.load(args, kwargs)
            body = encode_arguments(self.name, self._parameters, *annotations.dump(*values))
        else:
            body = encode_arguments(self.name, self._parameters, args, kwargs)
        call: Call[Any] = object.__new__(Call)
        (name, queue), spec, tenant, result = self._stored, b"", b"", annotations.result
        if self.template or self._tenant or not queue:
            queue, spec, tenant = self.declared(*values)
        call._fill(name, queue, spec, body, result.load if result else None)
        call._tenant, call._options = tenant or None, self.expiry
        return call

    def _check_arguments(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> None:
        shape = (len(args), *kwargs) if kwargs else len(args)
        if shape not in self._shapes:
            try:
                self._signature.bind(*args, **kwargs)
            except TypeError as error:
                raise TypeError(f"{self.name}: {error}") from None
            if len(self._shapes) < 256:
                self._shapes.add(shape)

    def declared(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Declared:
        """Raises `TypeError` or `ValueError` if the arguments do not fill the templates."""
        queue = self._stored[1] or checks.name(self._queue.fill(args, kwargs), "a queue's name")
        spec = resources.pack(self.template.fill(args, kwargs)) if self.template else b""
        tenant = checks.name(self._tenant.fill(args, kwargs), "a tenant's name") if self._tenant else b""
        return Declared(queue, spec, tenant)

    def arguments(self, body: bytes) -> tuple[list[Any], dict[str, Any], dict[str, Any]]:
        """A job's args, kwargs and meta, for the function. Raises `ValueError` if they are of no use to it."""
        try:
            args, kwargs, meta, notes = decode_body(body)
        except Exception as error:
            raise ValueError(f"the job's arguments cannot be decoded: {error!r}") from None
        try:
            self._check_arguments(args, kwargs)
            annotations = self._json_annotations if "json" in notes else self._annotations
            if annotations.converts:
                args, kwargs = annotations.load(args, kwargs)
        except Exception as error:  # a model's own validators may raise anything
            raise ValueError(f"the job's arguments do not fit its task: {error}") from None
        return args, kwargs, meta

    def encode_result(self, value: object) -> bytes:
        """Raises `TypeError` or `ValueError` if it does not fit its annotation, or cannot be sent."""
        if converter := self._annotations.result:
            value = converter.dump(converter.load(value))
        return b"" if value is None else codec.encode(value, "the result")

    def will_retry(self, error: BaseException, failures: int) -> bool:
        """Whether a job that had failed that often before runs again. A group counts if all its leaves do."""
        if isinstance(error, BaseExceptionGroup) and not isinstance(error, self.retry_on):
            return all(self.will_retry(inner, failures) for inner in error.exceptions)
        return failures < self.retries and isinstance(error, self.retry_on)

    def backoff(self, failures: int) -> float:
        return checks.seconds(self._backoff(failures), "backoff") if callable(self._backoff) else self._backoff

    if not TYPE_CHECKING:

        def delay(self, *args, **kwargs):
            raise TypeError(f"to enqueue a job, use client.enqueue({self.function.__name__}.call(...))")

        enqueue = delay

    def __reduce__(self) -> str:
        """Pickled by name, as the function was."""
        return self.function.__qualname__

    def __repr__(self) -> str:
        return f"<Task {self.name!r}>"


type _Coroutine[R] = Coroutine[Never, object, R]  # with Any in it, the overloads of `call` would be ambiguous


class _Decorator(Protocol):
    @overload
    def __call__[**P, R](self, function: Callable[P, Coroutine[Any, Any, R]], /) -> Task[P, _Coroutine[R], R]: ...
    @overload
    def __call__[**P, R](self, function: Callable[P, R], /) -> Task[P, R, R]: ...


@overload
def task[**P, R](
    function: Callable[P, Coroutine[Any, Any, R]], /, **options: Unpack[TaskOptions]
) -> Task[P, _Coroutine[R], R]: ...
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
    registry.add(new, [new.name, *new.aliases], function)
    return new


def known_tasks() -> dict[bytes, Task[..., Any, Any]]:
    """Every task by each name that a job may give it. A script name that two tasks share is neither's."""
    in_scripts: dict[str, list[Task[..., Any, Any]]] = {}
    for entry in set(registry.tasks.values()):
        if entry.script_name:
            in_scripts.setdefault(entry.script_name, []).append(entry)
    named = {name: tasks[0] for name, tasks in in_scripts.items() if len(tasks) == 1} | registry.tasks
    return {checks.name(name, "a task's name"): entry for name, entry in named.items()}
