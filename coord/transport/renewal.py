"""The calls that open, renew and close a lease, on a connection of their own. The heartbeat decides when."""

import logging
import os
import socket
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from coord import checks
from coord.errors import Unsuitable
from coord.protocol import script
from coord.session import batches
from coord.session.alarms import Alarms
from coord.session.batches import NO_LEASE, UPKEEP
from coord.session.lease import Lease, clock
from coord.session.steps import Op
from coord.transport.engine import check_server
from coord.transport.fault import Fault
from coord.transport.inbox import Inbox
from coord.transport.wire import Wire, connecting

if TYPE_CHECKING:
    from coord.transport.link import Link

log = logging.getLogger("coord")


class Renewal:
    def __init__(self, link: Link, alarms: Alarms) -> None:
        self._link, self._session, self._alarms = link, link.session, alarms
        self.wire: Wire | None = None
        self._attempted: Lease | None = None
        self._generation = self._probe = 0

    def hear(self, wire: Wire) -> None:
        with self._session.mutex:
            for message in wire.messages():
                self._session.hear(batches.unpack(message))

    def _connect(self) -> Wire:
        link = self._link
        self.disconnect()
        with self._session.mutex:
            if "heartbeat" not in self._session.troubles:
                self._session.trouble("heartbeat", clock(), f"{link.endpoint} does not answer")
        with connecting():
            link.address = link.endpoint.locate(link.keys.all[0], link.beat_timeout)
        self.wire = link.connect(link.beat_timeout)
        check_server(self.wire, link.endpoint.is_cluster)
        return self.wire

    def disconnect(self) -> None:
        if self.wire:
            self.wire.close()
        self.wire = None

    @contextmanager
    def _new_inbox(self, lease: Lease) -> Iterator[Inbox]:
        """It is closed at the end of the block unless it has been installed."""
        link = self._link
        inbox = Inbox(self._session, lease, link.connect(link.beat_timeout))
        try:
            inbox.wire.subscribe(link.keys.inbox(lease.id))
            yield inbox
        finally:
            if link.inbox is not inbox:
                inbox.close()

    def _install(self, inbox: Inbox) -> None:
        """Under the mutex, once its lease is the session's: a message that is read before that is dropped."""
        link = self._link
        if link.inbox:
            link.inbox.close()
        link.inbox, self._session.probe_heard = inbox, self._probe

    def _call(self, lease: Lease, sequence: int, ops: list[Op]) -> list[Any]:
        assert self.wire is not None
        reply: list[Any] = batches.unpack(self._link.engine.run(self.wire, batches.pack(lease, sequence, ops)))
        return reply

    def _beat(self, lease: Lease, probe: int) -> tuple[float, list[Any]]:
        sent = clock()
        reply = self._call(lease, UPKEEP, [Op(b"lease", b"beat", probe)])
        lease.replicated |= reply[2][1]
        return sent, reply

    def _take_in(self, lease: Lease, sent: float, reply: list[Any]) -> None:
        """Under the mutex, once a replica has confirmed the beat."""
        now, _, paused, job_timer, revoked = reply[2]
        self._alarms.clear_until(now)
        self._session.renewed(lease, sent, now, revoked)
        if self._session.lease is lease:
            self._session.apply([], reply)
            self._link.beat_at(job_timer)
            if paused > now:
                self._link.beat_at(paused)

    def renew(self, lease: Lease) -> None:
        session, link = self._session, self._link
        reconnect, regular = self.wire is None, clock() >= lease.beat_due
        wire = self.wire or self._connect()
        if not wire.subscribed:
            wire.subscribe(link.keys.bell(lease.id), link.keys.everyone)
        with session.mutex:
            assert link.inbox is not None
            if regular:
                link.inbox.drain()
            silent = session.probe_heard != self._probe or not link.inbox.wire.subscribed
            deaf = reconnect or link.inbox.broken or (regular and silent)
            if reconnect:
                link.sender.discard_wire()
        if deaf:
            with self._new_inbox(lease) as inbox, session.mutex:
                self._install(inbox)
        probe = regular and session.listening()
        self._probe += probe
        beat_due = lease.beat_due
        sent, reply = self._beat(lease, self._probe * probe)
        if lease.replicated:
            link.engine.confirm(wire)
        with session.mutex:
            self._take_in(lease, sent, reply)
            if not regular:
                lease.beat_due = beat_due  # or frequent alarms would keep the inbox from being tested
            if deaf and session.lease is lease:
                session.catch_up(ask_again=True)
            elif regular and session.employer:
                session.employer.catch_up()
        self.hear(wire)

    def open(self) -> None:
        """Opens a new lease, and replaces what Redis has for this client with what the client has."""
        session, link = self._session, self._link
        wire = self._connect()
        self._generation += 1
        lease = Lease(session.id, self._generation, session.term)
        wire.subscribe(link.keys.bell(lease.id), link.keys.everyone)
        with self._new_inbox(lease) as inbox:
            self._check_in(wire, lease, inbox)

    def _check_in(self, wire: Wire, lease: Lease, inbox: Inbox) -> None:
        session, link = self._session, self._link
        fresh = wire.command(b"SCRIPT", b"EXISTS", script.named(script.FRESH_MARK).sha) == [1]
        self._attempted, survivor = lease, session.latest.beat_due > 0
        about = checks.micros(session.term), socket.gethostname(), os.getpid(), survivor, wire.is_local(), fresh
        opened = self._call(lease, NO_LEASE, [Op(b"lease", b"open", *about)])[2]
        if opened == b"format":
            raise Unsuitable("the namespace was written by a newer coord; upgrade this one, or use another namespace")
        heir, horizon = opened
        with session.mutex:
            if not heir:
                session.lose_all("Redis no longer knows its lease")
            session.expire()
            trusted_until = session.trusted_until
            ops = deque(session.holdings.check_in(horizon if heir else None))
            ops.extend(session.employer.check_in() if session.employer else ())
        replies = []
        while batch := batches.take(ops):
            replies.append((batch, self._call(lease, UPKEEP, batch)))
        while not replies or replies[-1][0] or not replies[-1][1][2]:
            replies.append(([], self._call(lease, UPKEEP, [Op(b"lease", b"ready")])))
        sent, reply = self._beat(lease, 0)
        if lease.replicated:
            link.engine.confirm(wire)
        with session.mutex:
            session.expire()
            if session.trusted_until != trusted_until:
                return  # what was restored has been lost since, and only another lease sweeps it
            session.lease = session.latest = lease
            self._install(inbox)
            link.sender.discard_wire()
            self._take_in(lease, sent, reply)
            for batch, earlier in replies:
                session.apply(batch, earlier)
            session.catch_up(ask_again=False)
        link.send_soon()
        self.hear(wire)
        if paused := reply[2][2]:
            log.warning(
                "Redis has just started, restarted or failed over, so grants pause %s: "
                "it may not know of holds that are still in use",
                f"for {left:.1f} s" if (left := (paused - reply[2][0]) / 1e6) > 0 else "until its clients check in",
            )

    def close(self) -> None:
        """If this fails, the lease runs out by itself."""
        for _ in range(2 if self.wire else 1):
            try:
                if self._attempted and (self.wire or self._connect()):
                    while not self._call(self._attempted, NO_LEASE, [Op(b"lease", b"close")])[2]:
                        pass
                return
            except Fault, Unsuitable:
                self.disconnect()
