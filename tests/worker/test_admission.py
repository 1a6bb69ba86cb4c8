"""Which job starts where, and how jobs and clients share keys."""

import struct

import pytest

import coord
from coord.inspect.why import explain_job
from tests.support.threads import background, line_up
from tests.support.waiting import until
from tests.worker import tasks

keyed = tasks.WAYS["thread"]


def test_processes_share_their_servers_maximum_and_an_operators_wins(fleet):
    for _ in range(2):
        fleet.worker("--server", "A", "--max-jobs", 3, COORD_LEASE=3600)
    jobs = fleet.client.enqueue_many(tasks.gated.call(str(n)) for n in range(6))
    until(lambda: len(fleet.started()) == 3)
    assert fleet.running() == 3
    fleet.client.set_server("A", max_jobs=5)
    until(lambda: len(fleet.started()) == 5)
    assert jobs[5].status() == "waiting"
    fleet.worker("--server", "A").said("at most 5 jobs at once (set by an operator")
    fleet.client.set_server("A", max_jobs=None)
    fleet.open(*range(6))
    assert [job.result(30) for job in jobs] == [("A", 1)] * 6


def test_workers_that_differ_in_their_maximum_share_the_largest_and_keep_to_their_own(fleet):
    fleet.worker("--server", "A", "--queues", "mail", "--max-jobs", 4)
    fleet.worker("--server", "A", "--queues", "heavy", "--max-jobs", 1).said("at most 4 jobs at once (from another")
    jobs = [fleet.client.enqueue(tasks.gated.call(queue), queue=queue) for queue in ("mail", "mail", "heavy", "heavy")]
    until(lambda: len(fleet.started()) == 3)
    assert "its own --max-jobs" in explain_job(fleet.client, jobs[3].id).sentence
    fleet.open("mail", "heavy")
    for job in jobs:
        job.result(30)


def test_the_idle_worker_gets_the_next_job(fleet):
    for name in "AB":
        fleet.worker("--server", name, "--max-jobs", 4, COORD_LEASE=3600)
    first = fleet.client.enqueue(tasks.gated.call("a"))
    fleet.await_start("a")
    fleet.open("b")
    other, _ = fleet.client.enqueue(tasks.gated.call("b")).result(30)
    fleet.open("a")
    assert first.result(30)[0] != other


def test_a_worker_serves_only_its_queues_and_no_paused_one(fleet):
    fleet.client.set_queue("b", paused=True)
    fleet.worker("--queues", "a, b", COORD_LEASE=3600)
    other, paused, own = (fleet.client.enqueue(tasks.echo.call(queue), queue=queue) for queue in "cba")
    own.result(30)
    assert (other.status(), paused.status()) == ("waiting", "waiting")
    fleet.client.set_queue("b", paused=False)
    paused.result(30)
    other.cancel()


def test_an_unknown_task_is_kept_and_blocks_nothing(fleet, space):
    unknown = fleet.client.enqueue_many(coord.Call("newer.shout", ["a"]) for _ in range(500))
    fleet.worker()
    assert fleet.client.enqueue(tasks.echo.call(1)).result(30) == 1
    (space.folder / "newer.py").write_text("import coord\n@coord.task\ndef shout(text): return text.upper()\n")
    space.worker("newer")
    assert {job.result(30) for job in unknown} == {"A"}


def test_a_backlog_on_a_busy_key_holds_up_no_other_tenant_and_costs_no_calls(fleet, space):
    space.keep("everything")
    fleet.client.enqueue_many(keyed.call("backlog", "busy") for _ in range(100_000))
    fleet.worker(COORD_LEASE=3600)
    fleet.await_start("backlog")
    fleet.open("other")
    fleet.client.enqueue(keyed.call("other", "free")).result(30)
    assert fleet.started() == ["backlog", "other"]
    state = space.keys.all[0]
    calls = [struct.unpack_from(">d", value)[0] for _, value in space.redis.hscan_iter(state, "L*")]
    assert sorted(calls)[-2] < 20  # all but the client that enqueued


def test_clients_and_jobs_wait_in_one_line(fleet, space):
    fleet.worker()
    hold = fleet.client.lock("key:k").acquire()
    jobs = fleet.client.enqueue_many(keyed.call(name, "k") for name in "ab")
    until(lambda: jobs[0].info().waiting_for)
    (between,) = line_up(space, "key:k", [fleet.client.lock("key:k")], ahead=2)
    assert fleet.running() == 0
    fleet.open(*"ab")
    hold.release()
    with between.result(30):
        assert fleet.started() == ["a"]  # the second joins the line when the first has ended
    jobs[1].result(30)


def test_jobs_with_no_slot_keep_nothing_from_a_client(fleet):
    jobs = fleet.client.enqueue_many(keyed.call(str(n), "k") for n in range(200))
    fleet.client.lock("key:k", wait=0).acquire().release()
    fleet.open(*range(200))
    fleet.worker()
    jobs[-1].result(60)
    assert fleet.started() == [str(n) for n in range(200)]


def test_a_running_job_that_asks_for_a_key_does_not_deadlock_with_a_queued_one(fleet):
    fleet.worker("--max-jobs", 1, COORD_LEASE=3600)
    asker = fleet.client.enqueue(tasks.asking.call("key:k"))
    fleet.await_start("asking")
    queued = fleet.client.enqueue(keyed.call("queued", "k"))
    fleet.open("asking", "queued")
    asker.result(30)
    queued.result(30)


def test_a_job_on_two_keys_keeps_its_order_on_both(fleet):
    fleet.worker("--max-jobs", 4)
    jobs = fleet.client.enqueue_many([keyed.call("1", "a"), tasks.two_keys.call("2"), keyed.call("3", "b")])
    fleet.await_start("1")
    assert fleet.running() == 1
    fleet.open(1, 2, 3)
    jobs[2].result(30)
    assert fleet.started() == ["1", "2", "3"]


def test_a_tenants_backlog_leaves_the_shared_cap_to_others(fleet):
    fleet.worker("--max-jobs", 8)
    jobs = fleet.client.enqueue_many(tasks.capped.call("heavy", 1) for _ in range(50))
    jobs += fleet.client.enqueue_many(tasks.capped.call("light", 2) for _ in range(2))
    until(lambda: len(fleet.started()) == 3)
    assert (sorted(fleet.started()), fleet.running()) == (["heavy", "heavy", "light"], 3)
    fleet.open("heavy", "light")
    for job in jobs:
        job.result(30)


def test_jobs_keep_to_a_rate_and_are_woken_for_it(fleet):
    fleet.worker("--max-jobs", 8, COORD_LEASE=3600)
    times = sorted(job.result(30) for job in fleet.client.enqueue_many(tasks.rated.call() for _ in range(7)))
    assert all(later - earlier >= 399_000 for earlier, later in zip(times, times[2:], strict=False))


@pytest.mark.parametrize("timeout", [None, 30])
def test_a_reader_that_waits_gets_a_result_that_is_not_kept(fleet, space, timeout):
    job = fleet.client.enqueue(tasks.forgotten.call())
    reader = background(job.result, timeout)
    until(lambda: any(entry.startswith(b"n") for entry in space.contents()["index"]))
    fleet.worker()
    assert reader.result(30) == "seen"
