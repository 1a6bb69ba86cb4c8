import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import coord
from coord.inspect import ages, labels
from coord.inspect.fleet import Fleet
from coord.localserver import LocalServer
from coord.protocol import ops
from coord.session.steps import Op, ask
from tests.monitor import tasks
from tests.monitor.tools import Scrape, run
from tests.support.waiting import until

GAP = 0.5  # between the oldest and the rest, so that another's age cannot pass for its own


def test_queues_and_servers_against_their_limits(space, scrape, start_worker):
    space.keep("everything")
    client = space.client()
    start_worker("--server=A", "--max-jobs=3")
    with pytest.raises(coord.JobFailed):
        client.enqueue(tasks.fail.call("x"), queue="q").result(30)
    client.set_queue("q", maximum=2)
    started = time.monotonic()
    client.enqueue_many([tasks.block.call()] * 5, queue="q")
    client.enqueue(tasks.block.call(), queue="q", delay=3600)
    until(lambda: scrape()("coord_queue_jobs", status="running") == 2)

    seen = scrape()
    jobs = {sample.labels["status"]: sample.value for sample in seen.all("coord_queue_jobs", queue="q")}
    assert jobs == {"running": 2, "waiting": 3, "scheduled": 1, "failed": 1}
    assert [seen(f"coord_queue_{what}") for what in ("limit", "paused", "unserved_tasks")] == [2, 0, 0]
    assert [seen(f"coord_server_{what}", server="A") for what in ("running_jobs", "limit", "workers")] == [2, 3, 1]
    running, waiting = seen("coord_queue_oldest_running_seconds"), seen("coord_queue_oldest_waiting_seconds")
    assert 0 < running <= time.monotonic() - started
    assert 0 < waiting <= time.monotonic() - started


def test_a_queue_is_unserved_for_each_reason_that_no_worker_may_run_its_job(space, scrape, start_worker):
    space.keep("everything")
    client = space.client()
    client.set_server("A", 0)
    client.set_queue("dedicated", servers=["B"])
    start_worker("--server=A", "--queues=served,dedicated,unknown")
    for queue in ("served", "dedicated", "unlisted"):
        client.enqueue(tasks.pid.call(), queue=queue)
    client.enqueue(coord.Call("no.such_task", queue="unknown"))
    unserved = {sample.labels["queue"]: sample.value for sample in scrape().all("coord_queue_unserved_tasks")}
    assert unserved == {"served": 0, "dedicated": 1, "unlisted": 1, "unknown": 1}


def test_a_scheduled_job_counts_once_it_is_due_though_no_worker_lines_it_up(space, scrape):
    space.keep("backlog")
    client = space.client()
    client.enqueue(tasks.pid.call(), queue="soon", delay=0.05)
    client.enqueue(tasks.pid.call(), queue="later", delay=3600)
    until(lambda: scrape()("coord_queue_unserved_tasks", queue="soon") == 1)
    assert scrape()("coord_queue_unserved_tasks", queue="later") == 0


@pytest.mark.parametrize("call", [tasks.pid.call(), tasks.keyed.call(7)], ids=["ready", "behind a key"])
def test_the_oldest_job_is_found_behind_newer_ones_of_higher_priority(space, scrape, call):
    space.keep("backlog")
    client = space.client()
    client.enqueue(call, priority=-5)
    enqueued = time.monotonic()
    time.sleep(GAP)
    client.enqueue_many([call] * 500, priority=5)
    least = time.monotonic() - enqueued
    assert scrape()("coord_queue_oldest_waiting_seconds") >= least


def test_holds_and_lines_without_a_key_or_an_id_in_any_label(space, scrape, start_worker):
    space.keep("everything")
    client = space.client()
    client.rate("api", 10, per=600, weight=4).acquire()
    holds = [client.lock("customer:secret").acquire(), client.semaphore("exports", 2, weight=2).acquire()]
    client.enqueue(tasks.keyed.call("secret"), id="secret-id")
    start_worker()
    until(lambda: scrape()("coord_waiters", kind="lock"))
    with ThreadPoolExecutor() as pool:
        pool.submit(lambda: space.client().semaphore("exports", 2, wait=60).acquire().release())
        space.await_waiters("exports", 1)
        seen = scrape()
        client.job("secret-id").cancel()
        for hold in holds:
            hold.release()

    assert "secret" not in seen.text
    for kind in ("lock", "semaphore"):
        assert (seen("coord_holds", kind=kind), seen("coord_waiters", kind=kind)) == (1, 1)
        assert seen("coord_oldest_hold_seconds", kind=kind) > 0
        assert seen("coord_oldest_waiter_seconds", kind=kind) > 0
    assert [seen(f"coord_resource_{what}", name="exports") for what in ("used", "limit", "waiters")] == [2, 2, 1]
    assert [seen(f"coord_resource_{what}", name="api", kind="rate") for what in ("used", "limit")] == [4, 10]
    assert seen("coord_resource_oldest_waiter_seconds", name="exports") > 0
    after = scrape()
    assert (after("coord_resource_used", name="exports"), after("coord_oldest_hold_seconds", kind="lock")) == (0, 0)


def test_the_oldest_hold_is_found_and_remembered_when_a_scrape_reads_only_a_part(space, scrape, monkeypatch):
    monkeypatch.setattr(ages, "PAGES", 1)
    client = space.client()
    oldest = client.lock("m").acquire_detached(ttl=600)  # on no client's list, and in the middle by name
    granted = time.monotonic()
    time.sleep(GAP)
    holds = [client.lock(f"{letter}{i}").acquire() for letter in "az" for i in range(300)]

    def finds_it():
        least = time.monotonic() - granted
        return scrape()("coord_oldest_hold_seconds", kind="lock") >= least

    for _ in range(7):  # a round of 601 holds, 100 at a time
        scrape()
    assert all(finds_it() for _ in range(6))
    client.release(oldest)
    assert scrape()("coord_oldest_hold_seconds", kind="lock") < time.monotonic() - granted
    for hold in holds:
        hold.release()


def test_the_work_of_a_scrape_does_not_grow_with_the_backlog(make_space):
    with LocalServer() as server:
        space = make_space(server.url)
        space.keep("everything")
        client, commands = space.client(lease=600), []
        for round_, count in enumerate((2500, 10000)):
            client.enqueue_many(tasks.keyed.call(f"{round_}-{i // 2}") for i in range(2 * count))
            commands.append(space.commands_run(lambda: Scrape(Fleet(client))))
            assert Scrape(Fleet(client))("coord_queue_jobs", status="waiting") == (5000, 25000)[round_]
        client.close()
    assert commands[1] < 1.1 * commands[0]


def test_series_are_bounded_whatever_the_names(space, scrape):
    space.keep("everything")
    client = space.client()
    odd = ['"}\n\\', "\ud800", "\\ud800", "(other)", "x" * 1024]
    for round_ in range(2):
        names = odd + [f"{round_}-{i}" for i in range(300)]
        for name in odd:
            client.set_queue(name, maximum=1)
            client.set_server(name, 1)
        client.enqueue_many(tasks.pid.call().options(queue=name) for name in names)
        with client.hold(*(coord.Semaphore(name, 1) for name in names)):
            seen = scrape()
    client.set_limit("important", 5)
    waiting = seen.all("coord_queue_jobs", status="waiting")
    assert len(waiting) <= labels.MOST + 1
    assert sum(sample.value for sample in waiting) == 2 * len(names)
    assert len(seen.all("coord_resource_used")) <= labels.MOST
    assert seen("coord_holds", kind="semaphore") == len(names)
    assert scrape()("coord_resource_limit", name="important") == 5
    assert len({(sample.name, *sample.labels.values()) for sample in seen.samples}) == len(seen.samples)
    run("promtool", "check", "metrics", input=seen.text)


def test_a_name_gives_up_its_label_once_it_has_long_been_idle(monkeypatch):
    places = labels.Labels()
    places.update(map(str, range(labels.MOST)))
    places.update(["late"])
    assert "late" not in places.seen
    monkeypatch.setattr(labels, "LINGER", 0)
    places.update(["late"])
    assert list(places.seen) == ["late"]


def test_a_tick_that_no_worker_acts_on_is_overdue(space, scrape):
    space.keep("cron")
    client = space.client()
    for task, offset in (("late", -600), ("early", 600)):
        tick = int((time.time() + offset) * 1e6)
        client._driver.run(ask(Op(*ops.declare_schedule(task.encode(), "* * * * *", "UTC", b"default", tick, True))))
    assert scrape()("coord_cron_overdue_seconds", task="late") >= 600
    assert scrape()("coord_cron_overdue_seconds", task="early") == 0


def test_an_outage_leaves_only_up_and_the_pause_after_it_shows(make_space, tmp_path):
    with LocalServer(folder=tmp_path / "redis") as server:
        space = make_space(server.url)
        space.keep("everything")
        client = space.client(unavailable_after=2, lease=60)
        fleet = Fleet(client)
        before = until(lambda: (seen := Scrape(fleet))("coord_up") and seen)
        assert before("coord_recovering") == 0
        server.kill()
        assert [(sample.name, sample.value) for sample in Scrape(fleet).samples] == [("coord_up", 0)]
        server.start(fresh=False)
        after = until(lambda: (seen := Scrape(fleet))("coord_up") and seen)
        assert after("coord_recovering") == 1
        began = "coord_recovery_start_timestamp_seconds"
        assert after(began) > before(began)
        client.close()
