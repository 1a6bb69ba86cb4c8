import pytest

import coord
from coord.localserver import LocalServer, free_port
from tests.cli.helpers import start_worker


def findings(cli, *options, status):
    return {found["check"]: (found["level"], found["message"]) for found in cli.json("doctor", *options, status=status)}


def test_warnings_do_not_fail_it(cli):
    with LocalServer(arguments=["--appendonly", "yes"]) as server:
        levels = {check: level for check, (level, _) in findings(cli, "--url", server.url, status=0).items()}
    assert levels.pop("latency") in ("ok", "warn")
    assert levels.pop("replicas") == "warn"
    assert levels == dict.fromkeys(
        ["connection", "server", "eviction", "memory", "persistence", "engine", "data", "queues"], "ok"
    )


def test_it_explains_a_server_that_clients_refuse(cli):
    with LocalServer(arguments=["--maxmemory", "100mb", "--maxmemory-policy", "allkeys-lru"]) as server:
        assert "allkeys-lru" in cli.error("status", "--url", server.url, status=78)
        found = findings(cli, "--url", server.url, status=1)
    assert (found["server"][0], found["eviction"][0], found["persistence"][0]) == ("fail", "fail", "warn")
    assert "set maxmemory-policy noeviction" in found["eviction"][1]


def test_a_replica(cli):
    with LocalServer() as server, LocalServer(arguments=["--replicaof", "127.0.0.1", str(server.port)]) as replica:
        level, message = findings(cli, "--url", replica.url, status=1)["replicas"]
    assert (level, f"127.0.0.1:{server.port}" in message) == ("fail", True)


@pytest.mark.parametrize("command", ["doctor", "status"])
def test_a_wrong_password_is_never_shown(cli, command):
    server = LocalServer(arguments=["--requirepass", "right"]).start(fresh=False)
    with server:
        url = server.url.replace("//", "//:hunter2@")
        shown = cli(command, "--url", url, status=1 if command == "doctor" else 78).output
    assert "refused the connection" in shown
    assert "hunter2" not in shown


def test_no_server(cli):
    url = f"redis://127.0.0.1:{free_port()}"
    assert findings(cli, "--url", url, status=1)["connection"][0] == "fail"
    assert "127.0.0.1" in cli.error("locked", "k", "--url", url, status=69)


def test_queues_that_no_live_server_can_run(space, cli):
    start_worker(space, "--server", "B")
    client = space.client()
    client.set_queue("imports", servers=["A"])
    assert findings(cli, status=0)["queues"][0] == "warn"
    client.enqueue(coord.Call("nowhere"), queue="imports")
    assert "dedicated to server 'A', which has no worker" in findings(cli, status=1)["queues"][1]
    client.set_queue("imports", servers=[])
    assert "knows the task 'nowhere'" in cli("doctor", status=1).stdout


def test_a_sentinel_by_the_wrong_url_and_the_right_one(cli, tmp_path):
    with LocalServer() as primary:
        config = tmp_path / "sentinel.conf"
        config.write_text(f"sentinel monitor main 127.0.0.1 {primary.port} 1\n")
        with LocalServer(arguments=["--sentinel"], config=config).start(fresh=False) as sentinel:
            assert "use a URL like redis+sentinel://" in findings(cli, "--url", sentinel.url, status=1)["server"][1]
            found = findings(cli, "--url", f"redis+sentinel://127.0.0.1:{sentinel.port}/main", status=0)
    assert found["connection"][1].endswith(f"now at 127.0.0.1:{primary.port}")
