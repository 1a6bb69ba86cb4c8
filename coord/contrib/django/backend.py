"""The backend. Each Django task is run by a coord task of the same name."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any, Self, cast

from django import tasks
from django.db import transaction
from django.tasks.backends.base import BaseTaskBackend
from django.tasks.exceptions import InvalidTask, TaskResultDoesNotExist
from django.tasks.signals import task_enqueued
from django.utils import timezone
from django.utils.module_loading import autodiscover_modules

import coord
from coord.contrib.django import connection, results
from coord.contrib.django.running import runner
from coord.tasks.call import JobOptions
from coord.tasks.task import registry

_declared: dict[Callable[..., Any], coord.Task[..., Any, Any]] = {}  # by the user's function
_originals: dict[str, tasks.Task[Any, Any]] = {}  # by the coord task's name
_DJANGOS = {field.name for field in dataclasses.fields(tasks.Task)}
_DJANGOS_WORDS = {"queue": "queue_name", "at": "run_after"}


def _coords_part(given: dict[str, Any]) -> dict[str, Any]:
    """Takes coord's options out of what was given."""
    for word in given.keys() & _DJANGOS_WORDS.keys():
        raise InvalidTask(f"on a Django task, {word}= is called {_DJANGOS_WORDS[word]}=")
    return {name: given.pop(name) for name in given.keys() - _DJANGOS}


@dataclasses.dataclass(frozen=True, slots=True, kw_only=True, init=False)
class Task(tasks.Task):  # type: ignore[type-arg]
    """What Django's `@task` makes. It takes the options of `@coord.task`, and `using` those of `enqueue`."""

    task_options: Mapping[str, Any] = dataclasses.field(compare=False)
    job_options: Mapping[str, Any] = dataclasses.field(compare=False)

    def __init__(
        self,
        task_options: Mapping[str, Any] = frozendict(),
        job_options: Mapping[str, Any] = frozendict(),
        **given: Any,
    ) -> None:
        object.__setattr__(self, "task_options", {**task_options, **_coords_part(given)})
        object.__setattr__(self, "job_options", job_options)
        super().__init__(**given)

    def __reduce__(self) -> Any:
        """Its module declares the options again, and a `backoff` among them may be a lambda."""
        rebuild, (fields,) = cast(Any, super().__reduce__())
        return rebuild, ({**fields, "task_options": {}},)

    def using(self, **given: Any) -> Self:
        options = {**self.job_options, **_coords_part(given)}
        return dataclasses.replace(cast(Self, super().using(**given)), job_options=options)

    def enqueue_on_commit(self, /, *args: Any, **kwargs: Any) -> None:
        """Checks the arguments now, and enqueues when the default database commits."""
        copies = _as_json(args, kwargs)
        _call(self, *copies)
        transaction.on_commit(lambda: self.get_backend().enqueue(self, *copies))


def _as_json(args: Any, kwargs: Any) -> tuple[Any, Any]:
    return results.as_json(args), results.as_json(kwargs)


def declare(task: tasks.Task[Any, Any]) -> coord.Task[..., Any, Any]:
    """Only the first sight of a function counts: `using` makes copies of its task."""
    if task.func not in _declared:
        try:
            made = coord.task(runner(task), queue=task.queue_name, **getattr(task, "task_options", {}))
        except (TypeError, ValueError) as error:
            raise InvalidTask(f"{task.module_path}: {error}") from None
        if not connection.is_served(task.backend):  # it would run here as well as where it belongs
            made.cron = None
        _declared[task.func], _originals[made.name] = made, task
    return _declared[task.func]


def _call(task: tasks.Task[Any, Any], args: Any, kwargs: Any) -> coord.Call[Any]:
    declared = declare(task)
    options = cast(JobOptions, {"priority": int(task.priority), **getattr(task, "job_options", {})})
    if task.queue_name != declared.queue:
        options["queue"] = task.queue_name
    if task.run_after:
        options["at"] = task.run_after if timezone.is_aware(task.run_after) else timezone.make_aware(task.run_after)
    return declared.call(*args, **kwargs).options(**options)


class Backend(BaseTaskBackend):
    """Its `OPTIONS` are `url`, `namespace` and `lease`, as for `coord.Client`."""

    task_class = Task
    supports_defer = supports_async_task = supports_get_result = supports_priority = True

    def validate_task(self, task: tasks.Task[Any, Any]) -> None:
        super().validate_task(task)
        declare(task)

    def enqueue(self, task: tasks.Task[Any, Any], args: Any, kwargs: Any) -> results.Result:
        self.validate_task(task)
        job = connection.client(self.alias).enqueue(_call(task, *_as_json(args, kwargs)))
        result = results.update(results.ready(task, job.id, args, kwargs), enqueued_at=timezone.now())
        if job.created:
            task_enqueued.send(type(self), task_result=result)
        return result

    def get_result(self, result_id: str) -> results.Result:
        client = connection.client(self.alias)
        try:
            job = client.job(result_id)
        except (TypeError, ValueError) as error:
            raise TaskResultDoesNotExist(str(error)) from None
        try:
            info = job.info()
            value = job.result(0) if info.status is coord.JobStatus.DONE else None
        except coord.JobNotFound as error:
            raise TaskResultDoesNotExist(str(error)) from None
        except TimeoutError, coord.JobFailed:  # its id has just been used again
            return self.get_result(result_id)
        if info.task not in registry.tasks:
            autodiscover_modules("tasks")
        known = registry.tasks.get(info.task)
        if not known or known.name not in _originals:
            raise TaskResultDoesNotExist(f"job {result_id!r} is of {info.task!r}, which is not a Django task here")
        task = results.as_enqueued(_originals[known.name], self.alias, info.queue, info.priority)
        return results.stored(task, info, value)
