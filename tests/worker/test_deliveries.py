"""How often a job runs, and under what: through outages, deaths, deploys and second tries."""

import os
import signal

import hiredis
import pytest

import coord
from coord.localserver import LocalServer
from coord.protocol import ops
from coord.session.steps import Op, ask
from coord.transport.engine import Engine
from tests.support.waiting import until
from tests.worker import tasks
from tests.worker.conftest import Fleet

keyed = tasks.WAYS["thread"]


@pytest.fixture
def own(make_space):
    """A fleet on a server of its own."""
    with LocalServer() as server:
        fleet = Fleet(space := make_space(server.url))
        space.keep("everything")
        yield fleet, server
        space.close()


def test_outages_spend_no_delivery_and_the_run_in_hand_counts(own):
    fleet, server = own
    worker = fleet.worker(COORD_LEASE=0.6)
    job = fleet.client.enqueue(keyed.call("long", "k"))
    fleet.await_start("long")
    for outage in (1, 2, 3):
        server.process.send_signal(signal.SIGSTOP)
        worker.said("lease lost", outage)
        server.process.send_signal(signal.SIGCONT)
        fleet.open(f"other-{outage}")
        fleet.client.enqueue(tasks.gated.call(f"other-{outage}")).result(30)
    fleet.open("long")
    job.result(30)
    assert (fleet.started().count("long"), job.info().deaths) == (1, 0)


def test_only_the_job_that_kills_its_whole_server_fails(fleet, space):
    source = """
import os, pathlib, signal, time, coord
folder = pathlib.Path(os.environ["TEST_FOLDER"])
@coord.task
def culprit():
    time.sleep(0.3)
    (folder / "out-of-memory").touch()
    time.sleep(60)
@coord.task
def neighbour():
    time.sleep(1)
    while (folder / "out-of-memory").exists():
        time.sleep(0.01)
"""
    jobs = [fleet.enqueue(task) for task in ("neighbour", "culprit", "neighbour")]
    alarm = space.folder / "out-of-memory"
    for _ in range(3):
        worker = fleet.app(source, "--max-jobs", 3, COORD_LEASE=1)
        until(alarm.exists)
        worker.kill_group()
        until(lambda: not fleet.running())
        alarm.unlink()
    fleet.app(source, "--max-jobs", 3)
    until(lambda: [job.status() for job in jobs] == ["done", "failed", "done"])


@pytest.mark.parametrize("options", [{"id": "mine"}, {}])
def test_an_enqueue_that_is_sent_again_after_its_job_has_ended_runs_nothing(fleet, space, monkeypatch, options):
    worker = fleet.app("import coord\n@coord.task(keep_result=0)\ndef once(): print('it ran')")
    client, outcome, lost = space.client(), Engine.outcome, []
    client.ping()

    def lose_the_lease_with_the_reply(engine, replies, *rest):
        if engine is client._driver.link.primary.engine and not lost:
            lost.append(until(lambda: not space.observer.snapshot().queues))
            with client._driver.session.mutex:
                client._driver.session.suspend()
            return hiredis.ReplyError("STALE the lease is unknown"), True
        return outcome(engine, replies, *rest)

    monkeypatch.setattr(Engine, "outcome", lose_the_lease_with_the_reply)
    assert client.enqueue(coord.Call("app.once"), **options).created
    until(lambda: not space.observer.snapshot().queues)
    assert lost
    assert worker.log.count("it ran") == 1


def test_a_full_server_gives_up_its_oldest_endings_for_new_work(own, caplog):
    fleet, server = own
    worker = fleet.app("import coord\n@coord.task\ndef fail(data): raise OSError", "--max-jobs", 16)
    jobs = fleet.client.enqueue_many(coord.Call("app.fail", [bytes(5000)], queue="q") for _ in range(1000))
    until(lambda: fleet.client.snapshot().queue("q").failed == 1000)
    worker.stop()
    admin = server.connect()
    admin.config_set("maxmemory", admin.info("memory")["used_memory"] - 1_500_000)
    assert fleet.enqueue("fail", b"").created
    assert "ended jobs were removed" in caplog.text
    assert jobs[-1].status() == "failed"
    with pytest.raises(coord.JobNotFound):
        jobs[0].status()


def test_a_frozen_worker_is_passed_over(fleet):
    for name in "AB":
        fleet.worker("--server", name, COORD_LEASE=3600)
    fleet.open("first", "second")
    woken, _ = fleet.client.enqueue(tasks.gated.call("first")).result(30)
    os.kill(frozen := fleet.await_start("first"), signal.SIGSTOP)
    try:
        assert fleet.client.enqueue(tasks.gated.call("second")).result(30)[0] != woken
    finally:
        os.kill(frozen, signal.SIGCONT)


def test_a_call_by_name_goes_to_its_tasks_queue_unless_it_names_another(fleet):
    fleet.client.set_queue("capped", paused=True)
    fleet.app("import coord\n@coord.task(queue='capped')\ndef where(): return coord.current_job().queue")
    job = fleet.enqueue("where")
    until(lambda: job.info().queue == "capped")
    assert fleet.client.enqueue(coord.Call("app.where", queue="other")).result(30) == "other"
    assert job.status() == "waiting"
    fleet.client.set_queue("capped", paused=False)
    assert (job.result(30), job.info().attempts) == ("capped", 1)


def test_a_job_holds_what_the_code_that_runs_it_declares(fleet):
    before = coord.task(lambda: None, name="changed", lock="old")
    with fleet.client.lock("new"):
        job = fleet.client.enqueue(before.call())
        fleet.app("import coord\n@coord.task(name='changed', lock='new')\ndef changed(): ...")
        until(lambda: job.info().waiting_for == coord.Lock("new"))
    job.result(30)


def test_an_id_that_is_enqueued_while_its_cancelled_job_stops_runs_afterwards(fleet):
    fleet.worker()
    fleet.client.enqueue(tasks.gated.call("old"), id="same")
    fleet.await_start("old")
    fleet.client.job("same").cancel()
    job = fleet.client.enqueue(tasks.gated.call("new"), id="same")
    assert job.created
    fleet.open("new", "old")
    job.result(30)
    assert [(kind, name) for kind, name, _ in fleet.events()] == [
        (kind, name) for name in ("old", "new") for kind in ("start", "end")
    ]


def test_another_task_under_a_live_id_is_refused(fleet):
    job = fleet.client.enqueue(tasks.gated.call("a"), id="same")
    with pytest.raises(ValueError, match=r"'same'.*gated"):
        fleet.client.enqueue(tasks.echo.call(1), id="same")
    job.cancel()


def test_a_burst_waits_for_jobs_that_are_due_behind_a_rate_or_a_key(fleet, space):
    space.keep("rates")
    with fleet.client.lock("key:k"):
        jobs = fleet.client.enqueue_many([*(tasks.rated.call() for _ in range(5)), keyed.call("a", "k")])
        worker = fleet.worker("--burst")
        jobs[4].result(30)
        fleet.open("a")
    assert worker.wait() == 0
    assert {job.status() for job in jobs} == {"done"}


def test_a_verdict_that_the_engine_does_not_know_is_an_error(fleet):
    with pytest.raises(coord.EngineError, match="no verdict"):
        fleet.client._driver.run(ask(Op(*ops.report([(b"jx", 1, b"shrug")]))))
