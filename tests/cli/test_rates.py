"""Rates from the command line and from coord.toml."""

import pytest

import coord

FILE = """\
[rates]
all = 5
api = [{ limit = 100, per = 60 }, { limit = 10, per = 0.5 }]

[rates."llm.tokens"]
limit = 400_000
per = 60
"""


@pytest.fixture(autouse=True)
def spent_units_stay(space):
    space.keep("rates")


@pytest.fixture
def spend(space):
    return space.client().rate("r", 1, per=600, wait=0).acquire


def test_rate(cli, spend):
    assert "not in use" in cli("rate", "r", 2, "--per", 600).stderr
    spend(), spend()
    assert (
        cli("rate", "r").stdout == "Rate 'r': an operator's limit of 2 per 600 s; 2 of 2 used per 600 s, 0 waiting.\n"
    )
    assert "paused for another" in cli("rate", "r", 9, "--pause", 3000).stdout
    with pytest.raises(coord.Busy, match="paused"):
        spend()
    assert cli.json("rate", "r", "--resume")["paused_for"] == 0
    spend()
    assert cli.json("rate", "r", "--reset")["limit"] == 1
    for wrong in (("--per", 5), (3, "--reset"), ("--pause", 1, "--resume"), (3, "--per", 0)):
        cli.error("rate", "r", *wrong, status=2)


def test_limit_takes_effect_on_a_rate_unless_the_name_is_a_semaphores_too(space, cli, spend):
    spend()
    assert cli("limit", "r", 2).stdout.startswith("Rate 'r': an operator's limit of 2 in each period")
    spend()
    assert cli.json("limit", "r", "--reset")["limit"] == 1
    with space.client().semaphore("r", 1):
        assert "`coord rate`" in cli("limit", "r", 7).stderr
        assert (space.resource("r", "semaphore").limit, space.resource("r", "rate").limit) == (7, 1)
        cli("limit", "r", "--reset")
    assert cli.json("limit", "r", "--semaphore")["kind"] == "semaphore"


def test_apply(space, cli):
    assert cli("apply", "-", input=FILE).stdout.splitlines() == [
        "rate 'all': limit unset -> 5 in each period",
        "rate 'api': limit unset -> 10 per 0.5 s and 100 per 60 s",
        "rate 'llm.tokens': limit unset -> 400,000 per 60 s",
        "Made 3 changes.",
    ]
    assert [(period.per, period.limit) for period in space.resource("api").periods] == [(0.5, 10), (60, 100)]
    assert cli("apply", "-", input=FILE).stdout == "Nothing to change.\n"
    for changed in ("api = {limit = 7, per = 60}\nall = {limit = 1, per = 2}", "api = [3, {limit = 7, per = 60}]"):
        cli("apply", "-", input=f"[rates]\n{changed}")
        assert cli("apply", "-", input=f"[rates]\n{changed}").stdout == "Nothing to change.\n"
    cli("apply", "-", "--prune", input="rates.api = []")
    assert not space.observer.snapshot().resources


@pytest.mark.parametrize(
    ("mistake", "named"),
    [
        ("r = { per = 60 }", "rates.r needs a limit"),
        ("r = { limit = 1, pre = 60 }", "did you mean 'per'"),
        ("r = { limit = 1, per = '1m' }", "rates.r.per must be a number of seconds"),
        ("r = { limit = 1, per = 0 }", "rates.r.per must be more than 0"),
        ("r = '10/s'", "rates.r must be a whole number"),
        ("r = [{ limit = 1, per = 1 }, { limit = 2, per = 1.0 }]", "two limits for one period"),
        ("llm.tokens = { limit = 1 }", "put a name that has a dot in quotes"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_applied(space, cli, mistake, named):
    assert named in cli.error("apply", "-", input=f"[rates]\ngood = 1\n{mistake}", status=78)
    assert not space.observer.snapshot().resources


@pytest.mark.parametrize(("written", "used"), [("12", 12), ("", 60), ("many", 60), ("-1", 60)])
def test_run_spends_a_rate_and_settles_what_the_command_wrote(space, cli, written, used):
    request = "run", "r", "--limit", 100, "--per", 600, "--wait", 0
    done = cli(*request, "--weight", 60, "--", "sh", "-c", f'echo {written} > "$COORD_COST_FILE"; exit 3', status=3)
    assert space.resource("r").used == used
    assert ("the weight stands" in done.stderr) == (written in ("many", "-1"))
    assert "retry in" in cli.error(*request, "--weight", 90, "--", "true", status=75)


def test_options_that_do_not_go_together(cli):
    assert "--per needs --limit" in cli.error("run", "r", "--per", 1, "--", "true", status=2)
    assert "--weight needs --limit" in cli.error("lock", "k", "--weight", 2, "--ttl", 1, status=2)
    assert "no --max-hold" in cli.error("run", "r", "--limit", 1, "--per", 1, "--max-hold", 1, "--", "true", status=2)
