import os
import shlex
import subprocess
import sys

import pytest

import coord
from coord.inspect import why
from coord.inspect.phrases import parts
from coord.inspect.why import explain_job, explain_queue, explain_resource
from coord.localserver import LocalServer
from tests.cli import tasks
from tests.cli.helpers import apply_fix, reaches, start_worker
from tests.support.waiting import until


@pytest.fixture
def client(space):
    space.keep("jobs", "backlog", "settings")
    return space.client()


def test_without_a_worker(client):
    job = client.enqueue(tasks.add.call(1, 2))
    assert explain_job(client, job.id).reason == explain_queue(client, "default").reason == "no_worker"
    later = explain_job(client, client.enqueue(tasks.add.call(1, 2), delay=3 * 3600).id)
    assert later.reason == "scheduled"
    assert later.sentence.endswith("UTC, in 3 h.")
    with pytest.raises(coord.JobNotFound):
        explain_job(client, "nobody")


def test_each_setting_is_named_and_its_fix_works(space, client, cli):
    start_worker(space, "--server", "B")
    queue = "-it's a queue"
    client.set_queue(queue, servers=["A"], paused=True)
    client.set_server("B", 0)
    job = client.enqueue(tasks.add.call(1, 2), queue=queue)
    for reason, words in [
        ("paused", "is paused"),
        ("no_server", "dedicated to server 'A', which has no worker"),
        ("drained", "drained server 'B'"),
    ]:
        for found in (explain_queue(client, queue), explain_job(client, job.id)):
            assert (found.reason, words in found.sentence) == (reason, True), found
        apply_fix(cli, found)
    assert job.result(30) == 3
    assert explain_job(client, job.id).reason == "done"
    assert explain_queue(client, queue).reason == "idle"


def test_workers_that_cannot_take_it(space, client):
    start_worker(space, "--queues", "default")
    unknown = client.enqueue(coord.Call("nowhere"))
    elsewhere = client.enqueue(tasks.add.call(1, 2), queue="other")
    assert explain_job(client, unknown.id).reason == explain_queue(client, "default").reason == "unknown_task"
    assert explain_job(client, elsewhere.id).reason == "not_served"


def test_a_full_queue_and_then_full_servers(space, client, cli):
    start_worker(space, "--server", "A", "--max-jobs", "1")
    client.set_queue("default", maximum=1)
    first, second = client.enqueue_many([tasks.hang.call()] * 2)
    reaches(first, "running")
    found = explain_job(client, second.id)
    assert found.reason == explain_queue(client, "default").reason == "queue_full"
    assert f"is at 1 of 1, held by job {first.id!r}" in found.sentence
    apply_fix(cli, found)
    found = explain_queue(client, "default")
    assert (found.reason, "'A' is at 1 of 1" in found.sentence) == ("servers_full", True)
    apply_fix(cli, found)
    reaches(second, "running")


def test_the_chain_leads_to_the_process_that_holds_the_key(space, client, cli, monkeypatch):
    start_worker(space)
    hold = client.lock("k").acquire()
    first, _, third = client.enqueue_many([tasks.keyed.call("k")] * 3)
    found = explain_job(client, third.id)
    assert found.reason == explain_queue(client, "default").reason == "held"
    assert (
        f"behind 2 jobs; job {first.id!r} waits for lock 'k', which has been held by pid {os.getpid()}"
        in found.sentence
    )
    assert "3 waiting" in explain_resource(client, "k").sentence
    assert found.fix is None  # the hold is young
    with monkeypatch.context() as patch:
        patch.setattr(why, "STUCK", 0)
        apply_fix(cli, explain_job(client, third.id))
    assert hold.wait_lost(30)
    hold.release()
    reaches(first, "running")
    found = explain_job(client, third.id)
    assert (found.reason, found.fix) == ("running", None)
    assert [part for part in parts(found.words) if not isinstance(part, str)] == [
        ("job", third.id),
        ("lock", "k"),
        ("job", first.id),
        ("server", first.info().server),
    ]
    monkeypatch.setattr(why, "STUCK", 0)
    apply_fix(cli, explain_job(client, third.id))
    until(lambda: (info := first.info()).cancelling or info.status == "cancelled")


@pytest.mark.parametrize("name", ["👩\u200d💻 wide\u3000space  7", "-it's $HOME!\\\n1\udc80"])
def test_a_fix_runs_as_pasted_in_a_shell_that_has_another_namespace(space, client, name):
    client.set_queue(name, paused=True)
    fix = explain_queue(client, name).fix
    assert fix.isprintable()
    script = f'coord() {{ {shlex.quote(sys.executable)} -m coord "$@"; }}; {fix}'
    subprocess.run(["bash", "-c", script], env=space.env(COORD_NAMESPACE=f"{space.name}-other"), check=True)
    assert client.snapshot().queues == ()


@pytest.mark.parametrize("name", ["a\0b", "\ud800", "\udcc3\udca9"])
def test_no_fix_is_given_for_a_name_that_a_shell_cannot_pass(client, name):
    client.set_queue(name, paused=True)
    found = explain_queue(client, name)
    assert (found.reason, found.fix) == ("paused", None)


def test_the_chain_crosses_keys(space, client):
    start_worker(space)
    with client.lock("a"):
        calls = [tasks.keyed.call("a"), tasks.pair.call("a", "b"), tasks.pair.call("b", "c")]
        *_, last = client.enqueue_many(calls)
        found = explain_job(client, last.id)
        assert found.reason == "held"
        assert "waits for lock 'b'" in found.sentence
        assert "lock 'a', which has been held by pid" in found.sentence
        assert explain_resource(client, "c").reason == "free"  # a job takes nothing before it can start
        client.enqueue(tasks.keyed.call("c"))
        assert explain_resource(client, "c").reason == "held"


def test_a_queue_is_found_among_the_backlog_of_others(space, client):
    start_worker(space, "--queues", "mine")
    client.enqueue_many((tasks.keyed.call(f"a{i}") for i in range(1500)), queue="others")
    first, second = client.enqueue_many([tasks.keyed.call("z")] * 2, queue="mine")
    reaches(first, "running")
    found = explain_queue(client, "mine")
    assert (found.reason, f"job {second.id!r} waits for lock 'z'" in found.sentence) == ("running", True)


def test_a_key_whose_next_job_is_in_a_paused_queue(client):
    client.set_queue("default", paused=True)
    client.enqueue_many([tasks.keyed.call("k")] * 2)
    assert explain_resource(client, "k").reason == "paused"
    client.lock("k", wait=30).acquire().release()
    assert explain_resource(client, "k").reason == "paused"


def test_a_reservation_leads_to_what_its_owner_waits_for(space, client):
    with client.lock("b"):
        waiter = space.python("client.lock('a', 'b').acquire().release()")
        space.await_waiters("b", 1)
        sentence = explain_resource(client, "a").sentence
        assert f"reserved for pid {waiter.pid}" in sentence
        assert f"waits for lock 'b', which has been held by pid {os.getpid()}" in sentence
    assert waiter.wait() == 0


@pytest.mark.parametrize(("limit", "reason"), [(0, "limit_zero"), (2, "too_heavy")])
def test_an_operators_limit(space, client, cli, limit, reason):
    start_worker(space)
    client.set_limit("pool", limit)
    job = client.enqueue(tasks.heavy.call())
    found = explain_job(client, job.id)
    assert found.reason == explain_queue(client, "default").reason == explain_resource(client, "pool").reason == reason
    apply_fix(cli, found)
    reaches(job, "done")


def test_a_rate(space, client):
    space.keep("rates")
    client.rate("api", 1, per=600).acquire().release()
    assert explain_resource(client, "api").reason == "rate"
    assert explain_resource(client, "api", "lock").reason == "free"


def test_a_recovery_pause():
    with LocalServer().start(fresh=False) as server, coord.Client(server.url, lease=600) as survivor:
        survivor.ping()
        server.kill()
        server.start(fresh=False)
        until(lambda: survivor.snapshot().recovering)
        assert explain_job(survivor, survivor.enqueue(tasks.add.call(1, 2)).id).reason == "recovering"


def test_the_command(client, cli):
    assert cli("why").stdout == "Nothing is waiting.\n"
    assert "is called 'x'" in cli.error("why", "x", status=66)
    client.set_queue("x", paused=True)
    client.enqueue(tasks.add.call(1, 2), id="x", queue="x")
    with client.lock("x"):
        answers = [(answer["kind"], answer["reason"]) for answer in cli.json("why", "x")]
        assert answers == [("job", "paused"), ("queue", "paused"), ("lock", "held")]
    fix = f"coord queue x --resume --namespace={client.namespace}"
    expected = f"Queue 'x' has 1 job waiting because it is paused.\n  Try: {fix}\n"
    assert cli("why").stdout == cli("why", "x", "--kind", "queue").stdout == expected
