"""A group: calls that run side by side, and what follows them."""

from collections.abc import Iterable, Iterator, Sized
from typing import Any, overload

from coord.checks import MAX_GROUP, flag, text
from coord.tasks.call import Call

TOO_LARGE = f"a group may have {MAX_GROUP:,} calls at most; give each call more work, or have each return a group"


def checked[R](call: Call[R], role: str) -> Call[R]:
    """Refuses what cannot be part of a tree."""
    if not isinstance(call, Call):
        hint = "; to nest groups, call a task that returns one" if isinstance(call, Group) else ""
        raise TypeError(f"{role} must be task.call(...) or a coord.Call, not {type(call).__name__}{hint}")
    if call._id is not None:
        raise ValueError(f"{role} cannot have an id, as {text(call._id)!r}; enqueue that call by itself")
    if call._options and "debounce" in call._options:
        raise ValueError(f"{role} cannot be debounced; enqueue that call by itself")
    return call


class Group[R]:
    """Returned by a job, or enqueued. Its result is that of `then`, or else the list of its calls' results.

    `then` runs once all the calls are done. If any has failed, `otherwise` runs once all have ended, and the group
    fails. The job that returns it keeps its locks and permits until then, unless `release` frees them at once.

    >>> Group((load.call(part) for part in parts), then=publish.call(path), otherwise=clean_up.call(path))
    """

    __slots__ = ("_calls", "_otherwise", "_release", "_then")
    _instead_of_sending = "to run it next, a job returns it by itself"

    @overload
    def __init__[T](
        self: Group[list[T]],
        calls: Iterable[Call[T]],
        *,
        then: None = None,
        otherwise: Call[Any] | None = None,
        release: bool = False,
    ) -> None: ...
    @overload
    def __init__(
        self, calls: Iterable[Call[Any]], *, then: Call[R], otherwise: Call[Any] | None = None, release: bool = False
    ) -> None: ...
    def __init__(
        self,
        calls: Iterable[Call[Any]],
        *,
        then: Call[Any] | None = None,
        otherwise: Call[Any] | None = None,
        release: bool = False,
    ) -> None:
        if not isinstance(calls, Iterable):
            raise TypeError(f"a group takes a list or a generator of calls, not {type(calls).__name__}")
        if isinstance(calls, Sized) and len(calls) > MAX_GROUP:
            raise ValueError(TOO_LARGE)
        self._calls: Iterable[Any] | None = (
            [checked(call, "a group's child") for call in calls] if isinstance(calls, Sized) else calls
        )
        self._then = None if then is None else checked(then, "then")
        self._otherwise = None if otherwise is None else checked(otherwise, "otherwise")
        self._release = flag(release, "release")

    def _take(self) -> Iterable[Any]:
        """Its calls. Those of a generator have yet to be checked."""
        if (calls := self._calls) is None:
            raise ValueError("this group's generator has been used up; make a new group, or give it a list")
        if isinstance(calls, Iterator):
            self._calls = None
        return calls

    def __repr__(self) -> str:
        return f"<Group of {f'{len(self._calls):,} calls' if isinstance(self._calls, list) else 'a stream of calls'}>"
