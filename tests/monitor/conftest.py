import pytest

from coord.inspect.fleet import Fleet
from tests.monitor.tools import PASSWORD, TASKS, Monitor, Scrape


@pytest.fixture
def scrape(space):
    fleet = Fleet(space.client())
    return lambda: Scrape(fleet)


@pytest.fixture
def monitor(space):
    space.keep("everything")
    return Monitor(space)


@pytest.fixture
def unlocked(space):
    space.keep("everything")
    return Monitor(space, password=PASSWORD)


@pytest.fixture
def start_worker(space):
    """Jobs that block are let go before the worker is stopped."""
    yield lambda *options: space.worker(TASKS, "--metrics-port=0", *options)
    (space.folder / "open").touch()
