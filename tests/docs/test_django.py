"""The Django project of docs/services.md, with more tasks, under real Django, workers and pytest-django."""

import signal
import sys
import textwrap

import pytest

from tests.docs import pages
from tests.support.space import ROOT
from tests.support.waiting import until

MANAGE = """
import os, sys
from django.core.management import execute_from_command_line
sys.path.append(os.path.abspath("apps"))
os.environ.setdefault("DJANGO_SETTINGS_MODULE", "settings")
execute_from_command_line(sys.argv)
"""
SETTINGS = """
INSTALLED_APPS.append("more")
TASKS["default"]["OPTIONS"]["namespace"] = {namespace!r}
TASKS["far"] = {{"BACKEND": "coord.contrib.django.Backend", "OPTIONS": {{"namespace": "far"}}}}
TASKS["immediate"] = {{"BACKEND": "django.tasks.backends.immediate.ImmediateBackend"}}
"""
MORE = """
import pathlib, coord
from django.contrib.auth.models import User
from django.db import connections
from django.db.backends.signals import connection_created
from django.tasks import signals, task
from django.utils.safestring import mark_safe

def note(signal, task_result, **_):
    User.objects.count()
    print("signal", task_result.id, task_result.status, len(task_result.errors))

signals.task_started.connect(note), signals.task_finished.connect(note)
opened = []
connection_created.connect(lambda connection, **_: opened.append(connection), weak=False)

class Refused(Exception): ...

@task(takes_context=True, retries=1, backoff=0, lock="n:{n}", tenant="org-{n}", expires=600,
      needs=[coord.Semaphore("s", 2)])
def second_time(context, n: pathlib.Path):
    if context.attempt == 1:
        raise Refused
    return context.task_result.id, context.task_result.args, n, coord.current_job().meta

@task(priority=5)
async def count_users():
    return await User.objects.acount()

@task(process=True)
def fails(how):
    if how == "result":
        return {1}
    if how == "chain":
        return native.call("a")
    raise {"builtin": KeyError("a: b"), "own": Refused()}[how]

@task(backend="immediate")
def elsewhere():
    return "here"

@task(takes_context=True, backoff=lambda failures: 0)
def about(context, value):
    result = context.task_result
    seen = result.task.backend, result.task.queue_name, result.task.priority, result.enqueued_at.isoformat()
    return [mark_safe(value), *seen]

@task(backend="far", cron="0 0 1 1 *")
def yearly(): ...

@coord.task
def native(path: pathlib.Path):
    return [path.name, len(opened), sum(each.connection is not None for each in opened)]
"""
PRELUDE = """
import asyncio, sys, django, pytest, coord
from datetime import timedelta
sys.path.append("apps")
django.setup()
from django.core.management import call_command
from django.db import transaction
from django.tasks import exceptions, signals, task
from django.utils import timezone
from coord.contrib.django import client, enqueue_on_commit
from tests.support.waiting import until
from accounts.tasks import *
from more.tasks import *
call_command("migrate", verbosity=0)

def ended(result):
    until(lambda: result.refresh() or result.is_finished)
    return result
"""
ONLY_SETTINGS = {"COORD_URL": "", "COORD_NAMESPACE": ""}


@pytest.fixture(autouse=True)
def project(space):
    space.keep("jobs")
    pages.write_files(ROOT / "docs" / "services.md", space)
    (space.folder / "manage.py").write_text(MANAGE)
    with (space.folder / "settings.py").open("a") as settings:
        settings.write(SETTINGS.format(namespace=space.name))
    (space.folder / "apps" / "more").mkdir(parents=True)
    (space.folder / "apps" / "more" / "tasks.py").write_text(MORE)


def manage(space, *words):
    return space.start(sys.executable, "manage.py", "coord", *words, **ONLY_SETTINGS)


def run(space, program):
    source = PRELUDE + textwrap.dedent(program)
    return pages.succeeds(space.start(sys.executable, "-c", source, DJANGO_SETTINGS_MODULE="settings", **ONLY_SETTINGS))


def test_a_worker_runs_every_apps_tasks_and_django_reads_their_results(space):
    worker = manage(space, "worker", "--settings=settings", "--max-jobs", "1").said("tasks: ")
    program = """
        result = ended(second_time.using(id="twice", meta={"a": 1}).enqueue("x"))
        assert (result.status, result.attempts) == ("SUCCESSFUL", 2)
        assert result.return_value == ["twice", ["x"], "x", {"a": 1}]
        assert client().job("twice").info().tenant == "org-x"
        late = ended(second_time.using(expires=timezone.now(), tenant="late").enqueue("y"))
        assert (late.status, late.attempts, client().job(late.id).info().tenant) == ("FAILED", 0, "late")
        assert "expired" in late.errors[0].traceback
        assert result.enqueued_at <= result.started_at <= result.finished_at

        for how, kind in {"builtin": KeyError, "own": Refused, "result": TypeError}.items():
            result = ended(fails.using(id=how).enqueue(how))
            assert (result.status, result.args, result.errors[0].exception_class) == ("FAILED", [how], kind)
            assert "Traceback" in result.errors[0].traceback
        assert "declare it with @coord.task" in ended(fails.enqueue("chain")).errors[0].traceback

        async def main():
            result = ended(await count_users.using(id="async").aenqueue())
            assert (await count_users.aget_result(result.id)).return_value == 0
        asyncio.run(main())

        assert ended(elsewhere.using(backend="default").enqueue()).return_value == "here"
        with pytest.raises(exceptions.TaskResultMismatch):
            welcome.get_result("twice")

        job = client().enqueue(native.call("a/b"))
        name, were_opened, are_open = job.result(30)
        assert (name, are_open) == ("b", 0) and were_opened >= 3
        for unknown in ("absent", "", job.id):
            with pytest.raises(exceptions.TaskResultDoesNotExist):
                welcome.get_result(unknown)
    """
    run(space, program)
    signals = [line.removeprefix("signal ") for line in worker.log.splitlines() if line.startswith("signal ")]
    assert signals[:5] == [*["twice RUNNING 0"] * 2, "twice SUCCESSFUL 0", "builtin RUNNING 0", "builtin FAILED 1"]
    assert "async SUCCESSFUL 0" in signals
    assert "builtin" in pages.succeeds(manage(space, "jobs", "list", "--status", "failed")).log


def test_a_task_sees_how_it_was_enqueued_and_takes_what_json_would(space):
    space.keep("backlog")
    manage(space, "worker").said("tasks: ")
    program = """
        import pickle
        from django.db import models
        Size, Level = models.TextChoices("Size", "BIG"), models.IntegerChoices("Level", "LOW")
        result = ended(about.using(queue_name="mail", priority=7, delay=0.01).enqueue(Size.BIG))
        assert result.return_value == ["BIG", "default", "mail", 7, result.enqueued_at.isoformat()]
        assert pickle.loads(pickle.dumps(result)).task.func is about.func
        waiting = fails.using(delay=600).enqueue({Level.LOW: [Level.LOW, True, mark_safe("a")]})
        assert repr(fails.get_result(waiting.id).args) == "[{1: [1, True, 'a']}]"
    """
    run(space, program)


def test_a_worker_keeps_only_the_schedules_of_its_own_backend(space):
    with (space.folder / "accounts" / "tasks.py").open("a") as tasks:
        tasks.write("@task(cron='0 0 1 1 *')\ndef own(): ...\n")
    worker = manage(space, "worker").said("tasks: ")
    until(lambda: "accounts.tasks.own" in pages.succeeds(manage(space, "cron", "list")).log)
    worker.signal(signal.SIGTERM)
    assert worker.wait() == 0
    assert "yearly" not in pages.succeeds(manage(space, "cron", "list")).log
    pages.succeeds(manage(space, "cron", "remove", "accounts.tasks.own"))


def test_an_unknown_backend_is_one_line(space):
    process = manage(space, "status", "--backend", "absent")
    assert (process.wait(), process.log) == (78, "CommandError: TASKS has no backend 'absent'\n")


def test_options_reach_the_job_and_nothing_is_enqueued_before_a_commit(space):
    program = """
        heard = []
        signals.task_enqueued.connect(lambda task_result, **_: heard.append(task_result.id), weak=False)
        later = (timezone.now() + timedelta(hours=1)).replace(microsecond=0)
        result = second_time.using(run_after=later, expires=7200, priority=-3).using(queue_name="mail").enqueue("x")
        info = client().job(result.id).info()
        assert (info.status, info.due_at, info.priority, info.queue) == ("scheduled", later, -3, "mail")
        assert info.needs == (coord.Lock("n:x"), coord.Semaphore("s", 2))
        read = second_time.get_result(result.id)
        assert (read.status, read.args, read.task.priority, read.task.queue_name) == ("READY", ["x"], -3, "mail")
        client().job(result.id).cancel()
        assert ended(result).errors[0].exception_class is coord.JobCancelled
        client().job(result.id).forget()

        for keep in (False, True):
            with transaction.atomic():
                sign_up("ada")
                enqueue_on_commit(native.call("a"), id="native")
                with pytest.raises(TypeError, match="user_id"):
                    welcome.enqueue_on_commit()
                assert client().jobs() == []
                transaction.set_rollback(not keep)
        assert {job.id for job in client().jobs()} == {"welcome-ada", "native"}
        assert heard == [result.id, "welcome-ada"]

        with pytest.raises(TypeError, match="Unsupported type"):
            welcome.enqueue(later)
        for option, cause in {"retry": "retries", "queue": "queue_name", "lock": "not a parameter"}.items():
            with pytest.raises(exceptions.InvalidTask, match=cause):
                task(**{option: "{x}"})(ended)
        assert len(client().jobs()) == 2
    """
    run(space, program)
    pages.succeeds(manage(space, "worker", "--burst"))
    assert space.observer.job("welcome-ada").result(0) == "Welcome, ada"


def test_pytest_django_keeps_its_transaction_and_never_reaches_the_settings_redis(space):
    (space.folder / "apps" / "more").rename(space.folder / "more")
    (space.folder / "test_early.py").write_text(
        "import coord.contrib.django\nearly = coord.contrib.django.client()\n"
        "def test_it(coord_client):\n    assert coord_client.job(early.enqueue(coord.Call('a')).id).status()\n"
    )
    done = pages.succeeds(
        space.start(sys.executable, "-m", "pytest", "--ds=settings", "accounts/tests.py", "test_early.py")
    )
    assert "2 passed" in done.log
    assert space.observer.jobs() == []


def test_without_django_the_error_says_how_to_get_it(space):
    process = space.python("import sys; sys.modules['django'] = None; import coord.contrib.django")
    assert process.wait() == 1
    assert "pip install 'coord[django]'" in process.log
