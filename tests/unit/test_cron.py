from datetime import UTC, datetime

import pytest

from coord.checks import micros
from coord.flows.jobinfo import moment
from coord.tasks.cron import Cron


def at(text):
    return micros(datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp())


@pytest.mark.parametrize(
    ("expression", "start", "ticks"),
    [
        ("30 2 * * *", "2027-03-27 12:00", ["03-28 01:00", "03-29 00:30"]),  # skipped, so it runs at the change
        ("30 2 * * *", "2027-10-30 12:00", ["10-31 00:30", "11-01 01:30"]),  # repeated, and runs the first time
        ("30 2 * * *", "2027-10-31 01:10", ["11-01 01:30"]),
        ("30 * * * *", "2027-10-31 00:00", ["10-31 00:30", "10-31 01:30", "10-31 02:30"]),
    ],
)
def test_daylight_saving_in_paris(expression, start, ticks):
    cron, time = Cron(expression, "Europe/Paris"), at(start)
    for expected in ticks:
        time = cron.after(time)
        assert f"{moment(time):%m-%d %H:%M}" == expected
        assert cron.latest(time) == cron.latest(time + 59_000_000) == time


@pytest.mark.parametrize(
    ("alias", "tick"),
    [("@hourly", "01-06 11:00"), ("@daily", "01-07 00:00"), ("@weekly", "01-10 00:00"), ("@monthly", "02-01 00:00")],
)
def test_an_alias(alias, tick):
    assert Cron(alias, "UTC").after(at("2027-01-06 10:30")) == at(f"2027-{tick}")


@pytest.mark.parametrize(
    ("days", "expected"),
    [("SAT-SUN", "Sat Sun Sat"), ("fri-0", "Fri Sat Sun"), ("SUN-SUN", "Sun Sun Sun"), ("THU,SAT-SUN", "Thu Sat Sun")],
)
def test_a_range_of_days_may_end_on_sunday(days, expected):
    cron, time = Cron(f"0 9 * * {days}", "UTC"), at("2027-01-06 10:30")
    assert [f"{moment(time := cron.after(time)):%a}" for _ in range(3)] == expected.split()


def test_a_range_that_passes_sunday_is_refused_with_a_spelling_that_works():
    with pytest.raises(ValueError, match="FRI-SUN,MON"):
        Cron("0 9 * * FRI-MON", "UTC")
