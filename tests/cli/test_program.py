"""`coord` as a whole, and the commands that serve."""

import re
import shutil
import signal
import subprocess
import sys
from urllib.request import ProxyHandler, build_opener

import click

import coord
from coord.cli import main
from coord.localserver import free_port
from tests.cli.helpers import start_worker
from tests.support.space import ROOT


def commands(group=main, path=()):
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        yield from commands(command, (*path, name)) if isinstance(command, click.Group) else [((*path, name), command)]


def test_every_command_and_option_is_in_the_manual(cli):
    manual = (ROOT / "docs/cli.md").read_text()
    for path, command in commands():
        assert "Usage" in cli(*path, "--help").stdout
        assert f"coord {' '.join(path)}" in manual
        if path[0] not in ("demo", "monitor"):
            assert not [
                name for option in command.params for name in option.opts if name[:2] == "--" and name not in manual
            ]


def test_no_url(cli):
    assert "coord dev" in cli.error("status", status=78, COORD_URL="")


def test_options_win_over_the_environment(space, cli):
    with space.client().lock("k"):
        cli("locked", "k", "--url", space.url, "--namespace", space.name, COORD_URL="nonsense", COORD_NAMESPACE="other")


def test_completion(cli):
    assert "_COORD_COMPLETE=bash_complete" in cli("completion", "bash").stdout
    assert cli(_COORD_COMPLETE="bash_complete", COMP_WORDS="coord jobs re", COMP_CWORD="2").stdout == "plain,retry\n"


def test_a_command_loads_only_what_it_needs():
    source = "import sys, coord.cli.run, coord.cli.why; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", source], capture_output=True, text=True, check=True).stdout.split()
    assert {"rich", "prometheus_client", "coord.worker"}.isdisjoint(loaded)


def test_a_short_command_puts_off_the_imports_of_libraries_but_not_those_of_the_users_code(space):
    short = space.coord("status", PYTHONPROFILEIMPORTTIME="1")
    assert short.wait() == 0
    assert "redis.connection" in short.log
    assert "redis.asyncio" not in short.log
    (space.folder / "effect.py").write_text("print('imported')")
    (space.folder / "cloud.py").write_text(f"import effect, redis\nserver = redis.from_url({space.url!r})")
    assert space.coord("status", "--client=cloud:server").said("imported").wait() == 0
    assert space.coord("status", COORD_URL="", COORD_CLIENT="cloud:server").said("imported").wait() == 0


def test_run_outlasts_a_command_that_removes_coord(space):
    installed = space.folder / "installed"
    for name in ("coord", "lua"):
        shutil.copytree(ROOT / name, installed / name)
    deploy = space.coord("run", "deploy", "--", "rm", "-r", installed, PYTHONPATH=str(installed))
    assert (deploy.wait(), deploy.log, installed.exists()) == (0, "", False)


def test_dev_keeps_its_data_and_its_folder(space):
    port = free_port()

    def start():
        dev = space.coord("dev", "--port", port).said("/0")
        return dev, re.search(r"^export COORD_URL=(\S+)$", dev.log, re.MULTILINE)[1]

    dev, url = start()
    assert url == f"redis://127.0.0.1:{port}/0"
    with coord.Client(url) as client:
        assert not client.snapshot().recovering
        client.enqueue(coord.Call("t"), id="kept")
    rival = space.coord("dev", "--port", 0)
    assert (rival.wait(), "another `coord dev`" in rival.log) == (75, True)
    rival = space.coord("dev", "--port", port, "--folder", "other")
    assert (rival.wait(), "pass --port" in rival.log) == (78, True)
    dev.signal(signal.SIGINT)
    assert dev.wait() == 0
    dev, url = start()
    with coord.Client(url, lease=600) as client:
        assert client.job("kept").status() == "waiting"
        assert not client.snapshot().recovering


def test_worker_metrics(space):
    port = free_port()
    start_worker(space, "--metrics-port", port)
    with build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{port}/metrics", timeout=30) as page:
        assert b"coord_" in page.read()


def test_worker_refuses_bad_options(cli):
    assert "--max-jobs must be" in cli.error("worker", "tests.cli.tasks", "--max-jobs", 0, status=2)


def test_worker_shows_where_an_import_failed(space, tmp_path):
    (tmp_path / "broken.py").write_text("import missing_thing\n")
    command = [sys.executable, "-m", "coord", "worker", "broken", "--url", space.url, "--namespace", space.name]
    worker = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=60, check=False)
    first, place, source = worker.stderr.splitlines()
    assert worker.returncode == 78
    assert first == "Error: cannot import 'broken': ModuleNotFoundError: No module named 'missing_thing'"
    assert place.endswith('broken.py", line 1, in <module>')
    assert source.strip() == "import missing_thing"
