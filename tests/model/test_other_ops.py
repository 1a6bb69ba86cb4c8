"""Operations that the random histories leave out."""

from math import inf

import pytest

from coord import Lock, Rate
from coord.protocol import ops
from tests.model.network import TERM
from tests.model.rig import SECOND


def test_an_empty_restart_keeps_holds_and_running_jobs(world):
    holder, worker = world.join(b"holder"), world.join(b"worker", b"A")
    hold = world.ask(holder, Lock("a"), Rate("r", 1, 60))
    job = world.enqueue(worker, Lock("b"))
    world.tick()
    world.rig.close()
    world.rig.change_history(uptime=0)
    world.excuse(TERM + SECOND)
    newcomer = world.join(b"newcomer")
    a, b, rate = (world.ask(newcomer, wanted) for wanted in (Lock("a"), Lock("b"), Rate("r", 1, 60)))
    world.tick(2 * TERM)
    assert not (a.token or b.token)
    world.release(hold)
    world.finish(job)
    assert a.token and b.token and not rate.token


def test_a_job_that_a_snapshot_lacks_is_adopted_although_another_call_came_first(world):
    worker, other = world.join(b"worker", b"A"), world.join(b"other")
    snapshot = world.rig.save()
    job = world.enqueue(worker, Lock("k"))
    world.tick()
    world.rig.load(snapshot)
    world.rig.change_history(uptime=0)
    world.excuse(TERM + SECOND)
    world.rig.now += SECOND
    world.call(other, ops.report([]))  # it takes a stamp, and does not look whether the history has changed
    waiter = world.ask(world.join(b"newcomer"), Lock("k"))
    world.tick(2 * TERM)
    assert not waiter.token
    world.finish(job)
    assert waiter.token


def test_evicting_a_process_hands_over_its_job_at_once(world):
    first = world.join(b"first", b"A")
    job = world.enqueue(first, Lock("k"))
    world.tick()
    second = world.join(b"second", b"B")
    world.disconnect(first, dies=True)
    world.model.again(job)
    world.call(second, ops.evict(b"first.", True))
    world.tick()
    [row] = second.rows.values()
    assert (row.id, row.attempt, row.deaths) == (job.id, 2, 1)


def test_a_job_whose_worker_names_its_needs_waits_for_them(world):
    worker = world.join(b"worker", b"A")
    hold = world.ask(worker, Lock("k"))
    job = world.enqueue(worker)
    world.tick()
    world.reroute(job, Lock("k"))
    assert not worker.rows
    world.release(hold)
    world.tick()
    assert [row.attempt for row in worker.rows.values()] == [1]


def test_code_that_outlives_its_lease_keeps_a_slot_and_its_key(world):
    worker = world.join(b"worker", b"A")
    world.set_server(worker, b"A", 1)
    old = world.enqueue(worker, Lock("k"))
    world.tick()
    [row] = worker.rows.values()
    world.finish(old)
    assert not world.call(worker, ops.adopt(row, b"A", b"tghost"))
    world.excuse(TERM)
    job, waiter = world.enqueue(worker), world.ask(worker, Lock("k"))
    world.tick(SECOND)
    assert (job.status, waiter.token) == ("waiting", 0)
    world.call(worker, ops.release(b"tghost"))
    world.tick()
    assert job.status == "running" and waiter.token


@pytest.mark.parametrize("returns", [True, False])
def test_a_worker_has_a_second_to_return_after_nobody_could_reach_redis(world, returns):
    worker, other = world.join(b"worker", b"A"), world.join(b"other", b"B")
    world.enqueue(worker)
    world.claim(worker)
    worker.woken, worker.beat_due, worker.alarms = False, inf, set()
    world.rig.now += 3 * TERM
    world.check_in(other)
    if returns:
        world.beat(worker)
    else:
        world.disconnect(worker, dies=True)
    world.run(SECOND // 2)
    assert not other.rows
    world.run(SECOND)
    assert [row.deaths for row in other.rows.values()] == ([] if returns else [1])
