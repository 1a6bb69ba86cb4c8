"""Running a job's code once, where it runs, and deciding what that means for the job."""

import traceback
from collections.abc import Coroutine
from contextlib import AbstractAsyncContextManager, AsyncExitStack, ExitStack, suppress
from typing import Any

import coord.aio
from coord import checks, codec
from coord.flows.running import Run
from coord.session.owner import running_job
from coord.tasks import hooks
from coord.tasks.call import decode_arguments
from coord.tasks.task import Postpone
from coord.worker.loader import AnyTask
from coord.worker.logs import about, log

# What happened, the outcome, how long to keep it or to wait, and whether the job keeps its turn meanwhile.
type Verdict = tuple[bytes, bytes, int, bool]
RETURNED: Verdict = (b"returned", b"", 0, False)
DIED: Verdict = (b"died", b"", 0, False)
MAX_ERROR, MAX_TRACEBACK = 2000, 16000
PUT_OFF = 5


class Unfit(Exception):
    """The job or its result cannot be carried, so another attempt would end the same way."""


def failed(task: AnyTask, run: Run, error: BaseException) -> Verdict:
    if isinstance(error, Postpone):
        return b"postpone", b"", checks.micros(error.delay), task.ordered
    summary = str(error) if isinstance(error, Unfit) else "".join(traceback.format_exception_only(error)).strip()
    trace = "".join(traceback.format_exception(error)) if error.__traceback__ else ""
    outcome = codec.encode([summary[:MAX_ERROR], trace[-MAX_TRACEBACK:]], "the error")
    if isinstance(error, task.retry_on) and not isinstance(error, Unfit) and run.failures < task.retries:
        try:
            delay = task.backoff(run.failures + 1)
        except Exception as broken:
            return failed(task, run, Unfit(f"{summary}; it was not retried, because backoff raised {broken!r}"))
        with suppress(Exception):  # a log handler that raises must not keep the job from being reported
            log.warning("failed, and runs again in %.1f s: %s", delay, summary[:MAX_ERROR], extra=about(run))
        return b"retry", outcome, checks.micros(delay), task.ordered
    with suppress(Exception):
        log.error("failed: %s", summary[:MAX_ERROR], exc_info=error if trace else None, extra=about(run))
    return b"failed", outcome, task.keep_failed, False


def put_off(run: Run, why: str) -> Verdict:
    """For a job whose code could not be started. It spends nothing, and keeps its order on its locks."""
    with suppress(Exception):
        log.error("put off for %d s: %s", PUT_OFF, why, extra=about(run))
    return b"postpone", codec.encode([why[:MAX_ERROR], ""], "the error"), checks.micros(PUT_OFF), True


def timed_out(task: AnyTask) -> TimeoutError:
    return TimeoutError(f"the job passed its timeout of {task.timeout:g} s")


def judge(task: AnyTask, run: Run, value: object, error: BaseException | None) -> Verdict:
    if run.stop is not None:
        if isinstance(run.stop, TimeoutError):
            return failed(task, run, run.stop.with_traceback(error.__traceback__ if error else None))
        if error is not None:
            return RETURNED
    if error is not None:
        return failed(task, run, error)
    try:
        return b"done", b"" if value is None else codec.encode(value, "the result"), task.keep_result, False
    except Exception as unfit:
        if isinstance(value, Coroutine):
            value.close()
            return failed(task, run, Unfit("it returned a coroutine; a decorator on an async def must be async too"))
        return failed(task, run, Unfit(f"{type(unfit).__name__}: {unfit}"))


def arguments(run: Run) -> tuple[list[Any], dict[str, Any]]:
    try:
        args, kwargs, run.meta = decode_arguments(run.body)
    except Exception as error:
        raise Unfit(f"the job's arguments cannot be decoded: {error!r}") from None
    return args, kwargs


def _end_sync_scope(run: Run, failing: bool) -> None:
    if run.scopes and (scope := run.scopes.get(False)):
        scope._client._driver.run(scope._end(failing))


def run_def(task: AnyTask, run: Run) -> Verdict:
    """In a context of its own."""
    running_job.set(run)
    value, failing = None, True
    try:
        try:
            args, kwargs = arguments(run)
            if run.stop:
                run.check()
            if hooks.wrappers:
                with ExitStack() as stack:
                    for wrap in hooks.wrappers:
                        if hasattr(manager := wrap(coord.current_job()), "__enter__"):
                            stack.enter_context(manager)
                    value = task.function(*args, **kwargs)
            else:
                value = task.function(*args, **kwargs)
            failing = False
        finally:
            if run.scopes:
                for _, hold in run.scopes[True]._holds.values() if True in run.scopes else ():
                    hold._abandon()  # taken on an event loop that the job ran by itself
                _end_sync_scope(run, failing)
    except BaseException as error:
        return judge(task, run, None, error)
    return judge(task, run, value, None)


async def run_async_def(task: AnyTask, run: Run) -> Verdict:
    """In a task of its own."""
    running_job.set(run)
    value, failing = None, True
    try:
        try:
            args, kwargs = arguments(run)
            if run.stop:
                run.check()
            if hooks.wrappers:
                async with AsyncExitStack() as stack:
                    for wrap in hooks.wrappers:
                        if isinstance(manager := wrap(coord.aio.current_job()), AbstractAsyncContextManager):
                            await stack.enter_async_context(manager)
                        else:
                            stack.enter_context(manager)
                    value = await task.function(*args, **kwargs)
            else:
                value = await task.function(*args, **kwargs)
            failing = False
        finally:
            run.interrupt = None
            if run.scopes:
                try:
                    if scope := run.scopes.get(True):
                        await scope._client._driver.run(scope._end(failing))
                finally:
                    _end_sync_scope(run, failing)
    except BaseException as error:
        return judge(task, run, None, error)
    return judge(task, run, value, None)
