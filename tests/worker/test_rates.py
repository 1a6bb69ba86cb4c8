"""Jobs whose rates are weighed by their arguments, settled and paused."""

from collections import Counter

import pytest

import coord
import coord.testing
from tests.support.waiting import until
from tests.worker import rated


@pytest.fixture
def client(fleet):
    fleet.space.keep("rates")
    fleet.space.worker("tests.worker.rated")
    return fleet.client


def used(space):
    return [period.used for period in space.resource("tokens").periods]


def test_each_kind_of_job_makes_room_for_the_next_by_settling(space, client):
    for job in client.enqueue_many(
        [task.call(90, 2) for task in rated.KINDS] + [coord.Call("rated.in_thread", [90, 150])]
    ):
        job.result(30)
    assert used(space) == [158, 158]


def test_a_cost_stands_however_the_job_ends(space, client):
    for call, error in (
        (rated.then.call(50, 1, "again"), "settled already"),
        (rated.then_hang.call(50, 2), "TimeoutError"),
        (rated.then.call(40, 4, "die"), "died"),
    ):
        with pytest.raises(coord.JobFailed, match=error):
            client.enqueue(call).result(30)
    assert used(space) == [7, 7]  # and nothing for the delivery that found the job's deliveries spent


def test_a_job_by_name_that_can_never_fit_fails(client):
    with pytest.raises(coord.JobFailed, match="a weight of 101 can never fit"):
        client.enqueue(coord.Call("rated.in_thread", [101, 1])).result(30)


def test_jobs_start_in_order_when_a_pause_ends(space, client):
    with client.lock("clock") as start:
        client.pause_rate("tokens", 0.7)
    jobs = client.enqueue_many([rated.on_loop.call(60, 1) for _ in range(5)])
    for job in jobs:
        job.result(30)
    times = [job.info().started_at.timestamp() for job in jobs]
    assert times == sorted(times)
    assert times[0] >= start.token / 1e6 + 0.7


def test_a_job_that_an_operators_limit_keeps_out_starts_when_that_is_raised(space, client):
    client.set_rate("tokens", 10, per=600)
    heavy = client.enqueue(rated.on_loop.call(60, 1))
    until(lambda: space.resource("tokens").set_aside)
    client.enqueue(rated.on_loop.call(5, 1)).result(30)
    client.set_rate("tokens", None)
    heavy.result(30)


def test_the_testing_tools_run_a_task_that_settles(fleet):
    fleet.space.keep("rates")
    with coord.testing.job_context(fleet.client):
        rated.in_thread(90, 2)
        with pytest.raises(ValueError, match="settled already"):
            rated.in_thread(90, 2)
    fleet.client.enqueue_many([task.call(90, 2) for task in rated.KINDS])
    assert coord.testing.run_jobs(fleet.client) == 4
    assert used(fleet.space) == [8, 8]


def test_tenants_share_a_rate_by_their_true_costs(space, client):
    space.keep("settings")
    estimates = {"low": 4, "exact": 20, "high": 80}
    client.set_rate("shared", 0)
    jobs = {
        it: client.enqueue_many([rated.for_tenant.call(it, n, 20) for _ in range(50)]) for it, n in estimates.items()
    }
    client.set_rate("shared", None)
    starts = sorted((job.result(30), tenant) for tenant in jobs for job in jobs[tenant])
    first = Counter(tenant for _, tenant in starts[:105])
    assert all(25 <= first[tenant] <= 45 for tenant in estimates), first
