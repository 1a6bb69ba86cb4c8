from concurrent.futures import ThreadPoolExecutor
from itertools import product

import pytest
import redis
import redis.asyncio

import coord
from coord.transport.endpoint import Sentinels
from tests.faults import tasks
from tests.faults.replicated import Replicated
from tests.faults.users import PATIENCE
from tests.support.proxy import anyone
from tests.support.topology import PASSWORDS, Sentinel, eventually


@pytest.fixture(scope="module")
def topology(tmp_path_factory):
    with Sentinel(tmp_path_factory.mktemp("sentinel")) as topology:
        yield topology


class TestSentinel(Replicated):
    def existing_clients(self, topology):
        login = {"username": "coord", "password": PASSWORDS["coord"]}
        for kind in (redis.Sentinel, redis.asyncio.Sentinel):
            yield kind(topology.addresses, sentinel_kwargs=login, decode_responses=True, **login).master_for("coord")

    def hand_over(self, topology, old):
        topology.sentinels[0].execute_command("SENTINEL", "FAILOVER", "coord")

    def test_those_cut_off_with_the_old_primary_know_before_anyone_else_is_granted(self, topology, deployed, both):
        gate, old, inside = tasks.Gate(deployed), topology.primary(), deployed.url_as("inside")
        deployed.worker("tests.faults.tasks", COORD_LEASE=6, COORD_URL=inside)
        job = deployed.observer.enqueue(gate.call)
        gate.await_starts()
        holds = [one.take(f"k{n}") for n, one in enumerate(both(deployed, inside, lease=6))]
        topology.cut_off(old, with_it="inside")
        outside = both(deployed, lease=6, unavailable_after=None)
        waits = [one.ask(f"k{n}") for n, one in enumerate(outside)]
        for hold, wait in zip(holds, waits, strict=True):
            assert wait.result(PATIENCE).token > hold.token
            assert hold.lost
        topology.heal()
        gate.await_starts(2)
        assert gate.lost
        gate.open()
        assert job.result(PATIENCE) == gate.tokens[-1]

    def test_a_wrong_name_or_a_sentinel_taken_for_a_server_is_explained(self, topology, deployed):
        with pytest.raises(coord.ConfigError, match="has no master 'other'"):
            deployed.client(url=topology.url.replace("/coord/", "/other/")).ping()
        with pytest.raises(coord.ConfigError, match="redis\\+sentinel://"):
            deployed.client(url=f"redis://admin:{PASSWORDS['admin']}@127.0.0.1:{topology.addresses[0][1]}").ping()


def test_a_primary_that_restarts_while_it_is_being_replaced_acknowledges_no_job(tmp_path, monkeypatch):
    with Sentinel(tmp_path) as topology, ThreadPoolExecutor() as pool:
        for sentinel in topology.sentinels:  # no election, which may be split, and no failover given up
            for setting in ("down-after-milliseconds", "failover-timeout"):
                sentinel.execute_command("SENTINEL", "SET", "coord", setting, 600_000)
        space, old = topology.space(tmp_path), topology.primary()
        try:
            client = space.client(lease=2, unavailable_after=PATIENCE)
            for node, _ in product(set(topology.shard) - {old}, topology.sentinels):
                node.proxy.delay_reply(b"role:master")  # the sentinels do not learn that a promotion has worked
            old.kill()
            eventually(lambda: topology.sentinels[0].execute_command("SENTINEL", "FAILOVER", "coord"), "a failover")
            new = topology.promoted(old)
            new.proxy.black_hole(anyone)
            old.start()
            eventually(old.replicas, "the other replica to return")
            with monkeypatch.context() as patch:
                patch.setattr(Sentinels, "settling", 10 * PATIENCE * Sentinels.settling)  # however slow the host is
                client.ping()
                enqueue = pool.submit(client.enqueue, tasks.echo.call(7), id="late")
                eventually(lambda: enqueue.done() or client._driver.session.troubles, "the enqueue to be tried")
            new.proxy.heal()
            enqueue.result(PATIENCE)
            topology.heal()
            assert new.admin.hexists(space.keys.jobs, "jlate")
        finally:
            space.close(check=False)
