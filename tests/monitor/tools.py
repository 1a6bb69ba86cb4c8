"""Reading what the listeners serve, and finding outside programs."""

import os
import re
import shutil
import subprocess
from html import unescape
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import ProxyHandler, Request, build_opener

import httpx2
import pytest
from prometheus_client import generate_latest
from prometheus_client.parser import text_string_to_metric_families

from tests.support.space import ROOT

DEPLOY = ROOT / "deploy"
TASKS = "tests.monitor.tasks"
PASSWORD = "sésame: ouvre"


def program(name):
    found = shutil.which(name)
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
    return found


def run(name, *arguments, **options):
    """The output of a program that must succeed."""
    done = subprocess.run([program(name), *map(str, arguments)], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def get(url, **options):
    """The status and the body."""
    try:
        reply = build_opener(ProxyHandler({})).open(Request(url, **options), timeout=30)
    except HTTPError as error:
        reply = error
    with reply:
        return reply.status, reply.read().decode()


def address(process):
    return re.search(r"metrics: (http://\S+)/metrics", process.said("/metrics").log)[1]


def words(reply):
    """A page's text."""
    return " ".join(unescape(re.sub(r"<[^>]*>", "", reply.text)).split())


class Monitor:
    """A real `coord monitor`, and requests as its own pages would make them."""

    def __init__(self, space, *options, password="", **env):
        self.process = space.coord("monitor", "--port=0", *options, COORD_MONITOR_PASSWORD=password, **env)
        self.url = address(self.process)
        self._settings = {"auth": ("ada", password) if password else None, "trust_env": False, "timeout": 30}

    def request(self, method, path, **settings):
        return httpx2.request(method, f"{self.url}/{path}", **self._settings | settings)

    def get(self, path="", /, **query):
        return self.request("GET", f"{path}?{urlencode(query, errors='surrogatepass')}" if query else path)

    def text(self, path="", /, **query):
        reply = self.get(path, **query)
        assert reply.status_code == 200, reply.text
        return words(reply)

    def post(self, **form):
        return self.request("POST", "action", data=form, headers={"Origin": self.url}, follow_redirects=True)


class Scrape:
    """Of a process, or of a collector."""

    def __init__(self, source):
        self.text = get(f"{address(source)}/metrics")[1] if hasattr(source, "log") else generate_latest(source).decode()
        self.samples = [sample for family in text_string_to_metric_families(self.text) for sample in family.samples]

    def all(self, metric, /, **labels):
        return [s for s in self.samples if s.name == metric and labels.items() <= s.labels.items()]

    def __call__(self, metric, /, **labels):
        """The value of the one series that matches, or None."""
        found = self.all(metric, **labels)
        assert len(found) <= 1, found
        return found[0].value if found else None
