"""Trees as people see them: in the command line, and in traces."""

import re

from coord.testing import run_jobs
from tests.support.waiting import until
from tests.trees import tasks
from tests.unit.test_tracing import TRACED, run, spans


def command(forest, *words):
    process = forest.space.coord("jobs", *words)
    assert process.wait() == 0, process.log
    return re.sub(r" [0-9a-f]{12,}(\.\d+)?:", r" \1:", process.log)


def test_show_draws_a_tree_and_leaves_out_most_of_a_wide_one(forest):
    wide = {"calls": [["flaky", "a"], *(["echo", n] for n in range(29))], "otherwise": ["echo", 0]}
    job = forest.client.enqueue(tasks.build({"calls": [["returns", ["echo", 1]], ["returns", wide]]}), id="mine")
    run_jobs(forest.client)
    drawing = [
        "group mine: failed, 2 of 2 children ended, 1 failed or cancelled",
        "|- trees.returns .0: done",
        "|  `- then trees.echo : done",
        "`- trees.returns .1: failed, 30 of 30 children ended, 1 failed or cancelled",
        "   |- trees.flaky .0: failed, KeyError: 'a'",
        *(f"   |- trees.echo .{number}: done" for number in range(22, 30)),
        "   |- and 21 more",
        "   `- otherwise trees.echo : done",
    ]
    assert "\n".join(drawing) in command(forest, "show", job.id)


def test_show_and_list_say_how_far_jobs_have_come(forest):
    forest.worker()
    job = forest.client.enqueue(tasks.build({"calls": [["echo", 1], ["counts", 1500]]}))
    child = forest.client.job(job.info().tree.child(1))
    until(lambda: child.info().progress and job.info().progress.done)
    assert "`- trees.counts .1: running, 1,500 of 1,500 rows" in command(forest, "show", job.id)
    assert re.search(r"progress +1,500 of 1,500 rows", command(forest, "show", child.id))
    assert "1 of 2" in command(forest, "list", "--status", "waiting")
    forest.open("counted")
    job.result(30)


TREE = """
@coord.task(name="leaf")
def leaf(): return coord.current_job().meta, baggage.get_baggage("user")

@coord.task(name="fan")
async def fan(): return coord.Group(leaf.call().options(meta={"n": n}) for n in range(2))

@coord.task(name="link", process=True)
def link(): return fan.call()
"""


def test_a_tree_is_one_trace_in_which_each_job_is_under_its_parent(space):
    space.keep("jobs")
    (space.folder / "traced.py").write_text(TRACED + TREE)
    space.worker("traced")
    program = """
        from traced import *
        context.attach(baggage.set_baggage("user", "ada"))
        assert client.enqueue(coord.Group([link.call()])).result(30) == [[({"n": n}, "ada") for n in range(2)]]
        client.close()
    """
    run(space, program)
    [send], (link, fan, *leaves) = spans(space, "send"), spans(space, "process default")
    assert [span["attributes"]["coord.task"] for span in (link, fan, *leaves)] == ["link", "fan", "leaf", "leaf"]
    for parent, child in [(send, link), (link, fan), *((fan, leaf) for leaf in leaves)]:
        assert child["parent_id"] == parent["context"]["span_id"]
        assert child["context"]["trace_id"] == send["context"]["trace_id"]
