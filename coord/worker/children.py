"""Reusable child processes, for jobs that must be killable or that may kill their process."""

import mmap
import struct
import tempfile
import time
from itertools import count

from coord import resources
from coord.flows.running import Run
from coord.protocol import ops, verdicts
from coord.protocol.verdicts import Verdict
from coord.session import identity
from coord.session.session import Session
from coord.session.steps import Cleanup
from coord.worker import attempt
from coord.worker.loader import FOLDER, AnyTask
from coord.worker.logs import about, log
from coord.worker.options import Options
from coord.worker.spawn import Spawned

TRUST = struct.Struct("d")
SETTLED = "settled"  # begins a message from a job that comes before its verdict
TIME_TO_EXIT = 5.0  # for the `atexit` handlers of a child that is retired


def _await_verdict(child: Spawned, run: Run, timeout: float | None) -> Verdict:
    deadline = time.monotonic() + (timeout or 0)
    while (message := child.channel.receive(timeout and max(deadline - time.monotonic(), 0)))[0] == SETTLED:
        _, spec, token, cost = message
        run.send_cost(resources.unpack(spec), token, cost)
    return tuple(message)


class Children:
    """They read the lease's end from shared memory, so they stop on time even if this process is paused."""

    def __init__(self, options: Options, session: Session, supervisor_socket: int) -> None:
        self._options, self._session, self._supervisor_socket = options, session, supervisor_socket
        self._idle: list[Spawned] = []
        self._numbers = count()
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._file.truncate(TRUST.size)
        self._trust = memoryview(mmap.mmap(self._file.fileno(), TRUST.size)).cast("d")

    def trust_until(self, moment: float) -> None:
        self._trust[0] = moment

    def _take(self) -> tuple[Spawned, bool]:
        with self._session.mutex:
            while self._idle:
                if not (child := self._idle.pop()).has_exited():
                    return child, True
                self._reap(child)
        name = b"%bc%d." % (identity.process, next(self._numbers))
        # They keep this process's exit socket open, which tells the supervisor when the last of them has gone.
        keep_open = [self._file.fileno(), self._supervisor_socket]
        return Spawned("coord.worker.child", self._options, name, keep_open, FOLDER), False

    def _reap(self, child: Spawned) -> int:
        status = child.reap()
        child.exit_socket.close()
        with self._session.mutex:
            self._session.post(Cleanup(*ops.evict(child.id, died=True)))
        return status

    def run(self, task: AnyTask, run: Run) -> Verdict:
        """In a thread, which waits for the child."""
        try:
            child, ready = self._take()
        except OSError as error:
            return attempt.put_off(run, f"no child process could be started: {error}")
        refusal = None if ready else "it died"
        try:
            with self._session.mutex:
                run.interrupt = child.kill
                if run.stop:
                    child.kill()
            if refusal and (refusal := child.channel.receive()):
                raise EOFError
            child.channel.send(run.delivery)
            verdict = _await_verdict(child, run, task.timeout)
            with self._session.mutex:
                run.interrupt = None
                if not run.stop:
                    self._idle.append(child)
                    return verdict
            self._reap(child)
            return verdict
        except TimeoutError:
            attempt.time_out(task, run)
        except EOFError:
            pass
        status = self._reap(child)
        if run.stop:
            return attempt.judge(task, run, None, run.stop)
        if refusal:
            return attempt.put_off(run, f"a child process could not start: {refusal}")
        log.error("its process died with status %d", status, extra=about(run))
        return verdicts.DIED

    def retire(self) -> None:
        """Lets the idle children exit in good order. It blocks."""
        with self._session.mutex:
            idle, self._idle = self._idle, []
        for child in idle:
            child.channel.send(None)
        deadline = time.monotonic() + TIME_TO_EXIT
        for child in idle:
            if not child.wait_gone(deadline - time.monotonic()):
                log.warning("child process %d is killed, as it took over %g s to exit", child.process.pid, TIME_TO_EXIT)
            self._reap(child)
