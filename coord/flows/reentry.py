"""An owner that asks for a lock which it, or its job, holds already."""

from collections.abc import Sequence

from coord import resources
from coord.errors import Deadlock
from coord.flows.hold import BaseHold
from coord.resources import EXCLUSIVE, Need
from coord.session import owner as owners
from coord.session.ticket import HELD


def enter_again(hold: BaseHold, needs: Sequence[Need], reentrant: bool) -> Sequence[Need]:
    """Rests the hold on the owner's tickets that cover some of the needs, and returns the other needs."""
    session, job = hold._session, owners.job_ticket()
    hold._owner = owner = owners.current()
    of_job = {need.name for need in job.needs if not need.stage} if job and job.session.realm == session.realm else ()
    remaining, entered = [], {}
    for need in needs:
        outer = job if need.name in of_job else owner.locks.get((session, need.name))
        if outer is None or outer.state != HELD or outer.lost():
            remaining.append(need)
            continue
        what = resources.describe(need.name)
        if need.weight == EXCLUSIVE and need not in outer.needs:
            raise Deadlock(f"this owner holds {what} shared, so it can never have it alone; leave that block first")
        if not reentrant:
            who = "this job" if outer is job else "this owner"
            raise Deadlock(f"{who} already holds {what}; pass reentrant=True to enter again")
        entered[outer.id] = outer
    with session.mutex:
        for outer in entered.values():
            outer.users = outer.users or {0}
            hold._tickets = hold._entered = (*hold._entered, outer)
            outer.users.add(id(hold))
    return remaining
