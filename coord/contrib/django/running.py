"""What a worker calls for a Django task: its function, with Django's context, signals and JSON result."""

import functools
import inspect
import os
import traceback
from collections.abc import Callable
from typing import Any

from asgiref.sync import sync_to_async
from django.tasks import Task, TaskContext, TaskResultStatus
from django.tasks.base import TaskError
from django.tasks.signals import task_finished, task_started
from django.utils import timezone

import coord
from coord import templates
from coord.checks import MAX_PRIORITY
from coord.contrib.django import connection, results
from coord.flows.jobinfo import moment
from coord.tasks.task import registry


class Attempt:
    """It is made in the job's own thread or asyncio task."""

    def __init__(self, task: Task[Any, Any], args: Any, kwargs: Any) -> None:
        self._job, now = coord.current_job(), timezone.now()
        delivery = self._job._run.delivery
        backend = task.backend if connection.is_served(task.backend) else os.environ[connection.SERVED]
        task = results.as_enqueued(task, backend, self._job.queue, MAX_PRIORITY - delivery.rank)
        self._sender = type(task.get_backend())
        self.result = results.update(
            results.ready(task, self._job.id, args, kwargs),
            status=TaskResultStatus.RUNNING,
            enqueued_at=moment(delivery.created),
            started_at=now,
            last_attempted_at=now,
            worker_ids=[self._job.server] * self._job.attempt,
        )
        self.context: list[Any] = [TaskContext(task_result=self.result)] if task.takes_context else []

    def start(self) -> None:
        task_started.send(self._sender, task_result=self.result)

    def succeed(self, value: object) -> object:
        self._finish(TaskResultStatus.SUCCESSFUL, _return_value=value)
        return value

    def fail(self, error: BaseException) -> None:
        """A job that will run again has not finished."""
        run = self._job._run
        if isinstance(error, BaseExceptionGroup):
            error = error.split(coord.Postpone)[1] or coord.Postpone(0)
        if isinstance(run.stop, TimeoutError):
            error = run.stop
        elif run.stop or isinstance(error, coord.Postpone):
            return
        if not registry.tasks[self._job.task].will_retry(error, run.delivery.failures):
            path, text = f"{type(error).__module__}.{type(error).__qualname__}", traceback.format_exception(error)
            self._finish(
                TaskResultStatus.FAILED, errors=[TaskError(exception_class_path=path, traceback="".join(text))]
            )

    def _finish(self, status: TaskResultStatus, **changes: Any) -> None:
        """The work is done, so a receiver's error is logged and does not change how the job ends."""
        results.update(self.result, status=status, finished_at=timezone.now(), **changes)
        task_finished.send_robust(self._sender, task_result=self.result)


def _as_result(value: object) -> object:
    if isinstance(value, coord.Call | coord.Group):
        raise TypeError("a Django task's result is JSON; to return a call or a group, declare it with @coord.task")
    return results.as_json(value)


def runner(task: Task[Any, Any]) -> Callable[..., Any]:
    def run(*args: Any, **kwargs: Any) -> object:
        attempt = Attempt(task, args, kwargs)
        try:
            attempt.start()
            value = _as_result(task.func(*attempt.context, *args, **kwargs))
        except BaseException as error:
            attempt.fail(error)
            raise
        return attempt.succeed(value)

    async def run_async(*args: Any, **kwargs: Any) -> object:
        attempt = Attempt(task, args, kwargs)
        try:
            await sync_to_async(attempt.start)()  # receivers may use the database
            value = _as_result(await task.func(*attempt.context, *args, **kwargs))
        except BaseException as error:
            await sync_to_async(attempt.fail)(error)
            raise
        return await sync_to_async(attempt.succeed)(value)

    function: Any = functools.wraps(task.func)(run_async if inspect.iscoroutinefunction(task.func) else run)
    # Django's arguments and results are JSON whatever their annotations say, so coord is shown none.
    parameters = list(templates.signature(task.func).parameters.values())[task.takes_context :]
    function.__signature__ = inspect.Signature([each.replace(annotation=each.empty) for each in parameters])
    return function  # type: ignore[no-any-return]
