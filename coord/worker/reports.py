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

type Stopped = tuple[Run, Verdict]


def _result(verdict: Verdict) -> bytes:
    kind, *rest = verdict
    return rest[0] if kind == b"done" else b""


def _size(verdict: Verdict) -> int:
    if verdicts.kind(verdict) == b"continued":
        plan = verdict[1]
        return len(plan.get("last") or b"") + sum(len(ops.Order(*plan[step]).body) for step in STEPS if step in plan)
    return len(_result(verdict))


class Reports:
    """Those that have yet to be sent."""

    def __init__(self, session: Session, runs: dict[int, Run]) -> None:
        self.session, self.runs = session, runs
        self.waiting: list[Stopped] = []
        self.inline: set[Run] = set()  # a full server refused their large results, and takes them inside a call

    def __bool__(self) -> bool:
        return bool(self.waiting)

    def add(self, run: Run, verdict: Verdict) -> None:
        self.waiting.append((run, verdict))

    def take(self) -> list[Stopped]:
        """One call's worth."""
        with self.session.mutex:
            count = size = 0
            for _, verdict in self.waiting:
                count, size = count + 1, size + _size(verdict)
                if count == MAX_REPORTS or size > MAX_BYTES:
                    break
            taken, self.waiting = self.waiting[:count], self.waiting[count:]
        return taken


class Report(Op):
    def __init__(self, reports: Reports, stopped: list[Stopped]) -> None:
        self._reports, self._stopped, self.cost = reports, stopped, len(stopped)
        self._uploads = {
            run: bodies.Upload(result)
            for run, verdict in stopped
            if len(result := _result(verdict)) > bodies.LARGE and run not in reports.inline
        }
        self.has_large = bool(self._uploads)
        self.args = ops.report([(run.delivery.id, run.delivery.token, *self._sent(run, it)) for run, it in stopped])

    def _sent(self, run: Run, verdict: Verdict) -> Verdict:
        if run not in self._uploads:
            return verdict
        _, _, keep, summary = verdict
        return verdicts.done(self._uploads[run].reference, keep, summary)

    def prepare(self) -> Flow[None]:
        return bodies.send_all(self._reports.session, list(self._uploads.values()))

    def take_reply(self, reply: Any) -> None:
        reports = self._reports
        for run, _ in self._stopped:
            if run.delivery.token in reply:
                reports.inline.add(run)
            else:
                reports.runs.pop(run.delivery.token, None)
                reports.inline.discard(run)

    def end(self) -> None:
        """Whatever the engine has not taken in waits again."""
        reports = self._reports
        with reports.session.mutex:
            reports.waiting[:0] = [it for it in self._stopped if it[0].delivery.token in reports.runs]
        if self._uploads:
            bodies.close_stages(reports.session, list(self._uploads.values()))
