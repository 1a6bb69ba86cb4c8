import time

import pytest

from coord.flows.snapshot import read_schedules
from coord.localserver import LocalServer
from tests.support.waiting import until
from tests.worker.conftest import Fleet

EVERY_SECOND = "* * * * * *"


@pytest.fixture(autouse=True)
def kept(space):
    space.keep("cron", "backlog")


def ticks(fleet):
    return [int(name) for _, name, _ in fleet.events("tick")]


def schedules(fleet):
    return {schedule.task: schedule for schedule in fleet.client._driver.run(read_schedules())}


def test_several_workers_run_each_tick_once(fleet):
    for name in "ABC":
        fleet.worker("--server", name, TEST_CRON=EVERY_SECOND)
    before = len(ticks(fleet))
    until(lambda: len(ticks(fleet)) >= before + 3)
    assert ticks(fleet) == sorted(set(ticks(fleet)))


def test_ticks_are_skipped_while_the_last_runs(fleet, space):
    (space.folder / "slow").touch()
    fleet.worker(TEST_CRON=EVERY_SECOND)
    (first,) = until(lambda: ticks(fleet))
    until(lambda: next(iter(schedules(fleet).values())).next_at.timestamp() > first + 3)
    assert (len(fleet.client.jobs()), ticks(fleet)) == (1, [first])
    (space.folder / "slow").unlink()
    assert until(lambda: ticks(fleet)[1:])[0] > first + 3


def test_of_missed_ticks_only_the_latest_runs(fleet):
    worker = fleet.worker(TEST_CRON=EVERY_SECOND)
    until(lambda: ticks(fleet))
    worker.stop()
    for job in fleet.client.jobs("waiting"):
        job.cancel()
    before = ticks(fleet)
    until(lambda: time.time() > before[-1] + 4)
    fleet.worker(TEST_CRON=EVERY_SECOND)
    assert until(lambda: ticks(fleet)[len(before) :])[0] >= before[-1] + 4


def test_the_worker_that_started_last_decides_the_schedule(fleet):
    fleet.worker(TEST_CRON=EVERY_SECOND)
    until(lambda: ticks(fleet))
    fleet.worker(TEST_CRON="0 0 1 1 *")
    until(lambda: [row.cron for row in schedules(fleet).values()] == ["0 0 1 1 *"])
    fleet.worker(TEST_CRON="none")
    assert schedules(fleet) == {}


def test_a_schedule_outlives_a_call_that_redis_refuses(make_space):
    with LocalServer() as server:
        fleet = Fleet(space := make_space(server.url))
        space.keep("everything")
        worker = fleet.worker(TEST_CRON=EVERY_SECOND)
        until(lambda: ticks(fleet))
        until(lambda: not fleet.running())
        space.redis.execute_command("ACL", "SETUSER", "default", "-evalsha", "-fcall")
        worker.said("cannot be used")
        space.redis.execute_command("ACL", "SETUSER", "default", "+evalsha", "+fcall")
        allowed = time.time()
        until(lambda: ticks(fleet)[-1] > allowed)
        worker.stop()
