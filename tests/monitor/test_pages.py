"""What the console's pages say, and what its actions do."""

import re
from html import unescape

import pytest

import coord
from coord.inspect.survey import Survey
from tests.monitor import tasks
from tests.monitor.tools import words
from tests.support.waiting import until


def names_on_all_pages(monitor, path, kind):
    """Follows the link to the next page to the end. Returns the names in each page's rows."""
    pages = []
    while path:
        source = monitor.get(path).text
        rows = re.findall(r'<(?:th scope="row"|li data-key)(?s:.*?)href="\./(\w+)\?[^"]*">([^<]*)', source)
        pages.append([name for page, name in rows if page == kind])
        path = (found := re.search(r'href="\./([^"]*)" rel="next"', source)) and unescape(found[1])
        assert len(pages) < 50
    return pages


def fail(client, *calls):
    for job in client.enqueue_many(calls):
        with pytest.raises(coord.JobFailed):
            job.result(30)


def test_an_empty_namespace_says_where_it_looks_and_what_to_do(space, server, monitor):
    text = monitor.text()
    assert f"Namespace {space.name} on 127.0.0.1:{server.port} has no workers" in text
    assert f"coord worker MODULE --namespace={space.name}" in text
    for page in ("queues", "tenants", "jobs", "failures", "resources", "servers", "schedules", "search"):
        assert monitor.get(page).status_code == 200


def test_failures_are_grouped_and_the_newest_come_first(space, monitor, start_worker):
    client = space.client()
    start_worker()
    fail(client, *(tasks.fail.call(number).options(id=f"old-{number}") for number in range(3)))
    fail(client, tasks.fail_briefly.call().options(id="newest"))  # it is the first to expire
    assert re.search(
        r"KeyError \S+fail_briefly newest .* ago 1 ValueError \S+fail old-\d .* ago 3 ", monitor.text("failures")
    )
    assert names_on_all_pages(monitor, "jobs?status=failed", "job")[0][0] == "newest"
    (group,) = names_on_all_pages(monitor, f"jobs?status=failed&task={tasks.fail.name}&error=ValueError", "job")
    assert sorted(group) == ["old-0", "old-1", "old-2"]


def test_the_charts_count_the_last_hour(space, monitor, start_worker):
    client = space.client()
    start_worker("--queues=default")
    for job in client.enqueue_many([tasks.pid.call()] * 7):
        job.result(30)
    fail(client, tasks.fail.call(1), tasks.fail.call(2))
    client.enqueue_many([tasks.pid.call()] * 30, queue="unserved")
    minutes = Survey(client).last_hour
    assert (len(minutes), minutes[-1].waiting) == (60, 30)
    assert re.search(r"Done a minute 7 in 1 h .* Waiting peak 30 .* Failed a minute 2 in 1 h", monitor.text())


def test_reservations_are_not_counted_as_holds(space, monitor):
    client = space.client()
    client.lock("b").acquire()
    client.enqueue_many(tasks.keyed.call(number) for number in range(20))
    space.python("client.lock('a', 'b').acquire()")
    space.await_waiters("b", 1)
    assert "Locks held 1 " in monitor.text()
    text = monitor.text("resource", kind="lock", name="a")
    assert "Reserved for" in text and "Holders" not in text


def test_lists_start_with_the_worst_and_their_pages_have_everything(space, monitor):
    client, keys = space.client(), [f"key:{number}" for number in range(311)]
    client.lock(*keys).acquire()
    space.python("client.lock('key:99').acquire()")
    space.await_waiters("key:99", 1)
    client.enqueue_many(tasks.pid.call().options(queue=f"q{number}") for number in range(60))
    ids = [job.id for job in client.enqueue_many([tasks.pid.call()] * 230, queue="worst")]
    for path, kind, first, count in [
        ("resources", "resource", "key:99", len(keys)),
        ("queues", "queue", "worst", 61),
        ("queue?name=worst", "job", ids[0], len(ids)),
    ]:
        pages = names_on_all_pages(monitor, path, kind)
        names = [name for page in pages for name in page]
        assert (len(pages) > 1, names[0], len(names), len(set(names))) == (True, first, count, count)


def test_search_finds_part_of_a_name_among_many(space, monitor):
    client = space.client()
    client.enqueue_many([tasks.pid.call()] * 1500)
    client.enqueue(tasks.pid.call(), id="the-Needle-job", queue="needles")
    client.lock("a*needle[7]", *(f"a{number}" for number in range(400))).acquire()
    for kind, name in (("job", "the-Needle-job"), ("resource", "a*needle[7]"), ("queue", "needles")):
        assert {found for page in names_on_all_pages(monitor, "search?q=needle", kind) for found in page} == {name}
    assert "Lock a*needle[7] has been held by pid" in monitor.text("search", q="a*needle[7]")


def test_a_bad_address_is_told_why(space, monitor):
    space.client().enqueue_many([tasks.pid.call()] * 101)
    following = unescape(re.search(r'href="\./([^"]*)" rel="next"', monitor.get("jobs", status="waiting").text)[1])
    for path, status, cause in [
        ("job", 400, "has no name"),
        ("job?name=nobody", 404, "No job has the id 'nobody'"),
        (f"search?q={'x' * 1025}", 400, "the limit is 1,024"),
        ("search?q=%ff", 400, "not UTF-8"),
        ("jobs?status=late", 400, "must be one of"),
        ("resource?kind=door&name=a", 400, "must be one of"),
        ("queues?page=0", 400, "from 1 to"),
        ("jobs?after=%C3%A9", 400, "start from the first page"),
        (following.replace("waiting", "done"), 400, "start from the first page"),
    ]:
        reply = monitor.get(path)
        assert (reply.status_code, cause in words(reply)) == (status, True), path


@pytest.mark.parametrize("value", [["x" * 100_000] * 10, list(range(200_000)), 10**5000], ids=["texts", "list", "int"])
def test_a_huge_argument_is_cut(space, unlocked, value):
    space.client().enqueue(tasks.echo.call([value, "the end"]), id="huge")
    text = unlocked.text("job", name="huge")
    assert "the end" in text and len(text) < 30_000


def test_limits_are_set_and_reset(space, unlocked):
    def limits_after(limit):
        for action in ("limit_queue", "limit_tenant", "limit_semaphore", "limit_rate", "limit_server"):
            assert unlocked.post(action=action, name="x", limit=limit, confirmed="yes").status_code == 200
        state = space.observer.snapshot()
        overridden = state.resource("x", "semaphore"), state.resource("x", "rate"), state.server("x")
        return [each and each.maximum for each in (state.queue("x"), state.tenant("x"))] + [
            each and each.override for each in overridden
        ]

    assert limits_after("7") == [7] * 5
    assert limits_after("") == [0, None, None, None, None]


def test_a_bad_action_is_told_why(unlocked):
    for form, status, cause in [
        ({"action": "explode"}, 400, "must be one of"),
        ({"action": "pause"}, 400, "must not be empty"),
        ({"action": "retry"}, 400, "Select from 1 to"),
        ({"action": "retry", "job": "nobody"}, 404, "may have expired"),
        ({"action": "limit_semaphore", "name": "x", "limit": "-1"}, 400, "a whole number"),
        ({"action": "limit_server", "name": "x", "limit": "9" * 12}, 400, "must be from 0 to"),
        ({"action": "limit_queue", "name": "x", "limit": "0"}, 400, "or pause the queue"),
        ({"action": "revoke", "kind": "lock", "name": "x", "holder": "gone"}, 400, "no longer has lock 'x'"),
    ]:
        reply = unlocked.post(**form, confirmed="yes")
        assert (reply.status_code, cause in words(reply)) == (status, True), form


def test_a_selection_leaves_alone_what_the_action_does_not_fit(space, unlocked, start_worker):
    client = space.client()
    start_worker()
    client.enqueue(tasks.pid.call(), id="done").result(30)
    later = client.enqueue(tasks.pid.call(), id="later", delay=3600)
    reply = unlocked.post(action="cancel", job=["done", "later"], confirmed="yes")
    assert "Cancelled 1 job. Left 1 job alone" in words(reply)
    assert later.status() == "cancelled"


def test_a_small_tenants_jobs_are_found_behind_a_large_backlog(space, unlocked):
    client = space.client()
    client.enqueue_many([tasks.pid.call()] * 12_000, tenant="big")
    client.enqueue(tasks.pid.call(), tenant="small", id="mine")
    client.enqueue_many(tasks.pid.call().options(tenant=f"t{number}") for number in range(120))
    assert names_on_all_pages(unlocked, "tenant?name=small", "job") == [["mine"]]
    names = [name for page in names_on_all_pages(unlocked, "tenants", "tenant") for name in page]
    assert (names[0], len(names), len(set(names))) == ("big", 122, 122)


def test_all_of_a_list_is_retried_but_not_what_failed_after_the_count(space, unlocked, start_worker):
    client = space.client()
    start_worker()
    fail(client, *[tasks.fail.call("not a KeyError: x")] * 60, tasks.fail_briefly.call())
    form = {"action": "retry", "status": "failed"}
    assert "Retry 1 failed job of error 'KeyError'?" in words(unlocked.post(**form, error="KeyError"))
    question = unlocked.post(**form, error="ValueError")
    assert "Retry 60 failed jobs" in words(question) and "And 50 more" in words(question)
    fail(client, tasks.fail.call("late"))
    client.set_queue("default", paused=True)
    hidden = dict(re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', question.text))
    assert "Retried 60 jobs." in words(unlocked.post(**hidden, confirmed="yes"))
    assert len(client.jobs("failed")) == 2


def test_a_rate_shows_its_periods_and_its_pause(space, unlocked):
    client = space.client()
    with client.hold(coord.Rate("api", 5, per=60), coord.Rate("api", 100, per=3600)):
        client.pause_rate("api", 600)
    unlocked.post(action="limit_rate", name="api", per="3600.0", limit="50", confirmed="yes")
    text = unlocked.text("resource", kind="rate", name="api")
    assert re.search(r"paused for 10 min .* Any 60 s 1 of 5 .* Any 3,600 s 1 of 50 set by an operator", text)
    unlocked.post(action="resume_rate", name="api", confirmed="yes")
    assert "paused" not in unlocked.text("resource", kind="rate", name="api")


def test_a_parent_is_cancelled_before_its_children_and_its_failure_has_a_type(space, unlocked, start_worker):
    client = space.client()
    client.set_queue("default", paused=True)
    start_worker()
    job = client.enqueue(coord.Group([tasks.fail.call(1)] * 3, otherwise=tasks.pid.call()))
    unlocked.post(action="cancel", status="waiting", confirmed="yes")
    assert (job.status(), job.info().tree.step) == ("cancelled", None)
    client.set_queue("default", paused=False)
    job.retry()
    until(lambda: job.status() == "failed")
    assert "Retry 1 failed job of" in words(unlocked.post(action="retry", status="failed", error="a child failed"))
