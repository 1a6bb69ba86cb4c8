"""Checking what a namespace stores, and having it rebuilt."""

from dataclasses import dataclass

from coord.protocol import queries
from coord.session.batches import BATCH
from coord.session.steps import Flow, Op, ask

MOST_PROBLEMS = 20


@dataclass(frozen=True)
class Verdict:
    problems: tuple[str, ...]
    partial: bool  # without HSCAN, a record that no list names is not found


def check() -> Flow[Verdict]:
    """The namespace stays in use meanwhile."""
    problems: dict[str, None] = {}
    cursor, partial = b"", False
    while cursor is not False and len(problems) < MOST_PROBLEMS:
        op = Op(*queries.check(cursor))
        op.cost = BATCH
        step = yield from ask(op)
        problems |= dict.fromkeys(problem.decode(errors="replace") for problem in step.problems)
        cursor, partial = step.cursor, partial or step.partial
    return Verdict(tuple(problems), partial)
