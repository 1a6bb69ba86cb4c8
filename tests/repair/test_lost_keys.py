"""Keys are deleted or replaced under real clients and a real worker."""

from concurrent.futures import ThreadPoolExecutor

import pytest

import coord
from tests.faults.tasks import Gate
from tests.repair import tasks
from tests.repair.tools import KEYS, await_repair, key, problems, repairs
from tests.support.proxy import named
from tests.support.waiting import until

LEASE = 1.5


def keep_asking(client, name):
    while True:
        try:
            return client.lock(name).acquire()
        except coord.EngineError:
            pass


@pytest.mark.parametrize("lost", [*KEYS, "all"])
def test_holds_and_jobs_outlast_the_loss_of_a_key(deployed, lost, caplog):
    holder, waiter, gate = deployed.client(lease=LEASE), deployed.client(lease=LEASE), Gate(deployed)
    deployed.worker("tests.repair.tasks", "--max-jobs", 1, COORD_LEASE=LEASE)
    if lost == "state":
        deployed.keep("everything")  # a timer for the worker's lost lease stays for the default term
    finished = holder.enqueue(tasks.echo.call("before"))
    finished.result(30)
    running = holder.enqueue(gate.call)
    gate.await_starts()
    waiting = holder.enqueue_many([tasks.ordered.call("k", number) for number in range(5)])
    hold = holder.lock("k").acquire()
    with ThreadPoolExecutor() as pool:
        asking = pool.submit(keep_asking, waiter, "k")
        deployed.await_waiters("k", 1)
        deployed.redis.delete(*(deployed.keys.all if lost == "all" else [key(deployed, lost)]))
        repair = await_repair(holder)
        hold.check()
        assert not asking.done()
        hold.release()
        with asking.result(30) as later:
            assert later.token > hold.token
    assert (repair.count, lost in repair.cause) == (1, True)
    assert f"the namespace has been repaired ({repair.cause})" in caplog.text
    gate.open()
    assert [running.result(30)] == gate.tokens
    if lost in ("jobs", "all"):
        with pytest.raises(coord.JobNotFound):
            waiting[0].status()
    else:
        numbers, tokens = zip(*(job.result(30) for job in waiting), strict=True)
        assert (numbers, tokens) == (tuple(range(5)), tuple(sorted(tokens)))
        assert finished.result() == "before"
    if lost == "jobs":
        assert {"jobs that were waiting: 5", f"job '{waiting[0].id}'"} <= set(repair.lost)
    assert bool(repair.lost) == (lost not in ("backlog", "ended"))
    assert (problems(holder), repairs(holder).count) == ((), 1)


@pytest.mark.parametrize("lost", ["state", "all"])
def test_a_holder_that_hears_nothing_keeps_its_lock_until_its_lease_is_over(topology, deployed, lost):
    hold = deployed.client(url=deployed.url_as("holder"), lease=LEASE).lock("k").acquire()
    until(lambda: deployed.redis.info("server")["uptime_in_seconds"] > LEASE + 1)  # or it would pass for a restart
    topology.node.proxy.black_hole(named("holder"))
    deployed.redis.flushall() if lost == "all" else deployed.redis.delete(deployed.keys.state)
    with deployed.client(lease=LEASE).lock("k", wait=0) as later:
        assert hold.lost
        assert later.token > hold.token


def test_a_wipe_causes_no_pause_where_one_client_is_alone_in_its_database(topology, deployed):
    with coord.Client(deployed.url.removesuffix("/0") + "/1", deployed.name) as elsewhere:
        elsewhere.ping()
        client = deployed.client(lease=600)
        client.ping()
        deployed.redis.delete(*deployed.keys.all)
        with client.lock("k"):
            assert repairs(client).count == 0


@pytest.mark.parametrize("name", KEYS)
def test_a_key_of_the_wrong_type_is_replaced(deployed, name):
    client = deployed.client(lease=LEASE)
    with client.lock("k") as hold:
        deployed.redis.set(key(deployed, name), "somebody's text")
        assert await_repair(client).cause == f"the key {name} has the wrong type"
        hold.check()


def test_settings_rates_and_detached_holds_outlast_the_loss_of_the_index(deployed):
    deployed.keep("everything")
    client = deployed.client(lease=LEASE)
    client.set_queue("mail", maximum=3)
    client.set_limit("pool", 2)
    client.rate("api", 2, per=600).acquire()
    handle = client.lock("k").acquire_detached(ttl=600)
    deployed.redis.delete(key(deployed, "index"))
    await_repair(client)
    state = client.snapshot()
    assert [(queue.name, queue.maximum) for queue in state.queues] == [("mail", 3)]
    assert (state.resource("pool").limit, state.resource("api").used) == (2, 1)
    assert client.release(str(handle))


def test_a_rates_units_and_its_pause_outlast_the_loss_of_the_state(deployed):
    deployed.keep("everything")
    client = deployed.client(lease=LEASE)
    client.rate("api", 2, per=600).acquire()
    client.pause_rate("api", 600)
    deployed.redis.delete(deployed.keys.state)
    await_repair(client)
    assert client.snapshot().resource("api").used == 1
    with pytest.raises(coord.Busy):
        client.rate("api", 2, per=600, wait=0).acquire()
