"""Which of a function's arguments, and whether its result, have to be converted to arrive as annotated."""

import dataclasses
import functools
import inspect
import typing
from annotationlib import Format, ForwardRef
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from enum import Enum
from types import SimpleNamespace
from typing import Any

from coord.tasks.call import Call
from coord.tasks.group import Group
lazy from coord.tasks.conversion import Converter

# Types are known by their modules, so that none is imported only to be compared with.
_CONVERTED = {"pathlib", "ipaddress", "fractions", "zoneinfo", "pydantic", "pydantic_core", "annotated_types"}
_CONVERTED_TYPES = {"datetime.time", "builtins.frozenset", "builtins.complex", "collections.deque"}
_NOT_IN_JSON = {"datetime", "decimal", "uuid"}
_NOT_IN_JSON_TYPES = {"builtins.tuple", "builtins.set", "builtins.bytes"}


def _resolve(annotation: object, scope: dict[str, Any]) -> Any:
    """An annotation that cannot be evaluated, such as one imported only for type checkers, says nothing."""
    with suppress(Exception):
        holder = SimpleNamespace(__annotations__={"it": annotation})
        return typing.get_type_hints(holder, scope, include_extras=True)["it"]
    return Any


def _final(annotation: Any) -> Any:
    """The type of a job's result, where its function may return a call or a group that makes it."""
    with suppress(NameError, RecursionError):
        origin = typing.get_origin(annotation) or annotation
        if origin in (Call, Group):
            return _final(next(iter(typing.get_args(annotation)), Any))
        if origin is typing.Union:
            return typing.Union[*map(_final, typing.get_args(annotation))]
        if isinstance(annotation, typing.TypeAliasType) and _final(annotation.__value__) != annotation.__value__:
            return _final(annotation.__value__)
    return annotation


def _mentioned(annotation: Any, seen: list[object]) -> Iterator[type]:
    """The types of all that a value with this annotation may hold."""
    if annotation in seen or isinstance(annotation, ForwardRef):
        return
    seen.append(annotation)
    origin, parts = typing.get_origin(annotation) or annotation, list(typing.get_args(annotation))
    if origin in (type, Callable):
        return
    if origin is typing.Literal:
        parts = list(map(type, parts))
    elif origin is typing.Annotated:
        parts = [parts[0], *(type(note) for note in parts[1:] if _package(type(note)) in _CONVERTED)]
    elif isinstance(origin, typing.TypeAliasType):
        with suppress(NameError):
            parts.append(origin.__value__)
    elif isinstance(origin, typing.NewType):
        parts = [origin.__supertype__]
    elif typing.is_typeddict(origin):
        parts += typing.get_type_hints(origin, include_extras=True, format=Format.FORWARDREF).values()
    elif origin is not typing.Union and isinstance(origin, type):
        yield origin
        if origin is dict and parts and parts[0] not in (str, Any):
            yield tuple  # JSON has no such keys
        if _package(origin) not in ("builtins", "collections"):
            return
    for part in parts:
        yield from _mentioned(part, seen)


def _package(kind: type) -> str:
    return kind.__module__.partition(".")[0]


def _is_converted(kind: type) -> bool:
    return (
        issubclass(kind, Enum)
        or dataclasses.is_dataclass(kind)
        or (issubclass(kind, tuple) and hasattr(kind, "_fields"))
        or hasattr(kind, "__get_pydantic_core_schema__")
        or _package(kind) in _CONVERTED
        or f"{kind.__module__}.{kind.__name__}" in _CONVERTED_TYPES
    )


def _is_not_in_json(kind: type) -> bool:
    return _package(kind) in _NOT_IN_JSON or f"{kind.__module__}.{kind.__name__}" in _NOT_IN_JSON_TYPES


type Source = Callable[[], Converter]  # an argument that is never passed needs no converter, nor pydantic


class Annotations:
    """Made at a task's first use, when the names in its annotations exist.

    With `from_json`, it also converts what msgpack would have carried but JSON could not, such as a date.
    """

    def __init__(self, function: Callable[..., Any], task: str, from_json: bool = False) -> None:
        signature = inspect.signature(function, annotation_format=Format.FORWARDREF)
        scope = getattr(inspect.unwrap(function), "__globals__", {})

        def converter(resolved: Any, what: str, from_json: bool, default: object = signature.empty) -> Source | None:
            kinds = list(_mentioned(resolved, []))
            if any(map(_is_converted, kinds)) or (from_json and any(map(_is_not_in_json, kinds))):
                optional = resolved | None if default is None else resolved
                return functools.cache(lambda: Converter(optional, f"{what} of {task}"))
            return None

        self._positional: list[Source | None] = []
        self._named: dict[str, Source | None] = {}
        self._other_positional = self._other_named = None
        self.converts = False
        for name, parameter in signature.parameters.items():
            made = converter(_resolve(parameter.annotation, scope), f"argument {name!r}", from_json, parameter.default)
            self.converts |= made is not None
            if parameter.kind is parameter.VAR_POSITIONAL:
                self._other_positional = made
            elif parameter.kind is parameter.VAR_KEYWORD:
                self._other_named = made
            else:
                if parameter.kind is not parameter.KEYWORD_ONLY:
                    self._positional.append(made)
                if parameter.kind is not parameter.POSITIONAL_ONLY:
                    self._named[name] = made
        result = converter(_final(_resolve(signature.return_annotation, scope)), "the result", from_json=False)
        self.result = result() if result else None  # now, so that no job runs only to find that it cannot be made

    def _convert(
        self, how: Callable[[Converter, Any], Any], args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> tuple[list[Any], dict[str, Any]]:
        def convert(source: Source | None, value: object) -> object:
            return how(source(), value) if source else value

        positional = self._positional + [self._other_positional] * (len(args) - len(self._positional))
        named = {name: convert(self._named.get(name, self._other_named), value) for name, value in kwargs.items()}
        return list(map(convert, positional, args, strict=False)), named

    def load(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> tuple[list[Any], dict[str, Any]]:
        return self._convert(lambda converter, value: converter.load(value), args, kwargs)

    def dump(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> tuple[list[Any], dict[str, Any]]:
        return self._convert(lambda converter, value: converter.dump(value), args, kwargs)
