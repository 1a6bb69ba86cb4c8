"""Jobs that wait for the results of others."""

import pytest

import coord
from tests.support.waiting import until
from tests.trees import tasks


def outcome(job):
    try:
        return job.result(30)
    except coord.JobFailed as error:
        assert "Deadlock" in str(error) and "coord.Group" in str(error)
        return str(error).partition("it needs ")[2].partition(";")[0]


def test_of_parents_that_have_all_the_slots_one_fails(forest):
    jobs = forest.client.enqueue_many([tasks.waits.call(["echo", "ok"]), tasks.waits_async.call(["echo", "ok"])])
    forest.worker("--max-jobs", "2")
    assert sorted(map(outcome, jobs)) == ["a worker's slot", "ok"]


@pytest.mark.parametrize(
    "call",
    [
        tasks.waits_with_key.call(["locked", "a"]),
        tasks.takes_key_and_waits.call({"calls": [["echo", 1], ["returns", ["locked", "a"]]]}),
        tasks.holds_key.call(["waits", ["locked", "a"]]),
    ],
    ids=["declared", "taken", "inherited"],
)
def test_a_parent_that_has_the_key_fails(forest, call):
    forest.worker()
    assert outcome(forest.client.enqueue(call)) == "lock 'key'"
    until(lambda: forest.started() == ["a"] and not forest.running() and not forest.client.jobs("waiting"))


def test_a_parent_that_has_the_queues_last_slot_fails(forest):
    forest.space.keep("settings")
    forest.client.set_queue("default", maximum=1)
    forest.worker()
    assert outcome(forest.client.enqueue(tasks.waits.call(["note", "a"]))) == "a slot of queue 'default'"
    forest.await_start("a")


def test_a_wait_goes_on_while_another_job_may_free_a_slot(forest):
    busy, parent = forest.client.enqueue_many([tasks.held.call("busy"), tasks.waits.call(["echo", "ok"])])
    forest.worker("--max-jobs", "2")
    until(lambda: b"awaits" in forest.space.redis.hget(forest.space.keys.jobs, f"j{parent.id}"), "it to have asked")
    forest.open("busy")
    assert (busy.result(30), outcome(parent)) == ("busy", "ok")
