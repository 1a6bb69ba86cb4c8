"""Arguments and results as msgpack, with extension types for the values that it lacks."""

from collections.abc import Callable, Collection
from datetime import date, datetime, timedelta
from decimal import Decimal
from functools import partial
from types import GeneratorType
from typing import Any
from uuid import UUID
lazy from zoneinfo import ZoneInfo

import msgpack

from coord.checks import MAX_PAYLOAD

# Each level of tuples and sets is a nested call of the C unpacker, which takes much stack.
MAX_NESTING = 32


def _flatten_datetime(value: datetime) -> list[Any]:
    zone = value.tzinfo.key if isinstance(value.tzinfo, ZoneInfo) else None
    return [value.isoformat(), zone, value.fold]


def _build_datetime(parts: list[Any]) -> datetime:
    value = datetime.fromisoformat(parts[0]).replace(fold=parts[2])
    return value.replace(tzinfo=ZoneInfo(parts[1])) if parts[1] else value


# A type's position is its extension code, which is part of the stored format.
_TYPES: list[tuple[type, Callable[[Any], Any], Callable[[Any], Any]]] = [
    (tuple, list, tuple),
    (set, list, set),
    (datetime, _flatten_datetime, _build_datetime),
    (date, date.toordinal, date.fromordinal),
    (timedelta, lambda value: [value.days, value.seconds, value.microseconds], lambda parts: timedelta(*parts)),
    (Decimal, str, Decimal),
    (UUID, lambda value: value.bytes, lambda raw: UUID(bytes=raw)),
    (int, hex, lambda digits: int(digits, 16)),  # beyond 64 bits
]
_CODES = {entry[0]: code for code, entry in enumerate(_TYPES)}
CARRIED = frozenset({type(None), bool, float, str, bytes, list, dict, *_CODES})
_packers: list[list[msgpack.Packer]] = [[] for _ in range(MAX_NESTING + 1)]


class _Misplaced(TypeError):
    """No annotation would help. A class says what to do in its `_instead_of_sending`."""


def _refusal(kind: type) -> TypeError:
    words = f"a value of type {kind.__qualname__} cannot be sent"
    if kind is GeneratorType:
        return _Misplaced(f"{words}; make it a list, or if it yields calls, return coord.Group(calls)")
    advice = getattr(kind, "_instead_of_sending", None)
    return _Misplaced(f"{words}; {advice}") if advice else TypeError(words)


def _extend(depth: int, value: object) -> msgpack.ExtType:
    code = _CODES.get(type(value))
    if code is None:
        raise _refusal(type(value))
    return msgpack.ExtType(code, _pack(_TYPES[code][1](value), _deeper(depth)))


def _restore(depth: int, code: int, data: bytes) -> object:
    return _TYPES[code][2](_unpack(data, partial(_restore, _deeper(depth))))


def _deeper(depth: int) -> int:
    if depth >= MAX_NESTING:
        raise ValueError(f"tuples and sets are nested more than {MAX_NESTING} deep")
    return depth + 1


def _refuse_buffers(values: Collection[object]) -> None:
    """msgpack takes these for bytes by itself, so they would arrive as something else."""
    kinds = set(map(type, values))
    for kind in kinds & {bytearray, memoryview}:
        raise _refusal(kind)
    for value in values if list in kinds or dict in kinds else ():
        if type(value) is list:
            _refuse_buffers(value)
        elif type(value) is dict:
            _refuse_buffers([*value, *value.values()])


def _pack(value: object, depth: int) -> bytes:
    """A packer is slow to make, and cannot be entered twice, so idle ones are kept for each depth."""
    idle = _packers[depth]
    try:
        packer = idle.pop()
    except IndexError:
        packer = msgpack.Packer(default=partial(_extend, depth), strict_types=True, unicode_errors="surrogatepass")
    data = packer.pack(value)
    if 0xC4 in data or 0xC5 in data or 0xC6 in data:  # what starts bytes in msgpack
        _refuse_buffers([value])
    if len(data) < 65536:  # it keeps its buffer
        idle.append(packer)
    return data


def _unpack(data: bytes, hook: Callable[[int, bytes], object]) -> Any:
    return msgpack.unpackb(data, ext_hook=hook, strict_map_key=False, unicode_errors="surrogatepass")


_restore_outermost = partial(_restore, 0)


def encode(value: object, what: str) -> bytes:
    """Raises `TypeError` or `ValueError`, naming `what`, if the value would not arrive as it is."""
    try:
        data = _pack(value, 0)
    except _Misplaced as error:
        raise TypeError(f"{what}: {error}") from None
    except TypeError as error:
        raise TypeError(
            f"{what}: {error}; use None, bool, int, float, str, bytes, list, tuple, set, dict, "
            "datetime, date, timedelta, Decimal or UUID, or name its type in the task's annotations"
        ) from None
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{what} cannot be sent: {error}") from None
    if len(data) > MAX_PAYLOAD:
        raise ValueError(f"{what} takes {len(data):,} bytes; the limit is 16 MiB")
    return data


def decode(data: bytes) -> Any:
    return _unpack(data, _restore_outermost)
