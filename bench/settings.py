"""Where Redis is. Each setting starts its own servers, on loopback."""

import os
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from bench.host import ROOT
from bench.trial import Place, require, share, until
from coord.localserver import LocalServer, free_port

FAR, LOOPBACK, REPLICA, SHARDS = "far", "loopback", "replica", "shards"
TITLES = {FAR: "1 ms away", LOOPBACK: "On loopback", REPLICA: "1 ms away, with a replica", SHARDS: "Two shards"}
SLOW_SCRIPTS = "--slowlog-log-slower-than", "1000", "--slowlog-max-len", "10000"


@contextmanager
def _behind_proxy(server: LocalServer) -> Iterator[Place]:
    counts = str(server.folder / "proxy")
    share(counts, 16)
    with socket.create_server(("127.0.0.1", 0), backlog=1024) as listener:
        command = [sys.executable, "-m", "bench.proxy", str(listener.fileno()), str(server.port), counts]
        with subprocess.Popen(command, cwd=ROOT, stdin=subprocess.PIPE, pass_fds=[listener.fileno()]) as proxy:
            yield Place(f"redis://127.0.0.1:{listener.getsockname()[1]}/0", (server.port,), (proxy.pid, counts))


@contextmanager
def loopback() -> Iterator[Place]:
    with LocalServer(arguments=SLOW_SCRIPTS) as server:
        yield Place(server.url, (server.port,))


@contextmanager
def far() -> Iterator[Place]:
    with LocalServer(arguments=SLOW_SCRIPTS) as server, _behind_proxy(server) as place:
        yield place


@contextmanager
def replica() -> Iterator[Place]:
    durable = *SLOW_SCRIPTS, "--appendonly", "yes", "--appendfsync", "everysec", "--repl-diskless-sync-delay", "0"
    with (
        LocalServer(arguments=durable) as primary,
        LocalServer(arguments=[*durable, "--replicaof", "127.0.0.1", str(primary.port)]),
        _behind_proxy(primary) as place,
    ):
        with place.admin() as admin:
            until(lambda: admin.set("ready", 1) and admin.wait(1, 100), "the replica")
        yield place


@contextmanager
def shards() -> Iterator[Place]:
    """A cluster of two, each on a core of its own."""
    cores, buses = sorted(os.sched_getaffinity(0)), (free_port(), free_port())
    require(len(cores) > 1, "two shards need two cores")
    first, second = (LocalServer(arguments=["--cluster-enabled", "yes", "--cluster-port", str(bus)]) for bus in buses)
    with first, second, first.connect() as one, second.connect() as other:
        for server, core in zip((first, second), cores, strict=False):
            os.sched_setaffinity(server.process.pid, {core})
        one.execute_command("CLUSTER", "ADDSLOTSRANGE", 0, 8191)
        other.execute_command("CLUSTER", "ADDSLOTSRANGE", 8192, 16383)
        one.execute_command("CLUSTER", "MEET", "127.0.0.1", second.port, buses[1])
        until(lambda: all(node.cluster("INFO")["cluster_state"] == "ok" for node in (one, other)), "the cluster")
        yield Place(f"redis+cluster://127.0.0.1:{first.port}", (first.port, second.port))


SETTINGS = {FAR: far, LOOPBACK: loopback, REPLICA: replica, SHARDS: shards}


def empty(place: Place) -> None:
    for shard in range(len(place.ports)):
        with place.admin(shard) as admin:
            admin.client_kill_filter(_type="normal")  # the last trial's calls may still be in the proxy
            admin.flushall()
            admin.slowlog_reset()
            admin.wait(admin.info("replication")["connected_slaves"], 5000)
