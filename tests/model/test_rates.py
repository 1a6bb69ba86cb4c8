"""True costs, debts, pauses, several periods and an operator's limits."""

import pytest

from coord import Rate
from tests.model.rig import SECOND


@pytest.fixture(params=["client", "job"])
def spend(request, world):
    """Asks as a client or enqueues a job. Either has a `token` once it has been granted."""
    client = world.join(b"client", b"A", (b"x",), 100)

    def spend(*rates):
        made = world.ask(client, *rates) if request.param == "client" else world.enqueue(client, *rates)
        world.tick()
        return made

    return spend


def about(time):
    return pytest.approx(time, abs=SECOND // 10)


def test_units_that_come_back_go_to_the_line_at_once(world, spend):
    first, second, third = (spend(Rate("r", 100, 60, weight)) for weight in (90, 50, 30))
    world.settle(first.client, first, b"rr", 30)
    world.tick()
    assert second.token and not third.token


def test_an_overrun_is_waited_out_from_when_it_was_reported(world, spend):
    first = spend(Rate("r", 10, 2, 5))
    world.tick(SECOND)
    settled = world.rig.now
    world.settle(first.client, first, b"rr", 25)
    second = spend(Rate("r", 10, 2))
    world.tick(5 * SECOND)
    assert second.token == about(settled + 2 * SECOND)


def test_a_refund_after_the_period_frees_nothing_of_later_grants(world, spend):
    first = spend(Rate("r", 10, 1, 10))
    world.tick(2 * SECOND)
    spend(Rate("r", 10, 1, 10))
    world.settle(first.client, first, b"rr", 0)
    assert not spend(Rate("r", 10, 1)).token


def test_waiters_keep_their_places_through_the_longest_pause_and_resume_under_the_limit(world, spend):
    [client], began = world.clients, world.rig.now
    for seconds in (1, 4, 2):
        world.pause_rate(client, b"rr", seconds * SECOND)
    waiters = [spend(Rate("r", 2, 1)) for _ in range(3)]
    assert world.ask(client, Rate("r", 2, 7), wait=False).busy.retry_after == about(4 * SECOND)
    world.fail_over(True, client)
    world.tick(6 * SECOND)
    assert [waiter.token for waiter in waiters] == [about(began + seconds * SECOND) for seconds in (4, 4, 5)]


def test_each_period_of_a_name_holds(world, spend):
    began = world.rig.now
    waiters = [spend(Rate("r", 2, 1), Rate("r", 3, 5)) for _ in range(6)]
    world.tick(8 * SECOND)
    assert [waiter.token for waiter in waiters] == [about(began + seconds * SECOND) for seconds in (0, 0, 1, 5, 5, 6)]


def test_a_true_cost_counts_in_every_period(world, spend):
    first = spend(Rate("r", 10, 1, 10), Rate("r", 20, 60, 10))
    world.settle(first.client, first, b"rr", 1)
    assert spend(Rate("r", 10, 1, 9)).token and spend(Rate("r", 20, 60, 19)).token


def test_an_operators_limit_for_one_period_leaves_the_other(world, spend):
    [client] = world.clients
    short, long = ([spend(Rate("r", 1, per)) for _ in range(2)][1] for per in (30, 60))
    world.set_limit(client, b"rr", 2, 60 * SECOND)
    world.tick()
    assert long.token and not short.token
    world.set_limit(client, b"rr", 2)
    world.tick()
    assert short.token
    world.set_limit(client, b"rr", None)
    world.tick(31 * SECOND)
    assert spend(Rate("r", 1, 30)).token and not spend(Rate("r", 1, 30)).token
