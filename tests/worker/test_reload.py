"""`coord worker --reload`."""

import os
import signal

import pytest

import coord

APP = """
import coord
from words import WORD
from tests.worker.tasks import gated

@coord.task
def word():
    return WORD
"""


@pytest.fixture
def edit(space):
    """It keeps the file's time, as two edits within a second do in the eyes of Python's cache."""

    def write(source):
        (draft := space.folder / "draft").write_text(source)
        os.utime(draft, (1e9, 1e9))
        draft.replace(space.folder / "words.py")

    write("WORD = 'one'")
    return write


def test_an_edit_takes_effect_and_an_error_is_waited_out(fleet, edit):
    worker = fleet.app(APP, "--reload", "--processes", 2, PYTHONDONTWRITEBYTECODE="")
    assert fleet.enqueue("word").result(30) == "one"
    edit("WORD = 'two'")
    worker.said("tasks: ", times=2)
    assert fleet.enqueue("word").result(30) == "two"
    edit("WORD = (")
    worker.said("waiting for a change")
    assert worker.log.count("SyntaxError") == 1
    waiting = fleet.enqueue("word")
    edit("WORD = 'six'")
    assert waiting.result(30) == "six"
    worker.signal(signal.SIGINT)
    assert worker.wait() == 0


def test_running_jobs_end_first_however_many_edits_come(fleet, edit):
    worker = fleet.app(APP, "--reload")
    running = fleet.client.enqueue(coord.Call("gated", ["a"]))
    fleet.await_start("a")
    edit("WORD = 'two'")
    worker.said("stopping")
    edit("WORD = 'six'")
    worker.said("reloading", times=2)
    fleet.open("a")
    assert running.result(30)[1] == 1
    assert fleet.enqueue("word").result(30) == "six"
    assert "stopping now" not in worker.log


def test_it_may_start_with_an_error_and_be_stopped_there(space):
    (space.folder / "app.py").write_text("x = (")
    worker = space.coord("worker", "app", "--reload").said("SyntaxError").said("waiting for a change")
    worker.signal(signal.SIGTERM)
    assert worker.wait() == 0


def test_what_cannot_work_is_refused(space):
    both = space.coord("worker", "app", "--reload", "--burst")
    without = space.python("""
        import sys
        from coord.cli import main
        sys.modules["watchfiles"] = None
        main(["worker", "app", "--reload"])
    """)
    assert (both.said("pass one of them").wait(), without.said("coord[reload]").wait()) == (2, 78)
