"""What a client does with jobs. They are run inline here; tests/worker has real workers."""

from datetime import UTC, datetime, timedelta

import pytest

import coord
from coord.testing import run_jobs
from tests.support.threads import background
from tests.support.waiting import until

ran = []


@coord.task
def note(value):
    ran.append(value)
    return value


@coord.task(lock="key:{key}", queue="keyed")
def keyed(key, value):
    ran.append(value)


@coord.task
def broken():
    raise KeyError("no such thing")


@pytest.fixture(autouse=True)
def fresh(space):
    ran.clear()
    space.keep("jobs")


def test_a_job_waits_runs_and_has_a_result(space, client):
    job = client.enqueue(note.call({"a": (1, 2)}))
    assert (job.created, job.status()) == (True, "waiting")
    with pytest.raises(TimeoutError):
        job.result(timeout=0.01)
    reader = background(client.job(job.id).result)
    until(lambda: any(entry.startswith(b"n") for entry in space.contents()["index"]))
    assert run_jobs(space.observer) == 1
    assert reader.result(30) == job.result() == {"a": (1, 2)}
    assert job.status() is coord.JobStatus.DONE


def test_an_unknown_job_is_not_found(client):
    job = client.job("nothing")
    for method in (job.status, job.result, job.cancel, job.retry, job.info):
        with pytest.raises(coord.JobNotFound, match="nothing"):
            method()


def test_an_id_is_one_job_until_it_ends(space, client):
    assert client.enqueue(note.call(1), id="x", delay=100).created
    assert not client.enqueue(note.call(2), id="x").created
    run_jobs(space.observer)
    again = client.enqueue_many([note.call(3).options(id="x"), note.call(4).options(id="x")])
    assert [job.created for job in again] == [True, False]
    run_jobs(space.observer)
    assert ran == [1, 3]


@pytest.mark.parametrize("call", [note.call, lambda value: keyed.call("k", value)])
def test_priority_then_due_time_then_enqueue_order(space, client, call):
    client.enqueue_many([call("third"), call("fourth")])
    client.enqueue(call("last"), priority=-1)
    client.enqueue(call("second"), priority=1)
    client.enqueue(call("first"), priority=5)
    run_jobs(space.observer)
    assert ran == ["first", "second", "third", "fourth", "last"]


def test_a_failed_job_keeps_its_traceback_and_can_be_retried(space, client):
    job = client.enqueue(broken.call())
    run_jobs(space.observer)
    with pytest.raises(coord.JobFailed, match="KeyError: 'no such thing'") as failure:
        job.result()
    assert "in broken" in failure.value.traceback
    assert [found.listed.error for found in client.jobs(status="failed")] == ["KeyError: 'no such thing'"]
    assert job.retry()
    assert not job.retry()
    assert job.status() == "waiting"
    run_jobs(space.observer)
    assert job.info().attempts == 2
    assert job.forget()
    assert client.snapshot().queues == ()


def test_cancelling_a_waiting_job_passes_on_its_turn(space, client):
    head, middle, last = client.enqueue_many(keyed.call("k", n) for n in range(3))
    later = client.enqueue(note.call("later"), at=datetime.now(UTC) + timedelta(days=3))
    assert later.status() == "scheduled"
    assert [job.cancel() for job in (middle, head, later, head)] == [True, True, True, False]
    assert [job.id for job in client.jobs("waiting")] == [last.id]
    with pytest.raises(coord.JobFailed, match="cancelled"):
        head.result()
    run_jobs(space.observer)
    assert ran == [2]


def test_listings_come_in_pages_by_status_and_queue(space, client):
    plain = client.enqueue_many(note.call(n) for n in range(450))
    on_keys = client.enqueue_many(keyed.call(n % 2, n) for n in range(250))
    later = client.enqueue(note.call(0), delay=100, meta={"trace": 1})
    assert [job.id for job in client.jobs("waiting", "default")] == [job.id for job in plain]
    assert {job.id for job in client.jobs(queue="keyed")} == {job.id for job in on_keys}
    assert [job.id for job in client.jobs("scheduled")] == [later.id]
    assert len(client.jobs(limit=5)) == 5
    assert (later.info().args, later.info().meta) == ([0], {"trace": 1})
    assert run_jobs(space.observer) == len(client.jobs("done")) == 701


def test_a_job_enqueued_by_name_still_takes_its_tasks_keys(space, client):
    with client.lock("key:7"):
        job = client.enqueue(coord.Call(keyed.name, [7], {"value": "ran"}, queue="keyed"))
        assert run_jobs(space.observer) == 0
        assert job.info().waiting_for == coord.Lock("key:7")
    assert run_jobs(space.observer) == job.info().attempts == 1


def test_a_bad_call_in_a_batch_enqueues_nothing(client):
    with pytest.raises(TypeError, match="argument 'value'"):
        client.enqueue_many(note.call(value) for value in [*range(1000), object()])
    assert client.jobs() == []


def test_a_payload_at_the_limit_arrives_whole(space, client):
    payload = b"\xfe" * (16 * 2**20 - 16)
    job = client.enqueue(note.call(payload))
    run_jobs(space.observer)
    assert job.result() == payload


def test_settings_change_only_what_is_passed(client):
    client.set_queue("q", maximum=3, servers=["A", "B"])
    client.set_queue("q", paused=True)
    client.set_server("A", max_jobs=4)
    snapshot = client.snapshot()
    assert (snapshot.queue("q").maximum, snapshot.queue("q").servers, snapshot.queue("q").paused) == (
        3,
        ("A", "B"),
        True,
    )
    assert snapshot.server("A").max_jobs == 4
    client.set_queue("q", maximum=0, servers=[], paused=False)
    client.set_server("A", max_jobs=None)
    assert (client.snapshot().queues, client.snapshot().servers) == ((), ())
