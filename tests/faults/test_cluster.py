import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import redis
import redis.asyncio

import coord
from tests.faults import tasks
from tests.faults.replicated import LEASE, Replicated
from tests.faults.users import PATIENCE
from tests.support.proxy import named
from tests.support.topology import PASSWORDS, Cluster
from tests.support.waiting import until


@pytest.fixture(scope="module")
def topology(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster")) as topology:
        yield topology


def test_a_hold_outlasts_every_node_that_its_client_first_knew(tmp_path, both):
    with Cluster(tmp_path) as topology:
        space, first = topology.space(tmp_path), list(topology.nodes)
        holders = both(space, space.url_as("holder"), lease=9)
        holds = [holder.take(f"k{n}") for n, holder in enumerate(holders)]
        new = topology.add_replica()
        holders[0].await_renewals(2)
        leases = [holder.lease for holder in holders]
        for node in first:
            node.proxy.black_hole(named("holder"))
        new.text("CLUSTER", "FAILOVER")
        for holder, lease, hold in zip(holders, leases, holds, strict=True):
            holder.await_check_in(lease)
            hold.check()
            holder.release(hold)
        space.close()


class TestCluster(Replicated):
    def existing_clients(self, topology):
        url = f"redis://admin:{PASSWORDS['admin']}@127.0.0.1:{topology.nodes[-1].port}"
        with redis.RedisCluster.from_url(url, decode_responses=True) as cluster:
            yield cluster
        yield redis.asyncio.RedisCluster.from_url(url)

    def hand_over(self, topology, old):
        next(node for node in topology.shard if node is not old).text("CLUSTER", "FAILOVER")

    def test_a_slot_is_migrated_under_load(self, topology, deployed, both):
        gate, client = tasks.Gate(deployed), deployed.client(lease=LEASE)
        deployed.worker("tests.faults.tasks", COORD_LEASE=LEASE)
        running = client.enqueue(gate.call)
        gate.await_starts()
        users = both(deployed, lease=LEASE, unavailable_after=None)
        holds = [one.take(f"k{n}") for n, one in enumerate(users)]
        migration, tokens, jobs = threading.Thread(target=topology.migrate, args=[0.1]), [], []
        migration.start()
        migrating = True
        while migrating:
            migrating = migration.is_alive()
            for one in users:
                hold = one.take("busy")
                tokens.append(hold.token)
                jobs.append(one.do(lambda c: c.enqueue(tasks.echo.call(len(jobs)))).id)
                one.release(hold)
        assert topology.primary().text("CLUSTER", "COUNTKEYSINSLOT", topology.slot) == len(deployed.keys.all)
        assert tokens == sorted(set(tokens))
        assert [client.job(job).result(PATIENCE) for job in jobs] == list(range(len(jobs)))
        for n, hold in enumerate(holds):
            hold.check()
            with pytest.raises(coord.Busy):
                client.lock(f"k{n}", wait=0).acquire()
        gate.open()
        assert [running.result(PATIENCE)] == gate.tokens

    def test_addresses_are_remapped_as_the_client_of_redis_py_says(self, topology, deployed):
        direct = {node.port: node.server.port for node in topology.nodes}
        url = f"redis://coord:{PASSWORDS['coord']}@127.0.0.1:{topology.nodes[-1].server.port}?client_name=direct"
        existing = redis.asyncio.RedisCluster.from_url(url, address_remap=lambda at: (at[0], direct[at[1]]))
        for node in topology.nodes:
            node.proxy.black_hole(named("direct"))
        assert deployed.client(url=existing).ping()

    def test_a_node_taken_for_a_single_server_is_explained(self, topology, deployed):
        with pytest.raises(coord.ConfigError, match="redis\\+cluster://"):
            deployed.client(url=topology.url.replace("+cluster", "")).ping()

    def test_a_waiter_outlasts_a_handover_between_a_renewal_and_its_confirmation(self, topology, deployed):
        old, waiter = topology.primary(), deployed.client(url=deployed.url_as("waiter"), lease=9)
        with ThreadPoolExecutor() as pool, deployed.client(lease=9).lock("k"):
            wait = pool.submit(lambda: waiter.lock("k").acquire().release())
            deployed.await_waiters("k", 1)
            trap = old.proxy.delay_reply(b"beat", named("waiter"))
            waiter._driver.link.beat_now()
            trap.wait()
            self.hand_over(topology, old)
            until(lambda: old.admin.info("replication")["role"] == "slave")
            trap.release()
        wait.result()
