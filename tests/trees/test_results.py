"""What trees come to, run in this process by `run_jobs`."""

import pytest

import coord
from coord import Group
from coord.localserver import LocalServer
from coord.protocol.script import Keys
from coord.testing import run_jobs
from tests.support.waiting import until
from tests.trees import tasks
from tests.trees.tasks import Point, echo, returns


def run(forest, work, **options):
    job = forest.client.enqueue(work, **options)
    run_jobs(forest.client)
    return job


def echoes(count):
    return [["echo", n] for n in range(count)]


@pytest.mark.parametrize(
    ("plan", "result"),
    [
        (["echo", 7], 7),
        (["returns", ["returns", ["returns", ["echo", None]]]], None),
        ({"calls": []}, []),
        ({"calls": [], "then": ["gather"]}, []),
        ({"calls": echoes(3), "otherwise": ["flaky", "never"]}, [0, 1, 2]),
        ({"calls": echoes(450)}, list(range(450))),
        ({"calls": echoes(450), "then": ["gather"]}, list(range(450))),
        ({"calls": echoes(201), "then": ["gather_async"]}, list(range(201))),
        ({"calls": [["returns", {"calls": echoes(2)}], ["returns", ["echo", 5]]]}, [[0, 1], 5]),
        ({"calls": [["returns", {"calls": echoes(2)}]], "then": ["gather"]}, [[0, 1]]),
        ({"calls": echoes(1), "then": ["returns", {"calls": echoes(2)}]}, [0, 1]),
        (["gather"], []),
    ],
)
def test_a_parents_result_is_that_of_its_tree(forest, plan, result):
    jobs = [run(forest, returns.call(plan)), run(forest, tasks.build(plan) if "calls" in plan else returns.call(plan))]
    assert [job.result(0) for job in jobs] == [result, result]
    forest.forget(*jobs)


def test_results_arrive_as_annotated(forest):
    assert run(forest, tasks.later_point.call(1)).result(0) == Point(1)
    assert run(forest, tasks.points.call(2)).result(0) == [Point(0), Point(1)]
    assert run(forest, returns.call(["point", 3])).result(0) == Point(3)
    mixed = [tasks.point.call(1), echo.call({"x": 1}), tasks.points.call(1)]
    assert run(forest, Group(mixed)).result(0) == [Point(1), {"x": 1}, [Point(0)]]
    assert run(forest, Group(mixed, then=tasks.kinds.call())).result(0) == ["Point", "dict", "list"]


def test_a_failed_child_lets_the_others_finish_and_a_retry_runs_only_what_failed(forest):
    calls = [["note", "a"], ["returns", {"calls": [["flaky", "b"], ["note", "c"]]}], ["note", "d"]]
    job = run(forest, returns.call({"calls": calls, "then": ["gather"], "otherwise": ["gather", "otherwise"]}))
    with pytest.raises(coord.JobFailed, match=r"(?s)its child '\S+\.1'.*trees.flaky.*KeyError: 'b'.*Traceback"):
        job.result(0)
    assert sorted(forest.started()) == ["a", "b", "c", "d", "otherwise"]
    assert (forest.space.folder / "seen-otherwise").read_text() == "['a', 'failed', 'd']"
    forest.open("b")
    assert job.retry()
    run_jobs(forest.client)
    assert job.result(0) == ["a", ["b", "c"], "d"]
    assert forest.started()[5:] == ["b", "join"]
    forest.forget(job)


def test_a_retry_goes_on_from_the_step_that_failed_with_the_lock_held_again(forest):
    job = run(forest, tasks.holds_key.call({"calls": [["note", "a"]], "then": ["returns", ["flaky", "b"]]}))
    assert job.status() == "failed" and forest.space.resource("key") is None
    forest.open("b")
    with forest.client.lock("key"):
        assert job.retry()
        assert run_jobs(forest.client) == 0
    run_jobs(forest.client)
    assert (job.result(0), forest.started()) == ("b", ["a", "b", "b"])


def test_descendants_inherit_unless_they_have_their_own(forest):
    own = {"call": ["about"], "options": {"meta": {"b": 3}, "tenant": "other", "priority": 0, "queue": "q"}}
    plan = {"calls": [["returns", ["about"]], own]}
    for work in (returns.call(plan), tasks.build(plan)):
        job = run(forest, work, meta={"a": 1, "b": 2}, tenant="acme", priority=5)
        assert job.result(0) == [({"a": 1, "b": 2}, "acme", "default", 5), ({"a": 1, "b": 3}, "other", "q", 0)]


def test_started_work_finishes_before_new_work_begins(forest):
    for name in "ab":
        plan = {"calls": [["returns", ["note", f"{name}1"]], ["note", f"{name}2"]], "then": ["note", f"{name}3"]}
        forest.client.enqueue(returns.call(plan))
    run_jobs(forest.client)
    assert forest.started() == ["a1", "a2", "a3", "b1", "b2", "b3"]


def test_steps_enter_their_parents_lock_again_and_children_cannot(forest):
    assert run(forest, tasks.holds_key.call({"calls": echoes(1), "then": ["locked", "join"]})).result(0) > 0
    with pytest.raises(coord.JobFailed, match=r"Deadlock.*lock 'key'.*release=True"):
        run(forest, tasks.holds_key.call({"calls": [["locked", "child"]]})).result(0)
    first, second = run(forest, tasks.holds_key.call({"calls": [["locked", "c"]] * 2, "release": True})).result(0)
    assert first < second


@pytest.mark.parametrize("plan", [["takes_key"], {"calls": [["takes_key"]]}], ids=["step", "child"])
def test_a_descendant_that_asks_for_its_parents_lock_by_hand_does_not_wait_for_ever(forest, plan):
    with pytest.raises(coord.JobFailed, match=r"Deadlock.*lock 'key', held by job"):
        run(forest, tasks.holds_key.call(plan)).result(0)


def test_a_child_needs_a_permit_that_its_ancestors_leave(forest):
    one = {"calls": [["permitted", "a"], ["permitted", "b"]]}
    assert run(forest, tasks.holds_permit.call(one)).result(0) == ["a", "b"]
    with pytest.raises(coord.JobFailed, match=r"Deadlock.*semaphore 'pair'.*release=True"):
        run(forest, tasks.holds_permit.call({"calls": [["holds_permit", one]]})).result(0)


def test_a_child_that_expires_fails_its_parent_and_frees_its_lock(forest):
    lost = coord.Call("nobody.knows", queue="nowhere", expires=0.01)
    job = forest.client.enqueue(Group([lost]))
    forest.worker()
    with pytest.raises(coord.JobFailed, match="had not started when it expired"):
        job.result(30)


def test_large_arguments_last_through_retries_and_go_with_their_tree(forest):
    data = bytes(300_000)
    group = Group([echo.call(data), echo.call(1), echo.call(data)], then=tasks.flaky_length.call(data))
    job, chain = run(forest, group, meta={"a": 1}), run(forest, tasks.large_chain.call(data, 5))
    forest.open("length")
    assert job.retry()
    run_jobs(forest.client)
    assert job.result(0) == chain.result(0) == len(data)
    assert forest.client.job(chain.info().tree.step).info().status == "done"
    forest.forget(job, chain)


def test_a_group_with_an_id_is_enqueued_once(forest):
    def group():
        return Group([echo.call(bytes(300_000)), *map(echo.call, range(250))])

    first, second = (forest.client.enqueue(group(), id="mine") for _ in range(2))
    assert (first.created, second.created) == (True, False)
    with pytest.raises(coord.IdInUse, match="belongs to a group"):
        forest.client.enqueue(echo.call(1), id="mine")
    assert run_jobs(forest.client) == 251
    forest.forget(first)


@pytest.mark.parametrize(
    ("make", "error", "complaint"),
    [
        (lambda: Group(echo.call(1)), TypeError, "a list or a generator of calls, not Call"),
        (lambda: Group([echo]), TypeError, r"child must be task.call\(...\) or a coord.Call, not Task"),
        (lambda: Group([Group([])]), TypeError, "to nest groups, call a task that returns one"),
        (lambda: Group([], then=echo), TypeError, "then must be"),
        (lambda: Group([], otherwise=echo.call(1).options(id="a")), ValueError, "otherwise cannot have an id"),
        (lambda: Group([], release="no"), TypeError, "release must be True or False"),
        (lambda: Group(range(1_000_001)), ValueError, "1,000,000 calls at most"),
    ],
)
def test_a_bad_group_is_refused_as_it_is_made(make, error, complaint):
    with pytest.raises(error, match=complaint):
        make()


def test_a_refused_enqueue_leaves_nothing(forest):
    with pytest.raises(TypeError, match="not 'delay'; give that to its calls"):
        forest.client.enqueue(Group([]), delay=1)
    group = Group(echo.call(n) if n < 300 else n for n in range(400))
    with pytest.raises(ValueError, match="not int"):
        forest.client.enqueue(group)
    with pytest.raises(ValueError, match="used up"):
        forest.client.enqueue(group)
    forest.forget()


@pytest.mark.parametrize(
    ("kind", "complaint"), [("id", "cannot have an id"), ("number", "not int"), ("endless", "calls at most")]
)
def test_a_job_that_returns_what_cannot_be_a_tree_is_not_retried(forest, monkeypatch, kind, complaint):
    monkeypatch.setattr(coord.checks, "MAX_GROUP", 300)
    job = run(forest, tasks.misfit.call(kind))
    with pytest.raises(coord.JobFailed, match=complaint):
        job.result(0)
    assert forest.started() == [kind]
    forest.forget(job)


def test_a_tree_past_the_greatest_depth_fails(forest):
    plan = ["echo", 1]
    for _ in range(205):
        plan = ["returns", {"calls": [plan]}]
    job = run(forest, tasks.build(plan))
    with pytest.raises(coord.JobFailed, match="may be 200 jobs deep") as failure:
        job.result(0)
    assert len(str(failure.value)) < 1000
    forest.forget(job)


@pytest.mark.parametrize("size", [10_000, 300_000], ids=["in pages", "large arguments"])
def test_a_group_that_does_not_fit_in_redis_is_refused_and_leaves_room(size):
    with LocalServer() as server, server.connect() as redis, coord.Client(server.url) as client:
        client.ping()
        redis.config_set("maxmemory", redis.info()["used_memory"] + 4 * 2**20)
        with pytest.raises(coord.Unavailable, match="maxmemory"):
            client.enqueue(Group(echo.call(bytes(size)) for _ in range(2000)))
        until(lambda: client.ping() and redis.hlen(Keys(b"default").jobs) <= 2, "the pages to go")
        job = client.enqueue(Group([echo.call(1)]))
        run_jobs(client)
        assert job.result(0) == [1]
