"""Names that are filled from arguments: equal values give one key, in every process."""

import inspect
from dataclasses import dataclass
from datetime import UTC, date, datetime
from decimal import Decimal
from enum import Enum, IntEnum
from pathlib import Path
from types import SimpleNamespace
from uuid import UUID
from zoneinfo import ZoneInfo

import pydantic
import pytest

import coord
from coord.resources import Lock, Template


@dataclass
class Basket:
    items: set


class Tagged(pydantic.BaseModel):
    tags: set[int]


class Nameless: ...


class Account:
    def __repr__(self):
        return "Account(7)"


class Colour(str, Enum):  # noqa: UP042
    RED = "red"


def key(text, thing):
    return Template([Lock(text)], lambda thing: None).fill([thing], {})[0].name[1:].decode()


@pytest.mark.parametrize(
    "value",
    ["é {x}", -7, True, None, 1.5, b"a", UUID(int=5), date(2030, 1, 2), Path("a/b"), [1, "a"], (1,), [UUID(int=5)]],
)
def test_plain_values_are_written_as_format_writes_them(value):
    assert key("x:{thing}", value) == f"x:{value}"
    assert key("{{{thing!r:>30}}}", value) == f"{{{value!r:>30}}}"


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ({0, 8}, {8, 0}),
        ({0, 8}, frozenset({8, 0})),
        ([{0, 8}], [{8, 0}]),
        ({"a": 1, "b": 2}, {"b": 2, "a": 1}),
        (Basket({0, 8}), Basket({8, 0})),
        (Tagged(tags=[0, 8]), Tagged(tags=[8, 0])),
        (Decimal("1.50"), Decimal("1.5")),
        (Decimal("1E+2"), 100),
        (2.0, 2),
        (-0.0, 0.0),
        (Colour.RED, "red"),
        ([IntEnum("Level", "LOW").LOW], [1]),
        (datetime(2030, 1, 1, 1, tzinfo=ZoneInfo("Europe/Paris")), datetime(2030, 1, 1, tzinfo=UTC)),
    ],
)
def test_equal_values_give_one_key(one, other):
    assert one == other
    for text in ("{thing}", "{thing!r}", "{thing!s}"):
        assert key(text, one) == key(text, other)
    assert key("{thing.field[0]}", SimpleNamespace(field=[one])) == key("{thing}", other)


def test_an_object_may_write_itself():
    assert (key("{thing}", Account()), key("{thing}", [Account()])) == ("Account(7)", "[Account(7)]")


def test_unequal_values_give_different_keys():
    values = [{"a, b"}, {"a", "b"}, ["a", "b"], ["b", "a"], {1}, {"1"}, {}, set(), 10**40, Decimal(10**40 + 1)]
    assert len({key("{thing}", value) for value in values}) == len(values)


@pytest.mark.parametrize(
    "value", [object(), [object()], {1: object()}, Basket({object()}), key, iter([]), {}.keys(), Nameless()]
)
def test_a_value_with_no_text_of_its_own_is_refused(value):
    with pytest.raises(TypeError, match=r"\{thing\}.*field"):
        key("x:{thing}", value)


@pytest.mark.parametrize(
    ("args", "kwargs"), [((1,), {"c": 3}), ((1, 5, 6, 7), {"c": 3, "d": 9}), ((1,), {"b": 5, "c": 3, "a": 0, "z": 8})]
)
def test_arguments_are_found_as_python_binds_them(args, kwargs):
    def function(a, /, b=2, *rest, c, d=4, **more): ...

    text = "{a} {b} {rest} {c:0{d}} {more}"
    bound = inspect.signature(function).bind(*args, **kwargs)
    bound.apply_defaults()
    assert Template([Lock(text)], function).fill(args, kwargs)[0].name[1:].decode() == text.format(**bound.arguments)


def test_a_missing_argument_or_field_is_named():
    with pytest.raises(TypeError, match="'thing'"):
        Template([Lock("{thing}")], lambda thing: None).fill([], {})
    with pytest.raises(ValueError, match=r"thing\.id.*cannot be filled"):
        key("{thing.id}", 7)


@coord.task(queue="x:{tenant}", lock="k:{tenant}")
def per_tenant(tenant: str = "all"): ...


def test_a_queue_is_filled_from_the_arguments(coord_client):
    jobs = coord_client.enqueue_many(
        [per_tenant.call("{acme}"), per_tenant.call(), per_tenant.call().options(queue="q")]
    )
    assert [job.info().queue for job in jobs] == ["x:{acme}", "x:all", "q"]
    with pytest.raises(ValueError, match="not a parameter"):
        coord.task(queue="x:{org}")(per_tenant.function)
    with pytest.raises(ValueError, match="on the task"):
        coord_client.enqueue(per_tenant.call(), queue="x:{tenant}")


def test_a_task_says_what_it_declares_for_a_call_by_name():
    by_name, direct = coord.Call(per_tenant.name, ["acme"]), per_tenant.call("acme")
    assert per_tenant.declared(*per_tenant.arguments(by_name._body)[:2]) == (b"x:acme", direct._spec, b"")
    calls = [by_name, by_name.options(priority=1), direct, by_name.options(queue="default").options(priority=1)]
    assert ["unrouted" in call._options for call in calls] == [True, True, False, False]
