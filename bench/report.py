"""The results as Markdown tables, and their place in the page."""

import re
from collections import defaultdict
from collections.abc import Iterable

from bench.results import BUSY, LATE, UNITS, Figure, Outcome, Results, floor_key
from bench.session import other
from bench.settings import TITLES

HELD_BACK = "†"


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}" if abs(value) >= 1 else f"{value:.2f}"


def show(figure: Figure, unit: str = "") -> str:
    spread = f"±{figure.spread:.0%}" if len(figure.samples) > 1 else ""
    return " ".join(filter(None, (number(figure.value), unit, spread, HELD_BACK * figure.held_back)))


def table(lines: list[dict[str, str]]) -> str:
    """Leaves out the columns that are empty."""
    if not lines:
        return ""
    columns = [column for column in lines[0] if any(line[column] for line in lines)]
    cells = [columns, *([line[column] for column in columns] for line in lines)]
    head, *body = (f"| {' | '.join(each)} |" for each in cells)
    return "\n".join([head, "|---" * len(columns) + "|", *body])


def _verdict(outcome: Outcome) -> str:
    if not (target := outcome.target):
        return ""
    sign = "≥" if outcome.row.metric in UNITS else "≤"
    parts = (
        target.times and f"{target.times:g}x",
        target.floor and f"{target.floor:g}% of the floor",
        target.value is not None and f"{sign} {target.value:g} {outcome.row.unit}",
        target.cpu and "no more client CPU",
    )
    word = {True: "met", False: "**missed**", None: "not judged"}[outcome.met]
    doubt = any(figure.held_back for figure in (outcome.ours, *outcome.peers[:1]) if figure)
    return f"{' and '.join(filter(None, parts))}: {word}" + f" {HELD_BACK}" * doubt


def _cpu(figures: Iterable[Figure | None], whose: str) -> str:
    return " / ".join(number(cost) for figure in figures if figure and (cost := figure.median(whose)) is not None)


def _line(outcome: Outcome) -> dict[str, str]:
    row, best = outcome.row, outcome.peers[:1]
    costed = [outcome.ours, *best] if outcome.ours and row.metric in ("rate", "p50") else []
    return {
        "Workload": row.title,
        "coord": show(outcome.ours, row.unit) if outcome.ours else "**failed**",
        "Fastest peer": "".join(f"{peer.contender}: {show(peer)}" for peer in best),
        "Ratio": f"{outcome.times:.2f}x" if outcome.times else "",
        "Of the floor": f"{outcome.of_floor:.0f}%" if outcome.of_floor else "",
        "Target": _verdict(outcome),
        "Client µs": _cpu(costed, "client"),
        "Redis µs": _cpu(costed, "redis"),
    }


def _slower(outcome: Outcome) -> dict[str, str]:
    others = "; ".join(f"{peer.contender} {show(peer)}" for peer in outcome.peers[1:])
    return {
        "Setting": TITLES[outcome.setting],
        "Workload": f"`{outcome.row.name}`, {outcome.row.unit}",
        "Peers": others,
    }


def _proxy(results: Results, setting: str) -> dict[str, str]:
    figures = [figure for key in results.samples if key[0] == setting and (figure := results.figure(key))]
    proxied, trip = [figure for figure in figures if figure.median("proxy busy")], results.figure(floor_key(setting))

    def worst(metric: str, unit: str) -> str:
        figure = max(proxied, key=lambda figure: figure.median(metric), default=None)
        return f"{number(figure.median(metric))} {unit} ({figure.contender})" if figure else ""

    held = sum(figure.held_back for figure in proxied)
    return {
        "Setting": TITLES[setting],
        "A round trip": f"{number(1e6 / trip.value)} µs" if trip else "",
        "The proxy at its busiest": worst("proxy busy", "% of a core"),
        "At its latest": worst("proxy late", "µs"),
        f"Figures over {BUSY}% or {LATE} µs": f"{held} of {len(proxied)}" if proxied else "",
    }


def tables(results: Results, outcomes: list[Outcome]) -> dict[str, str]:
    """By the names of their places in the page."""
    lines = defaultdict(list)
    for outcome in outcomes:
        lines[outcome.row.table or outcome.setting].append(_line(outcome))
    lines["slower"] = [_slower(each) for each in outcomes if each.peers[1:] and each.row.ours == "coord"]
    lines["proxy"] = [_proxy(results, setting) for setting in TITLES if results.figure(floor_key(setting))]
    return {name: table(each) for name, each in lines.items()}


def failures(results: Results) -> str:
    return "\n".join(
        f"- {TITLES[setting]}, {contender}, `{trial}`: {error.strip().splitlines()[-1]}"
        for (setting, trial, contender), error in results.failures.items()
    )


def comparison(results: Results, outcomes: list[Outcome]) -> str:
    """This checkout beside another. A ratio above 1 means that this one is better."""
    lines = []
    for outcome in outcomes:
        row, ours = outcome.row, outcome.ours
        theirs = results.of(row, outcome.setting, other(row))
        pair = [ours, theirs] if ours and theirs and row.metric != "added" else []
        lines.append(
            {
                "Setting": outcome.setting,
                "Row": row.name,
                "This": show(ours, row.unit) if ours else "**failed**",
                "Other": show(theirs, row.unit) if theirs else "**failed**",
                "Ratio": f"{row.gain(ours.value, theirs.value):.2f}x" if pair else "",
                "Client µs": _cpu(pair, "client"),
                "Redis µs": _cpu(pair, "redis"),
            }
        )
    return table(lines)


def splice(page: str, blocks: dict[str, str]) -> str:
    for name, text in blocks.items():
        opening, closing = f"<!-- bench:{name} -->", f"<!-- /bench:{name} -->"
        if not (found := re.search(f"{opening}.*?{closing}", page, re.DOTALL)):
            raise ValueError(f"the page has no {opening}")
        page = f"{page[: found.start()]}{opening}\n{text}\n{closing}{page[found.end() :]}"
    return page
