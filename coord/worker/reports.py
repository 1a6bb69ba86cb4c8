"""Telling the engine what became of the jobs that have stopped."""

from typing import Any

from coord.flows import bodies
from coord.flows.running import Run
from coord.protocol import ops, verdicts
from coord.protocol.verdicts import Verdict
from coord.session.session import Session
from coord.session.steps import Flow, Op

MAX_REPORTS, MAX_BYTES = 128, 4 * 2**20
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

    def __bool__(self) -> bool:
        return bool(self.waiting)

    def add(self, run: Run, verdict: Verdict) -> None:
        self.waiting.append((run, verdict, _size(*verdict)))

    def take(self) -> list[Stopped]:
        """One call's worth."""
        with self.session.mutex:
            count = total = 0
            for _, _, size in self.waiting:
                count, total = count + 1, total + size
                if count == MAX_REPORTS or total > MAX_BYTES:
                    break
            taken, self.waiting = self.waiting[:count], self.waiting[count:]
        return taken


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
                reports.waiting[:0] = [it for it in self._stopped if it[0].delivery.token in reports.runs]
        if self.uploads:
            bodies.close_stages(reports.session, self.uploads)
