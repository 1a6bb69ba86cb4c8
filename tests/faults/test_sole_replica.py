"""A primary with one replica: under Sentinel, in a cluster, and behind one address that moves."""

import shutil

import pytest

from tests.faults import checker, nemesis, tasks
from tests.faults.harness import Run
from tests.faults.users import PATIENCE
from tests.support.proxy import named
from tests.support.topology import ClusterPairs, MovingAddress, SentinelPair
from tests.support.waiting import until


@pytest.fixture(scope="module", params=[SentinelPair, ClusterPairs, MovingAddress])
def topology(request, tmp_path_factory):
    with request.param(tmp_path_factory.mktemp("pair")) as topology:
        yield topology


def freeze(replica):
    replica.freeze()


def replace(replica):
    replica.kill()
    shutil.rmtree(replica.folder / "appendonlydir")


@pytest.mark.parametrize("maintain", [freeze, replace])
def test_maintenance_of_the_replica_costs_no_hold_and_refuses_nothing(topology, deployed, both, maintain):
    deployed.keep("backlog")
    holders = both(deployed, lease=3, unavailable_after=3)
    holds = [holder.take(f"k{n}") for n, holder in enumerate(holders)]
    maintain(topology.replica())
    for one in holders + both(deployed, lease=3, unavailable_after=3):
        assert one.do(lambda c: c.enqueue(tasks.echo.call(1))).created
        one.release(one.take("free", wait=0))
    holders[0].await_renewals(3)
    topology.heal()
    for holder, hold in zip(holders, holds, strict=True):
        holder.await_renewals(2)
        hold.check()
        assert holder.client._driver.link.primary.wait  # enqueues are confirmed again


def test_a_cut_off_primary_gives_no_second_holder_of_a_lock_that_the_replica_missed(topology, deployed, both):
    old = topology.primary()
    deployed.observer.close()
    until(lambda: topology.replica().admin.info("server")["uptime_in_seconds"] > 5)  # or it pauses as a new one
    old.proxy.black_hole(named("replica"))
    holds = [one.take(f"k{n}") for n, one in enumerate(both(deployed, deployed.url_as("inside"), lease=4))]
    topology.cut_off(old, with_it="inside")
    topology.promoted(old)
    waits = [one.ask(f"k{n}") for n, one in enumerate(both(deployed, lease=4, unavailable_after=None))]
    for hold, wait in zip(holds, waits, strict=True):
        assert wait.result(PATIENCE).token > hold.token
        assert hold.lost


@pytest.mark.timeout(200)
def test_a_short_run_breaks_no_promise(topology, tmp_path):
    assert checker.violations(Run(topology, tmp_path, seed=1, lease=2).play(nemesis.OF_A_PAIR)) == []
