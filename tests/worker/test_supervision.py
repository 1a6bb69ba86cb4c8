"""Workers that start, die, pause and stop."""

import os
import signal
import sys

import pytest

import coord
from coord.localserver import LocalServer
from tests.support.waiting import until
from tests.worker import tasks
from tests.worker.conftest import alive

keyed = tasks.WAYS["thread"]


def worker_pids(fleet):
    return [worker.pid for server in fleet.client.snapshot().servers for worker in server.workers]


def test_the_first_lines_say_what_it_serves(fleet):
    worker = fleet.worker("--server", "A", "--processes", 3).said("leaves 1 of the 3 processes idle")
    assert "server 'A' runs at most 2 jobs at once (the default" in worker.log
    assert tasks.echo.name in worker.log
    until(lambda: len(worker_pids(fleet)) == 3)


@pytest.mark.parametrize(("appendonly", "warnings"), [("no", 1), ("yes", 0)])
def test_it_says_once_that_redis_has_no_append_only_file(space, appendonly, warnings):
    with LocalServer(arguments=["--appendonly", appendonly]) as server, coord.Client(server.url, space.name) as client:
        worker = space.worker("tests.worker.tasks", "--processes", 2, COORD_URL=server.url)
        until(lambda: sum(len(server.workers) for server in client.snapshot().servers) == 2)
        worker.stop()
    assert worker.log.count("no append-only file") == warnings


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("import missing_thing", "No module named 'missing_thing'"),
        ("x = (", "SyntaxError"),
        ("x = 1", "no tasks in 'app'"),
        ("import coord\n@coord.task\ndef f(): ...\n@coord.on_worker_start\ndef up(): 1/0", "ZeroDivisionError"),
    ],
)
def test_a_module_that_cannot_be_used_stops_it_with_the_reason(space, source, reason):
    (space.folder / "app.py").write_text(source)
    worker = space.coord("worker", "app", "--processes", 2)
    assert worker.wait() != 0
    assert worker.log.count(reason) == 1


@pytest.mark.parametrize("named", ["jobs.script", "jobs/script.py"])
def test_a_task_of_a_script_is_found_by_a_worker_that_imports_the_file(fleet, space, named):
    (space.folder / "jobs").mkdir()
    (space.folder / "jobs/script.py").write_text(
        "import coord\n@coord.task\ndef double(n): return 2 * n\n"
        "if __name__ == '__main__': print(coord.Client().enqueue(double.call(21)).result(60))\n"
    )
    space.worker(named)
    assert space.start(sys.executable, "jobs/script.py").said("42").wait() == 0


def test_a_burst_runs_what_is_due_and_exits(fleet):
    later = fleet.client.enqueue(tasks.echo.call(0), delay=600)
    fleet.open("a")
    with fleet.client.lock("key:k"):
        jobs = fleet.client.enqueue_many([keyed.call("a", "k"), *(tasks.echo.call(n) for n in range(20))])
        worker = fleet.worker("--burst", "--processes", 2)
        jobs[-1].result(30)
    assert worker.wait() == 0
    assert {job.status() for job in jobs} == {"done"}
    assert later.cancel()


@pytest.mark.parametrize("way", tasks.WAYS)
def test_a_dead_workers_jobs_come_back_at_once_and_keep_their_place(fleet, way):
    fleet.worker(COORD_LEASE=3600)
    first, second = fleet.client.enqueue_many(tasks.WAYS[way].call(name, "k") for name in "ab")
    pid = fleet.await_start("a")
    os.kill(worker_pids(fleet)[0], signal.SIGKILL)
    fleet.await_start("a", times=2)
    assert not alive(pid)
    assert fleet.running() == 1
    fleet.open("a", "b")
    assert (first.result(30)[1], second.result(30)[1], fleet.started()) == (2, 1, ["a", "a", "b"])


def test_a_killed_supervisor_takes_its_processes_along_and_the_jobs_return_with_the_lease(fleet):
    supervisor = fleet.worker("--server", "A", COORD_LEASE=2)
    job = fleet.client.enqueue(tasks.WAYS["child"].call("a", "k"))
    pids = [fleet.await_start("a"), *worker_pids(fleet)]
    fleet.worker("--server", "B", COORD_LEASE=3600)
    supervisor.kill()
    until(lambda: not any(map(alive, pids)))
    fleet.open("a")
    assert job.result(30) == ("B", 2)


def test_a_job_that_kills_its_process_fails_and_its_neighbour_does_not(fleet):
    fleet.worker()
    neighbour = fleet.client.enqueue(tasks.gated.call("n"))
    fleet.await_start("n")
    poison = fleet.client.enqueue(tasks.poison.call())
    fleet.await_start("poison", 2)
    fleet.open("n")  # a last delivery waits for the other suspects
    with pytest.raises(coord.JobFailed, match="died on 3 deliveries"):
        poison.result(60)
    assert neighbour.result(30)[1] == 2
    assert fleet.started().count("poison") == 3


def test_a_job_that_burns_cpu_for_several_leases_runs_once(fleet):
    fleet.worker(COORD_LEASE=1.5)
    assert fleet.client.enqueue(tasks.burn.call(4.5)).result(60) == 1


@pytest.mark.parametrize("way", tasks.WAYS)
def test_a_worker_that_wakes_from_a_pause_cannot_touch_the_next_attempt(fleet, space, way):
    paused = fleet.worker("--server", "A", COORD_LEASE=1.5)
    job = fleet.client.enqueue(tasks.WAYS[way].call("a", "k"))
    first, (pid,) = fleet.await_start("a"), worker_pids(fleet)
    fleet.worker("--server", "B")
    fleet.client.set_server("A", 0)
    os.kill(pid, signal.SIGSTOP)
    fleet.await_start("a", times=2)
    assert way != "child" or not alive(first)
    token = space.resource("key:k").holders[0].token
    os.kill(pid, signal.SIGCONT)
    paused.said("lease lost")
    until(lambda: pid in worker_pids(fleet) and fleet.running() == (2 if way == "thread" else 1))
    assert token in [holder.token for holder in space.resource("key:k").holders]
    assert job.info().server == "B"
    fleet.open("a")
    assert job.result(30) == ("B", 2)
    fleet.client.set_server("A", None)


def test_a_long_drain_takes_no_new_job_and_renews_until_the_last_ends(fleet, space):
    worker = fleet.worker("--drain-timeout", 600, COORD_LEASE=1.5)
    running = fleet.client.enqueue(keyed.call("a", "k"))
    fleet.await_start("a")
    worker.signal(signal.SIGTERM)
    worker.said("stopping")
    waiting = fleet.client.enqueue(tasks.echo.call(1))
    until(lambda: space.resource("key:k").holders[0].age > 4)
    fleet.open("a")
    assert worker.wait() == 0
    assert (running.result(0)[1], waiting.status()) == (1, "waiting")
    waiting.cancel()


@pytest.mark.parametrize("way", tasks.WAYS)
@pytest.mark.parametrize("hurried", [False, True])
def test_unfinished_jobs_return_to_their_place_without_spending_a_delivery(fleet, way, hurried):
    worker = fleet.worker("--drain-timeout", 600 if hurried else 0.1, COORD_LEASE=3600)
    first, second = fleet.client.enqueue_many(tasks.WAYS[way].call(name, "k") for name in "ab")
    pid = fleet.await_start("a")
    worker.signal(signal.SIGTERM)
    if hurried:
        worker.said("stopping").signal(signal.SIGINT)
    assert worker.wait() == 0
    assert not alive(pid)
    assert (first.status(), first.info().deaths, first.info().failures, fleet.running()) == ("waiting", 0, 0, 0)
    fleet.open("a", "b")
    fleet.worker()
    second.result(30)
    assert fleet.started() == ["a", "a", "b"]


def test_a_hang_up_drains_it(fleet):
    worker = fleet.worker()
    worker.signal(signal.SIGHUP)
    assert worker.said("stopping").wait() == 0


def test_a_signal_is_heeded_whichever_thread_gets_it(fleet, space):
    running = space.coord("run", "k", "--", "sh", "-c", "echo started; exec sleep 600").said("started")
    for process, status in ((fleet.worker(), 0), (running, 128 + signal.SIGTERM)):
        process.signal_another_thread(signal.SIGTERM)
        assert process.wait() == status
