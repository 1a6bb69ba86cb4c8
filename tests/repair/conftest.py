import pytest

from tests.repair.stand import Scene
from tests.support.topology import Single


@pytest.fixture(scope="package")
def topology(tmp_path_factory):
    with Single(tmp_path_factory.mktemp("repair")) as single:
        yield single


@pytest.fixture
def deployed(request, topology, tmp_path):
    """A namespace under the documented ACL, whose pauses last only as long as its clients' leases."""
    space = topology.space(tmp_path)
    space.redis = topology.node.admin
    yield space
    space.close(check=getattr(request.node, "passed", False))


@pytest.fixture
def scene(server):
    with server.connect() as redis:
        scene = Scene(redis)
        yield scene
        redis.delete(*scene.keys.all)
