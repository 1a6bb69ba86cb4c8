import os
import re
import signal
from itertools import pairwise

import coord
from coord.localserver import LocalServer
from tests.cli import tasks
from tests.cli.conftest import Cli
from tests.cli.helpers import reaches, start_worker


def test_it_shows_limits_holders_and_waiters_in_order(space, cli):
    client = space.client()
    start_worker(space, "--server", "A")
    client.set_queue("default", maximum=1)
    client.set_limit("llm", 8)
    reaches(client.enqueue_many([tasks.hang.call()] * 3)[0], "running")
    with client.lock("k"):
        waiters = []
        for count in (1, 2):
            waiters.append(space.python("client.lock('k').acquire().release()"))
            space.await_waiters("k", count)
        shown, data = cli("status").stdout, cli.json("status")
    for line in (
        r"Queue 'default' has 2 jobs waiting because it is at 1 of 1",
        r"A +1 of 2 +1",
        r"default +1 of 1 +2 +0 +0",
        rf"lock k +1 of 1, 2 waiting\n +holds +[\d.]+ s +pid {os.getpid()} on ",
        rf" +waits #1 .* pid {waiters[0].pid} .*\n +waits #2 .* pid {waiters[1].pid} ",
        r"semaphore llm +0 of 8, limit set by an operator",
    ):
        assert re.search(f"^{line}", shown, re.MULTILINE), shown
    assert [waiter["pid"] for waiter in data["resources"][0]["waiters"]] == [waiter.pid for waiter in waiters]
    assert [waiter.wait() for waiter in waiters] == [0, 0]


def test_names_stay_text(space, cli):
    space.keep("backlog")
    client, name = space.client(), "[red]:smile:\x1b[2J\n\udc80[/nope]"
    client.enqueue(coord.Call(name), queue=name, id=name)
    with client.lock(name):
        for words in (["status"], ["why", name], ["jobs", "list"], ["jobs", "show", name], ["queue", name]):
            shown = cli(*words).stdout
            assert r"[red]:smile:\x1b[2J\n\udc80[/nope]" in shown
            assert "\x1b" not in shown
        assert cli.json("status")["resources"][0]["name"] == name


def test_watch_follows_changes_and_outlasts_an_outage(make_space):
    with LocalServer() as server:
        space = make_space(server.url)
        space.keep("everything")
        watch = space.coord("status", "--watch", "--interval", "0.1").said("No workers")
        with space.client() as client, client.lock("fresh"):
            watch.said("lock fresh")
        server.kill()
        watch.said("Connection refused")
        watch.signal(signal.SIGINT)
        assert watch.wait() == 130
        assert "Traceback" not in watch.log


def test_the_work_does_not_grow_with_the_backlog(make_space):
    def commands_run(*words):
        """The least of several runs, as now and then a renewal takes a step of the engine's check for damage."""
        totals = [space.redis.info("stats")["total_commands_processed"]]
        for _ in range(4):
            cli(*words)
            totals.append(space.redis.info("stats")["total_commands_processed"])
        return min(after - before for before, after in pairwise(totals))

    with LocalServer() as server:
        space = make_space(server.url)
        space.keep("everything")
        cli, client, holds, costs = Cli(space), space.client(lease=600), [], []
        for size in (300, 3000):
            client.enqueue_many(tasks.keyed.call(f"{size}:{i // 2}") for i in range(2 * size))
            holds += [client.lock(*(f"h{size}:{i}:{j}" for j in range(100))).acquire() for i in range(size // 100)]
            costs.append([commands_run(*words) for words in (["status"], ["why"], ["why", "default"])])
        assert "raise --top" in cli("status").stdout
        assert all(large < small * 1.2 + 100 for small, large in zip(*costs, strict=True)), costs
        client.close()
