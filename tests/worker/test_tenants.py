"""Fair shares between tenants, with real workers. Times are Redis's, and a job's token is when it started."""

from collections import Counter

import pytest

import coord
from tests.support.waiting import until
from tests.worker import tasks
from tests.worker.tenant_tasks import anybodys, keyed, permitted, rated, work

MODULE = "tests.worker.tenant_tasks"


def start(fleet, slots, *options):
    return fleet.space.worker(MODULE, "--max-jobs", slots, "--server", "A", *options)


def done(fleet):
    return sorted((job.listed for job in fleet.client.jobs(status="done")), key=lambda info: info.started_at)


def passed_by(fleet, job):
    """How many others started while it waited."""
    job.result(30)
    own = job.info()
    return sum(own.enqueued_at < info.started_at < own.started_at for info in done(fleet))


def slot_time(infos, since, end):
    used = Counter()
    for info in infos:
        used[info.tenant] += max((min(info.ended_at, end) - max(info.started_at, since)).total_seconds(), 0)
    return used


@pytest.mark.parametrize("weight", [1, 3])
def test_tenants_share_time_by_weight_though_ones_jobs_are_ten_times_as_long(fleet, weight):
    fleet.space.keep("everything")
    fleet.client.set_tenant("short", weight=weight)
    fleet.client.enqueue_many(work.call("long", 0.1) for _ in range(1000))
    fleet.client.enqueue_many(work.call("short", 0.01) for _ in range(2500 * weight))
    start(fleet, 16 * weight)
    until(lambda: fleet.client.snapshot().tenant("long").waiting < 850)
    fleet.client.set_queue("default", paused=True)
    until(lambda: not fleet.running())
    infos = done(fleet)
    used = slot_time(infos, infos[0].started_at, infos[-1].started_at)
    assert used["short"] / used["long"] == pytest.approx(weight, rel=0.1)


@pytest.mark.parametrize("limit", ["slots", "server", "queue", "semaphore", "rate", "by name"])
def test_a_newcomer_gets_one_of_the_next_few_places(fleet, limit):
    client, task = fleet.client, {"semaphore": permitted, "rate": rated}.get(limit, work)
    fleet.space.keep("everything")

    def call(org):
        return coord.Call(task.name, [org, 0.02], tenant=org) if limit == "by name" else task.call(org, 0.02)

    if limit == "server":
        client.set_server("A", 2)
    if limit == "queue":
        client.set_queue("default", maximum=2)
    backlog = client.enqueue_many([call("large")] * 2000)
    start(fleet, 2 if limit in ("slots", "by name") else 16)
    backlog[5].result(30)
    for org in ("small", "other", "third"):
        assert passed_by(fleet, client.enqueue(call(org))) <= 6


def test_idleness_earns_no_credit_and_no_slot_is_left_idle(fleet):
    client = fleet.client
    start(fleet, 4)
    client.enqueue(work.call("idle")).result(30)
    for job in client.enqueue_many([work.call("busy", 0.03)] * 4):
        job.result(30)
    busy = client.enqueue_many([work.call("busy", 0.03)] * 100)
    busy[40].result(30)
    late = [job.result(30) for job in client.enqueue_many([work.call("idle", 0.03)] * 30)]
    starts = [job.result(30) for job in busy]
    assert sum(late[0] < token < late[-1] for token in starts) >= 15
    assert (late, starts) == (sorted(late), sorted(starts))


def test_a_tenants_maximum_spans_queues_and_leaves_the_other_slots_to_others(fleet):
    client = fleet.client
    client.set_tenant("a", maximum=2, weight=100)
    jobs = [client.enqueue(tasks.gated.call(f"a{n}"), tenant="a", queue=f"q{n % 2}") for n in range(5)]
    jobs += client.enqueue_many((tasks.gated.call(f"b{n}") for n in range(4)), tenant="b")
    start(fleet, 6)
    until(lambda: len(fleet.started()) == 6)
    assert sorted(name[0] for name in fleet.started()) == [*"aabbbb"]
    fleet.open("b0", "b1", "b2", "b3")
    client.set_tenant("a", maximum=0, weight=1)
    until(lambda: len(fleet.started()) == 9)
    fleet.open(*fleet.started())
    for job in jobs:
        job.result(30)


def test_jobs_on_one_lock_keep_their_order_across_tenants(fleet):
    jobs = fleet.client.enqueue_many(keyed.call(org, 0, "k") for org in "aaaabacb" * 5)
    start(fleet, 4)
    starts = [job.result(30) for job in jobs]
    assert starts == sorted(starts)


def test_a_higher_priority_goes_first_whoever_has_used_more(fleet):
    low = fleet.client.enqueue(work.call("small"))
    high = fleet.client.enqueue_many([work.call("large", 0.005)] * 10, priority=1)
    start(fleet, 1)
    assert low.result(30) > high[-1].result(30)


def test_jobs_with_no_tenant_are_one_tenant_together(fleet):
    plain = fleet.client.enqueue_many([anybodys.call(None, 0.01)] * 40)
    named = fleet.client.enqueue_many([work.call("a", 0.01)] * 40)
    start(fleet, 2)
    starts, others = ([job.result(30) for job in jobs] for jobs in (plain, named))
    assert starts == sorted(starts)
    assert others[0] < starts[10] < others[-1]


def test_tenants_leave_nothing_behind(fleet):
    jobs = fleet.client.enqueue_many(work.call(f"org{n % 500}") for n in range(1000))
    start(fleet, 32)
    jobs[-1].result(30)
    until(lambda: not fleet.client.snapshot().queues)
    assert not fleet.client.snapshot().tenants


def test_an_update_during_a_run_is_followed_by_exactly_one_more(fleet):
    fleet.worker("--max-jobs", 4)
    job = fleet.client.enqueue(tasks.gated.call("first"), id="d", debounce=0.01)
    fleet.await_start("first")
    for name in ("second", "third", "last"):
        fleet.client.enqueue(tasks.gated.call(name), id="d", debounce=0.01)
    fleet.open("first", "second", "third", "last")
    job.result(30)
    assert [event[:2] for event in fleet.events()] == [(e, n) for n in ("first", "last") for e in ("start", "end")]


def test_an_update_outlives_the_worker_that_ran_the_last(fleet):
    worker = fleet.worker(COORD_LEASE=0.5)
    job = fleet.client.enqueue(tasks.gated.call("first"), id="d", debounce=0)
    fleet.await_start("first")
    fleet.client.enqueue(tasks.gated.call("last"), id="d", debounce=0)
    worker.kill_group()
    fleet.open("last")
    fleet.worker()
    job.result(30)
    assert fleet.started() == ["first", "last"]


def test_a_job_expires_while_it_waits_but_not_once_it_has_started(fleet):
    fleet.worker("--max-jobs", 1, COORD_LEASE=3600)
    first = fleet.client.enqueue(tasks.gated.call("first"), expires=1)
    fleet.await_start("first")
    with pytest.raises(coord.JobFailed, match="expired"):
        fleet.client.enqueue(tasks.gated.call("second"), expires=1).result(10)
    fleet.open("first")
    first.result(30)
    assert fleet.started() == ["first"]


def test_a_tenant_that_was_overcharged_does_not_keep_a_newcomer_waiting(fleet):
    fleet.space.keep("everything")
    backlog = fleet.client.enqueue_many(work.call("large", 0.002 if n > 1 else 1) for n in range(3000))
    start(fleet, 2)
    backlog[30].result(30)
    assert passed_by(fleet, fleet.client.enqueue(work.call("small"))) <= 6


def test_a_tenants_jobs_of_several_tasks_keep_their_order(fleet):
    calls = [(anybodys if n % 5 == 0 else work).call(org).options(tenant=org) for n in range(100) for org in "abc"]
    jobs = fleet.client.enqueue_many(calls)
    start(fleet, 32)
    starts = [job.result(30) for job in jobs]
    assert all(starts[own::3] == sorted(starts[own::3]) for own in range(3))
