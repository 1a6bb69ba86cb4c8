"""This release beside the old engine, which is called as its clients called it."""

import logging
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import redis

import coord
from coord.localserver import end_pause
from coord.transport.migration import Migration
from tests.migration import old, scenario
from tests.migration.old import OldClient
from tests.support import topology
from tests.support.waiting import until

KEY = coord.Lock("key")


def format_of(space):
    return space.redis.hget(space.keys.state, "Format")


def test_a_live_old_client_is_named_and_left_alone(space, caplog):
    holder = OldClient(space).open()
    token, before = holder.acquire("t1", KEY), old.contents(space)
    client = space.client(unavailable_after=0.3)
    with pytest.raises(coord.Unavailable, match=r"earlier release.*pid 4242 on old-host"), client.hold(KEY):
        pass
    assert any("pid 4242 on old-host" in it.getMessage() for it in caplog.records if it.levelno == logging.WARNING)
    assert old.contents(space) == before
    assert holder.do("hold", "release", "t1")
    holder.close()
    with client.hold(KEY, wait=0) as hold:
        assert hold.token > token
    assert OldClient(space, pid=7).try_to_open() == b"format"


def test_of_a_fleet_some_are_named_and_the_rest_counted(space):
    old.open_many(space, range(1000, 1400), term=60)
    with pytest.raises(coord.Unavailable, match="pid 1009 on old-host, and 390 more"):
        space.client(unavailable_after=0.3).ping()
    space.keep("everything")


def test_a_worker_outwaits_its_patience_and_then_runs_the_old_jobs(space):
    producer = OldClient(space).open()
    worker = space.coord("worker", "scenario", "--max-jobs", "1").said("pid 4242 on old-host")
    producer.enqueue([old.row("early")])
    with pytest.raises(coord.Unavailable):
        space.client(unavailable_after=0.3).ping()
    producer.enqueue([old.row("late")])
    producer.close()
    space.client().job("late").result(30)
    assert scenario.runs(space.folder) == {"default": ["early", "late"]}
    assert worker.popen.poll() is None
    space.keep("jobs", "cron")


def test_an_old_client_that_slept_past_its_lease_can_do_nothing(space):
    sleeper = OldClient(space, term=0.3).open()
    sleeper.acquire("t1", KEY)
    until(lambda: not old.step(space, 0).waiting)
    assert format_of(space) == b"1.5"
    for _ in ("during", "after"):
        before = old.contents(space)
        for call in (sleeper.beat, lambda: sleeper.acquire("t2", coord.Lock("other"))):
            with pytest.raises(redis.ResponseError, match="STALE"):
                call()
        sleeper.close()
        assert old.contents(space) == before
        with space.client() as client, client.hold(KEY, wait=0):
            pass


def test_the_old_engine_can_go_on_while_many_dead_leases_are_half_removed(space):
    worker = OldClient(space, pid=1000, term=1).open()
    worker.do("work", "hire", "here", 1, 1, "", b"\xfescenario.plain\xfe")
    worker.enqueue([old.row("first", KEY)])
    assert worker.do("work", "exchange", 0, "", [])[1]
    old.open_many(space, range(1001, 1320), term=1)
    until(lambda: not old.step(space, 0).waiting)
    assert format_of(space) == b"1"

    latecomer = OldClient(space, pid=1).open()
    until(lambda: latecomer.beat() and latecomer.do("job", "status", "jfirst") == 3, "the job to be ready again")
    latecomer.close()
    assert space.client().job("first").info().deaths == 1
    assert space.client().snapshot().servers == ()
    space.keep("backlog")


def test_several_clients_migrate_together_for_longer_than_their_patience(space, monkeypatch):
    producer = OldClient(space).open()
    producer.enqueue([old.row(f"{n:04}", coord.Lock(f"key:{n % 10}")) for n in range(1500)])
    producer.close()
    step = Migration.step
    monkeypatch.setattr(Migration, "step", lambda *given: time.sleep(0.07) or step(*given))
    clients, started = [space.client(unavailable_after=2) for _ in range(4)], time.monotonic()
    with ThreadPoolExecutor() as pool:
        assert all(pool.map(coord.Client.ping, clients))
    assert time.monotonic() - started > 2
    assert clients[0].snapshot().queue("default").waiting == 1500
    assert sorted(job.id for job in clients[0].jobs()) == [f"{n:04}" for n in range(1500)]
    space.keep("backlog")


def test_a_cancelled_job_is_still_cancelled_and_can_be_retried(space):
    producer = OldClient(space).open()
    producer.enqueue([old.row("unwanted", KEY)])
    assert producer.do("job", "cancel", "junwanted") == 1
    producer.close()
    job = space.client().job("unwanted")
    with pytest.raises(coord.JobFailed, match="cancelled"):
        job.result(0)
    assert job.retry()
    assert (job.info().status, job.info().args, job.info().needs) == ("waiting", ["unwanted"], (KEY,))
    space.keep("backlog")


def test_spent_units_count_for_the_periods_that_can_have_spent_them_and_then_go(space):
    spender = OldClient(space).open()
    spent = spender.acquire("t1", rate := coord.Rate("api", 2, per=1.5, weight=2))
    spender.close()
    client = space.client()
    with client.hold(coord.Rate("api", 1, per=0.01), wait=0):
        pass
    with client.hold(rate, wait=30) as hold:
        assert hold.token >= spent + 1.5 * old.SECOND


@pytest.mark.parametrize("keeping", ["log", "snapshot"])
def test_a_restart_gives_old_clients_time_to_check_in(keeping, tmp_path):
    """From the log, their leases are known but have run out. From the snapshot, they are not known at all."""
    with topology.Single(tmp_path / "servers") as servers:
        space, admin = servers.space(tmp_path), servers.node.admin
        try:
            OldClient(space, pid=1, redis=admin).open().close()
            servers.take_snapshot()
            holder = OldClient(space, term=1, redis=admin).open()
            token = holder.acquire("t1", KEY)
            until(lambda: admin.time()[0] * old.SECOND > token + old.SECOND, "its last renewal to run out")
            servers.restart(keeping)
            topology.eventually(lambda: admin.exists(space.keys.state), "the server")
            waiting = old.step(space, 0, admin, pause=(keeping == "snapshot") * 60 * old.SECOND, resumed=False).waiting
            assert waiting.left > 0 if keeping == "snapshot" else waiting.processes[0].pid == 4242

            holder.term = 60
            holder.open(("t1", old.spec(KEY), token), fresh=False)
            assert old.step(space, 0, admin, resumed=False).waiting.processes[0].pid == 4242
            holder.close()
            end_pause(admin)
            with space.client().hold(KEY, wait=0) as hold:
                assert hold.token > token
        finally:
            space.close(check=False)


def test_after_a_restart_nothing_is_migrated_for_a_lease_and_that_is_no_outage(tmp_path, caplog):
    with topology.Single(tmp_path / "servers") as servers:
        space, admin = servers.space(tmp_path), servers.node.admin
        try:
            OldClient(space, redis=admin).open().close()
            restarted = time.time()
            servers.restart("log")
            with space.client(lease=2.5, unavailable_after=2).hold(KEY, wait=0) as hold:
                assert hold.token / old.SECOND > restarted + 2.5
            assert "the migration waits" in caplog.text
        finally:
            space.close(check=False)


def test_a_newer_format_is_refused_and_left_alone(space):
    with space.client() as client:
        client.ping()
    for newer in ("2.5", "3"):
        space.redis.hset(space.keys.state, "Format", newer)
        before = old.contents(space)
        with pytest.raises(coord.ConfigError, match=f"format {newer}.*upgrade this one"):
            space.client().ping()
        assert old.contents(space) == before
