"""Control over what waits: `max_waiting`, `debounce` and `expires`, as a client sees them."""

from datetime import UTC, datetime, timedelta

import pytest

import coord
from coord.testing import run_jobs
from tests.support.threads import background
from tests.support.waiting import until


@coord.task(tenant="{org}")
def convert(org, value=None):
    return coord.current_job().tenant, value


@coord.task(expires=0.05)
def perishable():
    return "ran"


@pytest.fixture(autouse=True)
def _kept(space):
    space.keep("jobs")


@pytest.fixture
def drain(space):
    return lambda: run_jobs(space.observer)


def test_a_tenant_comes_from_the_enqueue_or_else_the_task(client, drain):
    by_name = coord.Call(convert.name, ["named"])
    jobs = [
        client.enqueue(convert.call("acme")),
        client.enqueue(convert.call("acme"), tenant="other"),
        client.enqueue(by_name),
        client.enqueue(by_name, queue="elsewhere"),
        client.enqueue(by_name, tenant="given"),
    ]
    assert drain() == 5
    assert [job.result(0)[0] for job in jobs] == ["acme", "other", "named", "named", "given"]


def test_a_paused_tenant_holds_up_nobody(client, drain):
    client.set_tenant("acme", paused=True)
    held, _ = client.enqueue_many([convert.call("acme"), convert.call("other")])
    assert (drain(), held.status()) == (1, "waiting")
    client.set_tenant("acme", paused=False)
    assert drain() == 1


def test_max_waiting_is_for_each_tenant_and_says_which_were_taken(client, drain):
    client.set_queue("default", max_waiting=2)
    with pytest.raises(coord.Busy, match=r"tenant 'a'.*3 of 4 calls") as refused:
        client.enqueue_many(convert.call(org, n).options(id=str(n)) for n, org in enumerate("aaab"))
    assert [job and job.id for job in refused.value.jobs] == ["0", "1", None, "3"]
    assert not client.enqueue(convert.call("a"), id="0").created
    client.enqueue_many([perishable.call().options(expires=60)] * 2)
    with pytest.raises(coord.Busy, match="no tenant"):
        client.enqueue(perishable.call())
    assert drain() == 5
    client.enqueue(convert.call("a"))
    client.set_queue("default", max_waiting=0)
    assert drain() == 1


def test_what_is_taken_of_many_batches_is_each_tenants_first(client, drain):
    client.set_queue("default", max_waiting=10)
    calls = [convert.call("a", n) for n in range(1500)] + [convert.call("b", "x" * 300_000), convert.call("c")]
    with pytest.raises(coord.Busy) as refused:
        client.enqueue_many(calls)
    assert [n for n, job in enumerate(refused.value.jobs) if job] == [*range(10), 1500, 1501]
    client.set_queue("default", max_waiting=0)
    assert drain() == 12


def test_an_id_of_another_task_refuses_only_that_call(client, drain):
    client.enqueue(convert.call("a"), id="theirs")
    with pytest.raises(coord.IdInUse, match=r"belongs to a job of .*convert") as refused:
        client.enqueue_many(perishable.call().options(id=name, expires=60) for name in ("one", "theirs", "two"))
    assert [job and job.id for job in refused.value.jobs] == ["one", None, "two"]
    assert drain() == 3


def test_debounce_runs_once_with_the_newest_arguments(client, drain):
    jobs, dues = [], []
    for n in range(3):
        jobs.append(client.enqueue(convert.call("a", n), id="d", debounce=60))
        dues.append(jobs[-1].info().due_at)
    assert [job.created for job in jobs] == [True, False, False]
    assert dues[0] < dues[1] < dues[2]
    assert (drain(), jobs[0].result(0)) == (1, ("a", 2))


def test_max_delay_counts_from_the_first_enqueue(client):
    dues = {client.enqueue(convert.call("a", n), id="d", debounce=600, max_delay=60).info().due_at for n in range(3)}
    assert len(dues) == 1
    assert dues.pop() < datetime.now(UTC) + timedelta(seconds=61)
    client.job("d").cancel()


def test_a_job_that_has_expired_never_starts_until_it_is_retried(client, drain):
    calls = [
        perishable.call(),
        convert.call("a").options(expires=datetime.now(UTC) + timedelta(seconds=0.05), delay=60),
        convert.call("a").options(expires=datetime.now(UTC) - timedelta(days=1)),
    ]
    jobs, spared = client.enqueue_many(calls), client.enqueue(perishable.call(), expires=60)
    for job in jobs:
        until(lambda job=job: job.status() == "cancelled")
        with pytest.raises(coord.JobFailed, match="cancelled: it had not started when it expired"):
            job.result(0)
    assert (drain(), spared.result(0)) == (1, "ran")
    assert jobs[0].retry()
    assert (drain(), jobs[0].result(0)) == (1, "ran")


def test_a_job_that_would_expire_before_it_is_due_is_refused(client):
    tomorrow = datetime.now(UTC) + timedelta(days=1)
    for options in ({"delay": 60}, {"at": tomorrow}, {"id": "d", "debounce": 90, "max_delay": 60}):
        with pytest.raises(ValueError, match="could never start: it expires 60 s after"):
            client.enqueue(convert.call("a"), expires=60, **options)
    with pytest.raises(ValueError, match="could never start"):
        client.enqueue(coord.Group([perishable.call().options(delay=1)]))
    assert not client.snapshot().queues
    assert client.enqueue(convert.call("a"), expires=60, id="d", debounce=90, max_delay=30).cancel()


@pytest.mark.parametrize("queue", [None, "default"])
def test_a_job_by_name_has_its_tasks_expiry(client, drain, queue):
    job = client.enqueue(coord.Call(perishable.name, queue=queue), delay=0.06)
    until(lambda: job.status() == "waiting")
    assert (drain(), job.status()) == (0, "cancelled")


def test_routing_a_job_by_name_keeps_its_expiry(client, drain):
    client.set_tenant("a", paused=True)
    job = client.enqueue(coord.Call(convert.name, ["a"]), expires=600)
    expires = job.info().expires_at
    assert (drain(), job.info().tenant, job.info().expires_at) == (0, "a", expires)
    job.cancel()
    client.set_tenant("a", paused=False)


@pytest.mark.parametrize(
    "ask",
    [
        lambda client, **options: client.lock("k", **options),
        lambda client, **options: client.semaphore("k", 1, **options),
        lambda client, **options: client.hold(coord.Lock("free"), coord.Semaphore("k", 1), **options),
    ],
)
def test_a_request_is_refused_at_once_when_enough_wait(client, connect, ask):
    with ask(client, max_waiting=0), pytest.raises(coord.Busy):
        ask(connect(), max_waiting=0).acquire()


def test_max_waiting_counts_those_ahead(space, client, connect):
    with client.lock("k"):
        waiters = [background(lambda: space.client().lock("k", max_waiting=2).acquire().release()) for _ in range(2)]
        space.await_waiters("k", 2)
        with pytest.raises(coord.Busy, match="2 waiting"):
            connect().lock("k", max_waiting=2).acquire()
    for waiter in waiters:
        waiter.result(30)


def test_a_full_line_for_a_rate_says_when_to_come_back(space, client):
    space.keep("rates")
    with client.rate("api", 1, per=60, max_waiting=0), pytest.raises(coord.Busy) as refused:
        client.rate("api", 1, per=60, max_waiting=0).acquire()
    assert 0 < refused.value.retry_after < 61


@pytest.mark.parametrize(
    ("mistake", "named"),
    [
        (lambda c: c.enqueue(perishable.call(), debounce=5), "debounce needs an id"),
        (lambda c: c.enqueue_many([convert.call("a").options(id="a"), convert.call("a")], debounce=5), "needs an id"),
        (lambda c: c.enqueue(perishable.call(), id="a", max_delay=5), "pass debounce too"),
        (lambda c: c.enqueue(perishable.call(), id="a", debounce=5, delay=1), "delay or debounce, not both"),
        (lambda c: c.enqueue(perishable.call(), id="a", debounce=-1), "debounce must be at least 0"),
        (lambda c: c.enqueue(perishable.call(), expires=0), "expires must be more than 0"),
        (lambda c: c.enqueue(perishable.call(), expires=datetime.now(UTC).timestamp()), "looks like a timestamp"),
        (lambda c: c.enqueue(perishable.call(), expires=datetime.now()), "expires needs a time zone"),
        (lambda c: c.enqueue(perishable.call(), tenant=7), "must be a str"),
        (lambda c: c.enqueue(perishable.call(), tenant="{org}"), "declare the template on the task"),
        (lambda c: convert.call(""), "tenant's name must not be empty"),
        (lambda c: coord.task(lambda org: None, name="x", tenant="{other}"), "not a parameter"),
        (lambda c: coord.task(lambda: None, name="x", expires="1h"), "expires must be seconds"),
        (lambda c: c.set_tenant("a", weight=0), "weight must be from"),
        (lambda c: c.set_tenant("a", maximum=-1), "maximum must be from"),
        (lambda c: c.set_tenant("a", paused="yes"), "paused must be True or False"),
        (lambda c: c.set_queue("q", max_waiting=1.5), "max_waiting must be an int"),
        (lambda c: c.lock("k", max_waiting=-1), "max_waiting must be from"),
        (lambda c: coord.Postpone(1, keep_place="yes"), "keep_place must be True or False"),
    ],
)
def test_a_bad_value_raises_before_any_io(space, client, mistake, named):
    with pytest.raises((TypeError, ValueError), match=named):
        mistake(client)
    assert not space.redis.keys(f"*{space.name}*")
