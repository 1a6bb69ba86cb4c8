"""One name is one task."""

import importlib
import runpy
import sys
from textwrap import dedent

import pytest

import coord
from coord.tasks.task import known_tasks
from coord.testing import run_jobs


@pytest.fixture
def module(tmp_path, monkeypatch):
    """Writes and imports a module, whose name no other test uses."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def load(text, name=tmp_path.name):
        (tmp_path / f"{name}.py").write_text("import coord\n" + dedent(text))
        importlib.invalidate_caches()
        return importlib.reload(sys.modules[name]) if name in sys.modules else importlib.import_module(name)

    return load


@pytest.mark.parametrize(
    "text",
    [
        "def bare(f): return lambda: f()\na = coord.task(bare(print))\nb = coord.task(bare(input))",
        "\na = coord.task(lambda: 1)\nb = coord.task(lambda: 2)",
        "def make(n): return coord.task(lambda: n)\na = make(1)\nb = make(2)",
        "def f(): ...\na = coord.task(f, cron='@daily')\nb = coord.task(f)",
        "\na = coord.task(lambda: 1, name=__name__)\nb = coord.task(lambda: 2, aliases=[__name__])",
        "\na = coord.task(lambda: 1, aliases=[__name__])\nb = coord.task(lambda: 2, name=__name__)",
    ],
)
def test_two_tasks_with_one_name_are_refused_and_both_are_named(module, text):
    with pytest.raises(ValueError, match=r"\.py:3.*\.py:4.*name="):
        module(text)


def test_two_modules_cannot_share_a_name(module):
    module("coord.task(lambda: 1, name='contested')", "first_claimant")
    with pytest.raises(ValueError, match=r"first_claimant.*second_claimant"):
        module("coord.task(lambda: 2, name='contested')", "second_claimant")


def test_a_module_may_be_imported_again_and_be_run_as_a_script(module):
    text = "work = coord.task(lambda: {}, name='again', aliases={})"
    runpy.run_path(module(text.format(1, ["dropped", "kept"])).__file__, run_name="__main__")
    module("\n\n" + text.format(2, ["kept"]))
    known = known_tasks()
    assert (known[b"again"](), known[b"kept"](), b"dropped" in known) == (2, 2, False)


def test_an_alias_takes_over_waiting_jobs(module, coord_client):
    job = coord_client.enqueue(coord.Call("shop.old_name", [21]))
    assert run_jobs(coord_client) == 0
    renamed = module("double = coord.task(lambda n: 2 * n, lock='n:{n}', aliases=['shop.old_name'])").double
    assert (run_jobs(coord_client), job.result(0)) == (1, 42)
    assert coord_client.enqueue(renamed.call(1)).info().task == renamed.name
    with pytest.raises(TypeError, match="list"):
        coord.task(lambda: 1, aliases="shop.older_name")
