import re
from datetime import timedelta

import pytest

import coord
from coord.testing import run_jobs
from tests.support.waiting import until


@coord.task(name="selections.fail", queue="a")
def fail(message):
    raise ValueError(message)


@coord.task(name="selections.other", queue="b")
def other():
    raise KeyError("Größe")


@coord.task(name="selections.keyed", lock="k")
def keyed():
    pass


@pytest.fixture(autouse=True)
def kept(space):
    space.keep("jobs", "backlog")


def test_each_filter_narrows_a_selection(client, space):
    client.enqueue(fail.call("timed out (5 s)"), id="a1", tenant="acme")
    client.enqueue(fail.call("declined"), id="a2")
    client.enqueue(other.call(), id="b1", tenant="acme")
    run_jobs(space.client())
    client.enqueue(fail.call("not yet"), id="a3", tenant="acme")

    def ids(status="failed", **filters):
        return client.select_jobs(status, **filters).ids()

    assert ids() == ["a1", "a2", "b1"]
    assert (ids(queue="a"), ids(task="selections.other"), ids(tenant="acme")) == (["a1", "a2"], ["b1"], ["a1", "b1"])
    assert (ids(error="OUT (5"), ids(error="GRÖ"), ids(error="raise")) == (["a1"], ["b1"], [])
    assert ids(error=re.compile("^ValueError: d")) == ["a2"]
    assert (ids(older_than=timedelta(hours=1)), ids(newer_than=3600)) == ([], ["a1", "a2", "b1"])
    until(lambda: not ids(newer_than=0.05))
    assert ids(older_than=0.05) == ["a1", "a2", "b1"]
    both = client.select_jobs(["waiting", "failed", "failed"], queue="a", tenant="acme")
    assert (len(both), both.counts) == (2, {"waiting": 1, "failed": 1})


def test_many_are_cancelled_retried_in_their_order_and_forgotten(client, space):
    ids, steps = [job.id for job in space.client().enqueue_many([keyed.call()] * 1500)], []
    assert client.select_jobs("waiting").cancel(progress=steps.append) == 1500
    assert steps == [1000, 1500]
    assert client.select_jobs("cancelled").retry() == 1500
    assert [job.id for job in space.observer.jobs("waiting")] == ids
    client.select_jobs("waiting").cancel()
    assert client.select_jobs("cancelled").forget() == 1500
    assert not space.observer.jobs()


def test_only_what_was_counted_is_changed(client, space):
    for name in ("same", "retried", "replaced", "gone"):
        client.enqueue(keyed.call(), id=name).cancel()
    chosen = client.select_jobs("cancelled")
    client.job("retried").retry(), client.job("gone").forget()
    for name in ("replaced", "later"):
        client.enqueue(keyed.call(), id=name).cancel()
    assert (len(chosen), chosen.forget(), chosen.forget()) == (4, 1, 0)
    assert {job.id for job in space.observer.jobs()} == {"retried", "replaced", "later"}


def test_a_job_that_has_started_since_is_not_cancelled_as_waiting(client, space):
    job = client.enqueue(coord.Call("gated", ["a"]))
    chosen = client.select_jobs("waiting")
    space.worker("tests.worker.tasks")
    until(lambda: job.status() == "running")
    assert (len(chosen), chosen.cancel()) == (1, 0)
    (space.folder / "gate-a").touch()
    job.result(30)


@pytest.mark.parametrize(
    ("status", "filters", "said"),
    [
        (None, {}, "name a status"),
        ([], {}, "name a status"),
        ("broken", {}, "status must be one of"),
        ("failed", {"tenant": None}, "tenant is None"),
        ("failed", {"error": ""}, "error must not be empty"),
        ("failed", {"tenants": "a"}, "cannot be selected by 'tenants'"),
        ("failed", {"older_than": "7d"}, "older_than must be seconds"),
        ("failed", {"older_than": 60, "newer_than": 30}, "no job can match"),
    ],
)
def test_a_filter_that_would_select_more_or_nothing_is_refused(client, status, filters, said):
    with pytest.raises((TypeError, ValueError), match=said):
        client.select_jobs(status, **filters)
