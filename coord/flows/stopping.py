"""A job that is told to stop does not go on waiting, whichever client and flow it waits in."""

import sys
import threading
from contextlib import closing

from coord.errors import JobCancelled
from coord.session.owner import RunningJob, running_job
from coord.session.session import Session
from coord.session.steps import Flow, Op


def with_job[T](session: Session, flow: Flow[T]) -> Flow[T]:
    """Makes the flow's waits end with `JobCancelled` once the caller's job, if it has one, should stop."""
    job = running_job.get()
    if job is None or job.over or _is_cleaning_up(job):  # a task that outlives its job keeps the job's context
        return flow
    return _stoppable(job, session, flow)


def _is_cleaning_up(job: RunningJob) -> bool:
    """Whether the caller is in an `except` or a `finally` for the stop, and so knows of it."""
    error = sys.exception()
    if job.stop is None or error is None:
        return False
    return isinstance(error, JobCancelled | type(job.stop)) or not isinstance(error, Exception)


def _stoppable[T](job: RunningJob, session: Session, flow: Flow[T]) -> Flow[T]:
    with closing(flow):
        while True:
            try:
                step = next(flow)
            except StopIteration as done:
                return done.value  # type: ignore[no-any-return]
            if isinstance(step, Op):
                yield step
                continue
            try:
                job.waits[step] = session
                _check(job)  # after the line above, so that either this or `wake_waits` sees the other
                yield step
                _check(job)
            finally:
                job.waits.pop(step, None)


def _check(job: RunningJob) -> None:
    if job.stop:
        raise JobCancelled(str(job.stop))


def wake_waits(job: RunningJob) -> None:
    """In a thread, since the caller has one session's mutex and the waits may be in others."""

    def wake() -> None:
        for step, session in waits:
            with session.mutex:
                if step in job.waits:
                    step.signal()

    if waits := list(job.waits.items()):
        threading.Thread(target=wake, daemon=True).start()
