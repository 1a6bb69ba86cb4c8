"""Weights and limits that come from a call's arguments."""

from types import SimpleNamespace

import pytest

import coord
from coord.resources import Template


def ask(prompt, estimate=7, *, plan=None):
    pass


def amounts(resource, *args, function=ask, **kwargs):
    (need,) = Template([resource], function).fill(args, kwargs)
    return need.weight, need.limit


@pytest.mark.parametrize("kind", [coord.Rate, coord.Semaphore])
@pytest.mark.parametrize(
    ("weight", "expected"),
    [
        ("{estimate}", 7),
        ("{plan.size}", 3),
        ("{plan.sizes[big]}", 9),
        (lambda prompt: len(prompt), 5),
        (lambda estimate, prompt, factor=2: factor * estimate + len(prompt), 19),
        (lambda **named: named["estimate"], 7),
        (lambda *args, **kwargs: len(args) + len(kwargs), 2),
        (lambda a, b, c: b + c.size, 10),
    ],
)
def test_a_weight_is_a_field_or_a_function(kind, weight, expected):
    plan = SimpleNamespace(size=3, sizes={"big": 9}, limit=50)
    assert amounts(kind("n:{prompt}", "{plan.limit}", weight=weight), "hello", plan=plan) == (expected, 50)


def test_a_builtin_gets_the_arguments_in_order():
    assert amounts(coord.Rate("r", 9, weight=len), function=lambda text: None, text="abc") == (3, 9)


@pytest.mark.parametrize(
    ("estimate", "error", "message"),
    [
        (101, ValueError, "a weight of 101 can never fit rate 'r:p', whose limit is 100"),
        (0, ValueError, "the weight for rate 'r:p' must be from 1"),
        ("5", TypeError, "must be an int, not str"),
        (2.5, TypeError, "must be an int, not float"),
    ],
)
def test_a_bad_weight_is_an_error_before_the_job_exists(estimate, error, message):
    task = coord.Task(ask, {"needs": [coord.Rate("r:{prompt}", 100, weight="{estimate}")]})
    with pytest.raises(error, match=message):
        task.call("p", estimate)


def test_a_mistake_in_the_declaration_is_an_error_at_import():
    with pytest.raises(ValueError, match="not a parameter of ask"):
        Template([coord.Rate("r", 5, weight="{size}")], ask)
    with pytest.raises(TypeError, match=r"a function of \(promt\), but the parameters of ask are \(prompt, "):
        Template([coord.Rate("r", 5, weight=lambda promt: 1)], ask)
    for text in ("5", "{estimate}000", "{estimate:d}"):
        with pytest.raises(TypeError, match="must be an int, not str"):
            coord.Rate("r", text)
    with pytest.raises(ValueError, match="the weight for semaphore 's' must be from 1"):
        coord.Semaphore("s", "{estimate}", 0)


def test_a_decorator_takes_them_from_each_call_and_a_block_cannot(space):
    client = space.client()
    request = client.semaphore("s", lambda size: 2 * size, weight="{size}")

    @request
    def work(size):
        found = space.resource("s")
        return found.used, found.limit

    assert [work(3), work(size=5)] == [(3, 6), (5, 10)]
    with pytest.raises(TypeError, match="semaphore 's' depends on a call's arguments"):
        request.acquire()
    with pytest.raises(TypeError, match="depends on a call's arguments"), client.scope() as scope:
        scope.limit("s", "{size}")
