"""An operator's limits on one rate, as `coord rate`, `coord limit` and `coord apply` show and change them."""

from typing import TypedDict

import coord
from coord.cli._common import report
from coord.flows import snapshot
from coord.flows.snapshot import PeriodInfo, ResourceInfo
from coord.session.wording import span


class Limit(TypedDict):
    limit: int
    per: float | None  # None for every period


def in_order(limits: dict[float | None, int]) -> list[Limit]:
    return [{"limit": limits[per], "per": per} for per in sorted(limits, key=lambda per: per or 0)]


def in_force(client: coord.Client) -> dict[str, list[Limit]]:
    found: dict[str, dict[float | None, int]] = {}
    for (name, per), limit in client._driver.run(snapshot.read_rate_limits()).items():
        found.setdefault(name, {})[per] = limit
    return {name: in_order(limits) for name, limits in found.items()}


def replace(client: coord.Client, name: str, old: list[Limit] | None, new: list[Limit] | None) -> None:
    before, after = ({each["per"]: each["limit"] for each in side or ()} for side in (old, new))
    if before.pop(None, None) != (for_all := after.pop(None, None)):
        client.set_rate(name, for_all)
        before = {}  # that has replaced them
    for per in after | before:
        if before.get(per) != after.get(per):
            client.set_rate(name, after.get(per), per)


def words(limits: list[Limit]) -> str:
    return " and ".join(
        f"{each['limit']:,} {f'per {each["per"]:g} s' if each['per'] else 'in each period'}" for each in limits
    )


def read(client: coord.Client, name: str) -> ResourceInfo:
    return client._driver.run(snapshot.read_named(client._driver.session, name, "rate", 0))[0]


def _use(period: PeriodInfo) -> str:
    return f"{period.used:,} of {period.limit or 0:,} used per {period.per:g} s"


def show(client: coord.Client, name: str, as_json: bool) -> None:
    info, limits = read(client, name), in_force(client).get(name)
    rule = f"an operator's limit of {words(limits)}" if limits else "each request states its limit"
    paused = f", paused for another {span(info.paused_for)}" if info.paused_for else ""
    use = ", ".join(map(_use, info.periods)) or "0 used"
    report(as_json, info, f"Rate {name!r}: {rule}{paused}; {use}, {info.waiting + info.set_aside:,} waiting.")
