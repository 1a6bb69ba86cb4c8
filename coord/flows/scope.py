"""A scope: the holds of one run of a workflow, which end with it."""

from collections.abc import Callable, Collection, Sequence
from typing import Any

from coord import checks, resources
from coord.checks import Duration
from coord.errors import Deadlock
from coord.flows.hold import BaseHold
from coord.resources import EXCLUSIVE, Lock, Need, Semaphore
from coord.session.lease import clock
from coord.session.steps import Flow
from coord.session.ticket import HELD, WAITING, Ticket


class _Overtaken(Exception):
    """Another thread or task of the scope has taken some of what this one waits for."""


class BaseScope[H: BaseHold]:
    _ended = False

    def __init__(self, client: Any) -> None:
        self._client = client
        self._holds: dict[bytes, tuple[Need, H]] = {}
        self._asking: set[H] = set()

    def check(self) -> None:
        """Raises `LeaseLost` if anything that the scope holds was lost. It does no I/O."""
        for _, hold in list(self._holds.values()):
            hold.check()

    def _declared(self) -> Collection[Need]:
        """What it holds from its start to its end."""
        return ()

    def _tickets(self) -> list[Ticket]:
        return [ticket for _, hold in list(self._holds.values()) for ticket in hold._tickets]

    def _taken(self, hold: H) -> None:
        """Called for each new hold."""

    def _missing(self, needs: Sequence[Need]) -> list[Need]:
        if self._ended:
            raise ValueError("this scope has ended")
        declared, missing = {need.name: need for need in self._declared()}, []
        for need in resources.ordered(needs):
            held = self._holds[need.name][0] if need.name in self._holds else declared.get(need.name)
            if held is None:
                missing.append(need)
            elif need.weight == EXCLUSIVE != held.weight:
                raise Deadlock(f"this scope holds {resources.describe(need.name)} shared; release that first")
            elif need.weight > held.weight:
                raise ValueError(
                    f"this scope holds only {held.weight} of {resources.describe(need.name)}; release that first"
                )
            elif need.name in self._holds:
                self._holds[need.name][1].check()
        return missing

    def _take(self, kind: Callable[[Any], H], needs: Sequence[Need], wait: Duration | None) -> Flow[None]:
        driver, started, limit = self._client._driver, clock(), checks.wait(wait, "wait")
        while True:
            hold = kind(driver)
            try:
                with driver.session.mutex:  # so that whoever takes the same next finds this ticket
                    if not (missing := self._missing(needs)):
                        return
                    request = self._client._request(missing, limit and max(started + limit - clock(), 0), None, False)
                    self._asking.add(hold)
                    op = request._ask(hold, True)
                yield from request._await_grant(hold, op, self._tickets)
                with driver.session.mutex:
                    return self._keep(hold, missing)
            except _Overtaken:
                hold._abandon()
            except BaseException:
                hold._abandon()
                raise
            finally:
                self._asking.discard(hold)

    def _keep(self, hold: H, needs: list[Need]) -> None:
        """Under the mutex. Other threads or tasks of the scope may have asked for the same."""
        if self._ended:
            raise ValueError("this scope ended while it waited")
        if any(need.name in self._holds for need in needs):
            raise _Overtaken
        self._holds.update({need.name: (need, hold) for need in needs})
        self._taken(hold)
        for ticket in [ticket for other in list(self._asking) for ticket in other._tickets]:
            if ticket.state != HELD and any(need.name in self._holds for need in ticket.needs):
                if ticket.state == WAITING:
                    hold._session.holdings.withdraw(ticket, _Overtaken())
                ticket.error = _Overtaken()

    def _locked(self, key: str) -> Flow[bool]:
        return bool((yield from self._client.lock(key)._locked()))

    def _find(self, what: str | Lock | Semaphore) -> bytes:
        if isinstance(what, str):
            names = [kind + checks.name(what, "the name") for kind in (b"l", b"s")]
        else:
            names = [need.name for need in resources.needs_of([what])]
        found = [name for name in names if name in self._holds]
        if len(found) == 2:
            raise ValueError(f"this scope holds a lock and a semaphore {what!r}; pass a coord.Lock or coord.Semaphore")
        if found:
            return found[0]
        if any(need.name in names for need in self._declared()):
            raise ValueError(f"{what!r} was declared by the task, so it is held until the job ends")
        raise ValueError(f"this scope does not hold {what!r}")

    def _release(self, whats: Sequence[str | Lock | Semaphore]) -> Flow[None]:
        names = {self._find(what) for what in whats}
        holds = dict.fromkeys(self._holds[name][1] for name in names)
        for hold in holds:
            if any(need.name not in names for need in hold._tickets[0].needs):
                raise ValueError(f"{hold._tickets[0]} were taken together, so release them together")
        yield from self._give_back(holds, failed=False)

    def _end(self, failed: bool, interrupted: bool = False) -> Flow[None]:
        self._ended = True
        yield from self._give_back(dict.fromkeys(hold for _, hold in self._holds.values()), failed, interrupted)

    def _give_back(self, holds: Collection[H], failed: bool, interrupted: bool = False) -> Flow[None]:
        try:
            ops = [op for hold in holds for op in hold._let_go()]
            yield from reversed(ops)  # they travel in order, so only the last has to be waited for
        except BaseException:
            for hold in holds:
                hold._abandon()
            raise
        finally:
            for hold in holds:
                for need in hold._tickets[0].needs:
                    self._holds.pop(need.name, None)
        for hold in holds:
            hold._leave(failed, interrupted)
