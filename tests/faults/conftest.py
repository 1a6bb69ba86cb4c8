import asyncio
import threading
from contextlib import ExitStack

import pytest

import coord.aio
from coord.localserver import LocalServer
from tests.faults.users import User
from tests.support.proxy import Proxy
from tests.support.topology import Single


@pytest.fixture
def loop():
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    yield loop
    loop.call_soon_threadsafe(loop.stop)
    thread.join(30)
    loop.close()


@pytest.fixture(params=[coord.Client, coord.aio.Client], ids=["threads", "asyncio"])
def user(request, loop):
    """Makes a user of each client in turn."""
    return lambda space, url=None, **settings: User(space.client(request.param, url, **settings), loop)


@pytest.fixture
def both(loop):
    """Makes a user of each client at once, for faults that take too long to repeat."""
    kinds = coord.Client, coord.aio.Client
    return lambda space, url=None, **settings: [User(space.client(kind, url, **settings), loop) for kind in kinds]


@pytest.fixture
def proxy(server):
    with Proxy(server.port) as proxy:
        yield proxy


@pytest.fixture
def own_server():
    """Starts a server with these arguments. Name it before `make_space`, so that it outlasts the namespace."""
    with ExitStack() as stack:
        yield lambda *arguments, fresh=True: stack.enter_context(LocalServer(arguments=arguments).start(fresh=fresh))


@pytest.fixture
def single(tmp_path):
    with Single(tmp_path) as topology:
        yield topology


@pytest.fixture
def deployed(request, topology, tmp_path):
    """A namespace on the module's `topology`."""
    space = topology.space(tmp_path)
    yield space
    space.close(check=getattr(request.node, "passed", False))
