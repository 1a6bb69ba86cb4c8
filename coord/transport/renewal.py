"""The calls that open, renew and close a lease, on a connection of their own. The heartbeat decides when."""

import logging
import os
import socket
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from coord import checks
from coord.errors import EngineError, Unsuitable
from coord.protocol import ops
from coord.protocol.replies import unpack
from coord.session import batches
from coord.session.alarms import Alarms
from coord.session.batches import NO_LEASE, UPKEEP
from coord.session.lease import Lease, clock
from coord.session.session import Session
from coord.session.steps import Op
from coord.transport import resume
from coord.transport.fault import Fault, Outdated, Rebuilding, Stale
from coord.transport.inbox import Inbox
from coord.transport.migration import Migration
from coord.transport.primary import Primary
from coord.transport.sender import Sender
from coord.transport.wire import Wire

RESUME_CHECK = 500_000  # microseconds between looks for `coord resume`, during a pause

log = logging.getLogger("coord")


class Renewal:
    def __init__(self, session: Session, primary: Primary, sender: Sender) -> None:
        self._session, self._primary, self._sender, self._keys = session, primary, sender, primary.keys
        self.alarms = Alarms()
        self.wire: Wire | None = None
        self.inbox: Inbox | None = None
        self._attempted: Lease | None = None
        self._migration: Migration | None = None
        self._generation = self._probe = 0
        self._present = self._keys.present(primary.endpoint.database)
        self._paused = False
        self._repaired = 0  # the epoch of the last repair that was logged

    def hear(self, wire: Wire) -> None:
        with self._session.mutex:
            for message in wire.messages():
                self._session.hear(unpack(message))

    def _connect(self) -> Wire:
        self.disconnect()
        with self._session.mutex:
            if "heartbeat" not in self._session.troubles:
                self._session.trouble("heartbeat", clock(), f"{self._primary.endpoint} does not answer")
        self.wire = self._primary.find()
        return self.wire

    def disconnect(self) -> None:
        if self.wire:
            self.wire.close()
        self.wire = None

    @contextmanager
    def _new_inbox(self, lease: Lease) -> Iterator[Inbox]:
        """It is closed at the end of the block unless it has been installed."""
        inbox = Inbox(self._session, lease, self._primary.connect(self._primary.beat_timeout))
        try:
            inbox.wire.subscribe(self._keys.inbox(lease.id), self._present)
            yield inbox
        finally:
            if self.inbox is not inbox:
                inbox.close()

    def _install(self, inbox: Inbox) -> None:
        """Under the mutex, once its lease is the session's: a message that is read before that is dropped."""
        if self.inbox:
            self.inbox.close()
        self.inbox, self._session.probe_heard = inbox, self._probe

    def _call(self, lease: Lease, sequence: int, batch: list[Op]) -> list[Any]:
        assert self.wire is not None
        reply: list[Any] = unpack(self._primary.engine.run(self.wire, batches.pack(lease, sequence, batch))[0])
        return reply

    def _beat(self, wire: Wire, lease: Lease, probe: int, *, renews: bool, resumed: bool) -> tuple[float, list[Any]]:
        """Only a beat that `renews` is confirmed, and adds to the client's trust. The others just run the timers."""
        batch = [Op(*ops.beat(probe))]
        if resumed:  # in a cluster, the slot may have moved here since, with clients that are alive
            batch.insert(0, Op(*ops.resume(not self._primary.endpoint.is_cluster)))
        sent = clock()
        if renews:
            return sent, unpack(self._primary.run_renewal(wire, batches.pack(lease, UPKEEP, batch)))
        return sent, self._call(lease, UPKEEP, batch)

    def _take_in(self, lease: Lease, sent: float, reply: list[Any], *, renews: bool) -> None:
        """Under the mutex."""
        session, beat = self._session, reply[-1]
        now, paused, pause_limit = beat.now, beat.paused, beat.paused_at_most
        self.alarms.clear_until(now)
        session.expire()
        if session.lease is not lease:
            return
        session.revoke(beat.revoked, now)
        if renews:
            session.renewed(lease, sent, now)
        session.apply([], reply)
        session.host.beat_at(beat.next_timer)
        if beat.evicted:
            log.warning("there are too many failed jobs, so the %d oldest were removed", beat.evicted)
        if paused:
            session.pause_ends = lease.local(pause_limit)
            session.host.beat_at(min(now + RESUME_CHECK, paused) if paused > now else now + RESUME_CHECK)
        if paused and not self._paused:
            log.warning(
                "Redis has just started, restarted or failed over, and may not know of holds that are still in use, "
                "so grants pause %s; if no client from before is alive, `coord resume` ends the pause",
                f"for {(paused - now) / 1e6:.1f} s"
                if paused > now
                else f"until its clients check in, for {max(pause_limit - now, 0) / 1e6:.1f} s at most",
            )
        self._paused = bool(paused)

    def renew(self, lease: Lease) -> None:
        session, keys = self._session, self._keys
        reconnect, regular = self.wire is None, clock() >= lease.beat_due
        wire = self.wire or self._connect()
        if regular and not reconnect:
            self._primary.look_again(wire)
        if self._primary.facts.history != lease.history:
            raise Stale("the history of this server has changed")
        if not wire.subscribed:
            wire.subscribe(keys.alarms(lease.id), keys.everyone)
        with session.mutex:
            assert self.inbox is not None
            if regular:
                self.inbox.drain()
            silent = session.probe_heard != self._probe or not self.inbox.wire.subscribed
            deaf = reconnect or self.inbox.broken or (regular and silent)
            if reconnect:
                self._sender.discard_wire()
        if deaf:
            with self._new_inbox(lease) as inbox, session.mutex:
                self._install(inbox)
        probe = regular and session.listening()
        self._probe += probe
        resumed = self._paused and resume.is_marked(wire, lease.history)
        sent, reply = self._beat(wire, lease, self._probe * probe, renews=regular, resumed=resumed)
        with session.mutex:
            self._take_in(lease, sent, reply, renews=regular)
            if deaf and session.lease is lease:
                session.catch_up(ask_again=True)
            elif regular and session.worker:
                session.worker.catch_up()
        self.hear(wire)

    def open(self) -> None:
        """Opens a new lease, and replaces what Redis has for this client with what the client has.

        During a migration it takes one step instead, so that the heartbeat sees each as a success.
        """
        if self._migration:
            if self._migration.step(self.wire or self._connect()):
                self._migration = None
            return
        session, primary = self._session, self._primary
        wire = self._connect()
        if primary.endpoint.has_quorum and not primary.facts.requires_replica:
            primary.vouch()  # first, as a new primary's pause must not begin while the old one is vouched for
        self._generation += 1
        lease = Lease(session.id, self._generation, session.term, primary.facts.history)
        wire.subscribe(self._keys.alarms(lease.id), self._keys.everyone)
        resumed, self._attempted = resume.is_marked(wire, lease.history), lease
        try:
            opened = self._open(lease, resumed)
        except Outdated:
            self._attempted, self._migration = None, Migration(primary, lease)
            return
        if opened == b"late":
            self._attempted = None
            with session.mutex:
                return session.rename()
        if opened.damage and opened.epoch != self._repaired:
            self._repaired, self._paused = opened.epoch, True
            log.warning(
                "the namespace has been repaired (%s); grants pause until its clients have checked in, for a lease at "
                "most, and `coord doctor` lists what was lost",
                opened.damage.decode(errors="backslashreplace"),
            )
        with self._new_inbox(lease) as inbox:  # only now, or it would pass for a client from before a wipe
            self._check_in(wire, lease, inbox, opened, resumed)

    def _open(self, lease: Lease, resumed: bool) -> Any:
        while True:
            try:
                return self._call(lease, NO_LEASE, [self._opening(lease, resumed)])[2]
            except Rebuilding as rebuilding:
                with self._session.mutex:
                    self._session.trouble("heartbeat", clock(), f"{self._primary.endpoint}: {rebuilding}")
                    if self._session.closing or not rebuilding.leads:
                        raise

    def _opening(self, lease: Lease, resumed: bool) -> Op:
        primary, facts = self._primary, self._primary.facts
        pause, extra = primary.pause(lease.term)
        told = f"run_id:{facts.run:0>40} uptime_in_seconds:{facts.uptime} master_replid:{facts.history:0>40}"
        opening = ops.open_lease(
            checks.micros(lease.term),
            socket.gethostname(),
            os.getpid(),
            pause=checks.micros(pause),
            lag=extra is not None and checks.micros(extra),
            resumed=resumed,
            told=False if primary.abilities.info_in_scripts else told,
            channels={"present": self._present, "earlier": self._keys.inbox(self._session.latest.id)},
        )
        return Op(*opening)

    def _check_in(self, wire: Wire, lease: Lease, inbox: Inbox, opened: Any, resumed: bool) -> None:
        session = self._session
        with session.mutex:
            if not opened.heir:
                session.lose_all("Redis no longer knows its lease")
            session.expire()
            trusted_until = session.trusted_until
            pending = deque(session.holdings.check_in(opened.horizon if opened.heir else None))
            pending.extend(session.worker.check_in() if session.worker else ())
        replies = []
        while batch := batches.take(pending):
            replies.append((batch, self._call(lease, UPKEEP, batch)))
        while not replies or replies[-1][0] or not replies[-1][1][2]:
            replies.append(([], self._call(lease, UPKEEP, [Op(*ops.ready())])))
        sent, reply = self._beat(wire, lease, 0, renews=True, resumed=resumed)
        with session.mutex:
            session.expire()
            if session.trusted_until != trusted_until:
                return  # what was restored has been lost since, and only another lease sweeps it
            session.lease = session.latest = lease
            self._install(inbox)
            self._sender.discard_wire()
            self._take_in(lease, sent, reply, renews=True)
            for batch, earlier in replies:
                session.apply(batch, earlier)
            session.catch_up(ask_again=False)
        session.host.send_soon()
        self.hear(wire)

    def close(self) -> None:
        """If this fails, the lease runs out by itself."""
        for _ in range(2 if self.wire else 1):
            try:
                if self._attempted and (self.wire or self._connect()):
                    while not self._call(self._attempted, NO_LEASE, [Op(*ops.close_lease())])[2]:
                        pass
                return
            except Fault, Unsuitable, EngineError:
                self.disconnect()
