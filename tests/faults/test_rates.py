"""True costs, debts and pauses, when Redis loses writes or a reply is lost."""

import pytest

import coord
from tests.faults.users import PATIENCE
from tests.support.proxy import named
from tests.support.threads import background
from tests.support.waiting import until
from tests.worker import rated

LEASE = 2


@pytest.fixture
def topology(single):
    return single


def grant(client, name, weight=60):
    return client.rate(name, 100, per=600, weight=weight).acquire()


def recovered(space):
    until(lambda: not space.observer.snapshot().recovering, "the recovery to end")
    return {found.name: (found.used, found.paused_for > 0) for found in space.observer.snapshot().resources}


@pytest.fixture
def space(deployed):
    deployed.keep("everything")
    deployed.observer = deployed.client(lease=LEASE, unavailable_after=None)
    return deployed


def test_they_survive_restarts_once_each(topology, space):
    client = space.client(lease=2 * LEASE)
    space.worker("tests.worker.rated", COORD_LEASE=2 * LEASE)
    grant(client, "before").settle("before", 5)
    straddling, in_debt = grant(client, "across"), grant(client, "debt")
    grant(client, "across", 30)
    client.pause_rate("lifted", 600)
    client.resume_rate("lifted")
    topology.take_snapshot()
    straddling.settle("across", 10)
    in_debt.settle("debt", 130)
    grant(client, "after").settle("after", 7)
    for task in rated.in_thread, rated.in_child:
        client.enqueue(task.call(90, 3)).result(PATIENCE)
    client.pause_rate("paused", 600)
    expected = {"before": 5, "across": 40, "debt": 130, "after": 7, "tokens": 6, "paused": 0}

    for way in "snapshot", "nothing":
        topology.restart(way)
        assert recovered(space) == {name: (used, name == "paused") for name, used in expected.items()}
        client.ping()


def test_costs_that_are_settled_while_redis_is_away_arrive(topology, space):
    client = space.client(lease=2 * LEASE, unavailable_after=0.1)
    costs = {"on its way": 10, "queued": 20, "debt": 130}
    holds = {name: grant(client, name) for name in costs}
    topology.node.proxy.black_hole()
    for name, cost in costs.items():
        holds[name].settle(name, cost)
    topology.restart("nothing")
    topology.node.proxy.reset()
    topology.heal()
    until(lambda: recovered(space) == {name: (cost, False) for name, cost in costs.items()})


def test_a_grant_that_redis_has_forgotten_is_settled_by_spending_its_cost(topology, space):
    client = space.client(url=space.url_as("away"), lease=0.5, unavailable_after=None)
    hold = grant(client, "r")
    topology.node.proxy.black_hole(named("away"))
    topology.restart("nothing")
    assert recovered(space) == {}
    topology.heal()
    client.ping()
    hold.settle("r", 10)
    assert recovered(space) == {"r": (10, False)}


@pytest.mark.parametrize("then", ["the same lease", "a restart"])
def test_a_refund_whose_reply_is_lost_is_made_once(topology, space, then):
    client = space.client(url=space.url_as("settler"), lease=2 * LEASE, unavailable_after=0.2)
    rate = coord.Rate("r", 100, per=6_000_000, weight=30)  # so long that the grants share a step of the log
    holds = [client.hold(rate).acquire() for _ in range(3)]
    proxy = topology.node.proxy
    trap = (proxy.drop_reply if then == "the same lease" else proxy.delay_reply)(b"settle", named("settler"))
    settling = background(holds[0].settle, "r", 0)
    trap.wait()
    if then == "a restart":
        topology.restart("log")
        proxy.reset()
        trap.release()
    settling.result(PATIENCE)
    assert recovered(space) == {"r": (60, False)}
    until(lambda: not client._driver.session.batches)
    assert recovered(space) == {"r": (60, False)}
