"""Selections of jobs, for threads."""

from coord.api.driven import Driven
from coord.api.sync.driver import Driver
from coord.flows.selection import BaseSelection, OnProgress


class Selection(BaseSelection):
    """Each method does what `Job`'s does to the jobs that still have their status, and returns how many it changed.

    `progress` is called after each batch, with the number of jobs that have been gone through.
    """

    _client: Driven[Driver]

    def _run(self, how: bytes, progress: OnProgress | None) -> int:
        driver = self._client._driver
        return driver.run(self._change(driver.session, how, progress))

    def retry(self, progress: OnProgress | None = None) -> int:
        """The jobs keep the order in which they were first enqueued."""
        return self._run(b"retry", progress)

    def cancel(self, progress: OnProgress | None = None) -> int:
        return self._run(b"cancel", progress)

    def forget(self, progress: OnProgress | None = None) -> int:
        return self._run(b"forget", progress)
