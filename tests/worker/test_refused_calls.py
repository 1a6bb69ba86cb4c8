"""Calls of a worker that fail in the engine every time."""

import pytest

import coord
from tests.support.waiting import until

APP = """
import pathlib
import coord
from coord.protocol import ops, verdicts

done, claim, broken = verdicts.done, ops.claim, pathlib.Path("broken")
verdicts.done = lambda result, keep, summary: done(result, "no number" if b"poison" in result else keep, summary)
ops.claim = lambda running, cursor: claim("no number" if broken.exists() else running, cursor)

@coord.task(lock="{value}")
async def echo(value): return value
@coord.task(lock="k")
def break_claims(): broken.touch()
"""


def test_a_report_that_the_engine_cannot_take_fails_its_job_and_no_other(fleet):
    jobs = [fleet.enqueue("echo", value) for value in ("before", "poison", "after")]
    fleet.app(APP, COORD_LEASE=3)
    assert [jobs[0].result(20), jobs[2].result(20), fleet.enqueue("echo", "later").result(20)] == [
        "before",
        "after",
        "later",
    ]
    with pytest.raises(coord.JobFailed, match=r"could not be recorded.*lua/"):
        jobs[1].result(30)
    assert [job.info().attempts for job in jobs] == [1, 1, 1]
    assert not fleet.client.lock("poison").locked()


def test_a_claim_that_fails_does_not_keep_a_job_from_ending(fleet, space):
    worker, job = fleet.app(APP), fleet.enqueue("break_claims")
    until(lambda: job.status() == "done", timeout=20)
    worker.said("failed in the engine")
    assert not fleet.client.lock("k").locked()
    (space.folder / "broken").unlink()
    assert fleet.enqueue("echo", "again").result(20) == "again"
