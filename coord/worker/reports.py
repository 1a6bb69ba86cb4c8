"""Telling the engine what became of the jobs that have stopped."""

from typing import Any

from coord import checks, codec
from coord.errors import EngineError
from coord.flows import bodies
from coord.flows.running import Run
from coord.protocol import ops, verdicts
from coord.protocol.verdicts import Verdict
from coord.session.lease import clock
from coord.session.session import Session
from coord.session.steps import Cleanup, Flow, Op
from coord.tasks.task import KEEP_FAILED
from coord.worker.logs import about, log

MAX_REPORTS, MAX_BYTES = 128, 4 * 2**20
SPEC_WEIGHT = 256  # giving back what a job holds takes far longer than storing as many bytes
TRIES, PAUSE = 3, 1.0  # for a report that fails in the engine by itself
STEPS = ("call", "join", "otherwise")

type Stopped = tuple[Run, Verdict, int]  # with the bytes that it adds to a call


def _size(kind: bytes, first: Any = b"", *_: object) -> int:
    """Of a verdict."""
    if kind == b"continued":
        return len(first.get("last") or b"") + sum(len(ops.Order(*first[it]).body) for it in STEPS if it in first)
    return len(first)


class Reports:
    """Those that have yet to be sent."""

    def __init__(self, session: Session, runs: dict[int, Run]) -> None:
        self.session, self.runs = session, runs
        self.waiting: list[Stopped] = []
        self.inline: set[Run] = set()  # a full server refused their large results, and takes them inside a call
        self.refused: dict[Run, tuple[Verdict, int]] = {}  # their calls failed in the engine; with the tries since
        self._next_try = 0.0

    def __bool__(self) -> bool:
        return bool(self.waiting)

    def add(self, run: Run, verdict: Verdict) -> None:
        self.waiting.append((run, verdict, _size(*verdict)))

    def take(self) -> list[Stopped]:
        """One call's worth."""
        with self.session.mutex:
            count = total = 0
            for run, _, size in self.waiting:
                count, total = count + 1, total + size + SPEC_WEIGHT * len(run.delivery.spec)
                if count == MAX_REPORTS or total > MAX_BYTES:
                    break
            taken, self.waiting = self.waiting[:count], self.waiting[count:]
        return taken

    def send_refused(self) -> Flow[None]:
        """Each goes in a call of its own, so that one that always fails holds up neither the others nor a claim."""
        if clock() < self._next_try:
            return
        for run, (verdict, tries) in list(self.refused.items()):
            del self.refused[run]
            if error := (yield from self._send_alone(run, verdict)):
                log.error("its end could not be recorded: %s", error, extra=about(run))
                if tries + 1 >= TRIES:
                    yield from self._fail(run, verdict, error)
                if run in self.refused:
                    self.refused[run], self._next_try = (verdict, tries + 1), clock() + PAUSE

    def _send_alone(self, run: Run, verdict: Verdict) -> Flow[Exception | None]:
        report = Report(self, [(run, verdict, _size(*verdict))])
        try:
            yield from report.prepare()
            yield report
        finally:
            report.end()
        return report.error

    def _fail(self, run: Run, verdict: Verdict, error: Exception) -> Flow[None]:
        """Or the job would keep its slot and keys for as long as this worker lives."""
        if self.refused.pop(run, None) is None:
            return
        outcome = codec.encode([f"it ran, but its end could not be recorded: {error}", ""], "the error")
        if (yield from self._send_alone(run, verdicts.failed(outcome, checks.micros(KEEP_FAILED)))):
            return
        if verdicts.kind(verdict) == b"continued" and (stage := verdict[1].get("stage")):
            with self.session.mutex:
                self.session.post(Cleanup(*ops.close_stage(stage)))


class Report(Op):
    _is_in = False

    def __init__(self, reports: Reports, stopped: list[Stopped]) -> None:
        self._reports, self._stopped, self.cost = reports, stopped, len(stopped)
        self.uploads: list[bodies.Upload] = []
        self.args = ops.report(
            [
                (run.delivery.id, run.delivery.token, *(verdict if size <= bodies.LARGE else self._apart(run, verdict)))
                for run, verdict, size in stopped
            ]
        )

    def _apart(self, run: Run, verdict: Verdict) -> Verdict:
        """A large result is uploaded first."""
        if verdicts.kind(verdict) != b"done" or run in self._reports.inline:
            return verdict
        _, result, keep, summary = verdict
        self.uploads.append(upload := bodies.Upload(result))
        return verdicts.done(upload.reference, keep, summary)

    def prepare(self) -> Flow[None]:
        return bodies.send_all(self._reports.session, self.uploads)

    def take_reply(self, reply: Any) -> None:
        """It has the tokens of those whose large results are missing."""
        runs, inline = self._reports.runs, self._reports.inline
        for run, _, _ in self._stopped:
            if reply and run.delivery.token in reply:
                inline.add(run)
            else:
                runs.pop(run.delivery.token, None)
                inline.discard(run)
        self._is_in = not reply

    def end(self) -> None:
        """Whatever the engine has not taken in waits again."""
        reports = self._reports
        if not self._is_in:
            with reports.session.mutex:
                left = [it for it in self._stopped if it[0].delivery.token in reports.runs]
                if isinstance(self.error, EngineError):
                    reports.refused |= {run: (verdict, 0) for run, verdict, _ in left}
                else:
                    reports.waiting[:0] = left
        if self.uploads:
            bodies.close_stages(reports.session, self.uploads)
