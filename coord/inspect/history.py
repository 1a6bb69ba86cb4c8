"""A namespace's last hour, by the minute, from the totals that the engine notes at the start of each."""

from collections import Counter
from datetime import datetime
from itertools import pairwise
from typing import NamedTuple

from coord.flows.jobinfo import moment
from coord.protocol import queries
from coord.session.steps import Flow, Op, ask

MINUTES = 60


class Minute(NamedTuple):
    """Jobs that ended in it, and that waited at its end. Before the namespace was in use, they are None."""

    at: datetime
    done: int | None
    failed: int | None
    waiting: int | None


def last_hour() -> Flow[list[Minute]]:
    """The oldest first. The last is the present minute, so far."""
    samples = yield from ask(Op(*queries.history()))
    end, done, failed = samples[-1].minute, Counter[int](), Counter[int]()
    began = min(samples[0].minute, end - 1)
    if len(samples) <= MINUTES + 1:  # none has been dropped, so the totals were 0 when that minute began
        done[began], failed[began] = samples[0].done, samples[0].failed
    for earlier, later in pairwise(samples):  # a minute with no sample had no client
        done[earlier.minute] += later.done - earlier.done
        failed[earlier.minute] += later.failed - earlier.failed
    return [
        Minute(moment(m * 60e6), done[m], failed[m], next(each.waiting for each in samples if each.minute > m))
        if m >= began
        else Minute(moment(m * 60e6), None, None, None)
        for m in range(end - MINUTES, end)
    ]
