"""The exceptions that coord raises. Misuse is a `ValueError` or a `TypeError` instead."""

from typing import Any


class Error(Exception):
    """The base of coord's errors."""


class Busy(Error):
    """Others have the resource, or too many wait. `retry_after` is set, in seconds, for a rate.

    After an enqueue, `jobs` has an item for each call: its job if it was taken, and otherwise None.
    """

    jobs: tuple[Any, ...] = ()

    def __init__(self, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class IdInUse(ValueError):
    """The id belongs to a live job of another task, or to a descendant in a tree. `jobs` is as for `Busy`."""

    jobs: tuple[Any, ...] = ()


class LeaseLost(Error):
    """The hold can no longer be trusted: someone else may have been granted its place."""


class Deadlock(Error):
    """The wait would never end, because it is for a lock that this owner keeps from being released."""


class Closed(Error):
    """The client has been closed."""


class Unavailable(Error):
    """Redis cannot be reached or used.

    After an enqueue, pass `job_id` as `id=` to try again safely. `job_ids` has every id of an `enqueue_many`.
    """

    job_id: str | None = None
    job_ids: tuple[str, ...] = ()


class EngineError(Unavailable):
    """The engine failed half-way through a call, which may have had some of its effect."""


class ConfigError(Error):
    """A setting is missing or wrong."""


class Unsuitable(Unavailable, ConfigError):
    """Redis answers, but cannot be used until a setting is changed."""


class JobFailed(Error):
    """The job failed or was cancelled. `traceback` is the worker's."""

    def __init__(self, message: str, traceback: str = "") -> None:
        super().__init__(message)
        self.traceback = traceback


class JobNotFound(Error):
    """No job has this id, or it has expired."""


class JobCancelled(Error):
    """Raised by a job's `check()` once it has been cancelled, or its worker has to stop."""
