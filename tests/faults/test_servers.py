"""Servers that need a login or TLS, servers that coord refuses, and one that is full."""

import logging
import re
import socket
import subprocess
import threading
import traceback

import hiredis
import pytest
import redis
import redis.asyncio
import trustme

import coord
from coord.localserver import find_binary, free_port
from coord.protocol import script
from coord.transport.engine import Engine
from tests.faults import tasks
from tests.faults.users import PATIENCE
from tests.support.proxy import named
from tests.support.topology import DEPLOY, PASSWORDS
from tests.support.waiting import until

SECRET = "hunter2-very-secret"
ALLOWED = set(re.findall(r" \+(\S+)", (DEPLOY / "users.acl").read_text().partition("user coord")[2]))
FOR_FUNCTIONS = set("fcall function|load function|list function|delete".split())
FOR_CONNECTIONS = set("evalsha script|load script|exists ssubscribe wait cluster|slots select".split())


@pytest.fixture
def topology(single):
    return single


def test_the_acl_allows_what_the_engine_calls_and_no_more():
    source = script.library().source.decode()
    called = {name.lower() for name in re.findall(r"(?:call\(|call, |append\(\w+, |read\(self, )'([A-Z]+)'", source)}
    assert {name.partition("|")[0] for name in ALLOWED - FOR_CONNECTIONS - FOR_FUNCTIONS} == called


@pytest.mark.parametrize("denied", ["fcall", "function|load"])
def test_a_user_who_may_not_use_functions_runs_the_engine_as_a_script(topology, deployed, denied):
    topology.node.text("FUNCTION", "FLUSH")
    topology.node.text("ACL", "SETUSER", "coord", f"-{denied}")
    with (client := deployed.client()).lock("k"):
        assert client._driver.link.primary.engine.way == "EVALSHA"


def test_redis_does_not_start_until_the_passwords_are_filled_in(tmp_path):
    command = [find_binary(), "--port", "0", "--unixsocket", "s", "--aclfile", DEPLOY / "users.acl"]
    ended = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=PATIENCE)
    assert ended.returncode and "password hash" in ended.stdout


def test_the_acl_is_enough_for_another_database_and_a_client_name(topology, deployed, user):
    one = user(deployed, deployed.url_as("mine").replace("/0?", "/3?"))
    one.take("k")
    assert {"name": "mine", "db": "3"}.items() <= max(topology.node.admin.client_list(), key=lambda c: c["db"]).items()
    assert topology.node.admin.acl_log() == []


def test_each_missing_permission_is_named_on_connecting(topology, deployed):
    for command in sorted(ALLOWED - FOR_FUNCTIONS - {"cluster|slots", "select", "hscan", "del"}):
        topology.node.text("ACL", "SETUSER", "coord", f"-{command}")
        with pytest.raises(coord.ConfigError, match=f"(?i){re.escape(command)}"):
            deployed.client().ping()
        topology.node.text("ACL", "SETUSER", "coord", f"+{command}")


def test_a_user_may_be_confined_to_its_namespace(topology, deployed):
    own = f"coord:{{{deployed.name}}}:*"
    topology.node.text("ACL", "SETUSER", "coord", "resetkeys", "resetchannels", f"~{own}", f"&{own}")
    assert deployed.client().ping()
    with coord.Client(deployed.url, "other") as client, pytest.raises(coord.ConfigError, match=r"coord:\{other\}"):
        client.ping()


def test_doctor_and_resume_work_under_the_smallest_acl(topology, deployed):
    for command in ("doctor", "resume"):
        process = deployed.coord(command)
        assert process.wait() == 0, process.log
    assert topology.node.admin.acl_log() == []


@pytest.mark.parametrize(("rules", "lacking"), [("-wait", "WAIT"), ("-info +info|default", "INFO in scripts")])
def test_a_service_that_lacks_a_command_is_refused_unless_trusted_and_still_pauses(
    topology, deployed, monkeypatch, rules, lacking
):
    topology.node.text("ACL", "SETUSER", "coord", *rules.split())
    topology.node.text("ACL", "SAVE")
    with pytest.raises(coord.ConfigError, match=f"{lacking}.*COORD_TRUST_FAILOVER=1"):
        deployed.client().ping()
    monkeypatch.setenv("COORD_TRUST_FAILOVER", "1")
    other = deployed.client(lease=3)
    other.ping()
    topology.take_snapshot()
    hold = deployed.client(url=deployed.url_as("away"), lease=3).lock("k").acquire()
    topology.node.proxy.black_hole(named("away"))
    topology.restart("snapshot")
    with other.lock("k", wait=PATIENCE):
        assert hold.lost
    hold.release()
    topology.node.text("ACL", "SETUSER", "coord", "+wait", "+info")


def test_a_call_that_fails_half_way_raises_engine_error_and_is_not_sent_again(space, user, monkeypatch):
    one, sent, outcome = user(space), [], Engine.outcome
    hold, lease = one.take("k"), one.lease

    def fail_once(engine, replies, *rest):
        if isinstance(replies[0], bytes) and not sent and threading.current_thread().name != "coord-heartbeat":
            sent.append(replies)
            return hiredis.ReplyError("ENGINE lua/x.lua:7: it broke"), True
        return outcome(engine, replies, *rest)

    monkeypatch.setattr(Engine, "outcome", fail_once)
    with pytest.raises(coord.EngineError, match=r"x\.lua:7: it broke"):
        one.take("other")
    one.await_check_in(lease)
    hold.check()
    assert space.resource("other") is None


def test_a_hold_outlasts_a_call_that_redis_refuses(topology, deployed, user):
    one = user(deployed)
    hold, lease = one.take("k"), one.lease
    topology.node.text("ACL", "SETUSER", "coord", "-evalsha", "-fcall")
    with pytest.raises(coord.Unavailable):
        one.ping()
    topology.node.text("ACL", "SETUSER", "coord", "+evalsha", "+fcall")
    one.await_check_in(lease)
    hold.check()
    assert deployed.resource("k").holders[0].token == hold.token


@pytest.mark.parametrize("kind", [redis.Redis, redis.asyncio.Redis])
def test_a_client_of_redis_py_lends_its_settings(topology, deployed, user, kind):
    provider = redis.UsernamePasswordCredentialProvider("coord", PASSWORDS["coord"])
    existing = kind(host="127.0.0.1", port=topology.node.port, credential_provider=provider, decode_responses=True)
    assert user(deployed, existing).take("k").token == deployed.resource("k").holders[0].token


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"redis_connect_func": print}, "redis_connect_func"),
        ({"ssl": True, "ssl_validate_ocsp": True}, "ssl_validate_ocsp"),
        ({"ssl": True, "ssl_cert_reqs": "maybe"}, "ssl_cert_reqs"),
        ({"connection_pool": redis.ConnectionPool(type("Tunnel", (redis.Connection,), {}))}, "Tunnel"),
    ],
)
def test_a_setting_that_coord_cannot_honour_is_an_error(settings, cause):
    with pytest.raises(coord.ConfigError, match=cause):
        coord.Client(redis.Redis(**settings))


def test_commands_and_workers_take_a_client_of_redis_py_by_name(topology, deployed):
    deployed.keep("jobs")
    (deployed.folder / "cloud.py").write_text(
        f"import redis\nlogin = redis.UsernamePasswordCredentialProvider('coord', {PASSWORDS['coord']!r})\n"
        f"server = redis.Redis('127.0.0.1', {topology.node.port}, credential_provider=login)\n"
    )
    deployed.worker("tests.faults.tasks", "--client", "cloud:server", COORD_URL="wrong")
    assert deployed.observer.enqueue(tasks.echo.call(7)).result(PATIENCE) == 7
    assert deployed.coord("status", COORD_URL="", COORD_CLIENT="cloud:server").wait() == 0
    assert deployed.coord("status", "--url", deployed.url, COORD_CLIENT="cloud:missing").wait() == 0
    assert deployed.coord("status", COORD_CLIENT="cloud:server").said("both set").wait() == 78
    assert deployed.coord("status", "--client", "cloud:login").said("module:attribute").wait() == 78


def test_a_client_tells_whether_there_is_an_append_only_file(deployed, space):
    for one, expected in ((deployed, True), (space, False)):
        one.observer.ping()
        assert one.observer._driver.link.append_only is expected


def test_a_unix_socket(own_server, make_space, user, tmp_path_factory):
    path = tmp_path_factory.mktemp("s") / "s"
    space = make_space(own_server("--unixsocket", str(path)).url)
    assert user(space, f"unix://{path}").take("k").token == space.resource("k").holders[0].token


def test_tls_with_a_client_certificate(own_server, make_space, both, tmp_path):
    authority, port, ca, pem = trustme.CA(), free_port(), str(tmp_path / "ca.pem"), str(tmp_path / "own.pem")
    authority.cert_pem.write_to_path(ca)
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem)
    tls = "--tls-port", str(port), "--tls-cert-file", pem, "--tls-key-file", pem, "--tls-ca-cert-file", ca
    space, url = make_space(own_server(*tls).url), f"rediss://127.0.0.1:{port}?ssl_certfile={pem}"
    with pytest.raises(coord.Unavailable, match="certificate verify failed"):
        space.client(url=url, unavailable_after=2).ping()
    for unchecked in (
        f"{url}&ssl_cert_reqs=CERT_NONE".replace("rediss", "valkeys"),
        redis.Redis("127.0.0.1", port, ssl=True, ssl_certfile=pem, ssl_cert_reqs=None),
    ):
        assert space.client(url=unchecked).ping()
    url += f"&ssl_ca_certs={ca}"
    space.keep("jobs")
    space.worker("tests.faults.tasks", COORD_URL=url)
    existing, large = redis.Redis("127.0.0.1", port, ssl=True, ssl_certfile=pem, ssl_ca_certs=ca), b"x" * 500_000
    for one in both(space, url) + both(space, existing):
        with space.observer.lock("k"):
            wait = one.ask("k")
            space.await_waiters("k", 1)
        one.release(wait.result(PATIENCE))
        job = one.do(lambda c: c.enqueue(tasks.echo.call(large)))
        assert one.do(lambda _, job=job: job.result(PATIENCE)) == large


def test_a_server_that_may_evict_locks_is_refused(own_server, make_space, user):
    server = own_server("--maxmemory", "100mb", "--maxmemory-policy", "allkeys-lru")
    space = make_space(server.url)
    one = user(space)
    with pytest.raises(coord.ConfigError, match=r"allkeys-lru.*set it to noeviction"):
        one.take("k")
    worker = space.coord("worker", "tests.faults.tasks").said("set it to noeviction")
    assert worker.wait() != 0
    for setting in (("maxmemory", 0), ("maxmemory-policy", "volatile-lru", "maxmemory", "100mb")):
        space.redis.config_set(*setting)
        assert user(space).ping()


def test_a_namespace_of_a_newer_format_is_refused_and_left_alone(space, user):
    space.redis.hset(space.keys.all[0], "Format", 999)
    with pytest.raises(coord.ConfigError, match="newer coord"):
        user(space).take("k")
    assert space.redis.hgetall(space.keys.all[0]) == {b"Format": b"999"}
    space.redis.delete(space.keys.all[0])


@pytest.fixture
def old_redis():
    """Starts a stand-in that answers each command with `answer(request)`."""
    with socket.create_server(("127.0.0.1", 0)) as listener:

        def serve(answer):
            with listener.accept()[0] as connection:
                while request := connection.recv(65536):
                    connection.sendall(b"".join(answer(command) for command in request.split(b"*")[1:]))

        def start(answer):
            threading.Thread(target=serve, args=[answer], daemon=True).start()
            return f"redis://:{SECRET}@127.0.0.1:{listener.getsockname()[1]}"

        yield start


def redis_6(command):
    return b"%1\r\n$5\r\nproto\r\n:3\r\n" if b"HELLO" in command else b"$20\r\nredis_version:6.2.14\r\n"


def redis_5(command):
    return b"-ERR unknown command `HELLO`, with args beginning with: `3`, `AUTH`, `default`, `%b`\r\n" % SECRET.encode()


@pytest.mark.parametrize("answer", [redis_5, redis_6])
def test_an_old_redis_is_refused(old_redis, answer):
    with coord.Client(old_redis(answer)) as client, pytest.raises(coord.ConfigError, match=r"7\.0 or later") as failure:
        client.ping()
    assert SECRET not in str(failure.value)


@pytest.mark.parametrize(
    "url",
    [
        "redis://coord:{secret}@127.0.0.1:{port}",
        "redis://127.0.0.1:{port}?password={secret}",
        "redis+cluster://:{secret}@127.0.0.1:{port}",
        "redis+sentinel://:{secret}@127.0.0.1:{port}/m?sentinel_password={secret}",
        "rediss://:{secret}@127.0.0.1:{port}",
        "redis://:{secret}/x@127.0.0.1:{port}",
        "redis://:{secret}#x@127.0.0.1:{port}",
        "redis://coord:{secret}",
        "http://:{secret}@127.0.0.1:{port}",
    ],
)
def test_no_message_shows_a_password(single, url, caplog):
    caplog.set_level(logging.DEBUG)
    shown, url = [], url.format(secret=SECRET, port=single.node.port)
    with pytest.raises(coord.Error) as failure, coord.Client(url, unavailable_after=0.3) as client:
        shown.append(repr(client))
        client.ping()
    assert SECRET not in "".join([*shown, *traceback.format_exception(failure.value), caplog.text])


def test_a_full_server_refuses_jobs_and_lets_the_backlog_drain(own_server, make_space, both):
    space = make_space(own_server().url)
    space.keep("jobs")
    users = both(space, lease=2)
    holds = [one.take(f"k{n}") for n, one in enumerate(users)]
    jobs = space.observer.enqueue_many(tasks.echo.call(n) for n in range(20))
    space.redis.config_set("maxmemory", 1)
    space.redis.client_kill_filter(_type="pubsub")
    for one, hold in zip(users, holds, strict=True):
        with pytest.raises(coord.Unavailable, match="maxmemory"):
            one.do(lambda c: c.enqueue(tasks.echo.call(0)))
        one.await_renewals(2)
        hold.check()
        one.release(hold)
    for one in users:
        with space.observer.lock("k"):
            wait = one.ask("k")
            until(lambda: (found := space.resource("k")).waiting + found.set_aside)
        one.release(wait.result(PATIENCE))
    assert space.observer.snapshot().lock_holds == 0
    space.worker("tests.faults.tasks")
    until(lambda: len(space.observer.jobs(status="done")) == 20)
    assert [job.result(PATIENCE) for job in jobs] == list(range(20))
    space.redis.config_set("maxmemory", 0)
    until(lambda: all(one.client._driver.link.inbox.wire.subscribed for one in users))


def test_a_server_that_is_no_sentinel_is_named_as_such(server):
    with (
        coord.Client(f"redis+sentinel://127.0.0.1:{server.port}/m") as client,
        pytest.raises(coord.ConfigError, match="not a sentinel"),
    ):
        client.ping()
