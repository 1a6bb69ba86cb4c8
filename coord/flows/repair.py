"""Checking what a namespace stores, and having it rebuilt."""

from dataclasses import dataclass

from coord.errors import Unsuitable
from coord.protocol import ops, queries
from coord.session.batches import BATCH
from coord.session.steps import Flow, Op, ask

MOST_PROBLEMS = 20


@dataclass(frozen=True)
class Verdict:
    problems: tuple[str, ...]
    partial: bool  # without HSCAN, a record that no list names is not found


@dataclass(frozen=True)
class Repairs:
    """All but the count are of the last one, or of a recent one that lost something."""

    count: int
    age: float
    cause: str
    lost: tuple[str, ...]


def _words(sentence: bytes) -> str:
    """It may quote what was garbled."""
    return sentence.decode(errors="backslashreplace")


def check() -> Flow[Verdict]:
    """The namespace stays in use meanwhile."""
    problems: dict[str, None] = {}
    cursor, partial = b"", False
    while len(problems) < MOST_PROBLEMS:
        op = Op(*queries.check(cursor))
        op.cost = BATCH
        step = yield from ask(op)
        problems |= dict.fromkeys(map(_words, step.problems))
        cursor, partial = step.cursor, partial or step.partial
        if step.cursor is False:
            break
    return Verdict(tuple(problems), partial)


def history() -> Flow[Repairs]:
    last = yield from ask(Op(*queries.last_repair()))
    return Repairs(last.count, last.age / 1e6, _words(last.cause), tuple(map(_words, last.lost)))


def begin_rebuild() -> Flow[None]:
    """Later calls wait until it is over."""
    if refusal := (yield from ask(Op(*ops.rebuild()))):
        raise Unsuitable(_words(refusal))
