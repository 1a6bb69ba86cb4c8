"""The files of docs/recipes.md, doing what the page says that they do."""

import signal
import sys

import pytest

import coord
from tests.docs import pages
from tests.support.space import ROOT
from tests.support.waiting import until


@pytest.fixture(autouse=True)
def recipes(space):
    pages.write_files(ROOT / "docs" / "recipes.md", space)


READER = """
        import asyncio, json, api

        class Reader:
            '''A caller that takes the first part of the body, and the rest once it is told to.'''

            def __init__(self, method="GET", path="/export", query=b""):
                self.sent, self.started, self.go, self.gone = [], asyncio.Event(), asyncio.Event(), asyncio.Event()
                scope = {"type": "http", "method": method, "path": path, "query_string": query, "headers": []}
                self.task = asyncio.create_task(api.app(scope, self.receive, self.send))

            async def receive(self):
                await self.gone.wait()
                return {"type": "http.disconnect"}

            async def send(self, message):
                self.sent.append(message)
                if message.get("body"):
                    self.started.set()
                    await self.go.wait()

            async def body(self):
                self.go.set()
                await self.task
                return b"".join(message.get("body", b"") for message in self.sent)
"""


def test_fastapi_requests_exclude_each_other(space):
    program = """
        async def main():
            async with api.lifespan(api.app):
                readers = [Reader("POST", "/accounts/7/deposits", b"amount=1") for _ in range(20)]
                replies = [json.loads(await reader.body()) for reader in readers]
            by_token = sorted(replies, key=lambda reply: reply["token"])
            assert [reply["balance"] for reply in by_token] == list(range(1, 21)), by_token

        asyncio.run(main())
    """
    pages.succeeds(space.python(READER + program))


def test_fastapi_a_stream_keeps_its_permit_until_it_ends_or_its_reader_goes(space):
    program = """
        async def used():
            found = (await api.client.snapshot()).resource("exports")
            return found.used if found else 0

        async def main():
            readers = []
            for _ in range(3):
                readers.append(Reader())
                await readers[-1].started.wait()
            assert [reader.sent[0]["status"] for reader in readers] == [200, 200, 429]
            assert await used() == 2
            assert await readers[0].body() == b"row 0\\nrow 1\\nrow 2\\n"
            assert await used() == 1
            readers[1].gone.set()
            await readers[1].task
            assert await used() == 0

            slow = Reader("POST", "/accounts/7/deposits", b"amount=1")
            await slow.started.wait()
            assert slow.sent[0]["status"] == 200 and not await api.client.lock("account:7").locked()

        asyncio.run(main())
    """
    pages.succeeds(space.python(READER + program))


def candidate(space, term, **env):
    """Its steps hang while there is a file named after it."""
    program = f"""
        import os, time, leader

        def step(token):
            print("step", token)
            while os.path.exists(f"hang-{{os.getpid()}}"):
                print("hanging")
                time.sleep(0.01)

        leader.lead(step, term={term}, pause=0.01)
    """
    return space.python(program, **env)


def tokens(process):
    return {int(line.split()[1]) for line in process.log.split("\n")[:-1] if line.startswith("step ")}


def pair(space, term, **env):
    first = candidate(space, term, **env).said("step")
    second = candidate(space, 600)
    space.await_waiters("leader", 1)
    return first, second


@pytest.mark.parametrize("hung", [False, True])
def test_a_leader_hands_over_on_sigterm_long_before_its_lease_or_term_ends(space, hung):
    first, second = pair(space, 600, COORD_LEASE=600)
    if hung:
        (space.folder / f"hang-{first.pid}").touch()
        first.said("hanging")
    assert tokens(second) == set()
    first.signal(signal.SIGTERM)
    second.said("step")
    assert first.wait() == 0
    assert min(tokens(second)) > max(tokens(first))
    assert "Traceback" not in first.log


def test_a_standby_leaves_the_line_on_sigterm(space):
    first, second = pair(space, 600)
    second.signal(signal.SIGTERM)
    assert (second.wait(), second.log) == (0, "")
    assert space.resource("leader").waiting == 0
    assert space.resource("leader").holders[0].pid == first.pid


def test_a_leader_outlasts_its_term_while_it_works_and_steps_down_when_it_hangs(space):
    first, second = pair(space, 3, COORD_LEASE=600)
    end = space.resource("leader").holders[0].ends_at
    until(lambda: space.observer.snapshot().taken_at > end)
    assert tokens(second) == set()

    (hang := space.folder / f"hang-{first.pid}").touch()
    second.said("step")
    first.said("no longer the leader")
    assert "standing by" not in first.log
    hang.unlink()
    first.said("standing by")
    space.await_waiters("leader", 1)
    assert len(tokens(first)) == 1
    second.signal(signal.SIGTERM)
    until(lambda: len(tokens(first)) == 2)
    assert min(tokens(first)) < min(tokens(second)) < max(tokens(first))


def test_a_killed_leader_is_succeeded(space):
    first, second = pair(space, 600, COORD_LEASE=3)
    first.kill()
    assert min(tokens(second.said("step", times=2))) > max(tokens(first))


def test_the_leader_runs_as_a_script(space):
    space.start(sys.executable, "leader.py").said("leading with token")


TASKS = """
import time, coord

@coord.task(retries=1, backoff=0)
def in_thread(): raise KeyError("gone")

@coord.task(process=True)
def in_child(): raise KeyError("gone")

@coord.task(timeout=0.2)
def too_slow(): time.sleep(60)
"""


def test_each_final_failure_is_reported_once(space):
    space.keep("jobs")
    (space.folder / "tasks.py").write_text(TASKS)
    worker, client = space.worker("reporting", "tasks"), space.client()
    for name, error in (("in_thread", "KeyError"), ("in_child", "KeyError"), ("too_slow", "TimeoutError")):
        with pytest.raises(coord.JobFailed):
            client.enqueue(coord.Call(f"tasks.{name}"), id=name).result(30)
        worker.said(f"report: tasks.{name} {name} failed: {error}")
    assert worker.log.count("report: ") == 3
