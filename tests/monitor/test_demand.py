"""The number of jobs that more slots would start."""

import time

import pytest

import coord
from tests.monitor import tasks
from tests.support.waiting import until

STARTABLE, AGE = "coord_queue_startable_jobs", "coord_queue_oldest_startable_seconds"


@pytest.fixture
def client(space):
    space.keep("everything")
    return space.client()


def test_it_is_what_a_worker_with_slots_to_spare_then_starts(client, scrape, start_worker):
    client.set_queue("capped", maximum=3)
    client.set_queue("paused", paused=True)
    client.set_tenant("small", maximum=2)
    client.set_tenant("stopped", paused=True)
    client.lock("customer:held").acquire()
    client.semaphore("pool", 10, weight=3).acquire()
    client.rate("api", 6, per=600, weight=2).acquire().release()
    block = tasks.block.call()
    backlogs = {
        "plain": (9, [block] * 9),
        "capped": (3, [block] * 60),
        "paused": (0, [block] * 5),
        "keys": (4, [tasks.keyed.call(key) for key in ("held", 1, 2, 3, 4)] * 30),
        "readers": (45, [tasks.reader.call()] * 45),
        "pool": (3, [tasks.pooled.call().options(tenant=f"t{i % 5}") for i in range(300)]),
        "rate": (4, [tasks.rated.call()] * 300),
        "tenants": (5, [block.options(tenant=name) for name in ("small", "stopped")] * 50 + [block] * 3),
    }
    for queue, (_, calls) in backlogs.items():
        client.enqueue_many(calls, queue=queue)
    client.enqueue(block, queue="plain", delay=3600)
    expected = {queue: count for queue, (count, _) in backlogs.items()}

    def by_queue(metric, **labels):
        return {sample.labels["queue"]: sample.value for sample in scrape().all(metric, **labels)}

    assert by_queue(STARTABLE) == expected
    assert {queue for queue, age in by_queue(AGE).items() if not age} == {"paused"}
    start_worker("--max-jobs=200")
    until(lambda: by_queue("coord_queue_jobs", status="running") == expected)
    assert by_queue(STARTABLE) == by_queue(AGE) == dict.fromkeys(expected, 0)


def test_a_long_backlog_counts_in_full_and_the_age_skips_what_cannot_start(client, scrape):
    client.lock("customer:held").acquire()
    client.enqueue(tasks.keyed.call("held"))
    time.sleep(0.3)
    later = time.monotonic()
    client.enqueue_many([tasks.pid.call()] * 3000)
    seen = scrape()
    assert seen(STARTABLE) == 3000
    assert 0 < seen(AGE) <= time.monotonic() - later < seen("coord_queue_oldest_waiting_seconds") + 0.2


def test_jobs_count_once_they_are_due_though_no_worker_lines_them_up(client, scrape):
    client.enqueue_many([tasks.keyed.call(i % 2) for i in range(10)], delay=0.05)
    until(lambda: scrape()(STARTABLE) == 2)


def test_a_task_counts_unless_the_queues_workers_do_not_know_it(client, scrape, start_worker):
    client.enqueue(coord.Call("no.such_task", queue="q"))
    assert scrape()(STARTABLE) == 1
    start_worker()
    until(lambda: scrape()(STARTABLE) == 0)
    assert scrape()("coord_queue_jobs", status="waiting") == 1
