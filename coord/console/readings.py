"""What pages have read. Viewers share each read, and while Redis does not answer they get the last good one."""

import asyncio
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any

from coord.errors import Closed, ConfigError, Unavailable
from coord.inspect.survey import Survey

FRESH = 1.5  # seconds for which a survey is shared. Pages refresh every 2, so many viewers cost 4/3 of one at most
SILENCE = 1.0  # after which Redis counts as not answering
SLOW, FIRST = 3.0, 20.0  # how long a page's read is awaited if there is an older one to show, and if there is none
KEPT = 200  # pages
OUTAGES = (Unavailable, Closed, ConfigError)

type Facts = dict[str, Any]


class Read[T]:
    """Runs on a thread of its own, so that those who wait for it can give up, and hold no thread meanwhile."""

    def __init__(self, function: Callable[[], T]) -> None:
        self.started = self.ended = time.monotonic()
        self.value: T | None = None
        self.error: Exception | None = None
        self._over = Future[None]()
        threading.Thread(target=self._run, args=(function,), name="coord-console", daemon=True).start()

    def _run(self, function: Callable[[], T]) -> None:
        try:
            self.value = function()
        except Exception as error:
            self.error = error
        self.ended = time.monotonic()
        self._over.set_result(None)

    @property
    def over(self) -> bool:
        return self._over.done()

    async def wait(self, seconds: float) -> None:
        """Until so long after it started."""
        if not self.over and (left := self.started + seconds - time.monotonic()) > 0:
            await asyncio.wait([asyncio.wrap_future(self._over)], timeout=left)


@dataclass(frozen=True)
class Reading:
    facts: Facts | None  # None if the page has never been read
    age: float
    problem: str | None  # why it is not fresh


@dataclass
class _Page:
    read: Read[None] | None = None
    survey: Survey | None = None  # from which that read is made
    good: tuple[Facts, float] | None = None  # and when its survey began


class Readings:
    def __init__(self, survey: Callable[[], Survey]) -> None:
        self._new_survey = survey
        self._probe: Read[Survey] | None = None
        self._outage: Exception | None = None  # of the probe before, if it has only just failed
        self._pages = OrderedDict[Hashable, _Page]()

    def expire(self) -> None:
        """After a change, the next page must show it."""
        self._probe = None
        for page in self._pages.values():
            page.read = None

    def _current(self) -> Read[Survey]:
        probe, now = self._probe, time.monotonic()
        if probe is None or (probe.over and now - probe.started > FRESH):
            self._outage = probe.error if probe and now - probe.ended < 2 * FRESH else None
            self._probe = probe = Read(self._new_survey)
        return probe

    async def get(self, key: Hashable, read: Callable[[Survey], Facts]) -> Reading:
        """Raises what `read` does, except in an outage."""
        page, probe = self._pages.setdefault(key, _Page()), self._current()
        self._pages.move_to_end(key)
        if len(self._pages) > KEPT:
            self._pages.popitem(last=False)
        await probe.wait(0 if self._outage else SILENCE if page.good else SLOW)
        if (survey := probe.value) is None:
            return self._old(page, probe.error or self._outage)

        def keep() -> None:
            facts = read(survey)
            if not page.good or page.good[1] <= probe.started:
                page.good = facts, probe.started

        if page.read is None or (page.read.over and page.survey is not survey):
            page.read, page.survey = Read(keep), survey
        await (mine := page.read).wait(SLOW if page.good else FIRST)
        if not mine.over or mine.error or not page.good:
            return self._old(page, mine.error)
        return Reading(page.good[0], time.monotonic() - page.good[1], None)

    @staticmethod
    def _old(page: _Page, error: Exception | None) -> Reading:
        if error and not isinstance(error, OUTAGES):
            page.good = None
            raise error
        facts, since = page.good or (None, time.monotonic())
        return Reading(facts, time.monotonic() - since, str(error or "Redis does not answer"))
