"""One call must not keep Redis busy for long, however many jobs end at once."""

APP = """
import asyncio
import coord

together = asyncio.Barrier(4)

@coord.task(lock=[f"{{name}}:customer:{number}" for number in range(900)])
async def wide(name): await together.wait()
"""


def test_jobs_that_hold_many_locks_are_reported_in_separate_calls(fleet):
    fleet.app(APP, "--max-jobs", "4")
    jobs = [fleet.enqueue("wide", name) for name in "abcd"]
    for job in jobs:
        job.result(30)
    assert len({job.info().ended_at for job in jobs}) == 4  # the time stands still during a call
