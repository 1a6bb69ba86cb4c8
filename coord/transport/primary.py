"""The server that a client talks to, and the proof that it is still the primary.

A replica that confirms a write has not been promoted. While a replica is away the endpoint's witness can vouch for
the primary instead, unless `min-replicas-to-write` forbids going on without one. That replica may later be promoted
without knowing every lease, so such a promotion pauses for a whole lease.
"""

import logging
from functools import cached_property

from coord.protocol.script import Keys
from coord.session import lease as leases
from coord.session.batches import Batch
from coord.session.lease import clock
from coord.transport.endpoint import Endpoint
from coord.transport.engine import FCALL, Engine, Wait
from coord.transport.facts import Facts
from coord.transport.fault import Fault, Stale
from coord.transport.login import Address
from coord.transport.requirements import Abilities, check_commands, check_server
from coord.transport.wire import Wire

UNCONFIRMED = "no replica confirmed the write"
REPLICA_PATIENCE = 0.8  # a call meets it twice before the witness is asked
RETURN_PATIENCE = 0.25  # for a replica that was away at the last renewal
REFRESH = 60.0

log = logging.getLogger("coord")


class Primary:
    def __init__(self, endpoint: Endpoint, keys: Keys, term: float, patience: float) -> None:
        self.endpoint, self.keys = endpoint, keys
        self.timeout = max(min(patience / 2, 3.0), 0.05)
        self.beat_timeout = min(self.timeout, term / 3)  # leaves time for another try within the lease
        self.longest_pause = min(term / 10, patience / 4, 0.5)
        self.address: Address | None = None
        self.facts, self.abilities = Facts(), Abilities()
        self.wait: Wait = None  # for a call that must be durable
        self._replicas = 0  # the most that it has had: one that is cut off looks like one that is gone
        self._alone = False
        self._refresh_due = self._settled = 0.0

    @cached_property
    def engine(self) -> Engine:
        return Engine(self.keys)

    def find(self) -> Wire:
        """Connects to whichever server is the primary now, and checks it."""
        address = self.endpoint.locate(self.keys.all[0], self.beat_timeout)
        wire = self.endpoint.connect(address, self.beat_timeout)
        try:
            facts = Facts.read(wire)
            check_server(facts, self.endpoint.is_cluster)
            self.abilities = check_commands(wire, self.keys)
            self.endpoint.refresh(wire, address, self.keys.all[0])
        except BaseException:
            wire.close()
            raise
        if facts.history != self.facts.history:
            self._replicas, self._alone = 0, False
        self.engine.use(FCALL)  # a server that was full may have room for the library by now
        self.address, self._refresh_due = address, clock() + REFRESH
        self._settled = clock() + self.endpoint.settling - facts.uptime
        self._learn(facts)
        return wire

    def connect(self, timeout: float | None = None) -> Wire:
        """Another connection to the server that was found."""
        return self.endpoint.connect(self.address, timeout or self.timeout)

    def look_again(self, wire: Wire) -> None:
        """Follows the replicas and the cluster, and sees a change of history even where the engine cannot."""
        facts = Facts.read(wire, "replication" if self.abilities.info_in_scripts else "default")
        facts |= {name: self.facts[name] for name in ("run_id", "aof_enabled") if name in self.facts.keys() - facts}
        if facts.history != self.facts.history:
            raise Stale("the history of this server has changed")
        if facts.peers != self.facts.peers or clock() >= self._refresh_due:
            self.endpoint.refresh(wire, self.address, self.keys.all[0])
            self._refresh_due = clock() + REFRESH
        self._learn(facts)

    def _learn(self, facts: Facts) -> None:
        self.facts, self._replicas = facts, max(self._replicas, facts.replicas)
        self.wait = self._wait_for(1) if self._replicas and not self._alone else None

    def _wait_for(self, replicas: int) -> Wait:
        seconds = self.beat_timeout * 0.75
        if not self.facts.requires_replica:
            seconds = min(seconds / 2, RETURN_PATIENCE if self._alone else REPLICA_PATIENCE)
        return (replicas, max(round(seconds * 1000), 1)) if self.abilities.wait else None

    def run_renewal(self, wire: Wire, payload: bytes) -> bytes:
        """Raises `Fault` unless no other server can have been the primary when the call was sent."""
        needed = min(self._replicas, 1) if self.facts.requires_replica else self._replicas
        wait = self._wait_for(needed) if 0 < needed <= self.facts.replicas else None
        reply, confirmed = self.engine.run(wire, payload, wait=wait)
        if wait and confirmed:
            self._set_alone(False)
        elif needed or self.endpoint.has_quorum or self.facts.has_had_replicas:
            self.vouch()
            self._set_alone(self.facts.replicas == 0 or (self._replicas == 1 and wait is not None))
        return reply

    def is_settling(self) -> bool:
        """A primary that restarts during a failover gets a replica back, until that too is moved to the new one."""
        return clock() < self._settled

    def run_durable(self, wire: Wire, batch: Batch) -> bytes:
        if self.is_settling():
            raise Fault("the primary has just started, and may be about to be replaced")
        reply, confirmed = self.engine.run(wire, batch.payload, batch.grows, self.wait, batch.transfers)
        if not confirmed:
            self.vouch()
            self._set_alone(True)
        return reply

    def vouch(self) -> None:
        """Raises `Fault` unless the witness stands in for a replica."""
        if self.facts.requires_replica and self.abilities.wait:
            raise Fault(UNCONFIRMED)
        vouched = self.endpoint.vouches(self.address, self.facts.run, self.keys.all[0], self.beat_timeout)
        if vouched is None and self._replicas and self.abilities.wait:
            raise Fault(f"{UNCONFIRMED}, and the cluster has no other primary to vouch for this one")
        if vouched is False:
            raise Fault(f"neither a replica nor {self.endpoint.witness} confirmed that this is the primary")

    def _set_alone(self, alone: bool) -> None:
        if self._replicas and alone != self._alone:
            self._alone = alone
            self._learn(self.facts)
            if alone:
                log.warning("no replica of %s answers, so a failover now could lose the latest jobs", self.endpoint)
            else:
                log.info("a replica of %s answers again", self.endpoint)

    def pause(self, term: float) -> tuple[float, float | None]:
        """How long a pause must last after the server's start, and how much longer if it counts from now instead."""
        facts = self.facts
        replica_may_have_lagged = not (facts.requires_replica and self.abilities.wait)
        from_now = replica_may_have_lagged and facts.was_promoted
        return max(term, leases.SHORTEST_PAUSE), self.endpoint.lag() if from_now else None
