"""Django's `TaskResult`, from what coord knows of a job."""

from typing import Any

from django.conf import settings
from django.tasks import Task, TaskResult, TaskResultStatus
from django.tasks.base import TaskError
from django.utils import timezone

from coord.flows.jobinfo import JobInfo, JobStatus

_STATUSES = {
    JobStatus.RUNNING: TaskResultStatus.RUNNING,
    JobStatus.DONE: TaskResultStatus.SUCCESSFUL,
    JobStatus.FAILED: TaskResultStatus.FAILED,
    JobStatus.CANCELLED: TaskResultStatus.FAILED,
}
type Result = TaskResult[Any, Any]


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
