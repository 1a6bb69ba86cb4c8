"""Arguments and results that are too large to pass through Lua."""

import os

import pytest

import coord
from coord.localserver import LocalServer
from tests.support.waiting import until
from tests.worker.conftest import Fleet

APP = """
import coord
@coord.task
def reverse(data): return data[::-1]
@coord.task(process=True)
def in_child(data): return data[::-1]
@coord.task
def fail(data): raise OSError
"""


def fields(space):
    return [field for field in space.redis.hkeys(space.keys.jobs) if field != b"~"]


def test_they_arrive_whole_and_no_script_sees_them(make_space):
    with LocalServer(arguments=["--slowlog-log-slower-than", "0", "--slowlog-max-len", "100000"]) as server:
        fleet = Fleet(space := make_space(server.url))
        space.keep("everything")
        worker, data = fleet.app(APP), os.urandom(3 * 2**20)
        calls = [coord.Call(name, [value]) for name in ("app.reverse", "app.in_child") for value in (b"ab", data)]
        assert [job.result(60) for job in fleet.client.enqueue_many(calls)] == [b"ba", data[::-1]] * 2
        worker.stop()
        commands = [entry["command"] for entry in space.redis.slowlog_get(100_000)]
        large = [command for command in commands if b"(3145" in command]  # "... (3145600 more bytes)"
        assert len(large) == 4
        assert all(command.startswith(b"HSET") for command in large)


def test_they_go_with_their_job(fleet, space):
    fleet.app(APP)
    done, failed = (fleet.enqueue(task, b"x" * 100_000) for task in ("reverse", "fail"))
    done.result(30)
    until(lambda: failed.status() == "failed")
    assert failed.info().args == [b"x" * 100_000]
    again = fleet.client.enqueue(coord.Call("nobody", [b"y" * 100_000]), id="mine")
    assert not fleet.client.enqueue(coord.Call("nobody", [b"z" * 100_000]), id="mine").created
    again.cancel()
    for job in (done, failed, again):
        job.forget()
    until(lambda: not fields(space))


def test_a_caller_that_dies_half_way_leaves_nothing(space):
    source = """
        from coord.flows.bodies import Upload
        client._driver.call(Upload(bytes(100_000)))
        print("sent")
        input()
    """
    caller = space.python(source, COORD_LEASE=1).said("sent")
    assert len(fields(space)) == 1
    caller.kill()
    until(lambda: space.observer.ping() and not fields(space))


def test_a_full_server_refuses_large_arguments_and_still_takes_a_large_result(make_space):
    with LocalServer() as server:
        fleet = Fleet(space := make_space(server.url))
        space.keep("everything")
        job = fleet.enqueue("reverse", b"ab" * 100_000)
        space.redis.config_set("maxmemory", 1)
        with pytest.raises(coord.Unavailable, match="maxmemory"):
            fleet.enqueue("reverse", bytes(100_000))
        worker = fleet.app(APP)
        until(lambda: job.status() == "done")
        assert (job.result(), job.info().attempts) == (b"ba" * 100_000, 1)
        worker.stop()
