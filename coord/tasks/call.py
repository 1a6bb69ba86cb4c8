"""A call: a task's name with arguments, ready to be enqueued."""

import re
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple, Self, TypedDict, Unpack

from coord import checks, codec
from coord.checks import Duration

NOTES = b"coord"  # the key in the stored meta for what coord itself tells the worker; users' keys are str
TIMESTAMP = 1e9  # seconds; as a length it would be over 30 years
NO_OPTIONS: frozendict[str, Any] = frozendict()


class JobOptions(TypedDict, total=False):
    """`at` needs a time zone. A higher `priority` goes first. `meta` reaches the job beside its arguments.

    With `debounce`, the job runs that long after the last enqueue of its `id`, and at most `max_delay` after the first.
    It is cancelled if it has not started by `expires`, which is a time or counts from the enqueue.
    """

    id: str | None
    queue: str | None
    tenant: str | None
    at: datetime | None
    delay: Duration | None
    debounce: Duration | None
    max_delay: Duration | None
    expires: Duration | datetime | None
    priority: int | None
    meta: Mapping[str, Any] | None


def expiry(expires: Duration | datetime) -> frozendict[str, Any]:
    """The engine's option for it."""
    if isinstance(expires, datetime):
        return frozendict(expires_at=checks.moment(expires, "expires"))
    seconds = checks.seconds(expires, "expires", positive=True)
    if seconds >= TIMESTAMP:
        raise ValueError(f"expires={expires!r} looks like a timestamp; pass the seconds from now, or a datetime")
    return frozendict(expires=checks.micros(seconds))


def _plain_name(value: str, option: str) -> bytes:
    name = checks.name(value, f"a {option}'s name")
    if "{" in value and re.search(r"\{[^\W\d][^{}]*\}", value):
        raise ValueError(f"{option}={value!r} is not filled in here; declare the template on the task")
    return name


def encode_arguments(task: str, names: Sequence[str], args: Sequence[Any], kwargs: Mapping[str, Any]) -> bytes:
    """The body of a job. An error names the argument at fault."""
    try:
        return codec.encode([[*args], kwargs], "the arguments")
    except TypeError, ValueError:
        for position, value in enumerate(args):
            label = repr(names[position]) if position < len(names) else position + 1
            codec.encode(value, f"argument {label} of {task}")
        for name, value in kwargs.items():
            codec.encode(value, f"argument {name!r} of {task}")
        raise


class Body(NamedTuple):
    """`notes` has the caller's `trace`, and `json` if the arguments were written in JSON."""

    args: list[Any]
    kwargs: dict[str, Any]
    meta: dict[str, Any]
    notes: dict[str, Any]

    def encode(self) -> bytes:
        meta = self.meta | {NOTES: self.notes} if self.notes else self.meta
        return codec.encode([self.args, self.kwargs, meta], "meta, with the arguments,")


def decode_body(body: bytes) -> Body:
    args, kwargs, *rest = codec.decode(body)
    meta = rest[0] if rest else {}
    return Body(args, kwargs, meta, meta.pop(NOTES, {}))


def decode_arguments(body: bytes) -> tuple[list[Any], dict[str, Any], dict[str, Any]]:
    """The args, kwargs and meta of a job, as they are stored."""
    return decode_body(body)[:3]


class Call[R]:
    """Made by `task.call(...)`, or by name where the task cannot be imported.

    >>> Call("reports.build_report", args=[42], queue="reports")
    """

    __slots__ = ("_body", "_id", "_load", "_name", "_options", "_priority", "_queue", "_spec", "_tenant")
    _instead_of_sending = "to run it next, a job returns it by itself, or several as coord.Group(calls)"

    def __init__(
        self: Call[Any],
        task: str,
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
        **options: Unpack[JobOptions],
    ) -> None:
        if not isinstance(args, list | tuple):
            raise TypeError(f"args must be a list or a tuple, not {type(args).__name__}")
        kwargs = dict(kwargs or {})
        if not all(isinstance(name, str) for name in kwargs):
            raise TypeError("the keys of kwargs must be str")
        self._fill(checks.name(task, "a task's name"), b"default", b"", encode_arguments(task, (), args, kwargs))
        self._options = frozendict(unrouted=True)  # until its caller or a worker names its queue
        self._apply(options)

    def _fill(
        self, name: bytes, queue: bytes, spec: bytes, body: bytes, load: Callable[[Any], Any] | None = None
    ) -> None:
        self._name, self._queue, self._spec, self._body = name, queue, spec, body
        self._load = load  # converts the result to its annotation
        self._id: bytes | None = None
        self._tenant: bytes | None = None
        self._priority: int | None = None
        self._options = NO_OPTIONS  # those that the engine takes by name

    def _change(self, **changes: Any) -> None:
        """None removes an option."""
        self._options = frozendict({name: it for name, it in (self._options | changes).items() if it is not None})

    def _apply(self, options: JobOptions) -> None:
        for unknown in options.keys() - JobOptions.__annotations__.keys():
            raise TypeError(f"{unknown!r} is not a job option; they are {', '.join(JobOptions.__annotations__)}")
        self._apply_times(options)
        if (job_id := options.get("id")) is not None:
            self._id = checks.name(job_id, "a job's id")
        if (queue := options.get("queue")) is not None:
            self._queue = _plain_name(queue, "queue")
            self._change(unrouted=None)
        if (tenant := options.get("tenant")) is not None:
            self._tenant = _plain_name(tenant, "tenant")
        if (priority := options.get("priority")) is not None:
            self._priority = checks.count(priority, "priority", -checks.MAX_PRIORITY, checks.MAX_PRIORITY)
        if (meta := options.get("meta")) is not None:
            if not isinstance(meta, Mapping):
                raise TypeError(f"meta must be a mapping, not {type(meta).__name__}")
            self._body = decode_body(self._body)._replace(meta=dict(meta)).encode()

    def _apply_times(self, options: JobOptions) -> None:
        at, delay, debounce = options.get("at"), options.get("delay"), options.get("debounce")
        if len(given := [name for name in ("at", "delay", "debounce") if options.get(name) is not None]) > 1:
            raise ValueError(f"pass {given[0]} or {given[1]}, not both")
        if given:
            self._change(
                at=None if at is None else checks.moment(at, "at"),
                delay=None if delay is None else checks.micros(checks.seconds(delay, "delay")),
                debounce=None if debounce is None else checks.micros(checks.seconds(debounce, "debounce")),
            )
        if (max_delay := options.get("max_delay")) is not None:
            self._change(max_delay=checks.micros(checks.seconds(max_delay, "max_delay")))
        if (expires := options.get("expires")) is not None:
            self._change(**{"expires": None, "expires_at": None, **expiry(expires)})

    def options(self, **options: Unpack[JobOptions]) -> Self:
        """A copy of this call with options of its own."""
        other = object.__new__(type(self))
        other._fill(self._name, self._queue, self._spec, self._body, self._load)
        other._id, other._tenant = self._id, self._tenant
        other._priority, other._options = self._priority, self._options
        other._apply(options)
        return other

    def _noting(self, **notes: Any) -> Self:
        other, body = self.options(), decode_body(self._body)
        body.notes.update(notes)
        other._body = body.encode()
        return other

    def __repr__(self) -> str:
        return f"<Call of {checks.text(self._name)!r} on queue {checks.text(self._queue)!r}>"
