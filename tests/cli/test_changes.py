import os
import pty
import subprocess
import sys
from contextlib import suppress

import pytest

from tests.cli import tasks
from tests.cli.helpers import reaches, start_worker


def test_jobs_are_chosen_by_tenant_error_and_age(space, cli):
    start_worker(space)
    for tenant in ("acme", "other"):
        reaches(space.client().enqueue(tasks.fail.call(), id=tenant, tenant=tenant), "failed")

    def purged(*options):
        return cli.json("jobs", "purge", "--status", "failed", "--status", "done", "--yes", *options)["changed"]

    assert purged("--error", "no such text") == purged("--older-than", "1.5h") == []
    assert purged("--tenant", "acme", "--error", "OUT OF", "--newer-than", "7d") == ["acme"]
    assert purged() == ["other"]


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["--status", "failed", "--older-than", "7 days"], "such as 90s, 15m, 2h or 7d"),
        (["--status", "failed", "--tenant", ""], "must not be empty"),
        (["some-id", "--error", "x"], "pass ids, or --status"),
    ],
)
def test_what_is_unclear_is_refused(cli, options, said):
    assert said in cli("jobs", "retry", "--yes", *options, status=2).stderr


@pytest.mark.parametrize("answer", ["y", "n"])
def test_a_terminal_gets_the_count_first_and_then_a_bar(space, answer):
    space.keep("jobs", "backlog")
    space.client().enqueue_many([tasks.add.call(1, 2)] * 1200)
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "coord", "jobs", "cancel", "--status", "waiting"]
    with subprocess.Popen(command, env=space.env(TERM="xterm"), stdin=theirs, stdout=theirs, stderr=theirs):
        os.close(theirs)
        os.write(ours, f"{answer}\n".encode())
        screen = b""
        with open(ours, "rb", buffering=0) as terminal, suppress(OSError):
            while more := terminal.read(4096):
                screen += more
    assert b"Cancel 1,200 waiting jobs?" in screen
    assert (b"1,200 of 1,200" in screen, len(space.observer.select_jobs("waiting"))) == (
        (True, 0) if answer == "y" else (False, 1200)
    )
