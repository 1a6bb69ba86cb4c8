"""Deadlocks and re-entry."""

import threading

import pytest

import coord
from coord.flows.waiting import Waiter
from tests.support.threads import background, line_up
from tests.support.waiting import until


def test_an_owner_that_asks_for_its_own_lock_is_told_at_once(client):
    with client.lock("k"):
        for request in (client.lock("k"), client.lock("j", "k", wait=0), client.lock("k", shared=True)):
            with pytest.raises(coord.Deadlock, match="reentrant"):
                request.acquire()
    assert not client.lock("j", "k").locked()


def test_its_own_lock_through_another_client_is_a_deadlock_too(client, connect):
    with client.lock("k"), pytest.raises(coord.Deadlock, match="lock 'k'"):
        connect().lock("k").acquire()


def test_an_upgrade_from_shared_is_a_deadlock(client):
    with client.lock("k", shared=True), pytest.raises(coord.Deadlock, match="shared"):
        client.lock("k", reentrant=True).acquire()


def test_a_nested_semaphore_takes_another_permit(space, client):
    request = client.semaphore("s", 2)
    with request as outer:
        with request:
            assert space.resource("s").used == 2
        outer.check()


def test_reentry_shares_the_token_and_lasts_until_the_last_release(client):
    request = client.lock("k", reentrant=True)
    with request as outer:
        with request as inner, client.lock("j", "k", reentrant=True):
            assert inner.token == outer.token
        assert not client.lock("j").locked()
        with pytest.raises(coord.Busy):
            background(client.lock("k", reentrant=True, wait=0).acquire).result(30)
    first, second = request.acquire(), request.acquire()
    first.release()
    assert request.locked()
    second.release()
    assert not request.locked()


@pytest.mark.parametrize("size", [2, 3])
@pytest.mark.parametrize("clients", [1, 3])
def test_one_owner_in_a_cycle_gets_deadlock_and_the_others_go_on(connect, size, clients):
    pool, everyone_holds = [connect() for _ in range(clients)], threading.Barrier(size)

    def owner(number):
        client = pool[number % clients]
        with client.lock(f"k{number}"):
            everyone_holds.wait(30)
            with client.lock(f"k{(number + 1) % size}"):
                pass

    errors = [error for done in [background(owner, n) for n in range(size)] if (error := done.exception(30))]
    assert [type(error) for error in errors] == [coord.Deadlock]
    assert all(f"lock 'k{number}', held by pid" in str(errors[0]) for number in range(size))


def test_a_waiter_declares_the_permits_of_its_owner_and_of_its_scope(space, client, monkeypatch):
    declared, declare = [], Waiter._declare
    monkeypatch.setattr(Waiter, "_declare", lambda self, held: declared.append(held) or declare(self, held))

    def workflow():
        with client.semaphore("own", 2), client.scope() as run:
            run.limit("scoped", 2)
            run.limit("wanted")

    with space.client().semaphore("wanted", 1):
        done = background(workflow)
        until(lambda: declared)
        holders = {space.resource(name).holders[0].id.encode() for name in ("own", "scoped")}
    done.result(30)
    assert set(declared[0]) == holders


def test_a_chain_is_no_cycle(space, client):
    def link(own, wanted):
        with client.lock(own), client.lock(wanted):
            return True

    end = client.lock("c").acquire()
    chain = [background(link, "b", "c")]
    space.await_waiters("c", 1)
    chain.append(background(link, "a", "b"))
    space.await_waiters("b", 1)
    with pytest.raises(coord.Busy), client.lock("d"):
        client.lock("a", wait=2.2).acquire()
    end.release()
    assert all(done.result(30) for done in chain)


def test_a_reservation_that_closes_a_cycle_is_given_up(space, client):
    with client.lock("b"):
        (both,) = line_up(space, "b", [client.lock("a", "b")])
        with client.lock("a", wait=20):
            assert not both.done()
    both.result(30).release()


def test_a_block_on_an_acquired_hold_has_an_owner_too(client):
    with client.lock("k").acquire(), pytest.raises(coord.Deadlock):
        client.lock("k", wait=0).acquire()
