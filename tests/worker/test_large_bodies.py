"""Arguments and results that are too large to pass through Lua."""

import asyncio
import os
import re

import pytest

import coord
import coord.aio
from coord.flows import repair
from coord.localserver import LocalServer
from tests.support.waiting import until
from tests.worker.conftest import Fleet

APP = """
import asyncio
import coord
@coord.task
def reverse(data): return data[::-1]
@coord.task(process=True)
def in_child(data): return data[::-1]
@coord.task
def fail(data): raise OSError
@coord.task
async def linger(data):
    print("lingering")
    await asyncio.sleep(600)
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
        commands = [entry["command"] for entry in space.redis.slowlog_get(300_000)]
        large = [command for command in commands if b"(3145" in command]  # "... (3145600 more bytes)"
        assert len(large) == 4
        assert all(command.startswith(b"HSET") for command in large)


def test_a_worker_that_checks_in_brings_them_back_one_to_a_call(make_space):
    with LocalServer(arguments=["--slowlog-log-slower-than", "0", "--slowlog-max-len", "100000"]) as server:
        fleet = Fleet(space := make_space(server.url))
        space.keep("everything")
        fleet.client.enqueue_many([coord.Call("app.linger", [bytes(2**20)]) for _ in range(3)])
        worker = fleet.app(APP, "--max-jobs", "3", COORD_LEASE=3).said("lingering", 3)
        fleet.client._driver.run(repair.begin_rebuild())

        def megabytes():
            calls = [it["command"] for it in space.redis.slowlog_get(300_000) if b"HSET" not in it["command"][:4]]
            return [round(int(size) / 2**20) for it in calls for size in re.findall(rb"\((\d{7,}) more bytes", it)]

        until(lambda: sum(megabytes()) >= 3)
        assert set(megabytes()) == {1}
        worker.stop()


def test_they_go_with_their_job(fleet, space):
    fleet.app(APP)
    done, failed = (fleet.enqueue(task, b"x" * 300_000) for task in ("reverse", "fail"))
    done.result(30)
    until(lambda: failed.status() == "failed")
    assert failed.info().args == [b"x" * 300_000]
    again = fleet.client.enqueue(coord.Call("nobody", [b"y" * 300_000]), id="mine")
    assert not fleet.client.enqueue(coord.Call("nobody", [b"z" * 300_000]), id="mine").created
    again.cancel()
    for job in (done, failed, again):
        job.forget()
    until(lambda: not fields(space))


def test_a_caller_that_dies_half_way_leaves_nothing(space):
    source = """
        from coord.flows.bodies import Upload
        client._driver.call(Upload(bytes(300_000)))
        print("sent")
        input()
    """
    caller = space.python(source, COORD_LEASE=1).said("sent")
    assert len(fields(space)) == 1
    caller.kill()
    until(lambda: space.observer.ping() and not fields(space))


@pytest.mark.parametrize("wrap", [lambda call: call, lambda call: coord.Group([call])], ids=["job", "group"])
def test_an_enqueue_that_is_cancelled_before_it_is_sent_leaves_nothing(space, wrap):
    async def main():
        client = space.client(coord.aio.Client)
        await client.ping()
        with client._driver.session.mutex:  # so that the second waits for the call of the first
            for _ in range(2):
                enqueueing = client.enqueue(wrap(coord.Call("nobody", [bytes(300_000)])))
                enqueueing.send(None)
                enqueueing.close()
        await client.ping()
        await client.ping()

    asyncio.run(main())
    assert not fields(space)


def test_a_full_server_refuses_large_arguments_and_still_takes_a_large_result(make_space):
    with LocalServer() as server:
        fleet = Fleet(space := make_space(server.url))
        space.keep("everything")
        job = fleet.enqueue("reverse", b"ab" * 200_000)
        space.redis.config_set("maxmemory", 1)
        with pytest.raises(coord.Unavailable, match="maxmemory"):
            fleet.enqueue("reverse", bytes(300_000))
        worker = fleet.app(APP)
        until(lambda: job.status() == "done")
        assert (job.result(), job.info().attempts) == (b"ba" * 200_000, 1)
        worker.stop()
