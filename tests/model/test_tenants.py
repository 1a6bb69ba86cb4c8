"""Fair shares. The reference checks meanwhile that no slot is idle and that each tenant's jobs keep their order."""

import pytest

from coord import Lock, Rate
from tests.model.load import LIMITS, Load
from tests.model.rig import SECOND

TENTH = SECOND // 10
FEW = 3


@pytest.mark.parametrize(
    ("limit", "length", "short"),
    [("slots", TENTH, b"short"), ("server", 2000, b"short"), ("queue", TENTH, b""), ("semaphore", TENTH, b"short")],
)
def test_slot_time_follows_the_weights(world, limit, length, short):
    load = Load(world, limit)
    world.set_tenant(load.client, b"long", weight=4)
    load.keep_backlog(short, length)
    load.keep_backlog(b"long", 10 * length, task=b"y")
    used = load.run_each(100)
    assert used[b"long"] / used[short] == pytest.approx(4, rel=0.1)


def test_a_rate_that_binds_is_shared_by_its_units(world):
    load = Load(world, "rate", 16)
    load.keep_backlog(b"light", TENTH)
    load.keep_backlog(b"heavy", SECOND, [Rate("r", 16, 1, 2)], task=b"y")
    load.run_each(100)
    assert load.ran[b"light"] / load.ran[b"heavy"] == pytest.approx(2, rel=0.1)


def test_long_jobs_that_started_before_a_rate_came_to_bind_are_soon_paid_for(world):
    load = Load(world, "rate", 16)
    load.keep_backlog(b"short", SECOND // 2)
    load.keep_backlog(b"long", 5 * SECOND, task=b"y")
    world.set_queue(load.client, b"p", maximum=8)
    load.run_each(2)
    world.set_queue(load.client, b"p", maximum=0)
    load.run_each(100)
    assert load.ran[b"short"] < 300  # an equal share is 180, as they start for 5 s more while the last long ones run


@pytest.mark.parametrize("limit", LIMITS)
@pytest.mark.parametrize(("large", "small"), [(b"large", b"small"), (b"", b"small"), (b"large", b"")])
def test_a_tenant_with_nothing_running_gets_one_of_the_next_few_places(world, limit, large, small):
    load = Load(world, limit)
    load.submit(large, TENTH, 50)
    for task, wanted in ((b"x", []), (b"y", []), (b"x", [Lock("own")])):
        load.run_more(large, 7)
        [job] = load.submit(small, TENTH, wanted=[*load.wanted, *wanted], task=task)
        assert load.places_before(job) <= FEW


@pytest.mark.parametrize("since", [4, 10, 60])
def test_long_jobs_that_have_turned_short_do_not_starve_a_tenant_that_joins(world, since):
    load = Load(world)
    load.submit(b"large", 5 * SECOND, 4)
    load.keep_backlog(b"large", TENTH // 5)
    load.run_more(b"large", since)
    for _ in range(10):
        [job] = load.submit(b"small", TENTH // 5)
        assert load.places_before(job) <= 2 * FEW
        load.run_more(b"large", 8)


def test_jobs_of_very_uneven_lengths_cost_their_tenant_no_more(world):
    load = Load(world)
    load.keep_backlog(b"even", TENTH)
    for _ in range(40):
        load.submit(b"uneven", SECOND)
        load.submit(b"uneven", TENTH // 10, 9)
    load.run_more(b"uneven", 350)
    used = load.slot_time()
    assert used[b"uneven"] / used[b"even"] == pytest.approx(1, rel=0.1)


def test_idleness_earns_no_credit(world):
    load = Load(world)
    load.submit(b"idle", TENTH)
    load.keep_backlog(b"busy", TENTH)
    load.run_each(100)
    load.keep_backlog(b"idle", TENTH)
    load.run_each(20)
    assert load.ran[b"idle"] <= 20 + 2 * FEW


def test_a_pause_earns_no_credit(world):
    load = Load(world)
    world.set_tenant(load.client, b"paused", paused=True)
    load.keep_backlog(b"paused", TENTH)
    load.keep_backlog(b"busy", TENTH)
    load.run_more(b"busy", 100)
    world.set_tenant(load.client, b"paused", paused=False)
    load.run_each(20)
    assert load.ran[b"paused"] <= 20 + 2 * FEW


def test_a_tenant_that_sends_one_long_job_at_a_time_is_charged_for_it(world):
    load = Load(world, places=1)
    load.keep_backlog(b"short", TENTH)
    for _ in range(20):
        load.submit(b"long", SECOND)
        load.run_more(b"long", 1)
    assert load.used[b"short"] / load.used[b"long"] == pytest.approx(1, rel=0.1)


def test_a_stream_of_newcomers_does_not_starve_a_backlog(world):
    load = Load(world, places=1)
    load.keep_backlog(b"old", TENTH)
    load.run_each(5)
    for i in range(100):
        load.submit(b"new%d" % i, TENTH)
        load.step()
    assert load.ran[b"old"] >= 5 + 5  # each of its turns leaves one more newcomer to share with


def test_more_tenants_than_one_call_can_forget_leave_nothing(world):
    load = Load(world, places=16)
    for first in range(0, 450, 15):
        for i in range(first, first + 15):
            load.submit(b"tenant%d" % i, (1 + i % 3) * TENTH)
        load.step()
    world.drain(load.client)
    world.check_nothing_is_left()


def test_a_claim_costs_no_more_with_many_tenants(make_world):
    def cost(tenants):
        world = make_world()
        worker = world.join(b"worker", b"A", (b"x",), 1)
        world.enqueue_many(worker, [world.job(tenant=b"tenant%d" % (i % tenants)) for i in range(1000)])
        world.run()
        before = world.rig.cost
        for _ in range(20):
            world.finish(world.model.running[0])
        return world.rig.cost - before

    assert cost(1000) <= 2 * cost(10)
