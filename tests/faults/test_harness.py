"""A short run of the harness, and proof that it can fail."""

import pytest

from tests.faults import checker, history, nemesis
from tests.faults.harness import Run
from tests.faults.history import Fault, Held, Joined, Paused, Settled, Spent, Started, Updated
from tests.support.proxy import named
from tests.support.waiting import until


@pytest.mark.timeout(300)
def test_a_short_run_breaks_no_promise(single, tmp_path):
    faults = [nemesis.restart_empty, nemesis.restart_from_snapshot, *nemesis.ANYWHERE, nemesis.restart_with_log]
    played = Run(single, tmp_path, seed=1, lease=1.5).play(faults)
    assert checker.violations(played) == []
    assert len(played.of[Fault]) == len(faults) and played.of[Joined]
    assert {"fair", "catalog", "weighted", "pool", "bounded", "detached", "camp", "server"} <= set(played.claims)
    assert played.of[Updated] and len({job.tenant for job in played.of[Started]}) > 2
    assert played.of[Spent] and any(hold.in_line for hold in played.holds)
    assert {it.change > 0 for it in played.of[Settled]} == {True, False} and played.of[Paused]


def restart_behind_the_holders_back(run):
    """Lasts until another client has had the lock, and the first has had a chance to record its own hold again."""

    def campers():
        events = [e for e in history.read(run.folder) if isinstance(e, Held) and e.claims[0][0] == "camp"]
        return {event.who: event for event in events}

    first = run.camper()
    run.topology.node.proxy.black_hole(named(first))
    run.topology.restart("nothing")
    until(lambda: len(seen := campers()) > 1 and seen[first].end > max(e.start for e in seen.values()))


@pytest.mark.parametrize("kind", ["redis-py", "no-pause"])
def test_a_lock_without_a_recovery_pause_is_caught_with_two_holders(single, tmp_path, kind):
    single.node.text("ACL", "SETUSER", "coord", "+set", "+client|setname")  # for redis-py
    single.node.text("ACL", "SAVE")
    played = Run(single, tmp_path, seed=1, lease=9, kinds=[kind, kind], workers=0)
    found = list(checker.limits(played.play([restart_behind_the_holders_back])))
    assert any(violation.startswith("limit: camp") for violation in found)
