"""A task that is renamed between two deploys, and what is kept of its jobs."""

import pytest

import coord
from coord.flows.snapshot import read_schedules
from tests.support.waiting import until

APP = """
import coord

@coord.task(lock="n:{{n}}", **{0})
def {1}(n, padding=""):
    return "{1}", n

@coord.task(cron="@yearly", **{2})
def {1}_sweep(): ...
"""
OLD, NEW = APP.format({}, "old", {}), APP.format({"aliases": ["app.old"]}, "new", {"aliases": ["app.old_sweep"]})


def schedules(fleet):
    return [(each.task, each.next_at) for each in fleet.client._driver.run(read_schedules())]


@pytest.fixture(autouse=True)
def kept(space):
    space.keep("cron", "settings")


def test_an_alias_takes_over_waiting_jobs_and_the_schedule(fleet, space):
    before = fleet.app(OLD)
    ((_, tick),) = until(lambda: schedules(fleet))
    before.stop()
    enqueue = "import app; client.enqueue_many(app.old.call(n % 2).options(id=f'j{n}') for n in range(4))"
    assert space.python(enqueue).wait() == 0
    by_name = fleet.enqueue("old", 9)
    fleet.app(NEW)
    assert [fleet.client.job(f"j{n}").result(30) for n in range(4)] == [("new", n % 2) for n in range(4)]
    assert by_name.result(30) == ("new", 9)
    until(lambda: schedules(fleet) == [("app.new_sweep", tick)])


@pytest.mark.parametrize("padding", [10, 5000, 300_000])
def test_a_done_job_keeps_its_meta_and_only_short_arguments(fleet, padding):
    fleet.app(OLD)
    job = fleet.client.enqueue(coord.Call("app.old", [1], {"padding": "x" * padding}), meta={"by": "ada"})
    job.result(30)
    info = job.info()
    assert info.meta == {"by": "ada"}
    assert (info.args, info.kwargs) == (([1], {"padding": "x" * 10}) if padding == 10 else (None, None))
