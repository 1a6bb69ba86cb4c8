import signal
from contextlib import suppress
from pathlib import Path

import pytest
from click.testing import CliRunner

from coord.cli import main
from coord.demo import limiter, stage
from tests.support.waiting import until

needs_proc = pytest.mark.skipif(not Path("/proc/self/cwd").exists(), reason="finds processes through /proc")


def processes_in(folder):
    """The demo's server and programs all work in folders below its TMPDIR."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if (process / "cwd").readlink().is_relative_to(folder):
                found.append(process.name)
    return found


@pytest.fixture
def scratch(tmp_path):
    (tmp_path / "scratch").mkdir()
    return tmp_path / "scratch"


def test_the_whole_demo_passes_on_its_own_server_whatever_the_settings(space, scratch):
    demo = space.coord("demo", TMPDIR=scratch, COORD_LEASE="nonsense", COLUMNS=80, PYTHONIOENCODING="ascii")
    assert demo.wait(110) == 0, demo.log
    for shown in (
        "A1 start",
        "Server A",
        "=Q1=",
        "MSP Integration",
        "Peak",
        "billing locks ledger",
        "22 checks passed",
    ):
        assert shown in demo.log
    assert space.redis.keys(f"coord:{{{space.name}}}*") == []
    assert list(scratch.iterdir()) == []
    until(lambda: not processes_in(scratch))


@needs_proc
@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_nothing_is_left_when_it_is_stopped(space, scratch, how):
    demo = space.coord("demo", "3", TMPDIR=scratch)
    until(lambda: list(scratch.glob("*/*/journal.jsonl")), "a job to run", timeout=60)
    assert len(processes_in(scratch)) >= 5  # Redis, and two servers of a supervisor and a worker each
    demo.signal(how)
    assert demo.wait() != 0
    until(lambda: not processes_in(space.folder), "every process to end")
    assert list(scratch.iterdir()) == []
    assert "Traceback" not in demo.log


def test_a_broken_promise_is_named_and_fails_the_command(monkeypatch):
    monkeypatch.setattr(limiter, "play", lambda _: {style: ["A1 start"] for style in limiter.STYLES | limiter.AS_JOBS})
    result = CliRunner().invoke(main, ["demo", "1"])
    assert result.exit_code == 1
    assert "BROKEN Limiter for the run" in result.output
    assert "5 of 5 checks failed" in result.output


def test_a_program_that_fails_is_reported_with_its_output(monkeypatch):
    monkeypatch.setattr(limiter, "STYLES", {"absent": ""})
    result = CliRunner().invoke(main, ["demo", "1"])
    assert result.exit_code == 1
    assert "A failed while the demo waited" in result.output
    assert "KeyError: 'absent'" in result.output


def test_a_wait_in_vain_says_what_for(server, monkeypatch):
    monkeypatch.setattr(stage, "PATIENCE", 0.01)
    with stage.Stage(server) as empty, pytest.raises(stage.Stalled, match="in vain for a miracle"):
        empty.until(lambda: False, "a miracle")


def test_without_a_server_binary_it_says_so(space):
    demo = space.coord("demo", COORD_REDIS_SERVER=space.folder / "absent")
    assert demo.wait() == 78
    assert "cannot be run" in demo.log
