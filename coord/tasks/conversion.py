"""Between annotated values and the plain ones that are stored, by pydantic. The annotation alone picks the type."""

import dataclasses
from collections import deque
from enum import Enum
from typing import Any

from coord import checks, codec

with checks.extra("typed"):
    import pydantic
    from pydantic_core import to_jsonable_python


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
    return value if type(value) in codec.CARRIED else to_jsonable_python(value)


def _parts(value: Any) -> dict[Any, Any] | None:
    """What a value holds, by field, key or position."""
    if isinstance(value, pydantic.BaseModel | dict):
        return dict(value)
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return dict(enumerate(value)) if isinstance(value, list | tuple | deque) else None


def _defaults(value: object) -> dict[Any, Any]:
    """The fields that models were not given. Leaving them out keeps `exclude_unset` true in the job."""
    if isinstance(value, pydantic.RootModel):
        return _defaults(value.root)
    fields = type(value).model_fields if isinstance(value, pydantic.BaseModel) else {}
    found: dict[Any, Any] = {}
    for name, part in (_parts(value) or {}).items():
        if name in fields and name not in value.model_fields_set and part == fields[name].default:  # type: ignore[attr-defined]
            found[name] = True
        elif isinstance(name, str | int) and (inner := _defaults(part)):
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


class Converter:
    """For one annotation. Errors name `what`, and never show the value, which may be private."""

    def __init__(self, annotation: Any, what: str) -> None:
        self._what = what
        try:
            self._adapter = pydantic.TypeAdapter[Any](annotation)
            self._adapter.rebuild()
        except (pydantic.PydanticUserError, pydantic.PydanticUndefinedAnnotation) as error:
            raise TypeError(f"{what} has an annotation that cannot be converted: {error.message}") from None

    def load(self, value: object) -> Any:
        try:
            return self._adapter.validate_python(value, strict=False, by_alias=True, by_name=True)
        except pydantic.ValidationError as error:
            faults = [f"{'.'.join(map(str, each['loc']))}: {each['msg']}".removeprefix(": ") for each in error.errors()]
            raise TypeError(f"{self._what} does not fit its annotation: {'; '.join(faults[:5])}") from None

    def _dump(self, value: object, mode: Any) -> Any:
        left_out = _defaults(value) or None
        return self._adapter.dump_python(
            value, mode=mode, exclude=left_out, by_alias=False, round_trip=True, warnings=False
        )

    def dump(self, value: object) -> Any:
        """Takes what `load` returned. It is loaded again, as a subclass or a union's member can be lost on the way."""
        try:
            try:
                plain = _plain(self._dump(value, "python"))
            except TypeError:  # a set of records: as dicts, they fit only in a list
                plain = self._dump(value, "json")
        except ValueError as error:
            raise TypeError(f"{self._what} cannot be sent: {error}") from None
        if difference := _difference(value, self.load(plain)):
            raise TypeError(
                f"{self._what} cannot be sent: {difference}; annotate its exact type, "
                "and give the members of a union a field that tells them apart"
            )
        return plain
