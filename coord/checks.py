"""The stated limits, and the checks that refuse bad arguments before any I/O."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta

type Duration = float | timedelta

MAX_NAME = 1024
MAX_RESOURCES = 1000
MAX_PAYLOAD = 16 * 2**20
MAX_COUNT = 2**31 - 1
MAX_PRIORITY = 1000
MAX_GROUP = 1_000_000
MIN_SHARE, MAX_SHARE = 0.001, 1000
MAX_DURATION = 100 * 365 * 86400.0


def name(value: str, what: str) -> bytes:
    """A name as it is stored. Any `str` within the limit is one."""
    if not isinstance(value, str):
        raise TypeError(f"{what} must be a str, not {type(value).__name__}")
    encoded = value.encode("utf-8", "surrogatepass")
    if not encoded:
        raise ValueError(f"{what} must not be empty")
    if len(encoded) > MAX_NAME:
        raise ValueError(f"{what} is {len(encoded):,} bytes long; the limit is {MAX_NAME:,}")
    return encoded


def text(stored: bytes) -> str:
    return stored.decode("utf-8", "surrogatepass")


def seconds(value: Duration, what: str, *, positive: bool = False) -> float:
    if isinstance(value, timedelta):
        value = value.total_seconds()
    elif isinstance(value, bool) or not isinstance(value, int | float):
        raise TypeError(f"{what} must be seconds or a timedelta, not {type(value).__name__}")
    if not 0 <= value <= MAX_DURATION or (positive and value == 0):
        least = "more than 0" if positive else "at least 0"
        raise ValueError(f"{what} must be {least} seconds and at most 100 years, not {value!r}")
    return float(value)


def wait(value: Duration | None, what: str) -> float | None:
    """A duration, or None for no limit, which infinity means too."""
    return None if value is None or value == float("inf") else seconds(value, what)


def moment(value: datetime, what: str) -> int:
    """A time as it is stored."""
    if not isinstance(value, datetime):
        raise TypeError(f"{what} must be a datetime, not {type(value).__name__}")
    if value.utcoffset() is None:
        raise ValueError(f"{what} needs a time zone, as in datetime.now(UTC)")
    if value.year >= 2200:
        raise ValueError(f"{what} must be before the year 2200, not {value.isoformat()}")
    return max(micros(value.timestamp()), 0)


def flag(value: bool, what: str) -> bool:
    if not isinstance(value, bool):
        raise TypeError(f"{what} must be True or False, not {value!r}")
    return value


def share(value: float, what: str) -> float:
    """A tenant's weight."""
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise TypeError(f"{what} must be a number, not {type(value).__name__}")
    if not MIN_SHARE <= value <= MAX_SHARE:
        raise ValueError(f"{what} must be from {MIN_SHARE} to {MAX_SHARE:,}, not {value!r}")
    return value


def count(value: int, what: str, least: int, most: int = MAX_COUNT) -> int:
    if isinstance(value, bool) or not isinstance(value, int):
        raise TypeError(f"{what} must be an int, not {type(value).__name__}")
    if not least <= value <= most:
        raise ValueError(f"{what} must be from {least:,} to {most:,}, not {value:,}")
    return value


@contextmanager
def extra(name: str) -> Iterator[None]:
    """Goes around the imports of an optional part."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(f"{error}; to get it, run: pip install 'coord[{name}]'", name=error.name) from None


def micros(duration: float) -> int:
    return round(duration * 1e6)
