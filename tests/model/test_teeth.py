"""The reference notices an engine that has been broken on purpose."""

import pytest

from coord import Lock, Semaphore
from tests.model import test_starvation as starvation
from tests.model import test_tenants as tenants
from tests.model import test_trees as trees
from tests.model.histories import Everything
from tests.model.machine import explore

# A module, some of its text, and what replaces that.
MUTATIONS = {
    "a newcomer overtakes": ("admission.grants", "res.waiting == 0 and units", "units"),
    "a weight is ignored": ("admission.units", "res.used + need.weight <= limit", "res.used < limit"),
    "a release wakes nobody": ("admission.units", "if res.waiting > 0 and not", "if false and"),
    "a rate wakes nobody": ("admission.grants", "  lines.alarm(res, at)\n", ""),
    "a pause is ignored": ("admission.units", "<= limit and not is_paused(need)", "<= limit"),
    "a repeated call runs": ("main", "if sequence == last.sequence", "if false"),
    "grants do not pause": ("leases.recovery", "= ctx.head.paused == 0", "= true"),
    "a closed inbox is served": ("leases.messages", "[2] > 0", "[2] >= 0"),
    "a record leaks": ("scheduler.workers", "schema.Crew.clear(crew)", ""),
    "an entry is added twice": ("admission.lines", "  t.place = place\n", "  t.place = place\n  stand(t, 1)\n"),
    "a cycle is missed": ("admission.deadlocks", "if not on_cycle(start)", "if true"),
    "a stale report counts": ("ops.work", " or job.token ~= token", ""),
    "a key's jobs lose their order": ("scheduler.turns", "if first and first ~= job.id", "if false"),
    "a join comes early": ("scheduler.trees", "if tree.open > 0 or", "if tree.open > 1 or"),
    "no worker is woken": ("scheduler.wakeups", "if best then wake(best) end", ""),
    "a gate stays shut": ("scheduler.gates", "ready.wake('gate', job.gate)", ""),
    "a turn is not passed on": ("scheduler.turns", "then come(first) end", "then end"),
    "a queue stays parked": ("scheduler.counts", "ready.wake(kind, record.name)", ""),
    "a backlog joins the line": ("scheduler.claims", "if job.offered == 0 and is_held_back(job, pick)", "if false"),
    "an offer lasts": ("admission.grants", "local OFFER = 5e5", "local OFFER = 1e6"),
    "jobs ask with no slot": (
        "scheduler.places",
        "end\n\n-- Lets a job wait from",
        "if #job.needs > 0 then job.asked = job.created grants.join(job) end end -- Lets a job wait from",
    ),
    "no slot is kept": ("scheduler.search", "OVERTAKEN = 8,", "OVERTAKEN = 1000,"),
    "a retry goes to the back": ("ops.work", "delay, false, ordered", "delay, true, ordered"),
    "unknown tasks are not parked": ("scheduler.search", "  ready.park(node, 'crew', '')\n  return true\n", ""),
    "a parent lets go": ("scheduler.trees", "false, not plan.release)", "false, false)"),
    "weights are ignored": ("scheduler.shares", "job.tenant == '' and NO_TENANT or", "NO_TENANT or"),
}

# The complaint, and the few steps to draw from, so that it comes soon.
HISTORIES = {
    "a newcomer overtakes": ("P2", "crowd release"),
    "a weight is ignored": ("P1:", "crowd"),
    "a release wakes nobody": ("P4", "crowd release"),
    "a rate wakes nobody": ("P4", "spend wait"),
    "a pause is ignored": ("P1:", "spend pause"),
    "a repeated call runs": ("P8", "crowd send_again"),
    "grants do not pause": ("P1:", "fail_over"),
    "a closed inbox is served": ("P5", "crowd leave_or_return release"),
    "a record leaks": ("P13", "crowd"),
    "an entry is added twice": ("damage", "crowd"),
    "a cycle is missed": ("deadlock", "cross"),
    "a stale report counts": ("P6|P9|P1", "enqueue report_a_stale_delivery"),
    "a key's jobs lose their order": ("P10", "enqueue finish"),
    "a join comes early": ("P12|made", "enqueue_a_group"),
    "no worker is woken": ("starvation", "enqueue"),
    "a gate stays shut": ("starvation", "enqueue finish"),
    "a turn is not passed on": ("starvation", "enqueue finish"),
    "a queue stays parked": ("starvation", "enqueue set_queue"),
}

# For what chance is slow to find: the complaint, a case, and its arguments.
LOST_SLOTS = starvation.test_a_backlog_that_has_lost_its_slots_holds_up_a_client_once
CASES = [
    ("a backlog joins the line", "starvation", LOST_SLOTS, Semaphore("s", 1)),
    ("an offer lasts", "starvation", LOST_SLOTS, Lock("k")),
    (
        "jobs ask with no slot",
        "starvation",
        starvation.test_jobs_that_no_worker_knows_hold_up_nobody,
        Semaphore("s", 2),
    ),
    ("no slot is kept", "starvation", starvation.test_a_queues_oldest_job_starts_on_a_busy_worker, 1, 1, b""),
    ("a retry goes to the back", "P9", starvation.test_a_job_that_runs_again_keeps_its_place, [], "retry"),
    ("a parent lets go", "P1:", trees.test_a_parents_lock_is_held_with_no_process_alive, "done"),
    ("weights are ignored", "Obtained|==", tenants.test_slot_time_follows_the_weights, "slots", 2000, b"short"),
]


@pytest.mark.parametrize("name", HISTORIES)
def test_random_histories_notice_a_broken_engine(redis, name):
    complaint, steps = HISTORIES[name]
    others = {rule.function.__name__ for rule in Everything.setup_state().rules} - set(steps.split())
    machine = type("Narrow", (Everything,), dict.fromkeys(others))
    with pytest.raises(AssertionError, match=complaint):
        explore(machine, redis, 300, mutation=MUTATIONS[name])


@pytest.mark.parametrize("row", CASES, ids=lambda row: row[0])
def test_a_case_notices_a_broken_engine(make_world, row):
    name, complaint, case, *arguments = row
    with pytest.raises(AssertionError, match=complaint):
        case(make_world(MUTATIONS[name]), *arguments)


def test_the_cost_of_what_cannot_run_is_noticed(make_world):
    with pytest.raises(AssertionError, match="costs more"):
        starvation.test_what_cannot_run_does_not_make_other_jobs_cost_more(
            lambda: make_world(MUTATIONS["unknown tasks are not parked"]), starvation.unknown_tasks
        )
