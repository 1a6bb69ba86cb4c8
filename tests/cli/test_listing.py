"""Pages of jobs, the search, and the last hour."""

from types import SimpleNamespace

import pytest

from coord import JobStatus
from coord.inspect import history, listing
from coord.inspect.survey import Survey
from tests.cli import tasks
from tests.cli.helpers import reaches, start_worker
from tests.support.waiting import until


@pytest.fixture
def client(space):
    space.keep("everything")
    return space.client()


def pages(read):
    found, cursor = [], b""
    for _ in range(200):
        rows, cursor = read(cursor)
        found.append(rows)
        if not cursor:
            return found
    raise AssertionError("the pages do not end")


def test_pages_have_each_job_once_wherever_it_waits(space, client):
    start_worker(space, "--queues", "mine", "--max-jobs", "1")
    client.lock("held").acquire()
    calls = [tasks.keyed.call("held"), tasks.pair.call("held", "b"), tasks.hang.call().options(tenant="acme")] * 60
    mine = client.enqueue_many(calls, queue="mine")
    client.enqueue_many(calls, queue="mine2")
    later = client.enqueue_many(calls, queue="mine", delay=3600)
    reaches(mine[2], "running")

    def ids(status, **filters):
        found = pages(lambda cursor: Survey(client).jobs(JobStatus(status), "mine", cursor, **filters))
        assert max(map(len, found)) < 2 * listing.ROWS
        return sorted(job.id for page in found for job in page)

    assert ids("waiting") == sorted(job.id for job in mine if job != mine[2])
    assert ids("scheduled") == sorted(job.id for job in later)
    assert ids("running") == [mine[2].id]
    assert ids("waiting", task="pair") == sorted(job.id for job in mine[1::3])
    assert ids("waiting", tenant="acme") == sorted(job.id for job in mine[5::3])


def test_failed_jobs_come_newest_first_across_pages(space, client):
    start_worker(space, "--max-jobs", "1")
    jobs = client.enqueue_many([tasks.fail.call()] * 120)
    reaches(jobs[-1], "failed")
    found = [job for page in pages(lambda cursor: Survey(client).jobs(JobStatus.FAILED, None, cursor)) for job in page]
    assert {job.id for job in found} == {job.id for job in jobs}
    assert [job.ended_at for job in found] == sorted((job.ended_at for job in found), reverse=True)
    assert all(job.error.startswith("RuntimeError") for job in found)


@pytest.mark.parametrize(("name", "part"), [("Order:4711", "oRDER:47"), ("ÉTÉ-1", "été"), ("a%b.[c]*", "%b.[")])
def test_a_search_finds_part_of_a_name_among_many(client, monkeypatch, name, part):
    monkeypatch.setattr(listing, "READS", 1)
    client.enqueue_many(tasks.keyed.call(f"a{i}") for i in range(2000))
    client.enqueue(tasks.keyed.call(f"z{name}"), id=f"job {name}", delay=3600)
    client.enqueue(tasks.add.call(1, 2), id=f"{name} too", priority=-1)
    client.lock(f"z{name}").acquire()
    client.rate(name, 5, per=600).acquire().release()
    found = pages(lambda cursor: Survey(client).search(part, cursor))
    assert len(found) > 2
    expected = [("job", f"job {name}"), ("job", f"{name} too"), ("lock", f"z{name}"), ("rate", name)]
    assert sorted(subject for page in found for subject in page) == sorted(expected)


def test_holds_and_reservations_are_told_apart(space, client):
    with client.lock("y", "z"):
        waiter = space.python("client.lock('a', 'b', 'c', 'z').acquire().release()")
        space.await_waiters("z", 1)
        assert Survey(client).locks == (2, 3)
        assert [space.resource(key).reserved for key in "ay"] == [1, 0]
    assert waiter.wait() == 0


def test_jobs_behind_a_turn_or_a_gate_are_waiters(space, client):
    start_worker(space)
    client.lock("k").acquire()
    client.semaphore("pool", 5, weight=4).acquire()
    keyed = client.enqueue_many([tasks.keyed.call("k")] * 30)
    heavy = client.enqueue_many(tasks.heavy.call().options(tenant=f"t{i % 7}" if i % 2 else None) for i in range(200))
    space.await_waiters("k", 30)
    space.await_waiters("pool", 200)
    state = client.snapshot(tickets=3)
    assert [waiter.id for waiter in state.resource("k").waiters] == [job.id for job in keyed[:3]]
    assert (state.lock_waiters, len(state.resource("pool").waiters)) == (30, 3)
    assert {job.info().waiting_for.name for job in (heavy[0], heavy[-1])} == {"pool"}


def test_a_long_line_is_read_in_slices_and_stays_in_order(space, client):
    holds = [client.lock("k", shared=True).acquire() for _ in range(250)]
    jobs = client.enqueue_many([tasks.keyed.call("k")] * 700)
    info = client.snapshot(tickets=450).resource("k")
    assert sorted(holder.token for holder in info.holders) == [hold.token for hold in holds]
    assert ([waiter.id for waiter in info.waiters], info.waiting) == ([job.id for job in jobs[:450]], 700)


def test_the_command_lists_by_tenant(client, cli):
    ours = client.enqueue(tasks.add.call(1, 2), tenant="acme")
    client.enqueue_many([tasks.add.call(1, 2), tasks.add.call(1, 2).options(tenant="other")])
    assert [job["id"] for job in cli.json("jobs", "list", "--tenant", "acme")] == [ours.id]
    assert "TENANT" in cli("jobs", "list").stdout


def test_an_idle_queue_has_zeros(client):
    queue = client.snapshot().queue("unused")
    assert (queue.name, queue.waiting, queue.running, queue.idle) == ("unused", 0, 0, True)


def test_the_last_hour_counts_what_has_ended_whether_or_not_it_is_kept(space, client):
    start_worker(space)
    jobs = client.enqueue_many([tasks.add.call(1, 2)] * 7 + [tasks.fail.call()] * 2)
    client.set_queue("stopped", paused=True)
    client.enqueue_many([tasks.hang.call()] * 3, queue="stopped")
    for job in jobs:
        until(job.forget)
    minutes = Survey(client).last_hour
    assert [sum(getattr(minute, count) or 0 for minute in minutes) for count in ("done", "failed")] == [7, 2]
    assert (len(minutes), minutes[0].done, minutes[-1].waiting) == (60, None, 3)


def test_minutes_without_a_client_are_quiet_and_old_totals_are_left_out():
    def hour(*samples):
        flow = history.last_hour()
        next(flow).reply = [
            SimpleNamespace(minute=m, done=done, failed=0, waiting=waiting) for m, done, waiting in samples
        ]
        with pytest.raises(StopIteration) as end:
            next(flow)
        return [(minute.done, minute.waiting) for minute in end.value.value]

    assert hour((100, 1, 9), (101, 5, 4), (104, 7, 2), (105, 8, 0))[-6:] == [
        (None, None),
        (5, 4),
        (2, 2),
        (0, 2),
        (0, 2),
        (1, 0),
    ]
    assert hour(*((m, 1000 + 3 * m, 1) for m in range(100, 162))) == [(3, 1)] * 60
