"""Who may see and do what in the console, served or mounted."""

import signal

import pytest
from fastapi import FastAPI
from starlette.testclient import TestClient

import coord
import coord.aio
from coord.console import Console
from coord.localserver import LocalServer
from tests.monitor import tasks
from tests.monitor.tools import PASSWORD, Monitor, words
from tests.support.waiting import until

PAUSE = {"action": "pause", "name": "mail", "confirmed": "yes"}


def paused(space):
    return [queue.name for queue in space.observer.snapshot().queues if queue.paused]


def test_only_a_password_shows_arguments_results_and_messages(space, monitor, unlocked, start_worker):
    client = space.client()
    start_worker()
    client.enqueue(tasks.block.call("card-4111"), id="running", meta={"token": "card-4111"})
    client.enqueue(tasks.echo.call("card-4111"), id="done").result(30)
    retried = client.enqueue(tasks.fail_and_retry.call("card-4111"), id="retried")
    with pytest.raises(coord.JobFailed):
        client.enqueue(tasks.fail.call("card-4111"), id="failed").result(30)
    until(lambda: retried.info().error)
    paths = [f"job?name={name}" for name in ("running", "done", "retried", "failed")]
    paths += ["", "failures", "jobs?status=failed", "queue?name=default&status=failed", "search?q=retried"]
    assert [path for path in paths if "card-4111" not in unlocked.text(path)] == []
    assert [path for path in paths if "card-4111" in monitor.get(path).text] == []
    assert "to try again after ValueError." in monitor.text("job", name="retried")
    assert "Traceback (most recent call last)" in unlocked.text("job", name="failed")
    assert "they need a password. Start coord monitor with COORD_MONITOR_PASSWORD" in monitor.text("job", name="failed")


def test_without_a_password_nothing_can_be_changed(space, monitor):
    reply = monitor.post(**PAUSE)
    assert (reply.status_code, "COORD_MONITOR_PASSWORD" in reply.text, paused(space)) == (403, True, [])
    assert "Pause" not in monitor.text("queue", name="mail")


def test_the_password_guards_all_but_the_metrics_and_the_probe(space, unlocked):
    for auth in (None, ("ada", "wrong"), ("ada", ""), (PASSWORD, "")):
        assert unlocked.request("GET", "", auth=auth).status_code == 401
        assert (
            unlocked.request("POST", "action", auth=auth, data=PAUSE, headers={"Origin": unlocked.url}).status_code
            == 401
        )
    assert unlocked.request("GET", "", auth=None, headers={"Authorization": "Basic ?a"}).status_code == 401
    assert paused(space) == []
    assert "coord_up{" in unlocked.request("GET", "metrics", auth=None).text
    assert unlocked.request("GET", "healthz", auth=None).status_code == 200


def test_an_action_is_a_confirmed_post_from_its_own_page_and_is_logged(space, unlocked):
    for headers in (
        {},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": unlocked.url, "Sec-Fetch-Site": "same-site"},
        {"Origin": "http://other.example", "Host": "other.example", "Sec-Fetch-Site": "same-origin"},
    ):
        assert unlocked.request("POST", "action", data=PAUSE, headers=headers).status_code == 403
    assert unlocked.get("action", **PAUSE).status_code == 405
    assert "Pause queue 'mail'?" in words(unlocked.post(action="pause", name="mail"))
    assert (paused(space), "Pause" in unlocked.process.log) == ([], False)
    assert unlocked.post(**PAUSE, back="//other.example/").url.host == "127.0.0.1"
    assert paused(space) == ["mail"]
    unlocked.process.said("'ada' at 127.0.0.1: Pause queue 'mail'. Done.")


def test_it_listens_on_loopback_for_known_hosts_and_stops_cleanly(space):
    monitor = Monitor(space, "--allow-host=Ops.example")
    assert monitor.url.startswith("http://127.0.0.1:")
    expected = {"localhost:8000": 200, "[::1]:1": 200, "ops.example": 200, "other.example:9810": 403, "[": 403}
    assert {host: monitor.request("GET", "", headers={"Host": host}).status_code for host in expected} == expected
    assert monitor.request("GET", "metrics", headers={"Host": "other.example"}).status_code == 200
    assert "default-src 'none'" in monitor.get().headers["Content-Security-Policy"]
    monitor.process.signal(signal.SIGTERM)
    assert monitor.process.wait() == 0


def test_it_says_why_it_cannot_listen(space, monitor):
    for option, cause in (("--host=", "is empty"), (f"--port={monitor.url.rpartition(':')[2]}", "already in use")):
        assert space.coord("monitor", option).said(cause).wait() == 78


def test_it_starts_without_redis_and_shows_no_password(space):
    with LocalServer(arguments=["--requirepass", "the-right-one"]).start(fresh=False) as server:
        monitor = Monitor(space, COORD_URL=server.url.replace("//", "//:hunter2@"))
        reply = monitor.get()
        assert reply.status_code == 503 and f"127.0.0.1:{server.port}" in reply.text
        assert monitor.get("healthz").status_code == 200
        assert "hunter2" not in reply.text + monitor.process.log


def from_cookie(request):
    return request.cookies.get("user")


async def from_cookie_later(request):
    return from_cookie(request)


@pytest.mark.parametrize("login", [from_cookie, from_cookie_later])
def test_mounted_behind_a_login(space, login, caplog):
    space.keep("settings")
    app = FastAPI()
    app.mount("/ops/coord", Console(space.client(), login=login, hosts=["testserver"]))
    with TestClient(app, headers={"Origin": "http://testserver"}) as web:
        assert web.get("/ops/coord/").status_code == web.post("/ops/coord/action", data=PAUSE).status_code == 403
        assert paused(space) == []
        web.cookies["user"] = "grace"
        assert web.get("/ops/coord").url.path == "/ops/coord/"
        assert web.get("/ops/coord/console.css").status_code == 200
        reply = web.post("/ops/coord/action", data=PAUSE | {"back": "./queue?name=mail"})
    assert (reply.url.path, "but it is paused" in words(reply)) == ("/ops/coord/queue", True)
    assert "'grace' at testclient: Pause queue 'mail'" in caplog.text


def test_settings_that_would_leave_it_open_or_useless_are_refused(space):
    client = space.client()
    with pytest.raises(TypeError, match="the user's name or None, not object"):
        TestClient(Console(client, login=lambda _: object(), hosts=["testserver"])).get("/")
    with pytest.raises(TypeError, match="a list of names"):
        Console(client, hosts="ops.example")
    with pytest.raises(ValueError, match="a host's name"):
        Console(client, hosts=["https://ops.example"])
    with pytest.raises(ValueError, match="not both"):
        Console(client, password="x", login=from_cookie)
    with pytest.raises(TypeError, match=r"needs a coord\.Client"):
        Console(space.client(coord.aio.Client))
