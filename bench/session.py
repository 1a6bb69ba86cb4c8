"""Runs the trials in rounds, each of which goes over every row, so that drift in the host favours nobody."""

import sys
import tempfile
from collections.abc import Collection
from contextlib import ExitStack
from importlib import import_module
from operator import attrgetter
from pathlib import Path

from bench import settings
from bench.host import ROOT, Host
from bench.results import Key, Results, Row, floor_key
from bench.settings import FAR, REPLICA
from bench.trial import Place, Run, WrongResult, clock

OTHER = "other"  # the library that stands for coord from another checkout
CLOSE = 0.7  # a runner-up with this much of the fastest peer's speed goes on running


def other(row: Row) -> str:
    return row.ours.replace("coord", OTHER, 1)


def _has(attribute: str) -> bool:
    try:
        attrgetter(attribute)(import_module("coord"))
    except AttributeError:
        return False
    return True


class Session(ExitStack):
    """Starts servers and hosts as they are needed. `peers` are the libraries that may run, or None for all."""

    def __init__(self, scale: float, peers: Collection[str] | None = None, against: Path | None = None) -> None:
        super().__init__()
        self.results, self._scale, self._peers, self._against = Results(), scale, peers, against
        self.places: dict[str, Place] = {}
        self.hosts: dict[str, Host] = {}
        # Both checkouts get their bytecode from one place, as the other may be read-only.
        self._variables = {"PYTHONPYCACHEPREFIX": self.enter_context(tempfile.TemporaryDirectory())} if against else {}

    def _host(self, library: str) -> Host:
        if library not in self.hosts:
            name, checkout = ("coord", self._against) if library == OTHER else (library, ROOT)
            self.hosts[library] = self.enter_context(Host(name, checkout, **self._variables))
        return self.hosts[library]

    def supports(self, row: Row) -> bool:
        return not (self._against and row.needs) or self._host(OTHER).call(_has, row.needs)

    def _rivals(self, row: Row, setting: str, first: bool) -> list[str]:
        """Every peer runs once, and then only the fastest. With a replica, those that were fastest without."""
        if self._against:
            return [other(row)]
        ranked = self.results.outcome(row, FAR if first and setting == REPLICA else setting).peers
        if first and not (setting == REPLICA and ranked):
            return [peer for peer in row.peers if self._peers is None or peer.split()[0] in self._peers]
        return [peer.contender for peer in ranked[:2] if row.gain(peer.value, ranked[0].value) >= CLOSE]

    def _keys(self, row: Row, setting: str, first: bool) -> list[Key]:
        contenders = row.ours, *self._rivals(row, setting, first)
        keys = [(setting, row.trial, contender) for contender in contenders]
        if row.metric == "added":
            return [*keys, *((FAR, row.trial, contender) for contender in contenders), floor_key(FAR)]
        return [*keys, floor_key(setting)] if row.floor and not self._against else keys

    def _measure(self, key: Key) -> str:
        """Returns how it went."""
        setting, trial, contender = key
        library, start = contender.split()[0], clock()
        try:
            if setting not in self.places:
                self.places[setting] = self.enter_context(settings.SETTINGS[setting]())
            settings.empty(place := self.places[setting])
            run = Run(contender.replace(OTHER, "coord", 1) if library == OTHER else contender, place, self._scale)
            self.results.samples[key].append(self._host(library).call(trial, run))
            return f"{clock() - start:.1f} s"
        except WrongResult as error:
            self.results.failures[key] = str(error)
            return f"failed\n{error}"

    def run(self, cases: list[tuple[Row, str]], runs: int, seconds: float) -> None:
        """The first round is always whole. Later ones stop when the time is up."""
        end = clock() + seconds
        for number in range(runs):
            done: set[Key] = set(self.results.failures)
            for row, setting in cases:
                if number and clock() > end:
                    return
                keys = [] if number and row.once else self._keys(row, setting, not number)
                for key in reversed(keys) if number % 2 else keys:
                    if key not in done:
                        done.add(key)
                        went = self._measure(key)
                        print(f"round {number + 1}, {key[0]}, {row.name}, {key[2]}: {went}", file=sys.stderr)
