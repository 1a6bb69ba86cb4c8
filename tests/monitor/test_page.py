import os
import re
import signal
from html import unescape
from html.parser import HTMLParser
from urllib.parse import quote

import pytest

import coord
from coord.console.page import document
from coord.localserver import LocalServer
from coord.worker.listener import Listener, Reply
from tests.monitor import tasks
from tests.monitor.tools import address, get, run
from tests.support.space import ROOT
from tests.support.waiting import until

MARKUP = "\"'><img src=x id=injected></title><script>document.title='injected'</script>&amp;"


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.elements, self.text = [], ""
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data

    def all(self, tag):
        return [attributes for name, attributes in self.elements if name == tag]


def browse(url, folder, milliseconds=1000):
    """The document once Chromium has run it for so long on its virtual clock."""
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
    flags += " --disable-component-update --disable-sync --dump-dom" + " --no-sandbox" * (os.geteuid() == 0)
    own = f"--user-data-dir={folder / 'browser'}", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    return Page(run("chromium", *flags.split(), *own, f"--virtual-time-budget={milliseconds}", url, timeout=100))


@pytest.fixture
def monitor(space):
    return space.coord("monitor", "--port=0")


def why(monitor, name):
    status, source = get(f"{address(monitor)}/?why={quote(name, safe='', errors='surrogatepass')}")
    assert status == 200
    return unescape(source)


def test_a_browser_shows_bars_lines_and_reasons_with_names_as_text(space, monitor, start_worker):
    space.keep("everything")
    client = space.client()
    start_worker(f"--server={MARKUP}", "--max-jobs=5")
    with pytest.raises(coord.JobFailed):
        client.enqueue(tasks.fail.call("x"), id=MARKUP).result(30)
    client.set_queue(MARKUP, maximum=1)
    client.enqueue_many([tasks.block.call()] * 2, queue=MARKUP)
    client.lock(f"customer:{MARKUP}").acquire()
    client.enqueue_many(tasks.keyed.call(MARKUP).options(id=name) for name in ("first-in", "a-second"))
    until(lambda: "is at 1 of 1" in get(address(monitor))[1] and "a-second" in get(address(monitor))[1])

    page = browse(f"{address(monitor)}/?why={quote(MARKUP)}", space.folder)
    assert [(bar["value"], bar["max"]) for bar in page.all("progress")] == [("1", "1"), ("1", "5"), ("1", "1")]
    line = page.text[page.text.index("Locks, semaphores") :]
    assert line.index(f"pid {os.getpid()} on") < line.index("first-in") < line.index("a-second")
    assert f"{MARKUP}tests.monitor.tasks.faildefaultValueError" in page.text
    assert page.all("input")[0]["value"] == MARKUP
    assert (page.all("img"), page.all("script")) == ([], [{"src": "page.js", "defer": ""}])
    targets = [
        value for _, attributes in page.elements for name, value in attributes.items() if name in ("src", "href")
    ]
    assert not [target for target in targets if "//" in target]
    assert get(f"{address(monitor)}/page.css")[0] == 200


def test_the_page_refreshes_itself_and_says_when_it_cannot(tmp_path):
    versions = iter(["first", "second"])

    def serve(_):
        version = next(versions, None)
        return Reply(document("n", "", [version]), kind="text/html") if version else Reply("bad gateway", 502)

    script = Reply((ROOT / "coord/console/page.js").read_text(), kind="text/javascript")
    with Listener("127.0.0.1", 0, {"/": serve, "/page.js": lambda _: script}).start() as listener:
        seen = browse(listener.url, tmp_path, 10000)
        listener.shutdown()
    assert "second" in seen.text and "first" not in seen.text
    assert seen.all("p") == [{"id": "stale", "class": "banner"}]  # no longer hidden


def test_arguments_are_not_shown_even_through_an_error(space, monitor, start_worker):
    space.keep("everything")
    client = space.client()
    start_worker()
    client.enqueue(tasks.block.call("card-4111"), id="running", meta={"token": "card-4111"})
    retried = client.enqueue(tasks.fail_and_retry.call("card-4111"), id="retried")
    with pytest.raises(coord.JobFailed, match="card-4111"):
        client.enqueue(tasks.fail.call("card-4111"), id="failed").result(30)
    until(lambda: retried.info().error)
    until(lambda: "ValueError" in get(address(monitor))[1])
    pages = {name: why(monitor, name) for name in ("running", "retried", "failed", "default")}
    assert "to try again after ValueError" in pages["retried"]
    assert re.search(r"failed [^<]* ago: ValueError", pages["failed"])
    assert not [name for name, source in pages.items() if "4111" in source]


def test_any_name_can_be_asked_about_and_bad_requests_are_told_why(space, monitor):
    url = address(monitor)
    with space.client().lock("a&b=\ud800\u202e #"):
        assert f"has been held by pid {os.getpid()}" in why(monitor, "a&b=\ud800\u202e #")
        until(lambda: r">a&amp;b=\ud800\u202e #</a>" in get(url)[1])
    assert "No job has the id 'nothing'" in why(monitor, "nothing")
    status, source = get(f"{url}/?why={'x' * 1025}")
    assert status == 400 and "the limit is 1,024" in source
    assert get(f"{url}/?why=%ff") == (400, "the query is not UTF-8\n")
    assert get(f"{url}/fleet.py")[0] == 404
    assert get(url, data=b"")[0] == 501


def test_it_listens_on_loopback_for_local_names_and_stops_cleanly(space, monitor):
    url = address(monitor)
    assert url.startswith("http://127.0.0.1:")
    assert get(url, headers={"Host": "localhost:8000"})[0] == 200
    assert get(url, headers={"Host": "rebound.example:9810"})[0] == 403
    assert get(f"{url}/metrics", headers={"Host": "rebound.example"})[0] == 200
    monitor.signal(signal.SIGTERM)
    assert monitor.wait() == 0


def test_an_empty_host_does_not_mean_every_interface():
    with pytest.raises(coord.ConfigError, match="is empty"):
        Listener("", 0, {})


def test_it_starts_without_redis_and_shows_no_password(space):
    with LocalServer(arguments=["--requirepass", "the-right-one"]).start(fresh=False) as server:
        monitor = space.coord("monitor", "--port=0", COORD_URL=server.url.replace("//", "//:hunter2@"))
        status, source = get(address(monitor))
        assert status == 503 and f"127.0.0.1:{server.port}" in source
        assert get(f"{address(monitor)}/healthz")[0] == 200
        assert "hunter2" not in source + monitor.log
