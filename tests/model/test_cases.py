"""Histories that chance is slow to find. The reference judges every step of these too."""

import pytest

from coord import Lock, Rate, Semaphore
from coord.protocol import ops
from tests.model.network import BEAT, OPEN, TERM
from tests.model.rig import SECOND, Refused


def test_a_restart_from_a_snapshot_without_leases_still_pauses(world):
    world.leave(world.join(b"gone"))
    snapshot = world.rig.save()
    world.tick(2 * TERM)
    survivor = world.join(b"survivor")
    hold = world.ask(survivor, Lock("k"))

    world.rig.load(snapshot)
    world.rig.change_history(uptime=0)
    world.excuse(TERM + SECOND)
    waiter = world.ask(world.join(b"newcomer"), Lock("k"))
    world.tick(2 * TERM)
    assert not waiter.token
    world.release(hold)
    assert waiter.token


def test_the_last_known_lease_closing_does_not_end_the_pause(world):
    known = world.join(b"known")
    snapshot = world.rig.save()
    world.ask(world.join(b"survivor"), Lock("k"))

    world.rig.load(snapshot)
    world.rig.change_history(uptime=0)
    world.excuse(TERM + SECOND)
    assert isinstance(world.rig.send(known.lease, 0, ops.beat(0))[0], Refused)
    world.leave(known)
    assert not world.ask(world.join(b"newcomer"), Lock("k")).token


def test_saying_ready_twice_does_not_check_in_another_client(world):
    first, second = world.join(b"first"), world.join(b"second")
    world.ask(second, Lock("k"))
    world.lose_unconfirmed_calls()
    world.rig.change_history(uptime=3600)
    world.beat(first)
    assert world.call(first, ops.ready(), sequence=0)
    world.excuse(TERM)
    assert not world.ask(first, Lock("k")).token


def test_a_client_that_opens_a_new_lease_in_time_keeps_its_holds(world):
    holder, other = world.join(b"holder"), world.join(b"other")
    world.ask(holder, Lock("k"))
    waiter = world.ask(other, Lock("k"))
    world.check_in(holder)
    assert not waiter.token


def test_a_new_lease_outside_a_recovery_does_not_spend_rates_again(world):
    client = world.join(b"client")
    world.fail_over(False, client)
    world.ask(client, Rate("r", 2, 60))
    world.check_in(client)
    assert world.ask(client, Rate("r", 2, 60), wait=False).token


def test_a_second_recovery_does_not_spend_rates_again(world):
    early, late = world.join(b"early"), world.join(b"late")
    world.ask(early, Rate("r", 3, 60))
    world.ask(late, Rate("r", 3, 60))
    world.fail_over(True, late)
    world.fail_over(False, late)
    assert world.ask(early, Rate("r", 3, 60), wait=False).token
    assert not world.ask(early, Rate("r", 3, 60), wait=False).token


def test_a_hold_stays_revoked_when_its_holder_checks_in(world):
    holder, operator = world.join(b"holder"), world.join(b"operator")
    hold = world.ask(holder, Lock("k"))
    waiter = world.ask(operator, Lock("k"))
    world.revoke(operator, hold)
    world.fail_over(False, operator)
    assert waiter.token


def test_a_reserved_rate_does_not_deadlock_with_a_reserved_lock(world):
    away, other = world.join(b"away"), world.join(b"other")
    wanted = Lock("k"), Rate("r", 1, 2)
    world.ask(other, Rate("r", 1, 2))
    first = world.ask(away, *wanted)
    world.disconnect(away)
    second = world.ask(other, *wanted)
    world.release(world.ask(other, Rate("r", 1, 2)))
    world.reconnect(away)
    world.run_until(world.rig.now + 3 * SECOND)
    assert first.token or second.token
    world.release(first if first.token else second)
    world.tick(3 * SECOND)
    assert first.token and second.token


def test_a_closed_connection_that_waits_for_a_rate_does_not_keep_its_lock(world):
    dead, other = world.join(b"dead"), world.join(b"other")
    world.ask(other, Rate("r", 1, 60))
    world.ask(dead, Lock("k"), Rate("r", 1, 60))
    world.disconnect(dead, dies=True)
    assert world.ask(other, Lock("k"), wait=False).token


def test_a_reader_that_returns_to_a_line_without_writers_is_in_no_deadlock(world):
    one, two = world.join(b"one"), world.join(b"two")
    reading, writing = world.ask(one, Lock("a", shared=True)), world.ask(two, Lock("b"))
    writer = world.ask(world.join(b"three"), Lock("a"))
    reader = world.ask(two, Lock("a", shared=True), keeps=writing)
    world.disconnect(two)
    world.release(writer)
    world.ask(one, Lock("b"), keeps=reading)
    world.reconnect(two)
    assert reader.token
    assert not world.deadlocked


def test_one_waiter_of_a_cycle_is_refused(world):
    one, two = world.join(b"one"), world.join(b"two")
    a, b = world.ask(one, Lock("a")), world.ask(two, Lock("b"))
    first, second = world.ask(one, Lock("b"), keeps=a), world.ask(two, Lock("a"), keeps=b)
    assert world.deadlocked == [second]
    world.release(b)
    assert first.token


def test_a_waiter_is_told_when_a_hold_ends_although_another_ends_sooner(world):
    holder = world.join(b"holder")
    hold = world.ask(holder, Lock("k"))
    waiter = world.ask(world.join(b"waiter"), Lock("k"))
    world.ask(holder, Lock("other"), term=SECOND // 2)
    ends = world.extend(holder, hold, SECOND)
    world.tick(2 * BEAT)
    assert ends <= waiter.token <= ends + SECOND // 10


@pytest.mark.parametrize("setback", ["death", "higher priority"])
def test_an_ordered_job_keeps_its_order_through_a_setback_after_a_retry(world, setback):
    worker = world.join(b"worker", b"A")
    first, second = (world.enqueue(worker, Lock("k")) for _ in range(2))
    world.tick()
    world.finish(first, "retry", delay=SECOND, ordered=True)
    world.set_queue(worker, b"p", paused=setback != "death")
    world.tick(2 * SECOND)
    if setback == "death":
        world.finish(first, "died")
    else:
        urgent = world.enqueue(worker, Lock("k"), priority=1)
        world.set_queue(worker, b"p", paused=False)
        world.tick()
        world.finish(urgent)
    assert (first.status, second.status) == ("running", "waiting")


def test_an_old_delivery_is_not_adopted_after_a_later_one_has_ended(world):
    one = world.join(b"one", b"A")
    job = world.enqueue(one)
    world.tick()
    [row] = one.rows.values()
    world.finish(job, "retry")
    world.finish(job)
    assert not world.call(one, ops.adopt(row, b"A", False))
    assert world.call(one, ops.status(job.id)) == b"done"


def test_work_that_is_too_much_for_one_call_is_finished_by_the_next(world):
    holder, readers = world.join(b"holder"), world.join(b"readers")
    world.ask(holder, Lock("k"))
    waiters = [world.ask(readers, Lock("k", shared=True)) for _ in range(400)]
    world.disconnect(holder, dies=True)
    world.run_until(holder.ends + SECOND // 10)
    assert all(waiter.token for waiter in waiters)


def test_a_raised_limit_reaches_those_set_aside_even_if_its_caller_dies(world):
    operator, worker = world.join(b"operator"), world.join(b"worker", b"A")
    world.set_limit(operator, b"ss", 0)
    job = world.enqueue(worker, Semaphore("s", 1))
    world.run()
    waiters = [world.ask(worker, Semaphore("s", 1)) for _ in range(120)]
    world.model.set_limit(b"ss", 0, 200)
    world.call(operator, ops.set_limit(b"ss", 200))
    world.disconnect(operator, dies=True)
    world.run_until(world.rig.now + BEAT)
    assert all(waiter.token for waiter in waiters)
    assert job.status == "running"


def test_a_namespace_of_a_newer_format_is_not_touched(world):
    rig = world.rig
    world.ask(world.join(b"newer"), Lock("k"))
    rig.redis.hset(rig.keys.all[0], "Format", 1000)
    rig.now += 2 * TERM
    before = rig.contents(), rig.redis.hgetall(rig.keys.all[0])
    assert str(rig.send(b"older.0/000001", -1, OPEN).reply) == "FORMAT 1000"
    assert (rig.contents(), rig.redis.hgetall(rig.keys.all[0])) == before


def test_a_job_that_was_too_heavy_for_its_second_need_is_found_again(world):
    worker = world.join(b"worker", b"A")
    world.set_limit(worker, b"st", 1)
    for _ in range(2):
        world.enqueue(worker, Semaphore("s", 2, 2), Semaphore("t", 3, 2))
    world.tick()
    world.set_limit(worker, b"st", None)
    world.audit(worker)
    world.drain(worker)
    world.check_nothing_is_left()
