"""Tenants and control over what waits, from the command line."""

from datetime import UTC, datetime

import pytest

FILE = """\
[tenants.acme]
weight = 2.5
maximum = 4

[tenants."b.example"]
paused = true

[queues.imports]
max_waiting = 100
"""


def test_tenant_changes_only_what_is_passed(cli):
    assert "check its spelling" in cli("tenant", "acme", "--weight", 3, "--maximum", 2).stderr
    assert "paused, weight 3, at most 2 at once; 0 running, 0 waiting" in cli("tenant", "acme", "--pause").stdout
    assert "weight must be from 0.001 to 1,000" in cli.error("tenant", "acme", "--weight", "nan", status=2)
    assert cli.json("tenant", "acme", "--weight", 1, "--maximum", 0, "--resume")["paused"] is False


def test_apply_and_prune(cli):
    assert cli("apply", "-", input=FILE).stdout.splitlines() == [
        "queue 'imports': max_waiting 0 -> 100",
        "tenant 'acme': maximum 0 -> 4",
        "tenant 'acme': weight 1 -> 2.5",
        "tenant 'b.example': paused false -> true",
        "Made 4 changes.",
    ]
    assert cli("apply", "-", input=FILE).stdout == "Nothing to change.\n"
    assert "Made 3 changes" in cli("apply", "-", "--prune", input="tenants.acme.weight = 1").stdout
    assert cli.json("tenant", "b.example")["paused"]
    cli("tenant", "b.example", "--resume")


@pytest.mark.parametrize("weight", ["0", "'3'", "true", "inf", "nan"])
def test_a_bad_weight_in_a_file(cli, weight):
    assert "tenants.x.weight must be" in cli.error("apply", "-", input=f"{FILE}[tenants.x]\nweight={weight}", status=78)


def test_enqueue(space, cli):
    space.keep("everything")
    assert "at most 1 waiting for each tenant" in cli("queue", "q", "--max-waiting", 1).stdout
    words = "enqueue", "some.task", "--queue", "q", "--tenant", "acme"
    for n in (1, 2):
        assert not cli(*words, "--id", "d", "--debounce", 60, "--max-delay", 90, "--args", [n]).stderr
    assert space.observer.job("d").info().args == [2]
    info = space.observer.job(cli.json(*words, "--expires", "2100-01-01T00:00Z")["id"]).info()
    assert (info.tenant, info.expires_at) == ("acme", datetime(2100, 1, 1, tzinfo=UTC))
    assert "max_waiting" in cli.error(*words, "--expires", 30, status=75)
    assert "needs an id" in cli.error(*words, "--debounce", 1, status=2)
    assert "expected seconds, or a time" in cli(*words, "--expires", "soon", status=2).stderr
