"""A single server that is killed and comes back with its log, with an old snapshot, or with nothing."""

import time

import pytest

import coord
from tests.faults import tasks
from tests.faults.users import PATIENCE
from tests.support.proxy import named
from tests.support.waiting import until

LEASE = 4
WAYS = ["log", "snapshot", "nothing"]


@pytest.fixture
def topology(single):
    return single


@pytest.mark.parametrize("keeping", WAYS)
def test_holds_waits_and_running_jobs_of_every_kind_survive(topology, deployed, both, keeping):
    space, gate, observer = deployed, tasks.Gate(deployed), deployed.client(lease=LEASE)
    space.keep("rates")
    space.worker("tests.faults.tasks", COORD_LEASE=LEASE)
    holders, waiters = both(space, lease=LEASE), both(space, lease=LEASE, unavailable_after=None)
    with observer.lock("given back"):
        topology.take_snapshot()
    job = observer.enqueue(gate.call)
    gate.await_starts()
    holds, waits = [], []
    for n, holder in enumerate(holders):
        mixed = coord.Lock(f"k{n}"), coord.Semaphore("s", 5, weight=2), coord.Rate("r", 3, per=600)
        holds.append(holder.do(lambda c, mixed=mixed: c.hold(*mixed).acquire()))
        holds.append(holder.take("read", shared=True, max_hold=600))
    for waiter in waiters:
        waits.append(waiter.ask("k0"))
        space.await_waiters("k0", len(waits))
    ends = [held.ends_at for held in space.resource("read").holders]

    topology.restart(keeping)

    with observer.lock("given back", wait=0) as probe:
        assert probe.token > max(hold.token for hold in holds)
    assert not any(hold.lost for hold in holds)
    assert [space.resource(name).used for name in ("s", "r")] == [4, 2]
    assert [held.ends_at for held in space.resource("read").holders] == ends
    for taken in (observer.lock("k1", wait=0), observer.lock("read", wait=0), observer.lock("job:gated", wait=0)):
        with pytest.raises(coord.Busy):
            taken.acquire()
    holders[0].release(holds[0])
    for waiter, wait in zip(waiters, waits, strict=True):
        assert space.resource("k0").holders[0].token == wait.result(PATIENCE).token
        waiter.release(wait.result())
    gate.open()
    assert [job.result(PATIENCE)] == gate.tokens


@pytest.mark.parametrize("keeping", WAYS)
def test_nobody_is_granted_while_a_holder_that_missed_the_restart_trusts_its_lease(topology, deployed, both, keeping):
    others = both(deployed, lease=LEASE)
    for other in others:
        other.ping()
    topology.take_snapshot()
    holds = [one.take(f"k{n}") for n, one in enumerate(both(deployed, deployed.url_as("away"), lease=LEASE))]
    topology.node.proxy.black_hole(named("away"))
    topology.restart(keeping)
    waits = [other.ask(f"k{n}") for n, other in enumerate(others)]
    for hold, wait in zip(holds, waits, strict=True):
        assert wait.result(PATIENCE).token > hold.token
        assert hold.lost


def test_detached_holds_and_waiting_jobs_survive_with_the_log(topology, deployed):
    deployed.keep("jobs")
    client = deployed.client(lease=2)
    ticket, job = client.lock("k").acquire_detached(ttl=600), client.enqueue(tasks.echo.call(7))
    topology.restart("log")
    with pytest.raises(coord.Busy):
        client.lock("k", wait=0).acquire()
    assert client.release(ticket)
    deployed.worker("tests.faults.tasks", COORD_LEASE=2)
    assert job.result(PATIENCE) == 7


@pytest.mark.parametrize("keeping", ["log", "nothing"])
def test_an_idle_worker_takes_the_next_job(topology, deployed, keeping):
    deployed.keep("jobs")
    deployed.worker("tests.faults.tasks", COORD_LEASE=2)
    topology.restart(keeping)
    assert deployed.observer.enqueue(tasks.echo.call(7)).result(PATIENCE) == 7


def test_a_holder_that_is_alone_learns_of_a_wipe_at_its_next_heartbeat(topology, deployed, user):
    holder = user(deployed, lease=2)
    hold = holder.take("k")
    until(lambda: topology.node.admin.info("server")["uptime_in_seconds"] > 3)  # or it would pass for a restart
    topology.node.admin.flushall()
    until(lambda: hold.lost)
    with pytest.raises(coord.LeaseLost, match="no longer knows its lease"):
        hold.check()
    holder.release(holder.take("k"))


def test_a_new_server_pauses_for_the_default_lease_and_says_so_once(own_server, make_space, both, caplog):
    started = time.monotonic()
    users = both(make_space(own_server(fresh=False).url), lease=2, unavailable_after=2)
    for wait in [one.ask(f"k{n}", wait=0) for n, one in enumerate(users)]:
        wait.result(PATIENCE)
        assert time.monotonic() - started >= 15
    assert caplog.text.count("`coord resume` ends the pause") == len(users)


def test_resume_ends_the_pause_for_every_namespace_until_the_next_restart(own_server, make_space, user):
    server = own_server(fresh=False)
    space, other, later = (make_space(server.url) for _ in range(3))
    wait = user(other, lease=3600).ask("k", wait=0)
    other.await_waiters("k", 1)
    assert space.coord("resume").said("not paused").wait() == 0
    wait.result(PATIENCE)
    assert not later.client(lease=3600).snapshot().recovering
    server.kill()
    server.start(fresh=False)
    assert later.client().snapshot().recovering
    assert space.coord("resume").wait() == 0


def test_resume_ends_the_wait_for_a_client_that_has_died(topology, deployed):
    deployed.python("hold = client.lock('k').acquire(); print('held'); input()", COORD_LEASE=3600).said("held").kill()
    topology.restart("log")
    assert deployed.observer.snapshot().recovering
    assert deployed.coord("resume").wait() == 0
    deployed.client().lock("k", wait=0).acquire().release()


def test_the_pause_covers_the_longest_lease_that_the_namespace_remembers(topology, deployed):
    with deployed.client(lease=5) as gone:
        gone.ping()
    started = time.monotonic()
    topology.restart("log")
    with deployed.client(lease=1, unavailable_after=1).lock("k", wait=0):
        assert time.monotonic() - started >= 5


def test_a_survivor_lengthens_the_pause_of_an_empty_server_to_its_lease(topology, deployed):
    survivor = deployed.client(lease=5)
    with survivor.lock("k"):
        started = time.monotonic()
        topology.restart("nothing")
        with deployed.client(lease=1).lock("other"):
            assert time.monotonic() - started >= 5


def test_a_server_that_coord_has_just_created_does_not_pause(own_server, make_space):
    assert not make_space(own_server().url).client(lease=3600).snapshot().recovering
