"""`coord jobs` on a job that is part of a tree."""

import coord
from tests.cli import tasks
from tests.cli.helpers import start_worker
from tests.support.waiting import until


def test_a_child_that_is_left_alone_names_its_parent(space, cli):
    space.keep("everything")
    start_worker(space)
    group = coord.Group([tasks.fail.call()], otherwise=tasks.hang.call())
    parent = space.client().enqueue(group, id="parent")
    step = until(lambda: parent.info().tree.step)
    child = parent.info().tree.child(0)
    assert "part of job 'parent': retry it once that job has ended" in cli.error("jobs", "retry", child, status=1)
    refusal = cli.error("jobs", "purge", child, step, status=1)
    assert f"{child!r} is left alone, as it is part of job 'parent': purge the root" in refusal
    assert f"are failed or cancelled or done: {step!r}" in refusal
    assert "Not counted: 1 other" in cli("jobs", "purge", "--status", "failed", "--yes").stderr
