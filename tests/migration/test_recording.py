"""The recorded namespace opens as the old release would have opened it, whatever happens to the migration."""

import struct

import pytest
import redis

import coord
from coord.localserver import LocalServer
from tests.migration import old, scenario
from tests.migration.old import OldClient, recording
from tests.repair.tools import problems, repairs
from tests.support import topology
from tests.support.space import Space


def as_recorded(space):
    client = space.client()
    seen, expected = scenario.describe(client, space.env()), recording().seen
    assert (problems(client), repairs(client).count) == ((), 0)
    assert seen.keys() == expected.keys()
    # A job that was cancelled while it ran has ended when its lease was found dead.
    assert {name for name in seen if seen[name] != expected[name]} == {"job cancelling ended_at"}


def runs_as_recorded(space):
    scenario.unblock(space.client(), recording().holds)
    worker = space.coord("worker", *scenario.WORKER)
    assert worker.wait() == 0, worker.log
    assert scenario.runs(space.folder) == recording().runs


def test_everything_is_as_it_was_and_runs_in_the_same_order(space):
    old.load(space)
    as_recorded(space)
    runs_as_recorded(space)
    client = space.client()
    for name, value in scenario.VALUES.items():
        assert client.job(f"done-{name}").result() == client.job(f"failed-{name}").result() == value

    for job in client.jobs():
        job.cancel()
        assert job.forget()
    client.set_limit("idle", None)
    client.set_queue("order", maximum=0, servers=[])
    client.set_queue("empty", maximum=0)
    client.set_server("there", None)
    client.close()
    space.keep("rates", "cron")  # and nothing else of either format


def test_what_was_taken_stays_taken_and_tokens_rise(recorded):
    state = recorded.keys.state
    head = recorded.redis.hget(state, "head")
    ahead = (recorded.redis.time()[0] + 3600) * old.SECOND  # the last token, as if the clock had gone back since
    recorded.redis.hset(state, "head", struct.pack("<d", ahead) + head[8:])
    client = recorded.client()
    with client.lock("abandoned", wait=0) as hold:
        assert hold.token > ahead
    for taken in (coord.Lock("key:c"), coord.Lock("report"), coord.Semaphore("pool", 3, weight=2)):
        with pytest.raises(coord.Busy, match="a detached hold taken by pid"), client.hold(taken, wait=0):
            pass
    client.extend(recording().holds[0], ttl=0.05)
    with client.lock("key:c", wait=30):
        assert not client.release(recording().holds[0])

    for _ in range(2):  # three of five were spent, and a waiter that died spent none
        with client.hold(scenario.RATE, wait=0):
            pass
    with pytest.raises(coord.Busy, match="5 of 5"), client.hold(scenario.RATE, wait=0):
        pass


def test_the_client_is_killed_at_every_step(recorded):
    killed = recorded.python("""
        import os, signal
        from coord.transport import migration

        def die_if_it_led(reply, unpack=migration.unpack):
            if getattr(unpack(reply)[2], "led", False):
                os.kill(os.getpid(), signal.SIGKILL)
            return unpack(reply)

        migration.unpack, migration.LOOK_AGAIN = die_if_it_led, 0
        for kills in range(200):
            if not (pid := os.fork()):
                os._exit(not client.ping())
            if not os.waitpid(pid, 0)[1]:
                break
        print(kills, "kills")
    """)
    assert killed.wait() == 0
    assert 25 < int(killed.log.split()[-2]) < 199
    as_recorded(recorded)
    runs_as_recorded(recorded)


def test_each_write_of_each_step_fails_and_old_clients_are_refused_all_along(recorded):
    admin, user = recorded.redis, recorded.name
    admin.execute_command("ACL", "SETUSER", user, "on", "nopass", "~*", "&*", "+@all")
    steps, failures = 0, 0
    with redis.Redis.from_url(recorded.url, username=user, password="any") as limited:
        while admin.hget(recorded.keys.state, "Format") != b"2":
            for command in ("zadd", "zrem", "hset", "hdel"):  # the last lets the step's records be written in part
                admin.execute_command("ACL", "SETUSER", user, "+@all", f"-{command}")
                try:
                    old.step(recorded, steps, limited)
                except redis.ResponseError as error:
                    assert str(error).startswith("ENGINE")
                    failures += 1
            if not (reply := old.step(recorded, steps)).done:
                steps = reply.steps
            before = old.contents(recorded)
            assert OldClient(recorded).try_to_open() == b"format"
            assert old.contents(recorded) == before
    admin.execute_command("ACL", "DELUSER", user)
    assert failures > 20
    as_recorded(recorded)
    runs_as_recorded(recorded)


@pytest.mark.parametrize("kind", [topology.Single, topology.ClusterPairs])
def test_the_acl_of_the_old_release_is_enough(kind, tmp_path):
    with kind(tmp_path / "servers") as servers:
        for node in servers.nodes:
            node.text("ACL", "SETUSER", "coord", "-@all", *recording().acl)
        space = servers.space(tmp_path)
        try:
            admin = servers.primary().admin
            old.load(space, admin)
            space.client(lease=1).ping()  # a new cluster is like one that has restarted, so it waits a lease
            as_recorded(space)
            assert admin.hget(space.keys.state, "Format") == b"2"
        finally:
            space.close(check=False)


def test_a_full_server_is_migrated_and_drains(tmp_path):
    with LocalServer() as server:
        space = Space(server.url, tmp_path)
        try:
            old.load(space)
            space.redis.config_set("maxmemory", 1)
            as_recorded(space)
            runs_as_recorded(space)
        finally:
            space.close(check=False)
