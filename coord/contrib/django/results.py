"""Django's `TaskResult`, from what coord knows of a job."""

import dataclasses
from typing import Any

from django.conf import settings
from django.tasks import Task, TaskResult, TaskResultStatus
from django.tasks.base import TaskError
from django.utils import timezone
from django.utils.json import normalize_json

from coord.flows.jobinfo import JobInfo, JobStatus

_STATUSES = {
    JobStatus.RUNNING: TaskResultStatus.RUNNING,
    JobStatus.DONE: TaskResultStatus.SUCCESSFUL,
    JobStatus.FAILED: TaskResultStatus.FAILED,
    JobStatus.CANCELLED: TaskResultStatus.FAILED,
}
type Result = TaskResult[Any, Any]


def _exact(value: Any) -> Any:
    if isinstance(value, dict):
        return {_exact(key): _exact(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_exact, value))
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, float):
        return float.__float__(value)
    return value if value is None or isinstance(value, bool) else int.__int__(value)


def as_json(value: object) -> Any:
    """Django lets subclasses through, such as `SafeString` and `TextChoices`. JSON would carry their plain values."""
    return _exact(normalize_json(value))


def as_enqueued(task: Task[Any, Any], backend: str, queue: str, priority: int) -> Task[Any, Any]:
    """coord's own commands can give a job a queue or a priority that Django's checks would refuse."""
    made = dataclasses.replace(task, priority=max(-100, min(priority, 100)))
    object.__setattr__(made, "backend", backend)
    object.__setattr__(made, "queue_name", queue)
    return made


def update(result: Result, **changes: Any) -> Result:
    """A result is frozen, and Django's own backends change it in this way."""
    for name, value in changes.items():
        if name.endswith("_at") and value and not settings.USE_TZ and timezone.is_aware(value):
            value = timezone.make_naive(value)
        object.__setattr__(result, name, value)
    return result


def ready(task: Task[Any, Any], job_id: str, args: Any, kwargs: Any) -> Result:
    return TaskResult(
        task=task,
        id=job_id,
        status=TaskResultStatus.READY,
        enqueued_at=None,
        started_at=None,
        last_attempted_at=None,
        finished_at=None,
        args=args,
        kwargs=kwargs,
        backend=task.backend,
        errors=[],
        worker_ids=[],
    )


def _errors(info: JobInfo) -> list[TaskError]:
    if info.status is JobStatus.CANCELLED:
        return [TaskError(exception_class_path="coord.JobCancelled", traceback=info.error or "the job was cancelled")]
    if not info.error:
        return []
    # An exception is stored as Python prints it. Any other error is a sentence of coord's.
    path = info.error.partition("\n")[0].partition(":")[0]
    if not all(part.isidentifier() for part in path.split(".")):
        path = "coord.JobFailed"
    path = path if "." in path else f"builtins.{path}"
    return [TaskError(exception_class_path=path, traceback=info.traceback or info.error)]


def stored(task: Task[Any, Any], info: JobInfo, value: object) -> Result:
    return update(
        ready(task, info.id, info.args or [], info.kwargs or {}),
        status=_STATUSES.get(info.status, TaskResultStatus.READY),
        enqueued_at=info.enqueued_at,
        started_at=info.started_at,
        last_attempted_at=info.started_at,
        finished_at=info.ended_at,
        errors=_errors(info),
        worker_ids=[info.server or ""] * info.attempts,
        _return_value=value,
    )
