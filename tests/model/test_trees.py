"""Chains and groups. The reference checks meanwhile that each step runs once, and what stays held."""

import pytest

from coord import Lock, Semaphore
from coord.protocol import ops
from tests.model.network import TERM
from tests.model.requests import Tree
from tests.model.rig import SECOND


@pytest.fixture
def client(world):
    client = world.join(b"client")
    world.join(b"worker", b"A")
    return client


def parent_of(world, tree, *wanted):
    job = world.enqueue(world.clients[0], *wanted)
    world.tick()
    world.finish(job, tree)
    world.tick()
    return job


def group(world, size, *wanted, **more):
    return Tree([world.job(*wanted) for _ in range(size)], world.job(), world.job(task=b"y"), **more)


def finish_all(world, what=lambda _: "done"):
    """Returns the jobs that ran."""
    ran = []
    while world.run() or world.model.running:
        ran.append(job := world.model.running[0])
        world.finish(job, what(job))
    world.tick()
    return ran


def end(world):
    world.audit(world.clients[0])
    world.drain(world.clients[0])
    world.check_nothing_is_left()


@pytest.mark.parametrize("ending", ["done", "failed", "cancelled"])
def test_a_parents_lock_is_held_with_no_process_alive(world, ending):
    client, worker = world.join(b"client"), world.join(b"worker", b"A")
    parent = parent_of(world, group(world, 3), Lock("k"))
    waiter = world.ask(client, Lock("k"))
    world.disconnect(worker, dies=True)
    world.tick(2 * TERM)
    world.fail_over(True, client)
    world.tick(2 * TERM)
    assert not waiter.token
    world.join(b"other", b"B")
    if ending == "cancelled":
        world.cancel(client, parent)
    finish_all(world, lambda _: ending)
    assert (parent.status, bool(waiter.token)) == (ending, True)
    end(world)


def test_a_retry_runs_only_what_failed_and_then_the_join(world, client):
    parent = parent_of(world, tree := group(world, 4), Lock("k"))
    ran = finish_all(world, lambda job: "failed" if job is tree.children[1] else "done")
    assert (ran[-1].body, parent.status) == (tree.otherwise.body, "failed")
    hold = world.ask(client, Lock("k"))
    world.retry(client, parent)
    assert not finish_all(world)
    world.release(hold)
    assert [job.body for job in finish_all(world)] == [tree.children[1].body, tree.then.body]
    assert parent.status == "done"
    end(world)


def test_a_group_too_large_for_one_call_is_cancelled_and_retried_whole(world, client):
    world.set_queue(client, b"p", paused=True)
    parent = world.enqueue_group(client, tree := group(world, 400))
    world.cancel(client, parent)
    world.tick()
    world.retry(client, parent)
    world.tick()
    world.set_queue(client, b"p", paused=False)
    assert [job.body for job in finish_all(world)] == [job.body for job in (*tree.children, tree.then)]
    end(world)


def test_a_retry_that_is_cancelled_half_way_does_not_forget_the_failures_that_it_had_not_reached(world, client):
    parent = world.enqueue_group(client, tree := Tree([world.job() for _ in range(330)], world.job()))
    last = tree.children[-1]
    finish_all(world, lambda job: "failed" if job is last else "done")
    world.call(client, ops.change_job(b"retry", parent.id), ops.change_job(b"cancel", parent.id))
    world.model.set_status(parent, "cancelled")
    world.tick()
    world.retry(client, parent)
    assert [job.body for job in finish_all(world)] == [last.body, tree.then.body]


def test_started_work_finishes_before_new_work_begins(world, client):
    world.set_server(client, b"A", 1)
    first, second = world.enqueue(client), world.enqueue(client)
    world.tick()
    world.finish(first, tree := group(world, 2))
    assert finish_all(world) == [*tree.children, tree.step, second]


@pytest.mark.parametrize("wanted", [Lock("k"), Semaphore("s", 1)], ids=type)
def test_a_child_that_needs_what_its_parent_holds_fails_and_a_step_enters_it(world, client, wanted):
    parent = parent_of(world, tree := Tree([world.job(wanted)], otherwise=world.job(wanted)), wanted)
    assert world.deadlocked == tree.children
    assert finish_all(world) == [tree.step]
    assert b"release=True" in world.call(client, ops.watch(parent.id)).outcome
    end(world)


def test_what_is_released_goes_to_the_line_and_a_later_step_joins_its_back(world, client):
    parent, other = (world.enqueue(client, Lock("k")) for _ in range(2))
    world.tick()
    world.finish(parent, tree := Tree([world.job(Lock("k"))], world.job(Lock("k")), release=True))
    assert finish_all(world) == [other, *tree.children, tree.step]


def test_of_two_trees_that_need_what_the_other_holds_one_fails(world, client):
    one, two = world.enqueue(client, Lock("a")), world.enqueue(client, Lock("b"))
    world.tick()
    world.finish(one, Tree(then=world.job(Lock("b"))))
    world.finish(two, Tree(then=world.job(Lock("a"))))
    finish_all(world)
    assert (one.status, two.status) == ("done", "failed")
    end(world)


def test_a_cycle_is_found_that_runs_through_a_heavier_request_in_front(world, client):
    one, two = world.enqueue(client, Semaphore("s", 2)), world.enqueue(client, Lock("k"))
    world.tick()
    heavy = world.ask(client, Semaphore("s", 2, 2))
    world.finish(one, Tree(then=world.job(Lock("k"))))
    world.finish(two, Tree(then=world.job(Semaphore("s", 2))))
    finish_all(world)
    assert (one.status, two.status, bool(heavy.token)) == ("done", "failed", True)


def test_a_child_gets_a_permit_before_those_who_wait_for_its_parents(world, client):
    parent = world.enqueue(client, Semaphore("s", 2))
    world.tick()
    heavy = world.ask(client, Semaphore("s", 2, 2))
    world.finish(parent, group(world, 3, Semaphore("s", 2)))
    assert len(finish_all(world)) == 4
    assert heavy.token


def test_a_lower_limit_that_leaves_a_child_no_room_beside_its_parent_is_a_deadlock(world, client):
    permits = Semaphore("s", 3, 2)
    world.set_limit(client, b"ss", 5)
    other = world.ask(client, permits)
    parent = parent_of(world, Tree([world.job(permits)]), permits)
    world.set_limit(client, b"ss", None)
    world.release(other)
    world.tick()
    assert world.call(client, ops.status(parent.id)) == b"failed"


def test_a_chain_takes_constant_memory(world, client):
    root = job = world.enqueue(client, Lock("k"))
    sizes = []
    for _ in range(300):
        world.run()
        world.finish(job, Tree(then=world.job(Lock("k"))))
        [job] = world.model.running
        sizes.append(len(world.rig.contents()))
    assert max(sizes) == max(sizes[:5])
    world.finish(job)
    assert root.status == "done"
    end(world)


def test_a_join_is_not_lost_or_repeated_when_redis_forgets_that_children_started(world, client):
    world.lagging_claims = True
    parent = world.enqueue_group(client, tree := group(world, 2, Semaphore("s", 2)))
    world.tick()
    world.fail_over(True, client)
    world.tick(SECOND)
    assert finish_all(world) == [*tree.children, tree.step]
    assert parent.status == "done"
    end(world)
