"""Misuse is refused, with its cause, before any I/O."""

from datetime import UTC, datetime, timedelta

import pytest

import coord
import coord.aio


@coord.task
def add(a, b=1):
    return a + b


@pytest.fixture
def client(server):
    with coord.Client(server.url) as made:
        yield made
        assert made._driver.link._heartbeat is None


@pytest.mark.parametrize(
    ("misuse", "kind", "cause"),
    [
        (lambda c: c.lock(""), ValueError, "empty"),
        (lambda c: c.lock(), ValueError, "at least one"),
        (lambda c: c.lock("é" * 513), ValueError, "1,026 bytes"),
        (lambda c: c.lock(7), TypeError, "must be a str"),
        (lambda c: c.lock(*map(str, range(1001))), ValueError, "1,001 resources"),
        (lambda c: c.lock("k", wait=-1), ValueError, "wait"),
        (lambda c: c.lock("k", wait=float("nan")), ValueError, "nan"),
        (lambda c: c.lock("k", wait=True), TypeError, "bool"),
        (lambda c: c.lock("k", max_hold=timedelta(0)), ValueError, "max_hold"),
        (lambda c: c.lock("k", timeout=5), TypeError, "wait=.*max_hold="),
        (lambda c: c.lock("k").acquire(timeout=5), TypeError, "wait=.*max_hold="),
        (lambda c: c.semaphore("s", 2, timeout=5), TypeError, "wait=.*max_hold="),
        (lambda c: c.lock("k").acquire(blocking=False), TypeError, "wait=0"),
        (lambda c: c.lock("k").release(), TypeError, "acquire"),
        (lambda c: c.lock("k").__aenter__(), TypeError, "coord.aio.Client"),
        (lambda c: c.enqueue_many(add.call(1)), TypeError, "use enqueue"),
        (lambda c: c.enqueue(add.call(1), at=datetime.max.replace(tzinfo=UTC)), ValueError, "2200"),
        (lambda c: coord.task(needs=coord.Lock("a"))(add.function), TypeError, "list"),
        (lambda c: c.semaphore("s", 0), ValueError, "limit"),
        (lambda c: c.semaphore("s", 2, weight=3), ValueError, "never fit"),
        (lambda c: c.rate("r", 2, per=0), ValueError, "per"),
        (lambda c: c.hold("k"), TypeError, "coord.Lock"),
        (lambda c: c.hold(coord.Semaphore("s", 2), coord.Semaphore("s", 2)), ValueError, "twice"),
        (lambda c: c.rate("r", 2).acquire_detached(ttl=5), ValueError, "needs a lock"),
        (lambda c: c.release("k"), ValueError, "not the ticket"),
        (lambda c: c.set_limit("s", -1), ValueError, "limit"),
        (lambda c: c.set_queue("q", servers="A"), TypeError, "list"),
        (lambda c: c.jobs(status="lost"), ValueError, "scheduled"),
        (lambda c: c.enqueue(add), TypeError, r"task\.call"),
        (lambda c: c.enqueue(add.call()), TypeError, "'a'"),
        (lambda c: c.enqueue(add.call(1, b=object())), TypeError, "argument 'b'.*object"),
        (lambda c: c.enqueue(add.call(bytes(16 * 2**20 + 1))), ValueError, "16 MiB"),
        (lambda c: c.enqueue(add.call(1), at=datetime(2030, 1, 1)), ValueError, "time zone"),
        (lambda c: c.enqueue(add.call(1), at=datetime.now(UTC), delay=1), ValueError, "not both"),
        (lambda c: c.enqueue(add.call(1), priority=10**6), ValueError, "priority"),
        (lambda c: c.enqueue(add.call(1), countdown=3), TypeError, "countdown"),
        (lambda c: c.enqueue_many([add.call(1)], id="x"), TypeError, "options"),
        (lambda c: coord.task(retry=3)(add.function), TypeError, "retries"),
        (lambda c: coord.task(lock="{c}")(add.function), ValueError, "not a parameter"),
        (lambda c: coord.task(ordered=True)(add.function), ValueError, "needs a lock"),
        (lambda c: coord.task(cron="61 * * * *")(add.function), ValueError, "minute"),
        (lambda c: coord.task(cron="* * * * *", tz="Mars")(add.function), ValueError, "time zone"),
        (lambda c: coord.task(cron="* * * * *")(add.function), TypeError, "'a'"),
        (lambda c: coord.current_job(), RuntimeError, "job_context"),
    ],
)
def test_misuse(client, misuse, kind, cause):
    with pytest.raises(kind, match=cause):
        misuse(client)


def test_settings_come_from_the_environment(monkeypatch, server):
    monkeypatch.delenv("COORD_URL", raising=False)
    with pytest.raises(coord.ConfigError, match=r"COORD_URL.*coord dev"):
        coord.aio.Client()
    for name, value in (("COORD_URL", server.url), ("COORD_NAMESPACE", "shop"), ("COORD_LEASE", " 30 ")):
        monkeypatch.setenv(name, value)
    assert (coord.Client().namespace, coord.Client().lease, coord.Client(lease=5).lease) == ("shop", 30, 5)
    monkeypatch.setenv("COORD_LEASE", "soon")
    with pytest.raises(coord.ConfigError, match="COORD_LEASE"):
        coord.Client()


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("rediss://localhost?ssl_ca_cert=ca.pem", "unknown option, 'ssl_ca_cert'"),
        ("redis://localhost?ssl=true", "rediss://"),
        ("redis://localhost?ssl_ca_certs=ca.pem", "rediss://"),
    ],
)
def test_an_option_that_would_be_ignored_to_the_users_cost_is_refused(url, cause):
    with pytest.raises(coord.ConfigError, match=cause):
        coord.Client(url)
    assert coord.Client("redis://localhost?socket_timeout=1&decode_responses=true").namespace
