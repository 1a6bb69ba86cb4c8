"""What viewers cost Redis, and what they get while it is away."""

import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from starlette.testclient import TestClient

from coord.console import Console, readings
from coord.localserver import LocalServer
from tests.monitor import tasks
from tests.monitor.tools import words
from tests.support.waiting import until


@pytest.fixture
def own_server():
    with LocalServer() as server:
        yield server


@pytest.fixture
def space(own_server, make_space):
    space = make_space(own_server.url)
    space.keep("everything")
    return space


@pytest.fixture
def web(space):
    """Its client never gives up on Redis, so a viewer who waited for it would never be answered."""
    with TestClient(Console(space.client(lease=600, unavailable_after=None), hosts=["testserver"])) as web:
        yield web


def look(web, viewers, path="/"):
    with ThreadPoolExecutor(viewers) as pool:
        return list(pool.map(web.get, [path] * viewers))


def test_twenty_viewers_share_one_read(space, web, monkeypatch):
    space.client(lease=600).enqueue_many(tasks.keyed.call(number) for number in range(100))
    web.get("/")
    monkeypatch.setattr(readings, "FRESH", 0)
    one = space.commands_run(lambda: web.get("/"))
    monkeypatch.setattr(readings, "FRESH", 600)
    with TestClient(Console(space.client(lease=600), hosts=["testserver"])) as other:
        assert one / 2 < space.commands_run(lambda: look(other, 20)) < 2 * one


def test_a_page_costs_no_more_with_a_longer_backlog(space, web, monkeypatch):
    monkeypatch.setattr(readings, "FRESH", 0)
    client, costs = space.client(lease=600), []
    paths = "", "queue?name=default", "jobs?status=waiting", "resources", "search?q=nothing"
    for size in (2000, 6000):
        client.enqueue_many(tasks.keyed.call(f"{size}:{number // 2}") for number in range(size))
        costs.append([space.commands_run(lambda path=path: web.get(f"/{path}").raise_for_status()) for path in paths])
    assert all(large < small * 1.2 + 100 for small, large in zip(*costs, strict=True)), costs


def test_while_redis_hangs_every_viewer_gets_the_last_view_marked_as_old(space, own_server, web):
    space.client(lease=600).set_queue("reports", paused=True)
    assert "This view is old" not in words(web.get("/"))
    stopped = time.monotonic()
    own_server.process.send_signal(signal.SIGSTOP)
    try:
        until(lambda: "This view is old" in words(web.get("/")))
        least = time.monotonic() - stopped
        for reply in look(web, 20):
            assert "This view is old. Redis does not answer" in words(reply) and "reports paused" in words(reply)
            assert float(reply.text.partition('data-age="')[2].partition('"')[0]) >= least - 0.01
        unseen = web.get("/queues")
        assert (unseen.status_code, "no earlier view" in words(unseen)) == (503, True)
    finally:
        own_server.process.send_signal(signal.SIGCONT)
    until(lambda: "This view is old" not in words(web.get("/")))
