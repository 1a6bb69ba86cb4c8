import pytest

from tests.model.rig import Rig
from tests.model.world import World


@pytest.fixture
def redis(server):
    with server.connect() as connection:
        yield connection


@pytest.fixture
def make_world(redis):
    rigs = []
    yield lambda mutation=None: rigs.append(Rig(redis, mutation)) or World(rigs[-1])
    for rig in rigs:
        rig.close()


@pytest.fixture
def world(make_world):
    return make_world()
