"""The checker must find each kind of violation, and excuse only what the promises excuse."""

import pytest

from tests.faults import history
from tests.faults.checker import History, violations
from tests.faults.history import (
    ALONE,
    Applied,
    Enqueued,
    Failed,
    Fault,
    Held,
    Joined,
    Lapsed,
    Paused,
    Ran,
    Settled,
    Spent,
    Started,
    Updated,
)

LOCK, READ, TWO_OF_THREE = ["k", ALONE, ALONE], ["k", 1, ALONE], ["s", 2, 3]


def held(who, token, start, end, claim=LOCK, asked=0.5, **more):
    return Held(who, token, [claim], asked, start, end, **more)


def spent(who, at):
    return Spent(who, int(at * 1e6), "r", 2, 4, 10, at)


def settled(who, granted, at, change):
    return Settled(
        who, int(granted * 1e6), "r", change, int(at * 1e6), int((at if change > 0 else granted) * 1e6 + 1e7), at
    )


def fault(start, end, clients=(), touched=(), forgets=False):
    return Fault("fault", start, end, end, list(clients), list(touched), forgets)


PAUSED = Paused("a", "r", 2_000_000, 6_000_000, 2)
OVERTAKEN = [held("a", 2, 5, 6, asked=1, in_line=2), held("b", 1, 3.5, 4, asked=3)]
DETACHED = [held("a", 1, 1, 9, detached=True), held("b", 2, 5, 6)]
SEQUENCE = [Enqueued("1", 1, "k"), Enqueued("2", 2, "k"), Ran("1", 3, False)]
CROWDED_OUT = [Started("s", "s", 1, 9, None, 9), *(Started(n, "large", 0, n, None, n) for n in range(2, 9))]
TWO_JOINS = [Joined("t", "a", 0, 1, 2), Joined("t", "b", 0, 4, 5)]
BAD = {
    "two joins": ("join", TWO_JOINS),
    "two trees on one lock": ("tree", [Joined("t", "a", 0, 1, 3), Joined("u", "b", 0, 2, 4)]),
    "a newcomer kept waiting": ("turn", CROWDED_OUT),
    "a start after the expiry": ("expiry", [Started("s", "s", 1, 3, 2, 3)]),
    "a lost update": ("update", [Updated("k", 0, 1), Updated("k", 1, 2), Applied("k", 0)]),
    "two holders": ("limit", [held("a", 1, 1, 3), held("b", 2, 2, 4)]),
    "a reader and a writer": ("limit", [held("a", 1, 1, 3, READ), held("b", 2, 2, 4)]),
    "too much weight": ("limit", [held("a", 1, 1, 3, TWO_OF_THREE), held("b", 2, 2, 4, TWO_OF_THREE)]),
    "a hold that went on": ("limit", [held("a", 1, 1, 2), held("a", 1, 1, 5), held("b", 2, 3, 4)]),
    "a detached hold ignored": ("limit", DETACHED),
    "a plain hold forgotten": ("limit", [held("a", 1, 1, 9), fault(2, 3, forgets=True), held("b", 2, 5, 6)]),
    "a rate passed": ("rate", [spent("a", 1), spent("b", 5), spent("a", 10.9)]),
    "a refund used early": ("rate", [spent("a", 1), spent("b", 2), spent("b", 3), settled("a", 1, 4, -2)]),
    "a refund used twice": ("rate", [spent("a", 1), settled("a", 1, 2, -2), *(spent("b", at) for at in (3, 4, 5))]),
    "a debt ignored": ("rate", [spent("a", 1), settled("a", 1, 5, 3), spent("b", 12)]),
    "a pause ignored": ("pause", [PAUSED, spent("b", 5)]),
    "a token that falls on a lock": ("token", [held("a", 2, 1, 2), held("b", 1, 3, 4)]),
    "a token that falls elsewhere": ("token", [held("a", 2, 1, 2), held("b", 1, 4, 5, TWO_OF_THREE, asked=3)]),
    "overtaking": ("order", OVERTAKEN),
    "overtaking during another's fault": ("order", [*OVERTAKEN, fault(2, 3, touched="c")]),
    "a lost job": ("lost", [Enqueued("1", 1)]),
    "a job that only failed": ("lost", [Enqueued("1", 1), Ran("1", 2, False)]),
    "a job lost after an empty restart": ("lost", [fault(1, 2, forgets=True), Enqueued("1", 3)]),
    "a job lost in a failover": ("lost", [Enqueued("1", 1), fault(2, 3)]),
    "a retry overtaken": ("sequence", [*SEQUENCE, Ran("2", 4, True), Ran("1", 5, True)]),
    "no grant after a fault": ("progress", [held("a", 1, 1, 2), fault(3, 4, clients="a")]),
    "an exception": ("failure", [Failed("a", "KeyError")]),
}
GOOD = {
    "a join that runs again": [Joined("t", "a", 0, 1, 2), Joined("t", "a", 0, 1, 5)],
    "a second join after Redis lost the first": [*TWO_JOINS, fault(2.5, 3, forgets=True)],
    "one after the other": [held("a", 1, 1, 2), held("b", 2, 3, 4)],
    "readers together": [held("a", 2, 1, 3, READ), held("b", 1, 2, 4, READ)],
    "a detached hold forgotten": [*DETACHED, fault(2, 3, forgets=True)],
    "units that have returned": [spent("a", 1), spent("b", 5), spent("a", 11)],
    "a newcomer kept waiting by a fault": [*CROWDED_OUT, fault(2, 3)],
    "an update that a newer one replaced": [Updated("k", 0, 1), Applied("k", 1)],
    "a refund used": [spent("a", 1), spent("b", 2), settled("a", 1, 3, -2), spent("b", 4)],
    "a debt waited out": [spent("a", 1), settled("a", 1, 5, 3), spent("b", 15)],
    "a pause waited out": [spent("b", 1), PAUSED, spent("b", 6)],
    "the pause of a dead client": [PAUSED, Lapsed("a", 3), spent("b", 5)],
    "units of a dead client": [spent("a", 1), Lapsed("a", 2), spent("b", 5), spent("b", 6)],
    "a disconnected waiter passed": [*OVERTAKEN, fault(2, 3, touched="a")],
    "a lapsed waiter passed": [*OVERTAKEN, Lapsed("a", 3)],
    "a waiting job forgotten": [Enqueued("1", 1), fault(2, 3, forgets=True)],
    "a retry waited out": [*SEQUENCE, Ran("1", 4, True), Ran("2", 5, True), Ran("1", 6, True)],
    "a grant after a fault": [fault(1, 2, clients="a"), held("a", 1, 4, 5, asked=3)],
}


@pytest.mark.parametrize("name", BAD)
def test_a_bad_history_has_its_violation_and_no_other(name):
    kind, events = BAD[name]
    assert [found.partition(":")[0] for found in violations(History(events))] == [kind]


@pytest.mark.parametrize("name", GOOD)
def test_a_good_history_has_none(name):
    assert violations(History(GOOD[name])) == []


def test_a_history_is_read_as_it_was_written_but_for_a_line_cut_short(tmp_path):
    record = history.Recorder(tmp_path, "a")
    for event in OVERTAKEN:
        record(event)
    record.close()
    with (tmp_path / "a.history").open("a") as file:
        file.write('["Held", "a", 3')
    assert list(history.read(tmp_path)) == OVERTAKEN
