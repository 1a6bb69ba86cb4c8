"""Between annotated values and the plain ones that are stored, by pydantic. The annotation alone picks the type."""

import dataclasses
from collections import deque
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from enum import Enum
from pathlib import PurePath
from typing import Annotated, Any, Literal, TypeAliasType, Union, get_args, get_origin
from zoneinfo import ZoneInfo

from coord import checks, codec

with checks.extra("typed"):
    import pydantic

_TAG = "coord:as"
_ANY = pydantic.TypeAdapter[Any](Any)


def _plain(value: Any) -> Any:
    """What pydantic dumps, with the types that the codec lacks in their JSON form."""
    if isinstance(value, Enum):
        return _plain(value.value)
    if isinstance(value, dict):
        return {_plain(key): _plain(item) for key, item in value.items()}
    for kind in (list, tuple, set):
        if isinstance(value, kind):
            return kind(map(_plain, value))
    if isinstance(value, frozenset | deque):
        return (tuple if isinstance(value, frozenset) else list)(map(_plain, value))
    if isinstance(value, PurePath | ZoneInfo):
        return str(value)
    return value if type(value) in codec.CARRIED else _ANY.dump_python(value, mode="json")


def _parts(value: Any) -> dict[Any, Any] | None:
    """What a value holds, by field, key or position."""
    if isinstance(value, pydantic.BaseModel):  # `dict(value)` would also have what a `cached_property` has stored
        fields = type(value).model_fields
        return {name: part for name, part in vars(value).items() if name in fields} | (value.model_extra or {})
    if isinstance(value, dict):
        return dict(value)
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return dict(enumerate(value)) if isinstance(value, list | tuple | deque) else None


def _is_default(field: pydantic.fields.FieldInfo, part: object) -> bool:
    """Any other factory may give something else in the job, such as a new id."""
    if field.default_factory in (list, dict, set):
        return type(part) is field.default_factory and not part
    return bool(part == field.default)


def _defaults(value: object, with_tags: bool) -> dict[Any, Any]:
    """The fields that models were not given. Leaving them out keeps `exclude_unset` true in the job."""
    if isinstance(value, pydantic.RootModel):
        return _defaults(value.root, with_tags)
    fields = type(value).model_fields if isinstance(value, pydantic.BaseModel) else {}
    found: dict[Any, Any] = {}
    for name, part in (_parts(value) or {}).items():
        if name in fields and name not in value.model_fields_set and _is_default(fields[name], part):  # type: ignore[attr-defined]
            if not (with_tags and get_origin(fields[name].annotation) is Literal):
                found[name] = True
        elif isinstance(name, str | int) and (inner := _defaults(part, with_tags)):
            found[name] = inner
    return found


def _difference(sent: Any, arrived: Any, path: str = "") -> str | None:
    ours, theirs = _parts(sent), _parts(arrived)
    same_type = type(sent) is type(arrived)
    if ours is not None and theirs is not None and same_type and ours.keys() == theirs.keys():
        return next(filter(None, (_difference(ours[key], theirs[key], f"{path}.{key}") for key in ours)), None)
    if same_type and ours is None and (sent == arrived or (sent != sent and arrived != arrived)):
        return None
    if not isinstance(sent, Enum) and type(sent) in codec.CARRIED and sent == arrived:
        return None  # as when a dataclass's float was given an int
    change = "changed" if same_type else f"as a {type(arrived).__qualname__}"
    return f"the {type(sent).__qualname__}{f' at {path[1:]}' if path else ''} would arrive {change}"


def _tagging(annotation: Any, what: str, aliases: tuple[object, ...] = ()) -> Any:
    """Makes a union note which member a value is, where it would be taken for another, as in `str | Path`."""
    if isinstance(annotation, TypeAliasType) and annotation not in aliases:
        return _tagging(annotation.__value__, what, (*aliases, annotation))
    origin: Any = get_origin(annotation)
    if origin in (Iterable, Collection):  # pydantic makes a one-shot iterator of the first, and lacks the second
        origin = list
    if origin not in (Union, list, tuple, set, frozenset, deque, dict, Sequence, Mapping) or not get_args(annotation):
        return annotation
    parts = tuple(_tagging(part, what, aliases) for part in get_args(annotation))
    if origin is not Union or len(parts) - (type(None) in parts) < 2:
        return origin[parts]
    members = {part.__qualname__: Converter(part, what) for part in parts if isinstance(part, type)}
    untagged = Converter(origin[parts], what, tagging=False)

    def dump(value: object, handler: Any) -> object:
        plain = handler(value)
        name = next((kind.__qualname__ for kind in type(value).__mro__ if kind in parts), None)
        mistaken = name in members and type(untagged.load(_plain(plain))) is not type(value)
        return (_TAG, name, plain) if mistaken else plain

    def load(value: Any, handler: Any) -> object:
        match value:
            case [str(tag), str(name), plain] if tag == _TAG and name in members:
                return members[name].load(plain)
        return handler(value)

    return Annotated[origin[parts], pydantic.WrapValidator(load), pydantic.WrapSerializer(dump)]


class Converter:
    """For one annotation. Errors name `what`, and never show the value, which may be private."""

    def __init__(self, annotation: Any, what: str, tagging: bool = True) -> None:
        self._what = what
        try:
            self._adapter = pydantic.TypeAdapter[Any](_tagging(annotation, what) if tagging else annotation)
            self._adapter.rebuild()
        except (pydantic.PydanticUserError, pydantic.PydanticUndefinedAnnotation) as error:
            raise TypeError(f"{what} has an annotation that cannot be converted: {error.message}") from None

    def load(self, value: object) -> Any:
        try:
            return self._adapter.validate_python(value, strict=False, by_alias=True, by_name=True)
        except pydantic.ValidationError as error:
            faults = [f"{'.'.join(map(str, each['loc']))}: {each['msg']}".removeprefix(": ") for each in error.errors()]
            raise TypeError(f"{self._what} does not fit its annotation: {'; '.join(faults[:5])}") from None

    def _dump(self, value: object, mode: Any, with_tags: bool) -> Any:
        left_out = _defaults(value, with_tags) or None
        return self._adapter.dump_python(
            value, mode=mode, exclude=left_out, by_alias=False, round_trip=True, warnings=False
        )

    def dump(self, value: object) -> Any:
        """Takes what `load` returned. It is loaded again, as a subclass or a union's member can be lost on the way."""
        with suppress(TypeError):
            return self._checked(value, with_tags=False)
        # A `Literal` that was left at its default may be what tells the members of a union apart.
        return self._checked(value, with_tags=True)

    def _checked(self, value: object, with_tags: bool) -> Any:
        try:
            try:
                plain = _plain(self._dump(value, "python", with_tags))
            except TypeError:  # a set of records: as dicts, they fit only in a list
                plain = self._dump(value, "json", with_tags)
        except ValueError as error:
            raise TypeError(f"{self._what} cannot be sent: {error}") from None
        if difference := _difference(value, self.load(plain)):
            raise TypeError(
                f"{self._what} cannot be sent: {difference}; annotate its exact type, "
                "and give the members of a union a field that tells them apart"
            )
        return plain
