"""The recipe for a language-model API, against a stand-in that enforces its own sliding limits."""

import pytest

import coord
from bench.rates.provider import Provider
from tests.docs import pages
from tests.support.space import ROOT
from tests.support.waiting import until

PER = 2.5  # for an API's period of 1 s, which leaves a busy host time to send each call


@pytest.fixture
def start(space):
    pages.write_files(ROOT / "docs" / "recipes.md", space)
    recipe = space.folder / "llm.py"
    recipe.write_text(recipe.read_text().replace("MINUTE = 60.5", f"MINUTE = {PER}"))
    space.keep("jobs", "rates")
    return lambda api, server: space.worker("llm", "--server", server, "--max-jobs", 8, API_URL=api.url)


def ask(customer, max_tokens):
    return coord.Call("llm.ask", [customer, "How far is the moon?", max_tokens])


def test_a_fleet_spends_what_its_estimates_did_not_and_exceeds_nothing(space, start):
    with Provider(requests=500, tokens=200_000, per=1, latency=0.01, overload=17) as api:
        start(api, "A"), start(api, "B")
        jobs = space.client().enqueue_many(ask(f"customer {n % 3}", 24_000) for n in range(40))
        assert {job.result(60) for job in jobs} == {"An answer."}
    assert not api.calls("exceeded")
    assert (len(api.calls("served")), len(api.calls("overloaded"))) == (40, 2)
    assert api.log[-1].at - api.log[0].at > 1  # it cost more than one period's tokens
    used = space.resource("llm-tokens").used
    assert used and used % api.log[0].tokens == 0  # each call counts at its true cost


def test_a_429_stops_everyone_and_costs_no_tokens(space, start):
    with Provider(requests=500, tokens=200_000, per=1, latency=0, overload=1) as api:
        api.wait, client = 600, space.client()
        start(api, "A")
        refused = client.enqueue(ask("first", 3000))
        until(lambda: (found := space.resource("llm-requests")) and found.paused_for > 500)
        other, api.overload = client.enqueue(ask("second", 3000)), 100
        until(lambda: space.resource("llm-requests").waiting and not space.resource("llm-tokens"))
        assert len(api.log) == 1
        client.resume_rate("llm-requests")
        assert refused.result(30) == other.result(30) == "An answer."
