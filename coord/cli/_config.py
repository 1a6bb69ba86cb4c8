"""Reading coord.toml. All of it is checked before any of it is used."""

import difflib
import re
import tomllib
from collections.abc import Callable, Iterable
from typing import Any

from coord import checks, resources
from coord.cli import _rates
from coord.errors import ConfigError

Setting = tuple[str, str, str]  # a section, a name in it, and a key


def _count(value: Any, what: str) -> int:
    if type(value) is not int:
        raise ValueError(f"{what} must be a whole number without quotes, not {value!r}")
    return checks.count(value, what, 0)


def _weight(value: Any, what: str) -> float:
    if type(value) not in (int, float):
        raise ValueError(f"{what} must be a number without quotes, such as 3 or 0.5, not {value!r}")
    return checks.share(value, what)


def _flag(value: Any, what: str) -> bool:
    if not isinstance(value, bool):
        raise ValueError(f"{what} must be true or false, not {value!r}")
    return value


def _names(value: Any, what: str) -> list[str]:
    if not isinstance(value, list) or not all(isinstance(name, str) for name in value):
        raise ValueError(f'{what} must be a list of names such as ["a", "b"], not {value!r}')
    for name in value:
        checks.name(name, f"a name in {what}")
    return sorted(set(value))


def _rate(value: Any, what: str) -> list[_rates.Limit] | None:
    """A limit for every period, a table of a limit and its period, or a list of such tables."""
    limits: dict[float | None, int] = {}
    for each in value if isinstance(value, list) else [value]:
        table, per = each if isinstance(each, dict) else {"limit": each}, None
        for key in sorted(table.keys() - {"limit", "per"}):
            if isinstance(table[key], dict):
                raise ValueError(f"{what} holds a table; put a name that has a dot in quotes")
            raise ValueError(_unknown(key, f" in {what}", ["limit", "per"]))
        if "limit" not in table:
            raise ValueError(f"{what} needs a limit, as in {{ limit = 100, per = 60 }}")
        if "per" in table:
            if type(table["per"]) not in (int, float):
                raise ValueError(f"{what}.per must be a number of seconds without quotes, not {table['per']!r}")
            per = resources.period(checks.seconds(table["per"], f"{what}.per", positive=True)) / 1e6
        if per in limits:
            raise ValueError(f"{what} has two limits for one period")
        limits[per] = _count(table["limit"], what if table is not each else f"{what}.limit")
    return _rates.in_order(limits) or None


KEYS: dict[str, dict[str, Callable[[Any, str], Any]]] = {
    "queues": {"maximum": _count, "servers": _names, "paused": _flag, "max_waiting": _count},
    "tenants": {"weight": _weight, "maximum": _count, "paused": _flag},
    "servers": {"max_jobs": _count},
    "limits": {"limit": _count},
    "rates": {"limit": _rate},
}
BARE = "limits", "rates"  # a name there has a value, where the others have a table of keys


def _unknown(key: str, where: str, known: Iterable[str]) -> str:
    close = difflib.get_close_matches(key.lower(), known, 1)
    return f"unknown key {key!r}{where} ({f'did you mean {close[0]!r}?' if close else 'expected ' + ', '.join(known)})"


def _entry(section: str, name: str, entry: Any, key: str) -> Any:
    where = f"{section}.{name}"
    if isinstance(entry[key], dict) and section != "rates":
        raise ValueError(f"{where} holds a table; put a name that has a dot in quotes")
    if key not in KEYS[section]:
        raise ValueError(_unknown(key, f" in {where}", KEYS[section]))
    return KEYS[section][key](entry[key], where if section in BARE else f"{where}.{key}")


def parse(content: bytes, source: str) -> dict[Setting, Any]:
    """Raises `ConfigError`, which names every mistake."""
    try:
        document = tomllib.loads(content.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise ConfigError(f"{source} is not UTF-8, as TOML must be; save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        at = re.search(r"at line (\d+)", str(error))
        line = f", which reads {content.splitlines()[int(at[1]) - 1].decode()[:80]!r}" if at else ""
        raise ConfigError(f"{source} is not valid TOML: {error}{line}") from None
    settings, mistakes = {}, []
    for section, entries in document.items():
        if section not in KEYS or not isinstance(entries, dict):
            mistakes.append(f"{section} must be a table" if section in KEYS else _unknown(section, "", KEYS))
            continue
        for name, given in entries.items():
            entry = {"limit": given} if section in BARE else given
            if not isinstance(entry, dict):
                mistakes.append(f"{section}.{name} must be a table, as under [{section}.NAME], not {given!r}")
                continue
            for key in entry:
                try:
                    checks.name(name, f"a name in {section}")
                    settings[section, name, key] = _entry(section, name, entry, key)
                except ValueError as error:
                    mistakes.append(str(error))
    if mistakes:
        raise ConfigError(f"{source}: {'; '.join(dict.fromkeys(mistakes))}. Nothing was applied")
    return settings
