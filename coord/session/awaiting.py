"""Which asyncio tasks cannot go on until some other piece of work has ended."""

import asyncio
import gc
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from contextvars import Context
from types import FunctionType, MethodType
from typing import Any

type Task = asyncio.Task[Any]

DEPTH, WIDTH = 6, 16  # enough for asyncio's own callbacks, and no more for a `gather` of thousands


def awaiters(task: Task) -> set[Task]:
    """The tasks that are suspended on this one, directly or through others."""
    found: set[Task] = set()
    with suppress(RecursionError):  # the call graph of tasks that await each other has no end
        graphs = [graph] if (graph := asyncio.capture_call_graph(task, limit=0)) else []
        for graph in graphs:
            for above in graph.awaited_by:
                parent = above.future
                if isinstance(parent, asyncio.Task) and parent not in found and _is_suspended_on(parent, graph.future):
                    found.add(parent)
                    graphs.append(above)
    return found


def _is_suspended_on(parent: Task, child: asyncio.Future[Any]) -> bool:
    """Whether an edge of the call graph is a wait now.

    A TaskGroup, `gather` and `shield` add their edges when the child starts, though the parent may leave its block
    before it awaits them. asyncio has no way to ask, so this follows references: the child's callbacks must lead to
    the future that the parent is suspended on, and to no timer, which would let the parent go on without it.
    """
    awaited = next((it for it in gc.get_referents(parent) if isinstance(it, asyncio.Future)), None)
    if awaited is None or isinstance(awaited, asyncio.Task):
        return awaited is child
    reached = layer = gc.get_referents(child)
    for _ in range(DEPTH):
        layer = [part for it in layer for part in _parts(it)]
        reached = reached + layer
    has_timer = any(hasattr(type(it), "when") for it in reached)  # uvloop's are no asyncio.TimerHandle
    return not has_timer and any(it is awaited for it in reached)


def _parts(it: object) -> list[object]:
    if isinstance(it, FunctionType):
        return gc.get_referents(*it.__closure__ or ())
    if isinstance(it, MethodType):
        return [it.__self__]
    if isinstance(it, list | tuple | deque):
        return list(it) if len(it) <= WIDTH else []
    if type(it).__module__ in (asyncio.TaskGroup.__module__, asyncio.as_completed.__module__, asyncio.Queue.__module__):
        return [] if isinstance(it, asyncio.Future) else list(getattr(it, "__dict__", {}).values())
    return []


def in_to_thread(loop: asyncio.AbstractEventLoop, is_its_context: Callable[[Context], bool]) -> Iterator[Task]:
    """The task that awaits `asyncio.to_thread` for a certain thread. The call graph does not cross threads."""
    for task in asyncio.all_tasks(loop):
        coroutine: Any = task.get_coro()
        while hasattr(getattr(coroutine, "cr_await", None), "cr_frame"):
            coroutine = coroutine.cr_await
        frame = getattr(coroutine, "cr_frame", None)
        values = frame.f_locals.values() if frame and frame.f_code is asyncio.to_thread.__code__ else ()
        if any(isinstance(it, Context) and is_its_context(it) for it in values):
            yield task
