"""The oldest hold, waiter and job, for a bounded amount of work however many there are.

Each reading goes on through the engine's lists from where the last one stopped, and looks again at the oldest
that it has met. So an age is never too high, and is exact once a round is complete: at once, in all but a huge fleet.
"""

from collections import defaultdict
from typing import Any, NamedTuple

from coord.checks import text
from coord.protocol import queries
from coord.session.steps import Flow, Op, ask

LISTS = (b"holders", b"running", b"clients", b"lines", b"aside", b"turns", b"ready", b"due")
PAGES = 14  # of each list, in one reading
REMEMBERED = 400  # subjects of each sort, and of each kind of resource


class Aged(NamedTuple):
    """lua/scheduler/ages.lua says what the sorts are."""

    sort: str
    name: str
    task: str = ""


class Ages:
    def __init__(self) -> None:
        self._cursors = dict.fromkeys(LISTS, b"")
        self._oldest: list[bytes] = []

    def read(self) -> Flow[dict[Aged, float]]:
        """In seconds."""
        rows: list[Any] = []
        ids = self._oldest
        while ids:
            reply = yield from ask(Op(*queries.ages_of(ids[:200])))
            rows, ids = rows + reply.rows, ids[reply.done :]
        for name in LISTS:
            for _ in range(PAGES):
                reply = yield from ask(Op(*queries.ages(name, self._cursors[name])))
                rows, self._cursors[name] = rows + reply.rows, reply.cursor or b""
                if not reply.cursor:
                    break
        ages, kept = dict[Aged, float](), defaultdict[bytes, list[bytes]](list)
        for row in sorted(rows, key=lambda row: -row.age):
            if (subject := Aged(row.sort.decode(), text(row.name), text(row.task))) not in ages:
                ages[subject] = row.age / 1e6
                kept[row.sort + (row.name[:1] if subject.sort in ("hold", "line") else b"")].append(row.id)
        self._oldest = list({ticket for tickets in kept.values() for ticket in tickets[:REMEMBERED]})
        return ages
