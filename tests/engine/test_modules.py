"""The Lua modules: their layers, and how they reach Redis."""

import re
from contextlib import closing
from graphlib import TopologicalSorter

import pytest

import coord
from coord.localserver import LocalServer
from coord.protocol import script
from coord.session import batches
from coord.session.steps import Op, ask
from coord.transport.engine import FCALL, MOST_LIBRARIES

LAYERS = ["store", "leases", "admission", "scheduler", "handlers", "repair", "migrations", "ops", "main"]
REQUIRES = {name: set(re.findall(r"require\('([\w.]+)'\)", text)) for name, text in script.sources().items()}


def layer(module):
    return LAYERS.index(module.partition(".")[0])


def test_a_module_requires_only_those_of_its_own_layer_or_below():
    assert [(name, other) for name in REQUIRES for other in REQUIRES[name] if layer(other) > layer(name)] == []


def test_every_required_module_exists_and_none_is_in_a_cycle():
    assert set(TopologicalSorter(REQUIRES).static_order()) == set(REQUIRES)


def test_the_bundle_has_each_modules_text_unchanged():
    bundle = script.library().source.decode()
    assert all(path.read_text() in bundle for path in script.lua_folder().rglob("*.lua"))


@pytest.fixture(params=["FCALL", "EVALSHA"])
def own_client(request):
    arguments = ["--rename-command", "FUNCTION", ""] if request.param == "EVALSHA" else []
    with LocalServer(arguments=arguments) as server, coord.Client(server.url) as client:
        client.ping()
        assert client._driver.link.primary.engine.way == request.param
        yield client, server.connect()


def line_in(error):
    path, number = re.search(r"lua/(\S+\.lua):(\d+)", str(error.value)).groups()
    return (script.lua_folder() / path).read_text().splitlines()[int(number) - 1]


def test_an_error_in_lua_names_its_file_and_line(own_client):
    client, _ = own_client
    with pytest.raises(coord.EngineError) as error:
        client._driver.run(ask(Op(b"rate", b"pause", b"rx", False)))
    assert "+ duration" in line_in(error)


def test_a_command_that_redis_refuses_names_the_line_that_sent_it(own_client):
    client, admin = own_client
    admin.execute_command("ACL", "SETUSER", "default", "-zadd")
    with pytest.raises(coord.EngineError) as error:
        client.lock("k").acquire()
    admin.execute_command("ACL", "SETUSER", "default", "+zadd")
    assert "call(" in line_in(error)


def test_a_library_that_was_removed_is_loaded_again_and_those_of_old_releases_go():
    with LocalServer() as server, coord.Client(server.url) as client, server.connect() as admin:
        hold = client.lock("k").acquire()
        admin.function_flush()
        for name in ["theirs", *(f"coord_{number}" for number in range(MOST_LIBRARIES))]:
            admin.function_load(f"#!lua name={name}\nredis.register_function('{name}', function() end)")
        hold.release()
        assert not client.lock("k").locked()
        listed = str(admin.function_list())
        assert "theirs" in listed
        assert set(re.findall(r"coord_[0-9a-f]+", listed)) == {script.library().name.decode()}


def test_a_call_survives_another_thread_going_back_to_functions(monkeypatch):
    """The heartbeat does that at each connect, at any point of another thread's call."""
    with LocalServer(arguments=["--rename-command", "FCALL", ""]) as server, coord.Client(server.url) as client:
        client.ping()
        primary = client._driver.link.primary
        engine, send, sent = primary.engine, primary.engine.send, []

        def overtaken(*arguments):
            if not sent:
                engine.use(FCALL)
            sent.append(arguments)
            return send(*arguments)

        monkeypatch.setattr(engine, "send", overtaken)
        with closing(primary.connect()) as wire:
            assert engine.run(wire, batches.pack(client._driver.session.latest, batches.NO_LEASE, []))[0]
