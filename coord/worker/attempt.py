"""Running a job's code once, where it runs, and deciding what that means for the job."""

import os
import traceback
from collections.abc import Coroutine
from contextlib import AbstractAsyncContextManager, AsyncExitStack, ExitStack, nullcontext, suppress
from itertools import dropwhile
from typing import Any

import coord.aio
from coord import checks, codec, tracing
from coord.flows.plans import Interrupted, Planner, Unfit
from coord.flows.running import Run
from coord.protocol import verdicts
from coord.protocol.verdicts import Verdict
from coord.session.lease import NEVER
from coord.session.owner import running_job
from coord.tasks import hooks
from coord.tasks.call import decode_body
from coord.tasks.task import Postpone
from coord.worker import forks, sequels
from coord.worker.loader import AnyTask
from coord.worker.logs import about, log

MAX_ERROR, MAX_TRACEBACK = 2000, 16000
PUT_OFF = 5
SHORT_BODY = 512  # as in store/bodies.lua
UNWRAPPED = nullcontext()


class PermanentFailure(Exception):
    """Another attempt would end the same way, so the job is not retried. The message is the job's error."""


PERMANENT = (PermanentFailure, Unfit)


def _summary(error: BaseException) -> str:
    """At least its type's name. Formatting runs the error's own code, which may raise anything."""
    with suppress(BaseException):
        lines = traceback.format_exception_only(error, show_group=True)
        lines = list(dropwhile(lambda line: line.startswith(" "), lines))  # a SyntaxError's begin with its source
        return (str(error) if type(error) in PERMANENT else "".join(lines).strip())[:MAX_ERROR]
    return type(error).__name__


def _traceback(error: BaseException) -> str:
    """Empty if it has none, or cannot be formatted."""
    with suppress(BaseException):
        if error.__traceback__:
            return "".join(traceback.format_exception(error))[-MAX_TRACEBACK:]
    return ""


def _leaves(error: BaseException) -> list[BaseException]:
    if isinstance(error, BaseExceptionGroup):
        return [leaf for inner in error.exceptions for leaf in _leaves(inner)]
    return [error]


def _postponement(error: BaseException) -> Postpone | None:
    """The one with the longest delay, if the error is a `Postpone` or a group of nothing else."""
    leaves = _leaves(error)
    wishes = [leaf for leaf in leaves if isinstance(leaf, Postpone)]
    return max(wishes, key=lambda wish: wish.delay) if len(wishes) == len(leaves) else None


def _will_retry(task: AnyTask, run: Run, error: BaseException) -> bool:
    if isinstance(error, BaseExceptionGroup):  # a `Postpone` among its errors asks for another run too
        error = error.split(Postpone)[1] or error
    return type(error) not in PERMANENT and task.will_retry(error, run.delivery.failures)


def failed(task: AnyTask, run: Run, error: BaseException) -> Verdict:
    """It never raises, whatever the error and the task's `backoff` do, or the job would stay running for ever."""
    with suppress(BaseException):
        if (wish := _postponement(error)) is not None:
            return verdicts.postpone(checks.micros(wish.delay), task.ordered, bool(wish.keep_place))
    summary, trace, delay = _summary(error), _traceback(error), None
    try:
        retry = _will_retry(task, run, error)
    except BaseException:  # `isinstance` asks the error for its `__class__` when its type does not match
        retry = run.delivery.failures < task.retries and issubclass(type(error), task.retry_on)
    try:
        delay = task.backoff(run.delivery.failures + 1) if retry else None
    except BaseException as broken:
        summary += f"; it was not retried, because backoff raised {_summary(broken)}"
    outcome = codec.encode([summary, trace], "the error")
    if delay is not None:
        log.warning("failed, and runs again in %.1f s: %s", delay, summary, extra=about(run))
        return verdicts.retry(outcome, checks.micros(delay), task.ordered)
    log.error("failed: %s", summary, exc_info=error if trace else None, extra=about(run))
    return verdicts.failed(outcome, task.keep_failed)


def put_off(run: Run, why: str) -> Verdict:
    """For a job that is not to blame. It spends nothing, and keeps its order on its locks."""
    log.error("put off for %d s: %s", PUT_OFF, why, extra=about(run))
    return verdicts.deferred(codec.encode([why[:MAX_ERROR], ""], "the error"), checks.micros(PUT_OFF))


def time_out(task: AnyTask, run: Run) -> Exception:
    """For a timer, whose clock may be a little ahead of the run's. Returns why the job must stop."""
    run.timeout, run.deadline = task.timeout or 0.0, 0.0
    run.notice_timeout()
    assert run.stop is not None
    return run.stop


def _kept_of_body(run: Run) -> bytes:
    """A job that is done gives up long arguments, but not its meta."""
    body = run.delivery.body
    return codec.encode([None, None, decode_body(body).meta], "meta") if len(body) > SHORT_BODY and run.meta else b""


def judge(task: AnyTask, run: Run, value: object, error: BaseException | None) -> Verdict:
    if type(value) is Planner:
        if error is None and not isinstance(run.stop, TimeoutError):
            return verdicts.continued(value.plan | {"keep": task.keep_result, "keep_failed": task.keep_failed})
        value.drop()
    if isinstance(run.stop, TimeoutError):
        # A new error: on `run.stop`, the traceback would make a cycle that keeps the job's locals alive.
        timeout = TimeoutError(*run.stop.args)
        with suppress(BaseException):
            timeout.__traceback__ = None if error is None else error.__traceback__
        return failed(task, run, timeout)
    if type(error) is Interrupted and run.stop is None and isinstance(value, sequels.KINDS):
        return put_off(run, f"what it returned could not be sent: {error}")
    if error is not None:
        return failed(task, run, error) if run.stop is None else verdicts.RETURNED
    try:
        return verdicts.done(task.encode_result(value), task.keep_result, _kept_of_body(run))
    except BaseException as unsendable:
        why = _summary(unsendable)
    with suppress(BaseException):
        if isinstance(value, Coroutine):
            why = "it returned a coroutine; a decorator on an async def must be async too"
            value.close()
    return failed(task, run, PermanentFailure(why))


def _begin(task: AnyTask, run: Run) -> tuple[list[Any], dict[str, Any]]:
    running_job.set(run)
    try:
        args, kwargs, run.meta = run.arguments or task.arguments(run.delivery.body)
        run.arguments = None
    except ValueError as error:
        raise PermanentFailure(str(error)) from None
    if run.stop:
        run.check()
    return args, kwargs


def _stop_clock(run: Run) -> None:
    """Giving back what the job took does not count towards its timeout."""
    if run.timeout:
        run.notice_timeout()
        run.deadline = NEVER


def _end_sync_scope(run: Run, failing: bool) -> None:
    if run.scopes and (scope := run.scopes.get(False)):
        scope._client._driver.run(scope._end(failing))


def _enter_hooks(run: Run) -> ExitStack:
    with ExitStack() as stack:
        stack.enter_context(tracing.job(run.delivery))
        for wrap in hooks.wrappers:
            if hasattr(manager := wrap(coord.current_job()), "__enter__"):
                stack.enter_context(manager)
        return stack.pop_all()


async def _enter_async_hooks(run: Run) -> AsyncExitStack:
    async with AsyncExitStack() as stack:
        stack.enter_context(tracing.job(run.delivery))
        for wrap in hooks.wrappers:
            if isinstance(manager := wrap(coord.aio.current_job()), AbstractAsyncContextManager):
                await stack.enter_async_context(manager)
            else:
                stack.enter_context(manager)
        return stack.pop_all()


def run_def(task: AnyTask, run: Run) -> Verdict:
    """In a context of its own."""
    value, failing, pid = None, True, os.getpid()
    try:
        try:
            args, kwargs = _begin(task, run)
            with _enter_hooks(run) if hooks.wrappers or tracing.on() else UNWRAPPED:
                try:
                    value = task.function(*args, **kwargs)
                    if isinstance(value, sequels.KINDS) and os.getpid() == pid:
                        value = sequels.plan(run, value)
                finally:
                    forks.exit_unless(pid)
            failing = False
        finally:
            _stop_clock(run)
            if run.scopes:
                for _, hold in run.scopes[True]._holds.values() if True in run.scopes else ():
                    hold._abandon()  # taken on an event loop that the job ran by itself
                _end_sync_scope(run, failing)
    except BaseException as error:
        return judge(task, run, value, error)
    return judge(task, run, value, None)


async def run_async_def(task: AnyTask, run: Run) -> Verdict:
    """In a task of its own."""
    value, failing, pid = None, True, os.getpid()
    try:
        try:
            args, kwargs = _begin(task, run)
            async with await _enter_async_hooks(run) if hooks.wrappers or tracing.on() else UNWRAPPED:
                try:
                    value = await task.function(*args, **kwargs)
                    if isinstance(value, sequels.KINDS) and os.getpid() == pid:
                        value = await sequels.plan_off_loop(run, value)
                finally:
                    forks.exit_unless(pid)
            failing = False
        finally:
            run.interrupt = None
            _stop_clock(run)
            if run.scopes:
                try:
                    if scope := run.scopes.get(True):
                        await scope._client._driver.run(scope._end(failing))
                finally:
                    _end_sync_scope(run, failing)
    except BaseException as error:
        return judge(task, run, value, error)
    return judge(task, run, value, None)
