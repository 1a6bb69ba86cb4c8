"""What is said about a rate apart from asking for it: a grant's true cost, a pause, and an operator's limit."""

import logging
from collections.abc import Sequence

from coord import checks, resources
from coord.checks import Duration
from coord.protocol import ops
from coord.resources import Need
from coord.session.session import Session
from coord.session.spending import Pause
from coord.session.steps import DurableOp, Flow, ask

log = logging.getLogger("coord")


def stored_name(rate: str) -> bytes:
    return b"r" + checks.name(rate, "a rate's name")


def to_settle(needs: Sequence[Need], settled: set[bytes], rate: str, cost: int, whose: str) -> list[Need]:
    """All the periods of a rate among the needs, which counts as `settled` from now on. Under a mutex."""
    name = stored_name(rate)
    checks.count(cost, f"the cost for rate {rate!r}", 0)
    if name in settled:
        raise ValueError(f"rate {rate!r} of this {whose} has been settled already")
    if not (periods := [need for need in needs if need.name == name]):
        others = ", ".join(dict.fromkeys(resources.describe(need.name) for need in needs if need.period))
        raise ValueError(f"this {whose} has no rate {rate!r}" + (f"; it has {others}" if others else ""))
    settled.add(name)
    return periods


def pause(session: Session, rate: str, duration: Duration) -> Flow[float]:
    op = Pause(session.holdings.spending, stored_name(rate), checks.micros(checks.seconds(duration, "the duration")))
    return float((yield from ask(op)).left / 1e6)


def resume(session: Session, rate: str) -> Flow[None]:
    name = stored_name(rate)
    with session.mutex:
        session.holdings.spending.resume(name)
    yield from ask(DurableOp(*ops.resume_rate(name)))


def set_rate(rate: str, limit: int | None, per: Duration | None) -> Flow[None]:
    name, period = stored_name(rate), per is not None and resources.period(per)
    stored = -1 if limit is None else checks.count(limit, "limit", 0)
    if others := (yield from ask(DurableOp(*ops.set_limit(name, stored, period)))):
        log.warning(
            "the limit on rate %r applies to requests that state per=%g, and those now in use state %s",
            rate,
            period / 1e6,
            ", ".join(f"per={other / 1e6:g}" for other in sorted(others)),
        )
