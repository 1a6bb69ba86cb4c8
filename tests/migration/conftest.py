import shutil

import pytest

from tests.migration import old


@pytest.fixture(autouse=True)
def scenario_for_workers(tmp_path):
    shutil.copy(old.HERE / "scenario.py", tmp_path)


@pytest.fixture
def recorded(space):
    """The namespace as the old release left it."""
    old.load(space)
    space.keep("everything")
    return space
