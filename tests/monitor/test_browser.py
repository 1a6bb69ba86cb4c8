"""The console in Chromium, against real workers."""

import os
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect, sync_playwright

import coord
from coord.console.pages import PAGES
from coord.localserver import LocalServer
from tests.monitor import tasks
from tests.monitor.tools import PASSWORD, TASKS, Monitor, program
from tests.support.waiting import until

MARKUP = "\"'><img src=x id=injected></title><script>document.title='injected'</script>&amp;" + "W" * 80
ODD = "../a&b=%41 +\r\n\0\ud800\u202e#"
PHONE = {"width": 390, "height": 600}

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        only_loopback = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        yield playwright.chromium.launch(executable_path=program("chromium"), args=[only_loopback])


@pytest.fixture
def page(browser):
    """A script's error, or anything that the content security policy blocks, fails the test."""
    faults = []
    with browser.new_context(http_credentials={"username": "ada", "password": PASSWORD}) as context:
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        yield page
    assert faults == []


def visit(page, monitor, path="", **query):
    assert page.goto(f"{monitor.url}/{path}?{urlencode(query, errors='surrogatepass')}").status == 200


def confirm(page, question, outcome):
    expect(page.get_by_role("heading")).to_contain_text(question)
    page.get_by_role("button", name="Confirm").click()
    expect(page.get_by_role("status")).to_contain_text(outcome)


def test_every_page_fits_a_phone_and_keeps_names_as_text(space, unlocked, start_worker, page):
    client = space.client()
    (space.folder / "nightly.py").write_text("import coord\n@coord.task(cron='@yearly')\ndef sweep(): ...\n")
    start_worker("nightly", f"--server={MARKUP}")
    with pytest.raises(coord.JobFailed):
        client.enqueue(coord.Group([tasks.fail.call(MARKUP).options(queue=MARKUP)]), id=MARKUP).result(30)
    client.lock(f"customer:{MARKUP}").acquire()
    client.enqueue_many([tasks.keyed.call(MARKUP), tasks.block.call()], queue=MARKUP, tenant=MARKUP)
    until(lambda: client.jobs("running") and "nightly.sweep" in unlocked.text("schedules"))
    queries = {name: {"name": MARKUP} for name in ("queue", "tenant", "job", "server")}
    queries |= {"resource": {"kind": "lock", "name": f"customer:{MARKUP}"}, "search": {"q": MARKUP}}
    page.set_viewport_size(PHONE)
    for name in PAGES:
        visit(page, unlocked, name.replace("overview", ""), **queries.get(name, {}))
        expect(page.locator("main")).to_contain_text("nightly.sweep" if name == "schedules" else MARKUP)
        assert (page.locator("#injected").count(), page.locator("script").count()) == (0, 1), name
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"], name


def test_from_a_wait_to_its_cause_and_the_fix(space, unlocked, start_worker, page):
    client = space.client()
    start_worker()
    hold = client.lock("customer:7").acquire()
    job = client.enqueue(tasks.keyed.call(7), id="report")
    visit(page, unlocked)
    page.locator(".reason").get_by_role("link", name="report").first.click()
    expect(page.locator(".reason")).to_contain_text(
        f"waits for lock customer:7, which has been held by pid {os.getpid()}"
    )
    page.locator(".reason").get_by_role("link", name="customer:7").click()
    page.get_by_role("button", name="Revoke").click()
    confirm(page, f"Revoke lock 'customer:7' from pid {os.getpid()}", "Revoked lock")
    assert hold.wait_lost(30)
    hold.release()
    until(lambda: job.status() == "running")
    expect(page.locator(".reason")).to_contain_text("held by job report")


def test_a_selection_of_failures_is_retried_whatever_their_ids(space, unlocked, start_worker, page):
    client = space.client()
    start_worker()
    jobs = client.enqueue_many(tasks.fail.call(1).options(id=name, queue=ODD) for name in (ODD, "b", "spared"))
    until(lambda: all(job.status() == "failed" for job in jobs))
    visit(page, unlocked, "queue", name=ODD)
    page.get_by_role("button", name="Pause").click()
    confirm(page, "Pause queue", "done")
    expect(page.get_by_role("button", name="Resume")).to_be_visible()
    page.get_by_role("link", name="Failed 3").click()
    page.get_by_label("Select all").check()
    page.get_by_label("Select spared").uncheck()
    page.get_by_role("button", name="Retry selected").click()
    confirm(page, "Retry 2 jobs?", "Retried 2 jobs.")
    assert [job.status() for job in jobs] == ["waiting", "waiting", "failed"]


def test_from_a_failed_tree_to_its_child_and_back(space, unlocked, start_worker, page):
    start_worker()
    calls = [*[tasks.pid.call()] * 55, tasks.fail.call("card 7")]
    job = space.client().enqueue(coord.Group(calls), id="import")
    until(lambda: job.status() == "failed")
    child = job.info().tree.child(55)
    visit(page, unlocked, "failures")
    page.get_by_role("link", name="a child failed").click()
    page.get_by_role("link", name="import").click()
    expect(page.locator("main")).to_contain_text(f"55 done, 0 to go, 1 failed or cancelled, such as {child}")
    page.get_by_role("link", name="Next").click()
    page.get_by_role("rowheader").get_by_role("link", name=child).click()
    expect(page.locator("pre").first).to_contain_text("ValueError: cannot charge card 7")
    page.get_by_role("rowheader").get_by_role("link", name="import").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("import")


def test_a_tenant_is_paused_and_its_backlog_cancelled(space, unlocked, page):
    client = space.client()
    client.enqueue_many([tasks.pid.call()] * 70, tenant=ODD)
    spared = client.enqueue(tasks.pid.call(), tenant="other")
    visit(page, unlocked, "tenants")
    page.get_by_role("rowheader").get_by_role("link").first.click()
    page.get_by_role("button", name="Pause").click()
    confirm(page, "Pause tenant", "done")
    assert client.snapshot().tenant(ODD).paused
    expect(page.locator("tbody tr").first).to_contain_text("paused")
    page.get_by_role("button", name="Cancel all").click()
    confirm(page, "Cancel 70 waiting jobs of tenant", "Cancelled 70 jobs.")
    assert client.jobs("waiting") == [spared]


def test_a_search_goes_on_by_itself_until_it_finds_something(space, monitor, page):
    client = space.client()
    client.enqueue_many([tasks.pid.call()] * 100_000)
    client.enqueue(tasks.pid.call(), id="the-needle")
    visit(page, monitor, "search", q="needle")
    expect(page.get_by_role("link", name="the-needle")).to_be_visible()
    assert "after=" in page.url


def test_it_works_by_keyboard_and_in_the_dark(space, unlocked, page):
    def tab_to(text):
        for _ in range(40):
            page.keyboard.press("Tab")
            if page.evaluate("document.activeElement.textContent") == text:
                with page.expect_navigation():
                    return page.keyboard.press("Enter")
        pytest.fail(f"Tab never reaches {text!r}")

    job = space.client().enqueue(tasks.pid.call(), id="mine")
    visit(page, unlocked)
    for text in ("default", "mine", "Cancel", "Confirm"):
        tab_to(text)
    assert job.status() == "cancelled"
    light = page.evaluate("getComputedStyle(document.body).backgroundColor")
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).not_to_have_css("background-color", light)


def test_a_command_is_copied_as_it_is(space, monitor, page):
    space.client().set_queue("two  spaces", paused=True)
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    visit(page, monitor, "queue", name="two  spaces")
    page.get_by_role("button", name="Copy").click()
    expected = f"coord queue 'two  spaces' --resume --namespace={space.name}"
    until(lambda: page.evaluate("navigator.clipboard.readText()") == expected)
    page.locator(".shell code").select_text()
    assert page.evaluate("getSelection().toString()") == expected


def test_a_refresh_keeps_typed_text_focus_scroll_and_selection(space, unlocked, page):
    client = space.client()
    client.enqueue_many(tasks.pid.call().options(queue=f"q{number:02}") for number in range(40))
    page.set_viewport_size(PHONE)
    visit(page, unlocked, "queue", name="q00")
    page.get_by_label("Maximum").fill("12")
    client.set_queue("q00", maximum=5, paused=True)
    expect(page.locator("dl")).to_contain_text("0 of 5")
    expect(page.get_by_label("Maximum")).to_have_value("12")
    expect(page.get_by_label("Maximum")).to_be_focused()

    visit(page, unlocked, "queues")
    link = page.get_by_role("rowheader").get_by_role("link", name="q30")
    link.focus()
    place = link.bounding_box()
    client.enqueue(tasks.pid.call(), queue="q39")  # which moves it to the top
    expect(page.locator("tbody").first).to_contain_text("q39")
    expect(link).to_be_focused()
    assert link.bounding_box() == pytest.approx(place, abs=1)

    link.select_text()
    client.enqueue_many([tasks.pid.call()] * 2, queue="q30")
    expect(page.locator("#age")).to_contain_text("paused while you select")
    for _ in range(2):
        page.wait_for_event("requestfinished")
    assert page.evaluate("getSelection().toString()") == "q30"
    page.evaluate("getSelection().empty()")
    expect(page.locator("tbody").first).to_contain_text("q30")
    expect(link).to_be_focused()


def test_an_outage_is_in_view_even_with_text_selected_far_down(make_space, page):
    with LocalServer() as server:
        space = make_space(server.url)
        space.keep("everything")
        space.worker(TASKS, "--drain-timeout=0", COORD_LEASE=1)
        with space.client() as client:
            client.enqueue_many(tasks.pid.call().options(queue=f"q{number:02}", delay=3600) for number in range(40))
        monitor = Monitor(space)
        page.set_viewport_size(PHONE)
        visit(page, monitor, "queues")
        page.get_by_role("rowheader").get_by_role("link", name="q39").select_text()
        assert page.evaluate("scrollY") > 1000
        alert = page.get_by_role("alert")
        server.kill()
        expect(alert).to_contain_text("This view is old")
        expect(alert).to_be_in_viewport()
        expect(page.locator("#age")).to_be_in_viewport()
        assert page.evaluate("getSelection().toString()") == "q39"
        page.reload()
        expect(alert).to_contain_text("This view is old")
        expect(page.locator("main")).to_contain_text("q39")

        server.start()
        expect(alert).to_be_hidden()
        expect(page.locator("main")).to_contain_text("No queue has jobs")
        monitor.process.kill()
        expect(alert).to_contain_text("The console does not answer")
