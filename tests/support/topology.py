"""Real servers with the settings and users of deploy/redis, each behind a proxy through which everyone reaches it."""

import secrets
import shutil
import signal
import time
from contextlib import ExitStack, suppress
from hashlib import sha256
from string import Template

import pytest
import redis
from redis.backoff import NoBackoff
from redis.crc import key_slot
from redis.retry import Retry

import coord
from coord.localserver import LocalServer, end_pause, free_port
from coord.session import lease
from coord.transport.endpoint import Sentinels
from tests.support.proxy import Proxy, anyone, named
from tests.support.space import ROOT, Space
from tests.support.waiting import until

DEPLOY = ROOT / "deploy" / "redis"
PASSWORDS = {user: secrets.token_hex(12) for user in ("admin", "replica", "coord")}
LOGIN = f"coord:{PASSWORDS['coord']}"


def render(name, **variables):
    for user, password in PASSWORDS.items():
        variables[f"{user.upper()}_PASSWORD"] = password
        variables[f"{user.upper()}_SHA256"] = sha256(password.encode()).hexdigest()
    return Template((DEPLOY / name).read_text()).substitute(variables)


def admin(port):
    return redis.Redis(
        "127.0.0.1", port, username="admin", password=PASSWORDS["admin"], retry=Retry(NoBackoff(), 0), protocol=2
    )


def eventually(condition, what):
    """`until`, for a question to servers that may be down or loading."""

    def ask():
        with suppress(redis.RedisError):
            return condition()

    return until(ask, what, timeout=60)


class Node:
    def __init__(self, folder, stack, settings):
        folder.mkdir(parents=True)
        self.folder, self.server = folder, LocalServer(free_port(), folder, config=folder / "redis.conf")
        self.proxy = stack.enter_context(Proxy(self.server.port))
        self.port, self.bus_port, self.admin = self.proxy.port, free_port(), admin(self.server.port)
        self.bus = stack.enter_context(Proxy(self.bus_port))
        own = [f"replica-announce-port {self.port}", *(line.format(node=self) for line in settings)]
        (folder / "redis.conf").write_text(render("redis.conf") + "\n".join(own) + "\n")
        (folder / "users.acl").write_text(render("users.acl"))
        stack.callback(self.kill)
        stack.callback(self.admin.close)
        self.start()

    def start(self):
        self.server.start(fresh=False)

    def kill(self):
        self.server.kill()
        self.proxy.reset()

    def freeze(self):
        self.server.process.send_signal(signal.SIGSTOP)

    def thaw(self):
        self.server.process.send_signal(signal.SIGCONT)

    def replicas(self):
        """How many are online. A replica has none."""
        info = self.admin.info("replication")
        online = sum(isinstance(peer, dict) and peer.get("state") == "online" for peer in info.values())
        return online if info["role"] == "master" else 0

    def text(self, *command):
        """A reply that redis-py has not parsed."""
        return self.admin.execute_command(*(word.encode() if isinstance(word, str) else word for word in command))


class DeployedSpace(Space):
    def __init__(self, topology, folder):
        super().__init__(topology.nodes[0].proxy.url, folder)
        self._topology, self.url, self.observer = topology, topology.url, coord.Client(topology.url, self.name, 2)
        # Or each restart would take 15 s. The folder is on the path of the test's processes.
        (folder / "sitecustomize.py").write_text("from coord.session import lease\nlease.SHORTEST_PAUSE = 0\n")
        self._patches = pytest.MonkeyPatch()
        self._patches.setattr(lease, "SHORTEST_PAUSE", 0)

    def url_as(self, name):
        """For a client that `proxy.named` can single out."""
        return f"{self.url}{'&' if '?' in self.url else '?'}client_name={name}"

    def close(self, check=True):
        try:
            self._topology.heal()
            self.redis = self._topology.primary().admin
            super().close(check)
        finally:
            self._patches.undo()


class Topology:
    """`url` is for coord. `shard` is the nodes that have the namespace."""

    REPLICAS = 2

    def __init__(self, folder):
        self._folder, self.nodes = folder, []
        with ExitStack() as self._stack:
            self._build()
            for node in self.nodes:
                end_pause(node.admin)
            self._stack = self._stack.pop_all()

    def _add(self, *settings):
        settings += ("appendfsync no",)  # like `always` it writes before it replies, and no test cuts the power
        settings += ("min-replicas-to-write 0",) * (self.REPLICAS < 2)
        self.nodes.append(Node(self._folder / f"node-{len(self.nodes)}", self._stack, settings))
        return self.nodes[-1]

    def space(self, folder):
        """A namespace, which `primary` and the faults are then about."""
        return DeployedSpace(self, folder)

    def primary(self, but=None):
        candidates = [node for node in self.shard if node is not but]
        return eventually(lambda: next((n for n in candidates if n.server.process and n.replicas()), None), "a primary")

    def promoted(self, old):
        """The primary after `old`, which may have no replica yet."""
        others = [node for node in self.shard if node is not old]
        return eventually(lambda: next((n for n in others if n.admin.role()[0] == b"master"), None), "a promotion")

    def replica(self):
        primary = self.primary()
        return next(node for node in self.shard if node is not primary)

    def cut_off(self, primary, with_it):
        """Splits the network: `primary` and the clients named `with_it` on one side, and all else on the other."""
        inside = named(with_it)
        for node in self.nodes:
            node.proxy.black_hole((lambda opening: not inside(opening)) if node is primary else inside)

    def heal(self):
        """Starts what was killed, and waits until it could fail over again."""
        for node in self.nodes:
            node.proxy.heal()
            node.bus.heal()
            if not node.server.process:
                node.start()
            node.thaw()
        eventually(self._whole, "the topology to be whole")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._stack.close()


class Single(Topology):
    REPLICAS = 0

    def _build(self):
        self.node = self._add()
        self.url = f"redis://{LOGIN}@127.0.0.1:{self.node.port}/0"

    def primary(self):
        return self.node

    def _whole(self):
        return self.node.admin.ping()

    def take_snapshot(self):
        self.node.admin.save()

    def restart(self, keeping):
        """Kills it, and starts it from its "log", from the last "snapshot", or with "nothing"."""
        node, log = self.node, self.node.folder / "appendonlydir"
        node.kill()
        if keeping != "log":
            shutil.rmtree(log)
        if keeping == "snapshot":  # with appendonly set, Redis reads a snapshot only as the base of its log
            log.mkdir()
            shutil.copy(node.folder / "dump.rdb", log / "appendonly.aof.1.base.rdb")
            (log / "appendonly.aof.manifest").write_text("file appendonly.aof.1.base.rdb seq 1 type b\n")
        node.start()


class Sentinel(Topology):
    # Quicker than by default. A loaded machine must not put a sentinel into its 30 s of protective idling.
    TIMING = ("info-period", 300, "ping-period", 200, "publish-period", 300, "ask-period", 200, "tilt-trigger", 60000)

    def _build(self):
        first = self._add()
        self.shard = [first, *(self._add(f"replicaof 127.0.0.1 {first.port}") for _ in range(self.REPLICAS))]
        eventually(lambda: first.replicas() == self.REPLICAS, "the replicas")
        self.sentinels = [self._add_sentinel(self._folder / f"sentinel-{n}", first.port) for n in range(3)]
        self.addresses = [("127.0.0.1", one.get_connection_kwargs()["port"]) for one in self.sentinels]
        hosts = ",".join(f"{host}:{port}" for host, port in self.addresses)
        login = f"sentinel_username=coord&sentinel_password={PASSWORDS['coord']}"
        self.url = f"redis+sentinel://{LOGIN}@{hosts}/coord/0?{login}"
        self.heal()
        until(lambda: first.admin.info("server")["uptime_in_seconds"] >= Sentinels.settling, "the primary to settle")

    def _add_sentinel(self, folder, primary_port):
        folder.mkdir()
        config = folder / "sentinel.conf"
        config.write_text(render("sentinel.conf", PRIMARY_HOST="127.0.0.1", PRIMARY_PORT=primary_port))
        server = LocalServer(folder=folder, arguments=["--sentinel"], config=config).start(fresh=False)
        self._stack.callback(server.kill)
        sentinel = self._stack.enter_context(admin(server.port))
        sentinel.execute_command("SENTINEL", "DEBUG", *self.TIMING)
        sentinel.execute_command("SENTINEL", "SET", "coord", "down-after-milliseconds", 1000, "failover-timeout", 2000)
        return sentinel

    def _whole(self):
        primary = self.primary()
        for sentinel in self.sentinels:
            master, replicas = sentinel.sentinel_master("coord"), sentinel.sentinel_slaves("coord")
            if (master["port"], master["flags"], master["num-other-sentinels"]) != (primary.port, "master", 2):
                return False
            states = [(replica["flags"], replica.get("master-link-status")) for replica in replicas]
            if states != [("slave", "ok")] * self.REPLICAS:
                return False
        return primary.replicas() == self.REPLICAS


class Cluster(Topology):
    """Two shards with replicas, and a third primary, because a failover needs a majority of three."""

    SETTINGS = (
        "cluster-enabled yes",
        "cluster-port {node.bus_port}",
        "cluster-announce-port {node.port}",
        "cluster-announce-bus-port {node.bus.port}",
        "cluster-node-timeout 1500",
        "cluster-replica-validity-factor 0",
        "cluster-allow-replica-migration no",
        "repl-ping-replica-period 1",
    )

    def _build(self):
        size = 1 + self.REPLICAS
        nodes = [self._add(*self.SETTINGS) for _ in range(2 * size + 1)]
        self.shard, self._other_shard, self.slot = nodes[:size], nodes[size:-1], 2
        self._ids = {node: node.text("CLUSTER", "MYID") for node in nodes}
        for epoch, (node, slots) in enumerate(((nodes[0], (2, 16383)), (nodes[size], (1, 1)), (nodes[-1], (0, 0))), 1):
            node.text("CLUSTER", "SET-CONFIG-EPOCH", epoch)
            node.text("CLUSTER", "ADDSLOTSRANGE", *slots)
        for position, node in enumerate(nodes):
            for other in nodes[:position]:
                node.text("CLUSTER", "MEET", "127.0.0.1", other.port, other.bus.port)
        for first, *rest in (self.shard, self._other_shard):
            for node in rest:
                eventually(lambda n=node, f=first: n.text("CLUSTER", "REPLICATE", self._ids[f]), "nodes to meet")
        self._shards = self.shard, self._other_shard
        self.url = f"redis+cluster://{LOGIN}@127.0.0.1:{nodes[-1].port}"
        self.heal()

    def space(self, folder):
        while key_slot((space := super().space(folder)).keys.all[0]) == 0:  # the third primary has no replica
            space.close(check=False)
        self.slot = key_slot(space.keys.all[0])
        port = next(row[2][1] for row in self.nodes[-1].text("CLUSTER", "SLOTS") if row[0] <= self.slot <= row[1])
        self.shard, self._other_shard = sorted(self._shards, key=lambda shard: all(n.port != port for n in shard))
        return space

    def _unchain(self, shard):
        """After a manual failover, Redis 8.8 can leave a replica following the old primary for good."""
        infos = {node: node.admin.info("replication") for node in shard}
        followers = {node.port for node, info in infos.items() if info["role"] == "slave"}
        primary = next((node for node in shard if node.replicas()), None)
        for node, info in infos.items():
            if primary and info.get("master_port") in followers:
                node.text("CLUSTER", "REPLICATE", self._ids[primary])

    def _whole(self):
        for shard in self._shards:
            self._unchain(shard)
        views = [node.text("CLUSTER", "NODES") for node in self.nodes]
        return (
            all(view.count(b"slave") == len(self.nodes) - 3 and b"fail" not in view for view in views)
            and all(b"cluster_state:ok" in node.text("CLUSTER", "INFO") for node in self.nodes)
            and all(any(node.replicas() == len(shard) - 1 for node in shard) for shard in self._shards)
        )

    def cut_off(self, primary, with_it):
        super().cut_off(primary, with_it)
        for node in self.nodes:  # a message on the bus has its sender's id from byte 40
            node.bus.black_hole(anyone if node is primary else lambda opening: opening[40:80] == self._ids[primary])

    def add_replica(self):
        """One more, for the namespace's shard."""
        primary, node = self.primary(), self._add(*self.SETTINGS)
        self._ids[node] = node.text("CLUSTER", "MYID")
        for other in self.nodes[:-1]:
            node.text("CLUSTER", "MEET", "127.0.0.1", other.port, other.bus.port)
        eventually(lambda: node.text("CLUSTER", "REPLICATE", self._ids[primary]), "nodes to meet")
        self.shard.append(node)
        self.heal()
        return node

    def migrate(self, step_time):
        """Moves the namespace's slot to the other shard, a key at a time."""
        source = self.primary()
        self.shard, self._other_shard = self._other_shard, self.shard
        target, login = self.primary(), ("AUTH2", "admin", PASSWORDS["admin"])
        target.text("CLUSTER", "SETSLOT", self.slot, "IMPORTING", self._ids[source])
        source.text("CLUSTER", "SETSLOT", self.slot, "MIGRATING", self._ids[target])
        for key in source.text("CLUSTER", "GETKEYSINSLOT", self.slot, 100):
            time.sleep(step_time)
            source.text("MIGRATE", "127.0.0.1", target.server.port, "", 0, 30000, *login, "KEYS", key)
        time.sleep(step_time)
        for node in (target, source, self.nodes[-1]):
            node.text("CLUSTER", "SETSLOT", self.slot, "NODE", self._ids[target])


class SentinelPair(Sentinel):
    REPLICAS = 1


class ClusterPairs(Cluster):
    REPLICAS = 1


class MovingAddress(Topology):
    """A primary and a replica behind one address, which the test moves. Old connections stay where they are."""

    REPLICAS = 1

    def _build(self):
        first = self._current = self._add()
        self.shard = [first, self._add(f"replicaof 127.0.0.1 {first.port}")]
        self._address = self._stack.enter_context(Proxy(first.port))
        self.url = f"redis://{LOGIN}@127.0.0.1:{self._address.port}/0"
        self.heal()

    def promoted(self, old):
        self._current = next(node for node in self.shard if node is not old)
        self._current.text("REPLICAOF", "NO", "ONE")
        self._address.target = self._current.port
        return self._current

    def _whole(self):
        for node in self.shard:
            follows = None if node is self._current else self._current.port
            if node.admin.info("replication").get("master_port") != follows:
                node.text("REPLICAOF", *(("127.0.0.1", follows) if follows else ("NO", "ONE")))
        return self._current.replicas() == 1
