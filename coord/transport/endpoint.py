"""Where the primary is, for each kind of deployment, and who can say that it has not been replaced."""

import random
import threading
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import closing
from ipaddress import ip_address
from typing import Any

from redis.crc import key_slot

from coord.errors import Unsuitable
from coord.transport.facts import Facts
from coord.transport.fault import Fault
from coord.transport.login import Address, Login
from coord.transport.wire import Wire

DNS_LAG = 15.0  # how long a name that has moved may still lead a client to the old primary
STRAGGLERS = 0.5  # how long the other nodes are waited for, once one has said where the primary is
LEARNED_SEEDS = 6


def _poll(
    nodes: Sequence[Address], ask: Callable[[Address], Address], timeout: float, stragglers: float
) -> tuple[Address, bool]:
    """Asks all at once, as any may be frozen. Returns an answer, and whether it is the majority's."""
    answers, errors, changed = list[Address](), list[Exception](), threading.Condition()

    def run(node: Address) -> None:
        try:
            answers.append(ask(node))
        except Exception as error:
            errors.append(error)
        with changed:
            changed.notify()

    def majority() -> Address | None:
        return next((answer for answer, votes in Counter(answers[:]).items() if 2 * votes > len(nodes)), None)

    for node in nodes:
        threading.Thread(target=run, args=[node], name="coord-poll", daemon=True).start()
    with changed:
        changed.wait_for(lambda: answers or len(errors) == len(nodes), 2 * timeout)
        changed.wait_for(lambda: majority() or len(answers) + len(errors) == len(nodes), stragglers)
    if not answers:
        raise errors[0] if errors else Fault(f"there was no answer for {timeout:g} s")
    agreed = majority()
    return agreed or random.choice(answers), agreed is not None  # one that is cut off repeats an old answer


class Endpoint:
    """One address, which a provider may move to another server."""

    witness = "its address"
    has_quorum = False  # whether others know of the primary, so that even one with no replica can be doubted
    is_cluster = False
    settling = 0.0  # for how long after a primary's start a failover from before may still replace it

    def __init__(self, login: Login, seeds: Sequence[Address | str], *details: object) -> None:
        self._login, self.database = login, login.database
        self._seeds: list[Any] = list(seeds)
        where = ",".join(seed if isinstance(seed, str) else f"{seed[0]}:{seed[1]}" for seed in seeds)
        self._name = "/".join(str(part) for part in (where, *details) if part)

    def __str__(self) -> str:
        return self._name

    def locate(self, key: bytes, timeout: float) -> Address | None:
        """None if there is only the one address."""
        return None

    def connect(self, address: Address | None, timeout: float) -> Wire:
        return self._login.connect(address or self._seeds[0], timeout)

    def refresh(self, wire: Wire, address: Address | None, key: bytes) -> None:
        """Learns from the primary whom to ask when it is gone."""

    def vouches(self, address: Address | None, run: str, key: bytes, timeout: float) -> bool | None:
        """Whether the server at `address`, with the id `run`, is still the primary. None if nobody could know."""
        with closing(self.connect(None, timeout)) as wire:
            facts = Facts.read(wire)
        return facts.run == run and facts.is_primary

    def lag(self) -> float:
        """How long after a failover it may still vouch for the old primary."""
        try:
            if not isinstance(self._seeds[0], str):
                ip_address(self._seeds[0][0])
        except ValueError:
            return DNS_LAG
        return 0.0


class Sentinels(Endpoint):
    witness = "a majority of the sentinels"
    has_quorum = True
    settling = 5.0  # a cluster's node refuses writes for such a time by itself

    def __init__(self, login: Login, seeds: Sequence[Address], db: object, service: str, own_login: Login) -> None:
        super().__init__(login, seeds, service, db)
        self._service, self._own_login = service, own_login

    def _ask(self, sentinel: Address, timeout: float) -> Address:
        with closing(self._own_login.connect(sentinel, timeout)) as wire:
            try:
                found = wire.command("SENTINEL", "GET-MASTER-ADDR-BY-NAME", self._service)
            except Unsuitable as error:
                if "unknown command" in str(error):
                    raise Unsuitable("this server is not a sentinel; use a URL like redis://host:port") from None
                raise
        if not found:
            raise Unsuitable(f"the sentinel at {sentinel[0]}:{sentinel[1]} has no master {self._service!r}")
        return found[0].decode(), int(found[1])

    def locate(self, key: bytes, timeout: float) -> Address:
        return _poll(self._seeds, lambda node: self._ask(node, timeout), timeout, STRAGGLERS)[0]

    def vouches(self, address: Address | None, run: str, key: bytes, timeout: float) -> bool:
        return _poll(self._seeds, lambda node: self._ask(node, timeout), timeout, timeout) == (address, True)

    def lag(self) -> float:
        return 0.0


class Cluster(Endpoint):
    witness = "a majority of the cluster's other primaries"
    has_quorum = is_cluster = True

    def __init__(self, login: Login, seeds: Sequence[Address], remap: Callable[[Address], Address] | None) -> None:
        super().__init__(login, seeds)
        self._remap = remap or (lambda address: address)
        self._learned: list[Address] = []
        self._primaries: set[Address] = set()

    def _read_map(self, wire: Wire, node: Address, key: bytes) -> tuple[list[Address], set[Address]]:
        """The key's shard, primary first, and every primary."""
        shard, primaries = None, set()
        for first, last, *nodes in wire.command("CLUSTER", "SLOTS"):
            addresses = [self._remap(((one[0] or b"").decode() or node[0], one[1])) for one in nodes]
            primaries.add(addresses[0])
            if first <= key_slot(key) <= last:
                shard = addresses
        if shard is None:
            raise Fault("no node of the cluster serves the namespace's slot")
        return shard, primaries

    def _ask(self, node: Address, key: bytes, timeout: float) -> Address:
        with closing(self.connect(node, timeout)) as wire:
            return self._read_map(wire, node, key)[0][0]

    def locate(self, key: bytes, timeout: float) -> Address:
        nodes = list(dict.fromkeys(self._learned + self._seeds))
        return _poll(nodes, lambda node: self._ask(node, key, timeout), timeout, STRAGGLERS)[0]

    def refresh(self, wire: Wire, address: Address | None, key: bytes) -> None:
        assert address is not None
        shard, self._primaries = self._read_map(wire, address, key)
        others = list(self._primaries - {shard[0]})
        self._learned = [*shard, *random.sample(others, len(others))][:LEARNED_SEEDS]

    def vouches(self, address: Address | None, run: str, key: bytes, timeout: float) -> bool | None:
        if not (others := [node for node in self._primaries if node != address]):
            return None
        return _poll(others, lambda node: self._ask(node, key, timeout), timeout, timeout) == (address, True)

    def lag(self) -> float:
        return 0.0
