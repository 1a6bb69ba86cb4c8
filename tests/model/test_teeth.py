"""The reference notices an engine that has been broken on purpose."""

import pytest

from tests.model.histories import Everything
from tests.model.machine import explore

# A module, its text and what replaces it; the complaint; and the few steps to draw from, so that it comes soon.
MUTATIONS = {
    "a newcomer overtakes": (("admission.grants", "res.waiting == 0 and units", "units"), "P2", "crowd release"),
    "a weight is ignored": (("admission.units", "res.used + need.weight <= limit", "res.used < limit"), "P1:", "crowd"),
    "a release wakes nobody": (
        ("admission.units", "if res.waiting > 0 and not", "if false and"),
        "P4",
        "crowd release",
    ),
    "a rate wakes nobody": (("admission.grants", "  lines.alarm(res, at)\n", ""), "P4", "spend wait"),
    "a repeated call runs": (("main", "if sequence == last.sequence", "if false"), "P8", "crowd send_again"),
    "grants do not pause": (("leases.recovery", "= ctx.head.paused == 0", "= true"), "P1:", "fail_over"),
    "a closed inbox is served": (("leases.messages", "[2] > 0", "[2] >= 0"), "P5", "crowd leave_or_return release"),
    "a record leaks": (("scheduler.workers", "schema.Crew.clear(crew)", ""), "P13", "crowd"),
    "an entry is added twice": (
        ("admission.lines", "  t.place = place\n", "  t.place = place\n  stand(t, 1)\n"),
        "entry",
        "crowd",
    ),
    "a cycle is missed": (("admission.deadlocks", "if not on_cycle(start)", "if true"), "deadlock", "cross"),
    "a stale report counts": (
        ("ops.work", " or job.token ~= token", ""),
        "P6|P9|P1",
        "enqueue report_a_stale_delivery",
    ),
    "a key's jobs lose their order": (
        ("scheduler.turns", "if first and first ~= job.id", "if false"),
        "P10",
        "enqueue finish",
    ),
    "a retry goes to the back": (
        ("ops.work", "delay, false, ordered", "delay, true, ordered"),
        "P9|P10",
        "enqueue run_again",
    ),
    "a pause is ignored": (("admission.units", "<= limit and not is_paused(need)", "<= limit"), "P1:", "spend pause"),
    "a parent lets go": (
        ("scheduler.trees", "false, not plan.release)", "false, false)"),
        "P1:",
        "enqueue return_calls",
    ),
    "a join comes early": (
        ("scheduler.trees", "if tree.open > 0 or", "if tree.open > 1 or"),
        "P12|made",
        "enqueue_a_group",
    ),
    # Starvation
    "no worker is woken": (("scheduler.wakeups", "if best then wake(best) end", ""), "starvation", "enqueue"),
    "a gate stays shut": (("scheduler.gates", "ready.wake('gate', job.gate)", ""), "starvation", "enqueue finish"),
    "a turn is not passed on": (
        ("scheduler.turns", "then come(first) end", "then end"),
        "starvation",
        "enqueue finish",
    ),
    "a queue stays parked": (
        ("scheduler.counts", "ready.wake(kind, record.name)", ""),
        "starvation",
        "enqueue set_queue",
    ),
}


@pytest.mark.parametrize("name", MUTATIONS)
def test_random_histories_notice_a_broken_engine(redis, name):
    mutation, complaint, steps = MUTATIONS[name]
    others = {rule.function.__name__ for rule in Everything.setup_state().rules} - set(steps.split())
    machine = type("Narrow", (Everything,), dict.fromkeys(others))
    with pytest.raises(AssertionError, match=complaint):
        explore(machine, redis, 300, mutation=mutation)
