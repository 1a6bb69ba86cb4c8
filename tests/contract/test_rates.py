"""Rates with several periods, true costs, pauses and an operator's limits."""

import pytest

import coord
from tests.support.threads import line_up
from tests.support.waiting import until

LONG = 600


@pytest.fixture(autouse=True)
def spent_units_stay(space):
    space.keep("rates")


def used(space, name="r"):
    found = space.resource(name, "rate")
    return {period.per: period.used for period in found.periods if period.used} if found else {}


def busy(request):
    with pytest.raises(coord.Busy) as raised:
        request.acquire()
    return raised.value


@pytest.mark.parametrize("together", [True, False])
def test_each_period_of_a_name_holds(client, together):
    periods = coord.Rate("r", 2, per=0.1), coord.Rate("r", 5, per=LONG)
    requests = [client.hold(*periods)] if together else [client.hold(period) for period in reversed(periods)]
    times = [[request.acquire() for request in requests][-1].token for _ in range(5)]
    assert all(later - earlier >= 100_000 for earlier, later in zip(times, times[2:], strict=False))
    assert busy(client.hold(periods[1], wait=0)).retry_after > LONG - 60
    client.hold(periods[0]).acquire()


def test_one_period_cannot_be_named_twice(client):
    with pytest.raises(ValueError, match="named twice"):
        client.hold(coord.Rate("r", 2, per=1), coord.Rate("r", 5, per=1.0))


def test_units_that_come_back_go_to_the_line(space, client, connect):
    hold = client.rate("r", 100, per=LONG, weight=90).acquire()
    first, second = line_up(space, "r", [connect().rate("r", 100, per=LONG, weight=40) for _ in range(2)])
    hold.settle("r", 30)
    first.result(30).settle("r", 0)
    second.result(30)
    assert used(space) == {LONG: 70}


def test_an_overrun_is_waited_out_from_when_it_was_settled(space, client):
    with client.rate("r", 10, per=0.4, weight=1) as hold:
        before = client.lock("clock").acquire()
        hold.settle("r", 25)
    before.release()
    assert client.rate("r", 10, per=0.4).acquire().token >= before.token + 400_000


def test_settle_is_for_all_the_periods_of_one_name_and_works_once(space, client):
    rates = coord.Rate("r", 50, LONG, 20), coord.Rate("r", 90, 2 * LONG, 20), coord.Rate("other", 5, LONG, 2)
    with client.hold(coord.Lock("k"), *rates) as hold:
        for wrong, error in ((-1, ValueError), (2**31, ValueError), (1.5, TypeError), (None, TypeError)):
            with pytest.raises(error, match="the cost for rate 'r'"):
                hold.settle("r", wrong)
        with pytest.raises(ValueError, match="no rate 'k'; it has rate 'other', rate 'r'"):
            hold.settle("k", 1)
        hold.settle("r", 7)
        with pytest.raises(ValueError, match="settled already"):
            hold.settle("r", 0)
    assert (used(space), used(space, "other")) == ({LONG: 7, 2 * LONG: 7}, {LONG: 2})
    hold.settle("other", 9)
    assert space.resource("other").periods[0].debt == 4


def test_a_refund_after_its_period_takes_nothing_from_later_grants(space, client):
    request = client.rate("r", 10, per=0.5, weight=10)
    old, new = request.acquire(), request.acquire()
    old.settle("r", 0)
    assert request.acquire().token >= new.token + 500_000


def test_the_pause_that_ends_last_wins_and_is_in_retry_after(space, client):
    assert client.pause_rate("r", 50) == 50
    assert client.pause_rate("r", LONG) == LONG
    assert LONG - 60 < client.pause_rate("r", 1) <= LONG
    for per in (1, 60):
        refusal = busy(client.rate("r", 5, per=per, wait=0))
        assert LONG - 60 < refusal.retry_after <= LONG
        assert "rate 'r' is paused" in str(refusal)
    client.rate("other", 5, wait=0).acquire()
    client.resume_rate("r")
    client.rate("r", 5, wait=0).acquire()


@pytest.mark.parametrize("ending", ["by itself", "resumed"])
def test_waiters_keep_their_places_through_a_pause_and_then_keep_the_limit(space, client, connect, ending):
    other = connect(lease=3600)
    client.pause_rate("r", LONG)
    waiters = line_up(space, "r", [other.hold(coord.Rate("r", 2, 0.1), coord.Rate("r", 99, LONG)) for _ in range(5)])
    with client.lock("clock") as start:
        if ending == "by itself":
            client.set_rate("r", 0)
            client.resume_rate("r")
            client.pause_rate("r", 0.5)
            client.set_rate("r", None)
        else:
            client.resume_rate("r")
    times = [waiter.result(30).token for waiter in waiters]
    assert times == sorted(times)
    assert times[0] >= start.token + (500_000 if ending == "by itself" else 0)
    assert all(later - earlier >= 100_000 for earlier, later in zip(times, times[2:], strict=False))


def test_a_pause_leaves_nothing_behind(space, client):
    client.pause_rate("none", 0)
    client.pause_rate("r", 0.05)
    client.rate("r", 1, per=0.05).acquire().settle("r", 3)
    until(lambda: client.ping() and not any(entry.startswith(b"r") for entry in space.contents()["state"]))


def test_an_operators_limit_is_for_one_period_or_for_all(space, client):
    short, long = (client.rate("r", 1, per=per, wait=0) for per in (LONG, 2 * LONG))
    short.acquire(), long.acquire()
    (waiter,) = line_up(space, "r", [client.rate("r", 1, per=LONG)])
    client.set_rate("r", 2, per=LONG)
    waiter.result(30)
    assert "2 of 2" in str(busy(short))
    assert "1 of 1" in str(busy(long))
    client.set_rate("r", 3)
    short.acquire(), long.acquire()
    client.set_rate("r", 9, per=LONG)
    client.set_rate("r", None)
    assert "3 of 1" in str(busy(short))
    assert "2 of 1" in str(busy(long))


def test_a_limit_that_may_have_missed_its_rate_is_set_with_a_warning(space, client, caplog):
    client.rate("r", 1, per=LONG).acquire()
    client.set_rate("r", 5, per=LONG)
    client.set_rate("idle", 5, per=60)
    assert not caplog.text
    client.set_rate("r", 0, per=60)
    assert "state per=60, and those now in use state per=600" in caplog.text
    busy(client.rate("r", 1, per=60, wait=0))
    client.set_limit("r", 5)
    assert "semaphore 'r', which is not in use" in caplog.text
    client.set_limit("r", None), client.set_rate("r", None), client.set_rate("idle", None)


@pytest.mark.parametrize(("limit", "weight"), [(0, 1), (0, 3), (2, 3)])
def test_a_request_that_an_operator_keeps_out_is_not_told_to_retry_at_once(client, limit, weight):
    client.set_rate("r", limit)
    assert busy(client.rate("r", 5, per=LONG, weight=weight, wait=0)).retry_after >= LONG
    client.set_rate("r", None)
