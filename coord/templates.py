"""Names such as "invoice:{id}" and numbers such as "{size}", taken from a function's arguments.

Equal values give one name in every process.
"""

import dataclasses
import inspect
import re
from annotationlib import Format
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, date, datetime, timedelta
from enum import Enum
from string import Formatter
from typing import Any
lazy from decimal import Decimal

type Reader = Callable[[Sequence[Any], Mapping[str, Any]], Any]  # of a call's args and kwargs

_FORMATTER = Formatter()
_ADDRESS = r" at 0x[0-9a-f]+>"
_WRITTEN_ONE_WAY = (str, int, bool, bytes, date, timedelta, type(None))


def signature(function: Callable[..., Any]) -> inspect.Signature:
    """Annotations are left unevaluated: they may name what is defined later, or only for type checkers."""
    return inspect.signature(function, annotation_format=Format.STRING)


class _Written(str):
    __repr__ = str.__str__


def _number(value: float | Decimal) -> object:
    if not Decimal(value).is_finite() or abs(Decimal(value).adjusted()) > 1000:
        return value
    if value == int(value):
        return int(value)
    return value if isinstance(value, float) else Decimal(f"{value:f}".rstrip("0"))


def _field_names(kind: Any) -> list[str]:
    """Of a record whose text is a list of its fields, which may be sets."""
    if hasattr(kind, "__pydantic_fields__"):
        return list(kind.__pydantic_fields__)
    if kind.__str__ is not object.__str__:
        return []
    if dataclasses.is_dataclass(kind):
        return [field.name for field in dataclasses.fields(kind) if field.compare and field.repr]
    return [field.name for field in getattr(kind, "__attrs_attrs__", ()) if field.eq and field.repr]


def _canonical(value: Any) -> object:
    """A stand-in whose `str` and `repr` depend on neither the process nor the way in which the value was made."""
    kind: Any = type(value)
    if kind in _WRITTEN_ONE_WAY:
        return value
    if isinstance(value, Enum):
        return _canonical(value.value) if isinstance(value, str | int) else value
    if isinstance(value, float | Decimal):
        return _number(value)
    if isinstance(value, datetime):
        return value if value.utcoffset() is None else value.astimezone(UTC)
    if isinstance(value, bytearray):
        return bytes(value)
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)(map(_canonical, value))
    if isinstance(value, Mapping):
        pairs = sorted(f"{_canonical(key)!r}: {_canonical(item)!r}" for key, item in value.items())
        return _Written(f"{{{', '.join(pairs)}}}")
    if isinstance(value, set | frozenset):
        return _Written(f"{{{', '.join(sorted(repr(_canonical(item)) for item in value))}}}" if value else "set()")
    if names := _field_names(kind):
        fields = ", ".join(f"{name}={_canonical(getattr(value, name))!r}" for name in names)
        return _Written(f"{kind.__qualname__}({fields})")
    # These print an address, or contents whose order may be anything.
    unstable = kind.__module__ in ("builtins", "collections", "types") and kind.__str__ is object.__str__
    if unstable or re.search(_ADDRESS, text := format(value)):
        raise TypeError(f"a value of type {kind.__qualname__} is not written the same way in every process")
    return _Written(text) if re.search(_ADDRESS, repr(value)) else value


def _finder(parameters: Mapping[str, inspect.Parameter], name: str) -> Reader:
    """Reads one argument of a call, at a fraction of the cost of `Signature.bind`."""
    kind, default, position = parameters[name].kind, parameters[name].default, list(parameters).index(name)
    if kind is inspect.Parameter.VAR_POSITIONAL:
        return lambda args, kwargs: tuple(args[position:])
    if kind is inspect.Parameter.VAR_KEYWORD:
        named = {p.name for p in parameters.values() if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)}
        return lambda args, kwargs: {key: value for key, value in kwargs.items() if key not in named}
    by_position, by_name = kind is not inspect.Parameter.KEYWORD_ONLY, kind is not inspect.Parameter.POSITIONAL_ONLY

    def find(args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        if by_position and position < len(args):
            return args[position]
        if by_name and name in kwargs:
            return kwargs[name]
        if default is inspect.Parameter.empty:
            raise TypeError(f"the argument {name!r} is missing")
        return default

    return find


class Pattern:
    """A format string over a function's parameters. `constant` is its text if it uses none of them."""

    def __init__(self, text: str, function: Callable[..., Any]) -> None:
        self._text, self._function = text, getattr(function, "__qualname__", repr(function))
        self._fields: list[tuple[Any, ...]] = []
        self._end = ""
        for literal, field, spec, conversion in _FORMATTER.parse(text):
            self._end += literal
            if field is None:
                continue
            name, parameters = field.replace("[", ".").partition(".")[0], signature(function).parameters
            if name not in parameters:
                raise ValueError(
                    f"{text!r} uses {{{field}}}, which is not a parameter of {self._function}; "
                    "write {{ and }} for plain braces"
                )
            layout = Pattern(spec, function) if spec else None
            self._fields.append((self._end, field, name, _finder(parameters, name), conversion, layout))
            self._end = ""
        self.constant = None if self._fields else self._end

    def fill(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> str:
        text = ""
        for literal, field, name, find, conversion, layout in self._fields:
            try:
                value = find(args, kwargs)
                if field != name:
                    value = _FORMATTER.get_field(field, (), {name: value})[0]
                # A layout, as in {when:%H} or {price:.2f}, already says how a number or a time is written.
                if type(value) not in _WRITTEN_ONE_WAY and (conversion or not layout or isinstance(value, Enum)):
                    value = _canonical(value)
                if conversion:
                    value = _FORMATTER.convert_field(value, conversion)
                text += literal + format(value, layout.fill(args, kwargs) if layout else "")
            except TypeError as error:
                raise TypeError(
                    f"{{{field}}} in {self._text!r} of {self._function}: {error}; "
                    f"use a value or a field, as in {{{name}.id}}, that is a str, an int or a UUID"
                ) from None
            except (LookupError, AttributeError) as error:
                raise ValueError(
                    f"{self._text!r} cannot be filled from the arguments of {self._function}: {error!r}"
                ) from None
        return text + self._end


def is_computed(value: object) -> bool:
    """Whether it stands for a number that each call's arguments decide: one field, or a function."""
    return callable(value) or (isinstance(value, str) and re.fullmatch(r"\{[^{}:!]+\}", value) is not None)


def reader(source: str | Callable[..., Any], function: Callable[..., Any]) -> Reader:
    """For what `is_computed`."""
    return _field_reader(source, function) if isinstance(source, str) else _function_reader(source, function)


def _field_reader(text: str, function: Callable[..., Any]) -> Reader:
    pattern = Pattern(text, function)
    ((_, field, name, find, _, _),) = pattern._fields

    def read(args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        try:
            return _FORMATTER.get_field(field, (), {name: find(args, kwargs)})[0]
        except (LookupError, AttributeError) as error:
            raise ValueError(f"{text!r} cannot be read from the arguments of {pattern._function}: {error!r}") from None

    return read


def _function_reader(source: Callable[..., Any], function: Callable[..., Any]) -> Reader:
    """It gets the arguments that it names. One that has other names, as `len` does, gets them all in order."""
    wanted, parameters = signature(source).parameters.values(), signature(function).parameters
    required = [p for p in wanted if p.default is p.empty and p.kind is not p.VAR_KEYWORD]
    if all(p.name in parameters and p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY) for p in required):
        takes_all = any(p.kind is p.VAR_KEYWORD for p in wanted)
        names = parameters if takes_all else [p.name for p in wanted if p.name in parameters]
        finders = {name: _finder(parameters, name) for name in names}
        return lambda args, kwargs: source(**{name: find(args, kwargs) for name, find in finders.items()})
    if any(p.kind is p.VAR_POSITIONAL for p in wanted):
        return lambda args, kwargs: source(*args, **kwargs)
    if len(required) != len(parameters) or any(p.kind is p.KEYWORD_ONLY for p in required):
        raise TypeError(
            f"a weight or a limit is a function of ({', '.join(p.name for p in required)}), but the parameters of "
            f"{getattr(function, '__qualname__', function)} are ({', '.join(parameters)}); use those names"
        )
    in_order = [_finder(parameters, name) for name in parameters]
    return lambda args, kwargs: source(*[find(args, kwargs) for find in in_order])
