"""Scenario 1: a named limiter in a chain of steps."""

import sys

import pytest

from coord.demo import limiter
from coord.localserver import LocalServer


@pytest.fixture(scope="module")
def files():
    with LocalServer() as server:
        return limiter.play(server)


def loops(order):
    return [f"{loop} {line}" for loop in order.split() for line in ("start", 1, 2, 3, "end")]


def test_without_a_limiter_the_lines_are_interleaved(files):
    assert files["no-limiter"][:3] == ["A1 start", "B1 start", "C1 start"]
    for run in "ABC":
        assert [line for line in files["no-limiter"] if line[0] == run] == loops(f"{run}1 {run}2")


def test_a_limiter_that_is_never_released_ends_with_its_run(files):
    assert files["whole-run"] == loops("A1 A2 B1 B2 C1 C2")


def test_a_limiter_that_is_taken_again_is_waited_for_at_the_back(files):
    assert files["each-loop"] == loops("A1 B1 C1 A2 B2 C2")


@pytest.mark.parametrize("style", ["whole-run", "each-loop"])
def test_chains_of_jobs_give_the_same_order_though_a_worker_is_killed(files, style):
    assert files[f"{style} as jobs"] == files[style]


def failing(files):
    return [number for number, check in enumerate(limiter.check(files)) if not check.kept]


def test_the_checks_tell_each_file_from_a_wrong_one(files):
    assert failing(files) == []
    for number, style in enumerate(files):
        wrong = [lines for lines in files.values() if lines != files[style]] + [files[style][:-1], files[style] * 2, []]
        for lines in wrong:
            assert failing(files | {style: lines}) == [number]


def test_the_program_runs_without_the_demo(space):
    assert space.start(sys.executable, "-m", "coord.demo.programs.chain", "A", "each-loop").wait() == 0
    assert (space.folder / "output.txt").read_text().splitlines() == loops("A1 A2")
