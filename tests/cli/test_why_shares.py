"""What `why`, `status` and the metrics say of tenants, trees and rates."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from coord.inspect import labels
from coord.inspect.fleet import Fleet
from coord.inspect.why import Inquiry, explain_job, explain_resource
from tests.cli import tasks
from tests.cli.helpers import apply_fix, reaches, start_worker
from tests.monitor.tools import Scrape
from tests.support.waiting import until


@pytest.fixture
def client(space):
    space.keep("everything")
    return space.client()


def test_a_job_waits_for_its_tenants_turn(space, client, cli):
    start_worker(space, "--max-jobs", "3")
    reaches(client.enqueue(tasks.hang.call()), "running")
    big = client.enqueue_many([tasks.hang.call()] * 20, tenant="big")
    reaches(big[1], "running")
    client.set_tenant("small", weight=3)
    found = explain_job(client, client.enqueue(tasks.hang.call(), tenant="small", expires=3 * 3600).id)
    assert found.reason == "tenant_turn"
    assert "waits for the turn of tenant 'small' (weight 3, 0 running, 1 waiting): every server" in found.sentence
    assert "slots are with tenant 'big' (2), jobs with no tenant (1); it expires unless" in found.sentence
    assert re.search(r"^big +2 +18 +1 *\nsmall +0 +1 +3", cli("status").stdout, re.M)


def test_a_paused_and_then_a_full_tenant(space, client, cli):
    start_worker(space)
    client.set_tenant("acme", maximum=1, paused=True)
    first, second = client.enqueue_many([tasks.hang.call()] * 2, tenant="acme")
    found = explain_job(client, second.id)
    assert found.reason == cli.json("why", "acme")[0]["reason"] == "tenant_paused"
    assert Scrape(Fleet(client))("coord_tenant_paused", tenant="acme") == 1
    apply_fix(cli, found)
    reaches(first, "running")
    found = explain_job(client, second.id)
    assert found.reason == Inquiry(client).tenant("acme").reason == "tenant_full"
    assert f"tenant 'acme' is at 1 of 1, held by job {first.id!r}" in found.sentence
    apply_fix(cli, found)
    reaches(second, "running")


def test_of_many_tenants_only_the_busiest_are_listed_or_labelled(space, client):
    start_worker(space, "--max-jobs", "1")
    reaches(client.enqueue(tasks.hang.call(), tenant="user"), "running")
    client.enqueue_many(tasks.hang.call().options(tenant=f"t{i // 2}") for i in range(2000))
    client.enqueue_many([tasks.hang.call()] * 50, tenant="importer")
    state, seen = client.snapshot(), Scrape(Fleet(client))
    assert (state.tenants[0].name, state.tenant("user").running) == ("importer", 1)
    assert len(state.tenants) == len(seen.all("coord_tenant_paused")) < labels.MOST
    assert Inquiry(client).tenant("t999").reason == "tenant_turn"
    assert (seen("coord_tenants"), seen("coord_tenants_running")) == (1002, 1)
    assert seen("coord_tenant_jobs", tenant="importer", status="waiting") == 50


def test_a_parent_waits_for_its_children_and_then_its_step_and_holds_meanwhile(space, client, cli):
    start_worker(space)
    client.set_queue("joins", paused=True)
    with client.lock("part:2"):
        parent = client.enqueue(tasks.fan_out.call(3))
        info = until(lambda: (info := parent.info()).progress and info.progress.done == 2 and info)
        assert (info.status, info.tree.waiting_for, info.progress.total) == ("waiting", "children", 3)
        child = client.job(info.tree.child(2)).info()
        found = explain_job(client, parent.id)
        assert (found.reason, child.parent) == ("held", parent.id)
        assert f"holds lock 'import' and waits for 1 of its 3 children; job {child.id!r} waits for" in found.sentence
        assert f"job {parent.id!r} (fan_out, for its tree)" in explain_resource(client, "import").sentence
        assert re.search(r"holds .* job fan_out, for its tree", cli("status").stdout)
        assert Scrape(Fleet(client))("coord_queue_parents", queue="default") == 1
    until(lambda: parent.info().tree.waiting_for == "step")
    found = explain_job(client, parent.id)
    assert (found.reason, "waits for its next step" in found.sentence) == ("paused", True)


def test_a_rates_periods_debt_and_pause(client, cli):
    client.rate("api", 1000, per=3600).acquire().release()
    with client.rate("api", 10, per=600, weight=2) as hold:
        hold.settle("api", 14)
    found = explain_resource(client, "api")
    assert found.reason == "rate_debt"
    assert "at 14 of 10 in 600 s, with a debt of 4 and at 1 of 1,000 in 3,600 s" in found.sentence
    for name in ("api", "unused"):
        client.pause_rate(name, 1800)
        found = explain_resource(client, name)
        assert (found.reason, "is paused for another 30 min" in found.sentence) == ("rate_paused", True)
    shown, seen = cli("status").stdout, Scrape(Fleet(client))
    assert "rate api  14 of 10 in 600 s, with a debt of 4 and 1 of 1,000 in 3,600 s, paused for 30 min" in shown
    assert "rate unused  0, paused for 30 min" in shown
    assert [seen(f"coord_rate_{what}", name="api", per="600") for what in ("used", "limit", "debt")] == [14, 10, 4]
    assert 1700 < seen("coord_rate_paused_seconds", name="unused") <= 1800


@pytest.mark.parametrize("per", [None, 600])
@pytest.mark.parametrize(("limit", "reason"), [(0, "limit_zero"), (2, "too_heavy")])
def test_an_operators_limit_on_a_rate(space, client, cli, per, limit, reason):
    start_worker(space)
    client.set_rate("api", limit, per=per)
    job = client.enqueue(tasks.rated.call())
    found = explain_job(client, job.id)
    assert found.reason == reason
    apply_fix(cli, found)
    reaches(job, "done")


def test_a_rates_level_is_said_of_the_rate_and_not_of_those_ahead(space, client):
    start_worker(space)
    client.pause_rate("api", 1800)
    ahead = space.client().rate("api", 10, per=600, wait=60)
    with ThreadPoolExecutor() as pool:
        pool.submit(ahead.acquire)
        until(lambda: "1 waiting" in explain_resource(client, "api").sentence)
        job = client.enqueue(tasks.rated.call())
        try:
            until(lambda: "waits behind 1 other for rate 'api', which is" in explain_job(client, job.id).sentence)
        finally:
            client.resume_rate("api")
