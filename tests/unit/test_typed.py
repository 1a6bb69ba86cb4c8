"""Arguments and results arrive as they are annotated."""

import json
import subprocess
import sys
from collections import deque
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum, Flag, IntEnum
from functools import cached_property
from ipaddress import IPv4Address
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Annotated, Any, Literal, NamedTuple, NewType, NotRequired, TypedDict
from uuid import UUID, uuid4
from zoneinfo import ZoneInfo

import pytest
from pydantic import BaseModel, ConfigDict, Field, HttpUrl, RootModel, SecretStr, computed_field

import coord
from coord.testing import run_jobs

if TYPE_CHECKING:
    from nowhere import Absent


class Colour(Enum):
    RED = "red"
    BOTH = (1, 2)


Level, Mode = IntEnum("Level", "LOW HIGH"), Flag("Mode", "READ WRITE")


@dataclass(frozen=True)
class Point:
    x: float
    y: float = 0.0


@dataclass
class Place:
    x: float
    y: float = 0.0


class Pair(NamedTuple):
    colour: Colour
    at: time


class Row(TypedDict):
    point: Point
    note: NotRequired[str]


class Order(BaseModel):
    id: int
    key: UUID = Field(default_factory=uuid4)
    note: str | None = None
    parts: list[Order] = []


class Special(Order):
    discount: int = 0


class Awkward(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid")
    full_name: str = Field(alias="fullName")
    when: datetime
    raw: bytes
    colour: Colour
    anything: Any

    @computed_field
    def size(self) -> int:
        return len(self.raw)


class Login(BaseModel):
    password: SecretStr


class Box[T](BaseModel):
    item: T


class Cat(BaseModel):
    kind: Literal["cat"] = "cat"
    toys: list[str] = Field(default_factory=list)

    @cached_property
    def is_bored(self) -> bool:
        return not self.toys


class Dog(BaseModel):
    kind: Literal["dog"] = "dog"
    name: str = ""


Pet = Annotated[Cat | Dog, Field(discriminator="kind")]
type Tree = Point | list[Tree]
PARIS = datetime(2030, 10, 27, 2, 30, fold=1, tzinfo=ZoneInfo("Europe/Paris"))


def echo(annotation, result=None):
    def function(value):
        return value

    function.__annotations__ = {"value": annotation, "return": result or annotation}
    return coord.Task(function, {"name": "echo"})


def carried(annotation, value):
    task = echo(annotation)
    return task.arguments(task.call(value)._body)[0][0]


@pytest.mark.parametrize(
    ("annotation", "value"),
    [
        (Colour, Colour.RED),
        (Colour, Colour.BOTH),
        (Level, Level.HIGH),
        (Mode, Mode.READ | Mode.WRITE),
        (Literal[Level.LOW], Level.LOW),
        (Point, Point(1.5, float("inf"))),
        (Pair, Pair(Colour.RED, time(9, 30, 0, 5))),
        (Row, {"point": Point(1.0)}),
        (Path, Path("é/b.txt")),
        (time, time(23, 59)),
        (IPv4Address, IPv4Address("127.0.0.1")),
        (HttpUrl, HttpUrl("https://example.com/a")),
        (Order, Order(id=1, parts=[Order(id=2, note="n")])),
        (Awkward, Awkward(fullName="n", when=PARIS, raw=b"\xff", colour=Colour.RED, anything={1: (Decimal(1),)})),
        (Box[Point], Box[Point](item=Point(1.0))),
        (RootModel[list[Order]], RootModel[list[Order]]([Order(id=1)])),
        (dict[Colour, list[Point]], {Colour.RED: [Point(1.0)]}),
        (dict[UUID, Path], {UUID(int=1): Path("a")}),
        (set[Point], {Point(1.0)}),
        (frozenset[int], frozenset({1})),
        (deque[Level], deque([Level.LOW])),
        (tuple[Point, timedelta], (Point(1.0), timedelta(1))),
        (Sequence[Point], [Point(1.0)]),
        (Point | Order | None, Order(id=1)),
        (Point | Order | None, None),
        (list[Point | Place], [Place(1.0), Point(2.0)]),
        (dict[str | Path, int | Level], {"a": 1, Path("a"): Level.LOW}),
        (str | Path | None, Path("a")),
        (Order | Special, Special(id=1)),
        (Pet, Dog()),
        (Box[list[Pet]], Box[list[Pet]](item=[Dog(), Cat()])),
        (Box[Cat | Dog], Box[Cat | Dog](item=Dog())),
        (Iterable[Point], [Point(1.0)]),
        (Collection[Point], [Point(1.0)]),
        (PurePosixPath, PurePosixPath("a/b")),
        (ZoneInfo, ZoneInfo("Europe/Paris")),
        (Tree, [Point(1.0), [Point(2.0)]]),
        (NewType("Spot", Point), Point(1.0)),
        ("list['Point']", [Point(1.0)]),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_value_arrives_as_it_left(annotation, value):
    assert repr(carried(annotation, value)) == repr(value)


def test_a_model_still_knows_which_fields_it_was_given():
    sent = Order(id=1, parts=[Order(id=2, note=None)])
    arrived = carried(Order, sent)
    assert (arrived.key, "note" in arrived.model_fields_set) == (sent.key, False)
    assert "note" in arrived.parts[0].model_fields_set
    assert (carried(Cat, Cat()).model_fields_set, carried(Pet, Dog()).model_fields_set) == (set(), {"kind"})


def test_what_a_model_has_cached_is_no_part_of_it():
    cat = Cat()
    assert cat.is_bored
    assert carried(Cat, cat) == cat


@pytest.mark.parametrize("annotation", [int, list[date], "Absent", "not an expression", TypedDict("Plain", {"a": int})])
def test_other_annotations_change_nothing(annotation):
    assert carried(annotation, {"b": (1, {2})}) == {"b": (1, {2})}


@pytest.mark.parametrize(
    ("annotation", "value", "cause"),
    [
        (Order, {"id": "private"}, "id: Input should be a valid integer"),
        (list[Colour], ["private"], "0: Input should be"),
        (Point, Point("private"), "x: Input should be a valid number"),
        (Annotated[int, Field(gt=0)], 0, "greater than 0"),
        (Order, Special(id=1, discount=5), "Special would arrive as a Order"),
        (Box[Point | Place], Box[Point | Place](item=Place(1.0)), "Place at item would arrive as a Point"),
        (Login, Login(password="private"), "SecretStr at password would arrive changed"),
        (Box[Any], Box[Any](item=object()), "cannot be sent"),
        (Box[Any], Box[Any](item=Colour.RED), "Colour at item would arrive as a str"),
    ],
)
def test_a_value_that_would_not_is_refused_and_is_not_shown(annotation, value, cause):
    with pytest.raises(TypeError, match=f"argument 'value' of echo.*{cause}") as caught:
        echo(annotation).call(value)
    assert "private" not in str(caught.value)


@coord.task(lock="order:{order.id}", queue="level-{level}")
def ship(order: Order, /, *stops: Point, level: Level = Level.LOW, when: Later = None, **notes: Colour) -> Pair:
    assert (type(order), {type(stop) for stop in stops} - {Point}, type(level)) == (Order, set(), Level)
    return Pair(notes.get("box", Colour.BOTH), when or time(0))


Later = time


@coord.task
def for_type_checkers(thing: Absent, colour: Colour) -> list[Absent]:
    return [thing, colour.name]


def test_every_kind_of_parameter_and_the_result_are_converted(coord_client):
    first = coord_client.enqueue(ship.call(Order(id=7), Point(1), level=Level.HIGH, when=time(9), box=Colour.RED))
    second, third = coord_client.enqueue_many([ship.call({"id": "8"}, when=None), for_type_checkers.call(1, "red")])
    assert [(job.info().queue, *job.info().needs) for job in (first, second)] == [
        ("level-2", coord.Lock("order:7")),
        ("level-1", coord.Lock("order:8")),
    ]
    run_jobs(coord_client)
    assert (first.result(0).colour, first.result(0).at, second.result(0).at) == (Colour.RED, time(9), time(0))
    assert third.result(0) == [1, "RED"]
    assert coord_client.job(first.id).result(0) == ("red", "09:00:00")


@coord.task(retries=5)
def misreports(order: Order) -> Order:
    return order.id


@pytest.mark.parametrize(
    ("stored", "cause"), [({"number": 7}, "argument 'order'.*id: Field required"), ({"id": 7}, "the result of")]
)
def test_what_no_longer_fits_fails_its_job_once(coord_client, stored, cause):
    job = coord_client.enqueue(coord.Call(misreports.name, [stored]))
    assert run_jobs(coord_client) == 1
    with pytest.raises(coord.JobFailed, match=cause):
        job.result(0)


def test_a_job_survives_a_field_that_a_deploy_removed():
    assert echo(Point).arguments(coord.Call("echo", [{"x": 1, "gone": 2}])._body)[0] == [Point(1.0)]


@coord.task(lock="order:{order.id}")
def from_json(order: Order, day: date, ids: dict[int, UUID], count: int) -> str:
    return repr((order.id, day, ids, count, coord.current_job().meta))


def test_json_from_the_command_is_converted(coord_client):
    arguments = json.dumps([{"id": 7}, "2030-01-02", {"1": str(UUID(int=1))}, 3])
    command = [sys.executable, "-m", "coord", "enqueue", from_json.name, "--args", arguments, "--id", "j"]
    subprocess.run(command, check=True, timeout=60)
    run_jobs(coord_client)
    assert coord_client.job("j").result(0) == repr((7, date(2030, 1, 2), {1: UUID(int=1)}, 3, {}))


def test_json_gives_the_keys_that_the_values_would():
    def function(key: UUID, day: date): ...

    task = coord.Task(function, {"lock": "{key}:{day.year}"})
    as_json = coord.Call(task.name, [UUID(int=171).hex.upper(), "2030-01-02"])._noting(json=True).options(meta={"a": 1})
    assert task.declared(*task.arguments(as_json._body)[:2]).spec == task.call(UUID(int=171), date(2030, 1, 2))._spec


def test_pydantic_is_loaded_only_for_a_task_that_needs_it_and_its_absence_is_explained():
    program = """if True:
        import sys, datetime, pathlib, coord
        @coord.task
        def plain(day: datetime.date, rows: list[dict[str, int]], to: pathlib.Path = None) -> tuple[int, ...]: ...
        @coord.task
        def typed(path: pathlib.Path): ...
        plain.arguments(plain.call(datetime.date.today(), [])._body), plain.encode_result((1,))
        print([name for name in sys.modules if name.startswith(("pydantic", "opentelemetry", "redis", "cronsim"))])
        sys.modules["pydantic"] = None
        typed.call("a")
    """
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=60)
    assert done.stdout == "[]\n"
    assert "pip install 'coord[typed]'" in done.stderr
