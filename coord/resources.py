"""Descriptions of what can be held, and their packed form: the needs of a ticket."""

import struct
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, NamedTuple, Never

from coord import checks
from coord.checks import Duration
lazy from coord.templates import Pattern, is_computed, reader

type Amount = int | str | Callable[..., int]  # for a task or a decorator, also "{field}" or a function of the arguments

EXCLUSIVE = 2**31  # a lock's limit, and a writer's weight
KINDS = {b"l": "lock", b"s": "semaphore", b"r": "rate"}
_LENGTH, _UNITS, _PERIOD = struct.Struct(">H"), struct.Struct(">II"), struct.Struct(">d")


class Need(NamedTuple):
    """Some units of one resource. Needs sort in the order in which their lines are joined."""

    stage: int
    limit: int
    name: bytes  # the kind's letter, then the name
    weight: int
    period: float = 0.0  # in microseconds


def lock_need(key: str, shared: bool) -> Need:
    return Need(0, EXCLUSIVE, b"l" + checks.name(key, "a lock's key"), 1 if shared else EXCLUSIVE)


def period(per: Duration) -> int:
    return max(checks.micros(checks.seconds(per, "per", positive=True)), 1)


def _counted(kind: bytes, name: str, limit: Any, weight: Any, period: float = 0.0) -> Need:
    what = KINDS[kind]
    stored = kind + checks.name(name, f"a {what}'s name")
    checks.count(limit, f"the limit of {what} {name!r}", 1)
    if checks.count(weight, f"the weight for {what} {name!r}", 1) > limit:
        raise ValueError(f"a weight of {weight:,} can never fit {what} {name!r}, whose limit is {limit:,}")
    return Need(2 if period else 1, limit, stored, weight, period)


def _computed(amount: Amount) -> bool:
    return type(amount) is not int and is_computed(amount)


def has_computed(resource: Resource) -> bool:
    """Whether its weight or its limit depends on a call's arguments."""
    return isinstance(resource, Semaphore | Rate) and (_computed(resource.limit) or _computed(resource.weight))


def _outline(resource: Resource) -> Need:
    """Its need, with what always fits in place of what depends on a call."""
    if not isinstance(resource, Lock | Semaphore | Rate):
        raise TypeError(f"expected a coord.Lock, coord.Semaphore or coord.Rate, not {type(resource).__name__}")
    if isinstance(resource, Lock):
        return resource.need()
    limit, weight = resource.limit, resource.weight
    return resource._need(
        resource.name, checks.MAX_COUNT if _computed(limit) else limit, 1 if _computed(weight) else weight
    )


def _without_a_call(resource: Semaphore | Rate) -> Need:
    if has_computed(resource):
        refuse_computed(resource)
    return _outline(resource)


def refuse_computed(resource: Resource) -> Never:
    raise TypeError(
        f"the weight or the limit of {describe(_outline(resource).name)} depends on a call's arguments, so it is for "
        "a task or a decorator; pass an int here"
    )


@dataclass(frozen=True, slots=True)
class Lock:
    """A key that one holder has at a time, or any number of `shared` ones."""

    name: str
    _: KW_ONLY
    shared: bool = False

    def __post_init__(self) -> None:
        self.need()

    def need(self) -> Need:
        return lock_need(self.name, self.shared)


@dataclass(frozen=True, slots=True)
class Semaphore:
    """`weight` of at most `limit` permits."""

    name: str
    limit: Amount
    weight: Amount = 1

    def __post_init__(self) -> None:
        _outline(self)

    def need(self) -> Need:
        return _without_a_call(self)

    def _need(self, name: str, limit: Amount, weight: Amount) -> Need:
        return _counted(b"s", name, limit, weight)


@dataclass(frozen=True, slots=True)
class Rate:
    """`weight` of at most `limit` units in any `per` seconds."""

    name: str
    limit: Amount
    per: Duration = 1.0
    weight: Amount = 1

    def __post_init__(self) -> None:
        _outline(self)

    def need(self) -> Need:
        return _without_a_call(self)

    def _need(self, name: str, limit: Amount, weight: Amount) -> Need:
        return _counted(b"r", name, limit, weight, period(self.per))


type Resource = Lock | Semaphore | Rate


def ordered(needs: Sequence[Need]) -> Sequence[Need]:
    """Locks by name, then semaphores from the narrowest, then rates. A lock named twice is taken once.

    Each period of a rate's name is a need of its own.
    """
    if len(needs) == 1:
        return needs
    if not needs:
        raise ValueError("name at least one resource")
    if len(needs) > checks.MAX_RESOURCES:
        raise ValueError(f"a request names {len(needs):,} resources; the limit is {checks.MAX_RESOURCES:,}")
    unique: dict[tuple[bytes, float], Need] = {}
    for need in sorted(needs):
        if need.stage and (need.name, need.period) in unique:
            raise ValueError(f"{describe(need.name)} is named twice; name it once, with the whole weight")
        unique[need.name, need.period] = need
    return list(unique.values())


def needs_of(resources: Iterable[Resource]) -> list[Need]:
    """What depends on a call's arguments is left open; see `has_computed`."""
    return [_outline(resource) for resource in resources]


def pack(needs: Iterable[Need]) -> bytes:
    spec = b""
    for _, limit, name, weight, period in needs:
        spec += _LENGTH.pack(len(name)) + name + _UNITS.pack(weight, limit)
        if period:
            spec += _PERIOD.pack(period)
    return spec


def unpack(spec: bytes) -> list[Need]:
    needs, at = [], 0
    while at < len(spec):
        end = at + _LENGTH.size + _LENGTH.unpack_from(spec, at)[0]
        name = spec[at + _LENGTH.size : end]
        weight, limit = _UNITS.unpack_from(spec, end)
        stage, at = b"lsr".index(name[0]), end + _UNITS.size
        period = 0.0
        if stage == 2:
            period, at = _PERIOD.unpack_from(spec, at)[0], at + _PERIOD.size
        needs.append(Need(stage, limit, name, weight, period))
    return needs


def kind(stored_name: bytes) -> str:
    return KINDS[stored_name[:1]]


def describe(stored_name: bytes) -> str:
    return f"{kind(stored_name)} {checks.text(stored_name[1:])!r}"


def as_resource(need: Need) -> Resource:
    name = checks.text(need.name[1:])
    if need.stage == 0:
        return Lock(name, shared=need.weight == 1)
    if need.stage == 1:
        return Semaphore(name, need.limit, need.weight)
    return Rate(name, need.limit, need.period / 1e6, need.weight)


def _filler(resource: Resource, function: Callable[..., Any]) -> Callable[[Sequence[Any], Mapping[str, Any]], Need]:
    pattern, what = Pattern(resource.name, function), f"the name made from {resource.name!r}"
    if isinstance(resource, Lock) or not has_computed(resource):
        stage, limit, name, weight, per = resource.need()
        return lambda *call: Need(stage, limit, name[:1] + checks.name(pattern.fill(*call), what), weight, per)

    def read(amount: Any) -> Callable[..., Any]:
        return reader(amount, function) if _computed(amount) else lambda *_: amount

    limit_of, weight_of = read(resource.limit), read(resource.weight)
    return lambda *call: resource._need(pattern.fill(*call), limit_of(*call), weight_of(*call))


class Template:
    """Resources whose names, such as "invoice:{id}", weights and limits are filled from a function's arguments."""

    def __init__(self, resources: Sequence[Resource], function: Callable[..., Any]) -> None:
        ordered(needs_of(resources))
        self._fillers = [_filler(resource, function) for resource in resources]

    def fill(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Sequence[Need]:
        return ordered([fill(args, kwargs) for fill in self._fillers])
