import asyncio
import os
import subprocess
import sys
from contextlib import nullcontext
from dataclasses import replace

import pytest
import redis

from bench import jobs, lockers, locks, record, report, settings
from bench.floor import RoundTrip
from bench.host import ROOT, Child, Host
from bench.queues import Shape
from bench.results import Results, Row, Target
from bench.rows import ROWS
from bench.session import Session
from bench.settings import FAR, LOOPBACK, REPLICA
from bench.tally import VARIABLE, Tally
from bench.trial import Run, WrongResult, cpu_seconds

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the benchmark needs Linux")
TINY = "--runs", "1", "--scale", "0.01"
ROW = Row("row", "A row", RoundTrip(), ("slow", "close", "fast"), floor=1 / 2)


def bench(*arguments):
    return subprocess.run([sys.executable, "-m", "bench", *arguments], cwd=ROOT, capture_output=True, text=True)


def measured(setting=FAR, **rates):
    results = Results()
    for contender, rate in rates.items():
        results.samples[setting, RoundTrip(), contender].append({"rate": rate, "client": 1e6 / rate})
    return results


@pytest.mark.parametrize(
    ("setting", "names"),
    [
        (FAR, "lock contended one-key two-slots-def use-semaphore body-1mib"),
        (LOOPBACK, "tasks bulk-asyncio backlog feature-together-thread api command-import tenant-wait tenant-cost-ten"),
        (REPLICA, "confirm-enqueue"),
        pytest.param("shards", "shards", marks=pytest.mark.skipif(os.process_cpu_count() < 2, reason="needs 2 cores")),
    ],
    ids=lambda value: value.split()[0],
)
def test_rows_run_and_pass_their_checks(setting, names):
    page = record.PAGE.read_text()
    done = bench(*names.split(), "--setting", setting, "--peer", "none", *TINY)
    assert done.returncode == 0, done.stderr
    assert {row.name for row in ROWS if f"| {row.title} |" in done.stdout} == set(names.split())
    assert record.PAGE.read_text() == page


def test_another_checkout_runs_its_own_coord_and_its_failure_is_reported(tmp_path):
    (tmp_path / "coord").mkdir()
    (tmp_path / "coord/__init__.py").write_text("raise OSError('the other coord')")
    done = bench("lock", "--setting", LOOPBACK, "--against", tmp_path, *TINY)
    assert done.returncode == 1
    assert done.stdout.count("**failed**") == 1
    assert "OSError: the other coord" in done.stderr


def test_commands_are_timed_with_their_bytecode(monkeypatch):
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    with Host("floor") as host:
        assert host.call(os.getenv, "PYTHONDONTWRITEBYTECODE") is None


def test_a_row_that_the_other_checkout_lacks_is_left_out():
    with Session(1, against=ROOT) as session:
        assert session.supports(replace(ROW, needs="Client.lock"))
        assert not session.supports(replace(ROW, needs="Client.teleport"))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["lokc"], "no row is called 'lokc'"),
        (["--runs", "0"], "--runs must"),
        (["--scale", "nan"], "--scale above 0"),
        (["--against", "docs"], "docs is not a checkout"),
        (["shards", "--setting", "far"], "none of those rows"),
    ],
)
def test_bad_arguments_are_named(arguments, cause):
    done = bench(*arguments)
    assert done.returncode == 2
    assert cause in done.stderr


@pytest.mark.parametrize(
    ("seconds", "expected"),
    [
        (60, "coord slow close fast floor, coord fast close floor, floor close fast coord, floor close fast coord"),
        (0, "coord slow close fast floor, coord fast close floor"),
    ],
)
def test_only_the_fastest_peers_run_again_and_only_while_there_is_time(monkeypatch, seconds, expected):
    session, order = Session(1), []

    def measure(key):
        order.append(key[2])
        session.results.samples[key].append({"rate": {"slow": 1, "close": 8}.get(key[2], 10)})

    monkeypatch.setattr(session, "_measure", measure)
    session.run([(ROW, FAR), (replace(ROW, name="sharing"), FAR), (ROW, REPLICA)], 2, seconds)
    assert order == expected.replace(",", "").split()


def test_the_proxy_passes_a_large_pipeline_intact():
    body = os.urandom(2**22)
    with settings.far() as place, redis.Redis.from_url(place.url) as proxied:
        pipeline = proxied.pipeline(transaction=False)
        for _ in range(4):
            pipeline.echo(body)
        assert pipeline.execute() == [body] * 4
        assert RoundTrip()(Run("floor", place, 0.01))["proxy busy"] > 0


@pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning")
def test_cpu_time_includes_a_child():
    def spin():
        while cpu_seconds(os.getpid()) < 0.05:
            pass

    before = cpu_seconds(os.getpid())
    child = Child(spin)
    try:
        child.result()
        assert cpu_seconds(os.getpid()) - before >= 0.05
    finally:
        child.process.kill()
        child.process.join()


@pytest.mark.parametrize(("one_key", "cause"), [(True, "two holders"), (False, "made 0 writes")])
def test_a_lock_that_does_nothing_is_caught(monkeypatch, one_key, cause):
    monkeypatch.setattr(lockers, "for_asyncio", lambda run: lambda key: nullcontext)
    with settings.loopback() as place, pytest.raises(WrongResult, match=cause):
        locks.Tasks(one_key)(Run("coord", place, 0.01))


@pytest.mark.parametrize(
    ("calls", "shape", "cause"),
    [
        ([(0,), (0,)], Shape(), "ran twice"),
        ([(0, "another body")], Shape(), "without its body"),
        ([(0,), (1,), (2,)], Shape(maximum=2), "more than 2 jobs"),
        ([(0,), (2,)], Shape(keys=2), "on one key"),
    ],
)
def test_a_job_that_runs_wrongly_is_caught(monkeypatch, tmp_path, calls, shape, cause):
    monkeypatch.setenv(VARIABLE, "")
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    tally = Tally()
    tally.create(3, yields=True)
    tally.open()

    async def work():
        await asyncio.gather(*(tally.work_async(*call) for call in calls))

    asyncio.run(work())
    with pytest.raises(WrongResult, match=cause):
        jobs.judge(tally.spans(), shape)


def test_jobs_that_start_in_bursts_have_their_true_rate_and_use():
    spans = {number: (1 + number // 4, 1.75 + number // 4) for number in range(22)}
    assert jobs.judge(spans, Shape(maximum=4)) == {"rate": 4, "use": 75}


@pytest.mark.parametrize(
    ("target", "met"),
    [
        (Target(times=2), True),
        (Target(times=2.1), False),
        (Target(times=2, floor=80), True),
        (Target(times=2, floor=81), False),
        (Target(value=401), False),
        (Target(cpu=True), True),
    ],
)
def test_a_row_is_judged_against_its_fastest_peer_and_its_floor(target, met):
    results = measured(coord=400, slow=100, fast=200, floor=1000)
    assert results.outcome(replace(ROW, targets={FAR: target}), FAR).met is met


def test_for_a_time_the_fastest_peer_has_the_least():
    results = Results()
    for contender, time in {"coord": 10, "slow": 40, "fast": 5}.items():
        results.samples[FAR, ROW.trial, contender].append({"p50": time})
    assert results.outcome(replace(ROW, metric="p50"), FAR).times == 0.5


def test_a_target_without_its_peer_is_not_judged():
    assert measured(coord=400).outcome(replace(ROW, targets={FAR: Target(times=2)}), FAR).met is None


def test_a_replica_is_charged_in_round_trips():
    results = measured(coord=2000, floor=1000)
    results.samples |= measured(REPLICA, coord=1000).samples
    outcome = results.outcome(replace(ROW, metric="added", callers=2, targets={REPLICA: Target(value=0)}), REPLICA)
    assert (outcome.ours.value, outcome.met) == (1, False)


def test_a_run_rewrites_only_the_tables_and_marks_what_the_proxy_held_back():
    results = measured(coord=300, slow=50, fast=200, floor=1000)
    results.samples[FAR, ROW.trial, "fast"][0] |= {"proxy busy": 51, "proxy late": 20}
    row = replace(ROW, title=r"Lock \1", targets={FAR: Target(times=2)})
    blocks = report.tables(results, [results.outcome(row, FAR)])
    page = report.splice(f"Before\n{record.PAGE.read_text()}After", blocks)
    assert r"| Lock \1 | 300 /s | fast: 200 † | 1.50x | 60% | 2x: **missed** † | 3,333 / 5,000 |" in page
    assert "| slow 50 |" in page and "| 1,000 µs | 51 % of a core (fast) | 20 µs (fast) | 1 of 1 |" in page
    assert page.startswith("Before\n# Performance") and page.endswith("After")
    assert report.splice(page, blocks) == page
    with pytest.raises(ValueError, match="bench:far"):
        report.splice("no markers", blocks)


def test_every_row_has_a_name_of_its_own_and_a_place_in_the_page():
    page = record.PAGE.read_text()
    assert len({row.name for row in ROWS}) == len(ROWS)
    assert all(row.targets.keys() <= set(row.settings) for row in ROWS)
    assert all(f"<!-- bench:{row.table or setting} -->" in page for row in ROWS for setting in row.settings)
