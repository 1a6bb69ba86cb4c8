"""Handles on jobs, for threads."""

from collections.abc import Iterator
from typing import Any

from coord.api.driven import Driven
from coord.api.sync.driver import Driver
from coord.checks import Duration
from coord.flows import stopping
from coord.flows.jobinfo import JobInfo, JobStatus
from coord.flows.jobs import BaseChildren, BaseJob


class Job[R](BaseJob):
    """Each method raises `JobNotFound` if the job is unknown or has expired."""

    __slots__ = ()
    _client: Driven[Driver]

    def status(self) -> JobStatus:
        return self._client._driver.run(self._status())

    def info(self) -> JobInfo:
        return self._client._driver.run(self._info())

    def result(self, timeout: Duration | None = None) -> R:
        """Waits for the job to end. Raises `JobFailed` with the worker's traceback, or `TimeoutError`."""
        driver = self._client._driver
        flow = stopping.with_job(driver.session, self._result(driver.session, timeout))
        return driver.run(flow)  # type: ignore[no-any-return]

    def cancel(self) -> bool:
        """False if it had ended already. A running job keeps its slot and keys until its code stops."""
        return self._client._driver.run(self._change(b"cancel"))

    def retry(self) -> bool:
        """Enqueues a failed or cancelled job again, with all its retries, or ends a backoff. False for any other."""
        return self._client._driver.run(self._change(b"retry"))

    def forget(self) -> bool:
        """Removes an ended job before it expires. False if it has not ended."""
        return self._client._driver.run(self._change(b"forget"))


class Children(BaseChildren):
    """A group's jobs, in order. They are read a page at a time, with their statuses and results."""

    def __iter__(self) -> Iterator[Job[Any]]:
        read = 0
        while page := self._client._driver.run(self._page(Job, read)):
            read += len(page)
            yield from page
