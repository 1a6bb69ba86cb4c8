"""Reading how jobs have ended. An `ending` is the row of that name in lua/ops/job.lua."""

from collections.abc import Callable
from typing import Any

from coord import codec
from coord.checks import text
from coord.errors import JobFailed, JobNotFound
from coord.flows import bodies
from coord.protocol import ops
from coord.session.steps import Flow, Op, ask
from coord.tasks.task import registry

PAGE = 200

type Load = Callable[[Any], Any]


def children(tree: bytes, first: int, size: int) -> Flow[list[Any]]:
    """The next page of the endings of a group's children."""
    if page := (yield from ask(Op(*ops.children(tree, first, min(size - first, PAGE))))):
        return page  # type: ignore[no-any-return]
    raise JobNotFound("the group was removed while it was being read")


def _value(ending: Any, typed: bool) -> Flow[Any]:
    """If `typed`, each result is converted to the annotation of the task that made it, where that is imported."""
    if ending.group:
        values: list[Any] = []
        while len(values) < ending.group.size:
            for child in (yield from children(ending.group.tree, len(values), ending.group.size)):
                values.append((yield from _value(child, typed)))
        return values
    value = codec.decode((yield from bodies.fetch(ending.outcome))) if ending.outcome else None
    task = registry.tasks.get(text(ending.maker)) if typed else None
    return converter.load(value) if task and (converter := task._annotations.result) else value


def result(ending: Any, load: Load | None) -> Flow[Any]:
    """Raises `JobFailed` unless it is done."""
    if ending.status == b"done":
        value = yield from _value(ending, typed=ending.in_tree and not load)
        return load(value) if load else value
    job_id, outcome = text(ending.id[1:]), (yield from bodies.fetch(ending.outcome))
    if ending.status == b"cancelled":
        raise JobFailed(f"job {job_id!r} was cancelled" + (f": {codec.decode(outcome)[0]}" if outcome else ""))
    error, traceback = codec.decode(outcome)
    raise JobFailed(f"job {job_id!r} failed: {error}\n\n{traceback}".rstrip(), traceback)
