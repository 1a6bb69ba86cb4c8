"""Leading or following the migration of a namespace that an earlier release wrote. lua/migrations does the work."""

import logging
import time
from typing import Any

from coord import checks
from coord.checks import text
from coord.protocol import ops
from coord.protocol.replies import unpack
from coord.session import batches
from coord.session.batches import NO_LEASE
from coord.session.lease import Lease, clock
from coord.session.steps import Op
from coord.session.wording import printable
from coord.transport import resume
from coord.transport.fault import Fault
from coord.transport.primary import Primary
from coord.transport.wire import Wire

LOOK_AGAIN = 0.1
REPORT = 10.0  # seconds between lines in the log

log = logging.getLogger("coord")


def _old_clients(waiting: Any) -> str:
    names = dict.fromkeys(f"pid {process.pid} on {printable(text(process.host))}" for process in waiting.processes)
    others = waiting.leases - len(waiting.processes)
    return (
        f"the namespace cannot be migrated while an earlier release of coord uses it: {', '.join(names)}"
        + (f", and {others:,} more" if others else "")
        + "; stop them, and if one was killed, wait for its lease to run out"
    )


class Migration:
    def __init__(self, primary: Primary, lease: Lease) -> None:
        self._primary, self._lease = primary, lease
        self._steps = 0
        self._reported: dict[str, float] = {}  # when each kind of line was last logged

    def step(self, wire: Wire) -> bool:
        """True once the namespace has this release's format. Raises `Fault` while old clients are in the way."""
        primary, (pause, _) = self._primary, self._primary.pause(self._lease.term)
        # In a cluster, the slot may have moved here since the operator spoke, with clients that are alive.
        resumed = not primary.endpoint.is_cluster and resume.is_marked(wire, primary.facts.history)
        step = Op(*ops.migrate(self._steps, checks.micros(pause), resumed))
        reply = unpack(primary.engine.run(wire, batches.pack(self._lease, NO_LEASE, [step]))[0])[2]
        if reply.done:
            log.info("the namespace has been migrated")
            return True
        self._steps = reply.steps
        if reply.waiting and reply.waiting.processes:
            why = _old_clients(reply.waiting)
            self._report(logging.WARNING, "%s", why)
            raise Fault(why)
        if reply.waiting:
            self._report(
                logging.WARNING,
                "Redis has just started, restarted or failed over, and may not know of clients of an earlier release, "
                "so the migration waits %.1f s; if none is alive, `coord resume` ends the wait",
                reply.waiting.left / 1e6,
            )
        else:
            self._report(logging.INFO, "migrating the namespace from an earlier release: %d jobs so far", reply.jobs)
        if reply.waiting or not reply.led:
            time.sleep(LOOK_AGAIN)
        return False

    def _report(self, level: int, line: str, value: object) -> None:
        if clock() >= self._reported.get(line, -REPORT) + REPORT:
            self._reported[line] = clock()
            log.log(level, line, value)
