"""Every test in this folder runs on both clients, and with the engine as a function and as a script."""

import pytest

import coord.aio
from coord.localserver import LocalServer
from tests.support.blocking import Stage
from tests.support.space import close_now


@pytest.fixture(scope="session")
def server_without_functions():
    with LocalServer(arguments=["--rename-command", "FCALL", ""]) as server:
        yield server


@pytest.fixture(params=["threads", "asyncio", "threads by script"])
def interface(request):
    return request.param


@pytest.fixture
def space(request, interface, make_space):
    return make_space(request.getfixturevalue("server_without_functions" if "script" in interface else "server").url)


@pytest.fixture
def connect(interface, space):
    if "threads" in interface:
        yield space.client
        return
    stage, made = Stage(), []
    yield lambda **settings: made.append(space.client(coord.aio.Client, **settings)) or stage.wrap(made[-1])
    for client in made:
        close_now(client)
    stage.close()


@pytest.fixture
def client(connect):
    return connect()
