import pytest

from coord.inspect.fleet import Fleet
from tests.monitor.tools import TASKS, Scrape


@pytest.fixture
def scrape(space):
    fleet = Fleet(space.client())
    return lambda: Scrape(fleet)


@pytest.fixture
def start_worker(space):
    """Jobs that block are let go before the worker is stopped."""
    yield lambda *options: space.worker(TASKS, "--metrics-port=0", *options)
    (space.folder / "open").touch()
