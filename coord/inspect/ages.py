"""The oldest hold, waiter and job, for a bounded amount of work however many there are.

Each reading goes on through the engine's lists from where the last one stopped, and looks again at the oldest
that it has met. So an age is never too high, and is exact once a round is complete: at once, in all but a huge fleet.
"""

from coord.session.steps import Flow, Op, ask

LISTS = (b"holders", b"running", b"clients", b"lines", b"aside", b"turns", b"ready", b"due")
PAGES = 10  # of each list, in one reading
SORTS = (b"Hl", b"Hs", b"Ll", b"Ls", b"Lr", b"R", b"W")
REMEMBERED = 400  # subjects of each sort


class Ages:
    def __init__(self) -> None:
        self._cursors = dict.fromkeys(LISTS, b"")
        self._oldest: list[bytes] = []

    def read(self) -> Flow[dict[bytes, float]]:
        """Seconds by subject. lua/ops/measure.lua says what the subjects are."""
        rows: list[tuple[bytes, int, bytes]] = []
        ids = self._oldest
        while ids:
            found, done = yield from ask(Op(b"measure", b"tickets", ids[:200]))
            rows, ids = rows + found, ids[done:]
        for name in LISTS:
            for _ in range(PAGES):
                found, after = yield from ask(Op(b"measure", b"sweep", name, self._cursors[name]))
                rows, self._cursors[name] = rows + found, after or b""
                if not after:
                    break
        best = {row[0]: row for row in sorted(rows, key=lambda row: row[1])}.values()
        oldest_first = sorted(best, key=lambda row: -row[1])
        by_sort = ([ticket for subject, _, ticket in oldest_first if subject.startswith(sort)] for sort in SORTS)
        self._oldest = list({ticket for tickets in by_sort for ticket in tickets[:REMEMBERED]})
        return {subject: age / 1e6 for subject, age, _ in best}
