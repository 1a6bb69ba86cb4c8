"""Connections that are reset or go silent, and replies that are lost or late."""

import pytest

import coord
from tests.faults import tasks
from tests.faults.users import PATIENCE
from tests.support.proxy import calls, heartbeat, inbox
from tests.support.waiting import until

NO_HEARTBEAT = 3600  # a lease so long that no renewal can be what puts things right


def test_a_reset_of_every_connection_loses_no_hold_and_no_place(proxy, space, user):
    holder, first, second = (user(space, proxy.url) for _ in range(3))
    hold, waits = holder.take("k"), []
    for waiter in (first, second):
        waits.append(waiter.ask("k"))
        space.await_waiters("k", len(waits))
    proxy.reset()
    for one in (holder, first, second):
        one.ping()
    until(lambda: sum(inbox(pipe.opening) for pipe in list(proxy.pipes)) == 3)
    space.await_waiters("k", 2)
    hold.check()
    holder.release(hold)
    granted = waits[0].result(PATIENCE)
    assert not waits[1].done()
    first.release(granted)
    assert hold.token < granted.token < waits[1].result(PATIENCE).token


def test_a_grant_that_is_lost_with_the_inbox_is_found_on_reconnecting(proxy, space, user):
    hold = space.client().lock("k").acquire()
    wait = user(space, proxy.url, lease=NO_HEARTBEAT).ask("k")
    space.await_waiters("k", 1)
    trap = proxy.drop_reply(b"granted", inbox)
    hold.release()
    trap.wait()
    assert wait.result(PATIENCE).token == space.resource("k").holders[0].token


@pytest.mark.parametrize("missed", ["granted", "set aside"])
def test_a_request_whose_reply_is_older_than_the_new_inbox_is_asked_again(proxy, space, user, missed):
    hold, one = space.client().lock("k").acquire(), user(space, proxy.url, lease=NO_HEARTBEAT)
    one.ping()
    link = one.client._driver.link
    old, replies = link.inbox, [proxy.delay_reply(b"acquire") for _ in range(5)]  # to its first tries
    wait = one.ask("k")
    replies[0].wait()
    if missed == "granted":
        proxy.drop_reply(b"granted", inbox)
    else:
        proxy.reset(inbox)
        until(lambda: not space.redis.pubsub_shardnumsub(space.keys.inbox(one.lease.id))[0][1], "Redis to notice")
    hold.release()
    until(lambda: not any(inbox(pipe.opening) for pipe in list(proxy.pipes)), "the inbox to break")
    proxy.reset(heartbeat)
    until(lambda: link.inbox is not old and "heartbeat" not in link.session.troubles, "a new inbox")
    proxy.heal()
    assert wait.result(PATIENCE).token == space.resource("k").holders[0].token


def test_an_inbox_that_goes_silent_is_replaced(proxy, space, user):
    hold = space.client().lock("k").acquire()
    wait = user(space, proxy.url, lease=2).ask("k")
    space.await_waiters("k", 1)
    trap = proxy.delay_reply(b"granted", inbox)
    hold.release()
    trap.wait()
    wait.result(PATIENCE).check()


def test_a_renewal_that_fails_loses_nothing(proxy, space, user):
    holder = user(space, proxy.url, lease=2)
    hold = holder.take("k")
    proxy.drop_reply(b"beat", heartbeat).wait()
    holder.await_renewals(3)
    hold.check()
    assert space.resource("k").holders[0].token == hold.token


@pytest.fixture(params=["drop_reply", "delay_reply"])
def lose(request, proxy):
    """A delayed reply never comes, so the call times out."""
    return getattr(proxy, request.param)


def test_an_acquire_whose_reply_is_lost_takes_once(proxy, space, user, lose):
    space.keep("rates")
    one, trap = user(space, proxy.url, unavailable_after=None, lease=5), lose(b"acquire")
    hold = one.do(lambda c: c.hold(coord.Semaphore("s", 5), coord.Rate("r", 5, per=600)).acquire())
    trap.wait()
    assert (space.resource("s").used, space.resource("r").used) == (1, 1)
    assert space.resource("s").holders[0].token == hold.token


def test_a_release_whose_reply_is_lost_leaves_the_next_holder_alone(proxy, space, user):
    holder = user(space, proxy.url)
    hold, wait = holder.take("k"), user(space).ask("k")
    space.await_waiters("k", 1)
    trap = proxy.drop_reply(b"release")
    holder.release(hold)
    trap.wait()
    assert [held.token for held in space.resource("k").holders] == [wait.result(PATIENCE).token]


def test_an_enqueue_whose_reply_is_lost_makes_one_job(proxy, space, user):
    space.keep("backlog")
    one = user(space, proxy.url)
    for options in ({}, {"id": "mine"}):
        trap = proxy.drop_reply(b"enqueue")
        assert one.do(lambda c, options=options: c.enqueue(tasks.echo.call(1), **options)).created
        trap.wait()
    assert len(space.observer.jobs()) == 2


@pytest.mark.parametrize("options", [{}, {"id": "mine"}, {"delay": 0.01}], ids=["generated", "own", "delayed"])
def test_an_enqueue_sent_again_under_a_new_lease_does_not_repeat_a_job_that_has_ended(proxy, space, user, options):
    gate, one = tasks.Gate(space), user(space, proxy.url, lease=NO_HEARTBEAT, unavailable_after=None)
    space.worker("tests.faults.tasks")
    gate.open()
    one.ping()
    trap = proxy.delay_reply(b"enqueue")
    enqueue = one.start(lambda c: c.enqueue(gate.call, **options))
    [ended] = until(lambda: space.observer.jobs("done"))
    one.suspend()
    job = enqueue.result(PATIENCE)
    trap.release()
    assert job.id == ended.id
    assert job.created
    assert [ended.result(PATIENCE)] == gate.tokens == gate.tokens[:1]


def test_an_enqueue_that_first_arrives_under_a_new_lease_replaces_a_job_that_had_ended(proxy, space, user):
    space.keep("backlog")
    space.observer.enqueue(tasks.echo.call(1), id="mine").cancel()
    one = user(space, proxy.url, lease=NO_HEARTBEAT, unavailable_after=None)
    one.ping()
    proxy.black_hole(calls)
    enqueue = one.start(lambda c: c.enqueue(tasks.echo.call(2), id="mine"))
    until(lambda: one.client._driver.session.batches.current)
    one.await_check_in(one.suspend())
    proxy.heal()
    assert enqueue.result(PATIENCE).created
    assert space.observer.job("mine").status() == "waiting"


@pytest.mark.parametrize("lost", [b"gated", b"done"], ids=["claim", "finish"])
def test_a_job_runs_once_when_a_reply_to_its_worker_is_lost(proxy, space, lost):
    gate = tasks.Gate(space)
    space.worker("tests.faults.tasks", COORD_URL=proxy.url)
    trap = proxy.drop_reply(b"tests.faults.tasks.gated" if lost == b"gated" else lost)
    gate.open()
    tokens = [space.observer.enqueue(gate.call).result(PATIENCE) for _ in range(2)]
    trap.wait()
    assert gate.tokens == tokens


def test_a_holder_that_is_black_holed_knows_before_its_successor_is_granted(proxy, space, user):
    holder = user(space, proxy.url, lease=2)
    hold = holder.take("k")
    wait = user(space).ask("k")
    space.await_waiters("k", 1)
    proxy.black_hole()
    successor = wait.result(PATIENCE)
    assert hold.lost
    holder.release(hold)
    proxy.heal()  # its renewals now arrive, late
    holder.ping()
    assert hold.lost
    assert [held.token for held in space.resource("k").holders] == [successor.token]


def test_a_worker_that_is_black_holed_stops_its_job_and_carries_on(proxy, space):
    gate = tasks.Gate(space)
    space.worker("tests.faults.tasks", COORD_URL=proxy.url, COORD_LEASE=2)
    job = space.observer.enqueue(gate.call)
    gate.await_starts()
    proxy.black_hole()
    until(lambda: gate.lost)
    proxy.heal()
    gate.await_starts(2)
    gate.open()
    assert job.result(PATIENCE) == gate.tokens[-1] > gate.tokens[0]


def test_a_grant_that_is_delivered_after_its_lease_is_not_returned(proxy, space, user):
    other = space.client()
    hold, wait = other.lock("k").acquire(), user(space, proxy.url, lease=1.5, unavailable_after=None).ask("k")
    space.await_waiters("k", 1)
    proxy.black_hole()
    hold.release()
    with other.lock("k") as later:  # granted once the waiter's lease has run out
        proxy.heal()
        space.await_waiters("k", 1)
        assert not wait.done()
    assert wait.result(PATIENCE).token > later.token


def test_an_acquire_that_arrives_after_its_caller_gave_up_holds_nothing(proxy, space, user):
    one = user(space, proxy.url, lease=NO_HEARTBEAT, unavailable_after=1)
    one.ping()
    proxy.black_hole()
    with pytest.raises(coord.Unavailable, match=f"1 s: 127.0.0.1:{proxy.port}"):
        one.take("k")
    proxy.heal()
    one.ping()
    assert not space.observer.lock("k").locked()


def test_an_enqueue_that_gives_up_names_the_id_for_a_second_try(proxy, space, user):
    space.keep("backlog")
    one = user(space, proxy.url, unavailable_after=1)
    one.ping()
    proxy.black_hole()
    with pytest.raises(coord.Unavailable) as failure:
        one.do(lambda c: c.enqueue(tasks.echo.call(1)))
    proxy.heal()
    one.do(lambda c: c.enqueue(tasks.echo.call(1), id=failure.value.job_id))
    assert [job.id for job in space.observer.jobs()] == [failure.value.job_id]


def test_a_second_try_does_not_repeat_a_job_that_has_ended_meanwhile(proxy, space, user):
    space.keep("jobs")
    one = user(space, proxy.url, unavailable_after=1)
    one.ping()
    trap = proxy.delay_reply(b"enqueue")
    enqueue = one.start(lambda c: c.enqueue(tasks.echo.call(1)))
    trap.wait()
    proxy.black_hole()
    job = space.observer.job(enqueue.exception(PATIENCE).job_id)
    job.cancel()
    proxy.heal()
    assert one.do(lambda c: c.enqueue(tasks.echo.call(1), id=job.id)) == job
    assert job.status() == "cancelled"
    assert one.do(lambda c: c.enqueue(tasks.echo.call(1), id=job.id)).created
    assert job.cancel()


def test_a_release_does_not_raise_and_is_finished_in_the_background(proxy, space, user):
    one = user(space, proxy.url, lease=NO_HEARTBEAT, unavailable_after=1)
    hold = one.take("k")
    proxy.black_hole()
    one.release(hold)
    assert space.observer.lock("k").locked()
    proxy.reset()  # so that the first try never arrives
    proxy.heal()
    until(lambda: not space.observer.lock("k").locked())


def test_a_waiter_gives_up_when_redis_stays_out_of_reach(proxy, space, user):
    with space.client().lock("k"):
        wait = user(space, proxy.url, lease=2, unavailable_after=1).ask("k")
        space.await_waiters("k", 1)
        proxy.black_hole()
        with pytest.raises(coord.Unavailable):
            wait.result(PATIENCE)
        proxy.heal()


def test_a_grant_that_is_sent_while_its_waiter_checks_in_is_not_missed(proxy, space, user):
    hold = space.client().lock("k").acquire()
    waiter = user(space, proxy.url, lease=NO_HEARTBEAT, unavailable_after=None)
    wait = waiter.ask("k")
    space.await_waiters("k", 1)
    trap = proxy.delay_reply(b"ready", heartbeat)
    waiter.suspend()
    trap.wait()
    hold.release()
    with pytest.raises(TimeoutError):  # time in which to read the inbox too early
        wait.result(0.3)
    trap.release()
    wait.result(PATIENCE).check()


def test_a_hold_that_lapses_while_it_is_restored_is_given_back(proxy, space, user):
    holder = user(space, proxy.url, lease=NO_HEARTBEAT, unavailable_after=None)
    hold, session = holder.take("k"), holder.client._driver.session
    trap = proxy.delay_reply(b"ready", heartbeat)
    holder.suspend()
    trap.wait()
    session.trusted_until = 0
    assert hold.lost
    with session.mutex:
        session.holdings._leaving.clear()  # the release that follows a loss would hide a lease that kept the hold
    trap.release()
    holder.ping()
    assert not space.observer.lock("k").locked()
    holder.release(hold)
