"""Rows, their targets, and the figures that the samples give them."""

import statistics
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

from bench.floor import RoundTrip
from bench.settings import FAR, LOOPBACK, REPLICA
from bench.trial import Sample, Trial

type Key = tuple[str, Trial, str]  # a setting, a trial and a contender

UNITS = {"rate": "/s", "ceiling": "/s", "use": "%", "share": "%", "kept": "%", "order": "%"}  # more is better
COSTS = {
    "p50": "µs",
    "redis": "µs",
    "whole": "µs",
    "ms": "ms",
    "longest": "ms",
    "bytes": "bytes",
    "added": "round trips",
}
BUSY, LATE = 50, 250  # the percent of a core, and the microseconds, beyond which the proxy may be the limit


@dataclass(frozen=True)
class Target:
    """It is met if each part that is set is."""

    times: float | None = None  # as fast as the fastest peer
    floor: float | None = None  # percent of it
    value: float | None = None  # the worst that the figure itself may be
    cpu: bool = False  # no more client CPU than that peer


@dataclass(frozen=True)
class Row:
    """Rows with equal trials share their samples."""

    name: str
    title: str
    trial: Trial
    peers: tuple[str, ...] = ()
    targets: Mapping[str, Target] = frozendict()  # by setting
    metric: str = "rate"  # a key of the trial's samples, or "added" for the round trips that a setting adds to FAR's
    ours: str = "coord"
    floor: float = 0  # operations in one round trip, at best
    callers: int = 1  # for "added": how many operations are under way at once
    settings: tuple[str, ...] = (FAR, LOOPBACK, REPLICA)
    table: str = ""  # of the page, if not the setting's
    once: bool = False  # it takes too long to repeat
    needs: str = ""  # an attribute of coord, such as "Client.scope", that another checkout may lack

    @property
    def unit(self) -> str:
        return (UNITS | COSTS)[self.metric]

    def gain(self, ours: float, theirs: float) -> float:
        """Above 1 where ours is better."""
        return ours / theirs if self.metric in UNITS else theirs / ours


def floor_key(setting: str) -> Key:
    return setting, RoundTrip(), "floor"


@dataclass(frozen=True)
class Figure:
    contender: str
    samples: list[Sample]
    metric: str = "rate"

    def median(self, metric: str) -> float | None:
        values = [sample[metric] for sample in self.samples if metric in sample]
        return statistics.median(values) if values else None

    @property
    def value(self) -> float:
        return statistics.median(sample[self.metric] for sample in self.samples)

    @property
    def spread(self) -> float:
        """Half the range, as a share of the median."""
        values = [sample[self.metric] for sample in self.samples]
        return (max(values) - min(values)) / 2 / abs(self.value) if self.value else 0

    @property
    def held_back(self) -> bool:
        """Whether the proxy may have been its limit."""
        return (self.median("proxy busy") or 0) > BUSY or (self.median("proxy late") or 0) > LATE


@dataclass(frozen=True)
class Outcome:
    """A row in one setting. What was not measured is None."""

    row: Row
    setting: str
    ours: Figure | None
    peers: list[Figure]  # the fastest first
    floor: float | None

    @property
    def target(self) -> Target | None:
        return self.row.targets.get(self.setting)

    @property
    def times(self) -> float | None:
        return self.row.gain(self.ours.value, self.peers[0].value) if self.ours and self.peers else None

    @property
    def of_floor(self) -> float | None:
        return 100 * self.ours.value / self.floor if self.ours and self.floor else None

    @property
    def met(self) -> bool | None:
        target, ours, parts = self.target, self.ours, []
        if not (target and ours):
            return None
        for wanted, reached in ((target.times, self.times), (target.floor, self.of_floor)):
            if wanted is not None:
                parts.append(None if reached is None else reached >= wanted)
        if target.value is not None:
            value = round(ours.value) if self.row.metric == "added" else ours.value
            parts.append(value >= target.value if self.row.metric in UNITS else value <= target.value)
        if target.cpu:
            parts.append(ours.median("client") <= self.peers[0].median("client") if self.peers else None)
        return False if False in parts else None if None in parts else True


@dataclass
class Results:
    samples: dict[Key, list[Sample]] = field(default_factory=lambda: defaultdict(list))
    failures: dict[Key, str] = field(default_factory=dict)

    def figure(self, key: Key, metric: str = "rate") -> Figure | None:
        """One failed run disqualifies the others."""
        return Figure(key[2], self.samples[key], metric) if self.samples.get(key) and key not in self.failures else None

    def of(self, row: Row, setting: str, contender: str) -> Figure | None:
        if row.metric != "added":
            return self.figure((setting, row.trial, contender), row.metric)
        here, base = (self.figure((where, row.trial, contender)) for where in (setting, FAR))
        if not (here and base and (trip := self.figure(floor_key(FAR)))):
            return None
        return Figure(contender, [{"added": (1 / here.value - 1 / base.value) * row.callers * trip.value}], "added")

    def outcome(self, row: Row, setting: str) -> Outcome:
        peers = [figure for peer in row.peers if (figure := self.of(row, setting, peer))]
        peers.sort(key=lambda figure: figure.value, reverse=row.metric in UNITS)
        trip = self.figure(floor_key(setting))
        return Outcome(row, setting, self.of(row, setting, row.ours), peers, (trip and row.floor * trip.value) or None)
