"""The rules and the dashboard, against a real Prometheus that scrapes a running fleet."""

import json
import re
from functools import partial
from urllib.parse import urlencode

import pytest
import yaml

import coord
from coord.localserver import free_port
from tests.monitor import tasks
from tests.monitor.tools import DEPLOY, TASKS, Scrape, address, get, program, run
from tests.support.space import ROOT
from tests.support.waiting import until

FOLDER = DEPLOY / "prometheus"
RULES = yaml.safe_load((FOLDER / "alerts.yml").read_text())["groups"][0]["rules"]
SERVICE = """
    import coord.metrics, prometheus_client
    coord.metrics.register(client)
    client.lock("k").acquire().release()
    client.semaphore("exports", 3).acquire()
    server, _ = prometheus_client.start_http_server(0, "127.0.0.1")
    print(f"metrics: http://127.0.0.1:{server.server_port}/metrics")
    input()
"""


def test_promtool_passes_the_configuration_and_the_tests_of_every_alert():
    run("promtool", "check", "config", FOLDER / "prometheus.yml")
    run("promtool", "test", "rules", FOLDER / "alerts.test.yml")
    tested = set(re.findall(r'alertname="(\w+)"', (FOLDER / "alerts.test.yml").read_text()))
    assert tested == {rule["alert"] for rule in RULES}


def test_every_alert_links_to_its_section_of_the_runbook():
    for rule in RULES:
        path, anchor = rule["annotations"]["runbook_url"].split("#")
        assert anchor == rule["alert"].lower()
        assert f"\n### {rule['alert']}\n" in (ROOT / path).read_text()


def start_prometheus(space, targets):
    config = yaml.safe_load((FOLDER / "prometheus.yml").read_text())
    config["global"] = {"scrape_interval": "2s", "evaluation_interval": "1s"}
    config["rule_files"] = [str(FOLDER / name) for name in config["rule_files"]]
    config["scrape_configs"].append({"job_name": "service"})
    for job, target in zip(config["scrape_configs"], targets, strict=True):
        job["static_configs"] = [{"targets": [address(target).removeprefix("http://")]}]
    (space.folder / "prometheus.yml").write_text(yaml.safe_dump(config))
    listen = f"127.0.0.1:{free_port()}"
    options = "--config.file=prometheus.yml", "--storage.tsdb.path=data", f"--web.listen-address={listen}"
    space.start(program("prometheus"), *options).said("ready to receive web requests")

    def api(path, **fields):
        status, body = get(f"http://{listen}/api/v1/{path}?{urlencode(fields)}")
        assert status == 200, (fields, body)
        return json.loads(body)["data"]

    return api


def test_every_query_and_alert_finds_its_series_in_a_running_fleet(space):
    space.keep("everything")
    program("prometheus")
    client = space.client()
    (space.folder / "nightly.py").write_text("import coord\n@coord.task(cron='0 3 * * *')\ndef nightly(): ...")
    targets = space.coord("monitor", "--port=0"), space.worker(TASKS, "nightly", "--metrics-port=0")
    targets += (space.python(SERVICE),)
    client.set_queue("default", maximum=3)
    client.enqueue(coord.Call("nobody.knows", queue="orphans"))
    client.enqueue(tasks.pid.call()).result(30)
    with pytest.raises(coord.JobFailed):
        client.enqueue(tasks.fail.call("x")).result(30)
    client.rate("api", 5, per=600).acquire().release()
    client.set_tenant("acme", maximum=50)
    client.enqueue_many([tasks.keyed.call(i % 7) for i in range(100)], queue="keyed", tenant="acme")
    api = start_prometheus(space, targets)

    dashboard = json.loads((DEPLOY / "grafana/dashboard.json").read_text())
    queries = [target["expr"] for panel in dashboard["panels"] for target in panel.get("targets", [])]
    queries = [query.replace("$namespace", space.name).replace("$__rate_interval", "1m") for query in queries]
    for rule in RULES:  # each side of each set operation, without its threshold
        for side in re.split(r" (?:(?:unless|and) on \(.*?\)|or) ", rule["expr"]):
            queries.append(re.sub(r"^absent| (==|>) [\d.]+$", "", side).replace(" < ", " - "))
    assert len(queries) > 40
    for query in queries:
        until(lambda query=query: api("query", query=query)["result"], query)

    scaler = yaml.safe_load((DEPLOY / "keda/scaler.yaml").read_text())["spec"]["triggers"][0]["metadata"]["query"]
    slots = partial(api, "query", query=scaler.replace('"default"', f'"{space.name}"'))
    until(lambda: [each["value"][1] for each in slots()["result"]] == ["7"], "a slot for each of the 7 keys")
    (space.folder / "open").touch()

    def alerts():
        return {(alert["labels"]["alertname"], alert["labels"].get("queue")) for alert in api("alerts")["alerts"]}

    until(lambda: ("CoordQueueUnserved", "orphans") in alerts() and ("CoordMonitorMissing", None) not in alerts())
    assert ("CoordQueueUnserved", "default") not in alerts()
    assert {rule["health"] for rule in api("rules")["groups"][0]["rules"]} == {"ok"}

    exported = set()
    for scrape in map(Scrape, targets):
        run("promtool", "check", "metrics", input=scrape.text)
        exported.update(re.findall(r"# TYPE (coord_\w+)", scrape.text))
    assert set(re.findall(r"^\| `(coord_\w+)`", (ROOT / "docs/metrics.md").read_text(), re.M)) == exported
