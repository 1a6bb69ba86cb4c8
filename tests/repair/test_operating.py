"""What an operator sees, and what happens under a narrower ACL."""

import msgpack
import pytest
from prometheus_client import CollectorRegistry

import coord
from coord.inspect.fleet import Fleet
from tests.cli.conftest import Cli
from tests.repair import tasks
from tests.repair.tools import await_repair, key, problems, repairs
from tests.support.waiting import until


@pytest.fixture
def without(topology):
    """Takes a command from the ACL until the test ends."""
    yield lambda command: topology.node.text("ACL", "SETUSER", "coord", f"-{command}")
    topology.node.text("ACL", "LOAD")


def doctor(space, *options, status=0):
    return {row["check"]: (row["level"], row["message"]) for row in Cli(space).json("doctor", *options, status=status)}


def test_doctor_finds_damage_and_mends_it_and_the_repair_shows(deployed):
    deployed.keep("everything")
    with deployed.client() as client:
        lost, kept = client.enqueue_many([tasks.echo.call(1), tasks.echo.call(2)], delay=600)
    found = doctor(deployed)
    assert (found["data"][0], "repairs" in found) == ("ok", False)
    assert found["engine"][1].startswith("it runs by FCALL")

    deployed.redis.hdel(deployed.keys.jobs, f"j{lost.id}")
    for _ in range(2):  # a repair that loses nothing does not hide what the one before it lost
        found = doctor(deployed, "--repair")
        assert found["data"][0] == "ok"
        assert found["repairs"][1].endswith(f"lost: jobs that were waiting: 1; job '{lost.id}'")
    assert deployed.observer.job(kept.id).status() == "scheduled"
    assert "The namespace was repaired" in Cli(deployed)("status").stdout
    (registry := CollectorRegistry()).register(Fleet(deployed.observer))
    count = registry.get_sample_value("coord_repairs_total", {"coord_namespace": deployed.name})
    assert count == repairs(deployed.observer).count >= 2


def test_during_a_long_rebuild_calls_say_why_they_wait_and_holds_are_kept(deployed):
    client = deployed.client(lease=1, unavailable_after=1.5)
    with client.lock("k") as hold:
        with deployed.redis.pipeline() as together:  # as if another client led it, and took for ever
            together.hset(
                deployed.keys.state, "Repair", msgpack.packb([0, 0, "", False, 0, 0, False, 0, 0, 0, "", 2**52])
            )
            together.hset(deployed.keys.state, "Rebuild", msgpack.packb([1])).execute()
        with pytest.raises(coord.Unavailable, match="the namespace is being repaired"):
            client.ping()
        deployed.redis.hdel(deployed.keys.state, "Repair")
        await_repair(client)
        hold.check()


def test_without_hscan_all_else_works_and_a_repair_says_what_it_needs(topology, deployed, without):
    without("hscan")
    client = deployed.client(lease=1)
    with client.lock("k") as hold:
        assert doctor(deployed)["data"][0] == "warn"
        deployed.redis.hdel(deployed.keys.state, "lk")
        assert "lock 'k' is missing" in Cli(deployed)("doctor", status=1).stdout
        assert "add +hscan" in Cli(deployed)("doctor", "--repair", status=1).stdout
        with pytest.raises(coord.EngineError, match=r"the namespace is damaged: lock 'k' is missing; .* add \+hscan"):
            deployed.observer.lock("k", wait=0).acquire()
        topology.node.text("ACL", "LOAD")
        await_repair(client)
        hold.check()


def test_without_del_a_key_of_the_wrong_type_is_named(topology, deployed, without):
    without("del")
    deployed.observer.ping()
    deployed.redis.set(deployed.keys.state, "somebody's text")
    assert "state has the wrong type; delete it, or allow this user +del" in doctor(deployed, status=1)["engine"][1]
    topology.node.text("ACL", "LOAD")
    await_repair(deployed.observer)


@pytest.mark.parametrize("command", ["zadd", "zrem", "hset", "hdel"])
def test_a_command_that_is_refused_for_a_moment_leaves_nothing_stuck(topology, deployed, without, command):
    holder, other = deployed.client(), deployed.client()
    other.ping()
    hold, handle = holder.lock("k").acquire(), holder.lock("d").acquire_detached(ttl=600)
    without(command)
    with pytest.raises(coord.EngineError):
        other.lock("new").acquire() if command in ("zadd", "hset") else other.release(str(handle))
    topology.node.text("ACL", "LOAD")
    until(lambda: other._driver.session.lease, "a check-in")
    other.release(str(handle))
    with pytest.raises(coord.Busy):
        other.lock("k", wait=0).acquire()
    hold.release()
    for name in ("k", "d", "new"):
        other.lock(name, wait=10).acquire().release()
    assert (problems(other), repairs(other).count) == ((), 0)


def test_rates_that_were_used_once_leave_nothing(deployed):
    client = deployed.client(lease=1)
    for number in range(500):
        client.rate(f"once{number}", 1, per=0.05).acquire()
    until(lambda: not any(field.startswith(b"ronce") for field in deployed.redis.hkeys(key(deployed, "state"))))


def test_a_connected_client_is_refused_at_its_next_call_after_a_newer_release_has_migrated(deployed):
    deployed.keep("everything")
    client = deployed.client()
    client.ping()
    deployed.redis.hset(deployed.keys.state, "Format", 3)
    deployed.redis.delete(key(deployed, "ended"))  # which that release may not have
    before = deployed.contents()
    with pytest.raises(coord.Unavailable, match="newer coord"):
        client.enqueue(tasks.echo.call(1))
    assert deployed.contents() == before


def test_a_rebuild_needs_neither_functions_nor_info_in_scripts(topology, deployed, without, monkeypatch):
    monkeypatch.setenv("COORD_TRUST_FAILOVER", "1")
    without("fcall")
    without("info")
    topology.node.text("ACL", "SETUSER", "coord", "+info|default")
    client = deployed.client(lease=1)
    with client.lock("k") as hold:
        assert not client._driver.link.primary.abilities.info_in_scripts
        deployed.redis.delete(deployed.keys.state)
        await_repair(client)
        hold.check()


def test_a_job_whose_arguments_are_lost_fails(deployed):
    deployed.keep("jobs")
    job = deployed.observer.enqueue(tasks.echo.call("x" * 1000))
    deployed.redis.hdel(deployed.keys.jobs, f"bj{job.id}")
    assert await_repair(deployed.observer).lost == (f"the arguments of job '{job.id}'",)
    deployed.worker("tests.repair.tasks")
    with pytest.raises(coord.JobFailed, match="arguments cannot be decoded"):
        job.result(30)
