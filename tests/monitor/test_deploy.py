"""The files of deploy/, checked by their own tools. The commands in them are checked by coord's parser."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys

import pytest
import redis
import yaml

from coord.cli import main
from coord.localserver import LocalServer
from coord.worker.loop import GRACE
from tests.monitor.tools import DEPLOY, program, run
from tests.support.space import ROOT
from tests.support.waiting import until

AFTER_DRAIN = 3 * GRACE
PASSWORDS = {"REDIS_PASSWORD": "f00d", "GRAFANA_PASSWORD": "beef"}
COMPOSE = "-f", DEPLOY / "compose.yaml", "--env-file", os.devnull, "config", "--format", "json"


def parse(arguments):
    name, *rest = arguments
    return main.get_command(None, name).make_context(name, rest).params


@pytest.fixture(scope="module")
def compose():
    return json.loads(run("docker-compose", *COMPOSE, env=os.environ | PASSWORDS))


@pytest.mark.parametrize("missing", PASSWORDS)
def test_compose_has_no_default_password(missing):
    env = os.environ | PASSWORDS | {missing: ""}
    done = subprocess.run([program("docker-compose"), *COMPOSE], env=env, capture_output=True, text=True)
    assert done.returncode != 0 and missing in done.stderr


def test_compose_publishes_only_on_loopback_and_prometheus_finds_every_listener(compose):
    services, listeners = compose["services"], set()
    assert "ports" not in services["redis"]
    assert all(compose["networks"][name]["internal"] for name in services["redis"]["networks"])
    assert {port["host_ip"] for service in services.values() for port in service.get("ports", [])} == {"127.0.0.1"}
    for name, service in services.items():
        assert all(os.path.exists(v["source"]) for v in service.get("volumes", []) if v["type"] == "bind")
        if "build" in service:
            options = parse(service["command"])
            assert options.get("host", options.get("metrics_host")) == "0.0.0.0"
            listeners.add(f"{name}:{options.get('port') or options['metrics_port']}")
            if "drain_timeout" in options:
                assert int(service["stop_grace_period"].removesuffix("s")) > options["drain_timeout"] + AFTER_DRAIN
    jobs = yaml.safe_load((DEPLOY / "prometheus/prometheus.yml").read_text())["scrape_configs"]
    assert {target for job in jobs for target in job["static_configs"][0]["targets"]} == listeners


def test_the_example_tasks_run_on_a_redis_with_the_settings_of_compose(compose, make_space, tmp_path):
    (tmp_path / "redis.conf").write_text(compose["configs"]["redis"]["content"])
    shutil.copy(DEPLOY / "app/tasks.py", tmp_path)
    with LocalServer(config=tmp_path / "redis.conf").start(fresh=False) as server:
        with pytest.raises(redis.AuthenticationError):
            server.connect().ping()
        url = compose["services"]["server-a"]["environment"]["COORD_URL"]
        space = make_space(url.replace("redis:6379", f"127.0.0.1:{server.port}"))
        space.keep("everything")
        worker = space.worker("tasks", "--drain-timeout=0")
        space.python("import tasks; client.enqueue(tasks.plan_reports.call()).result(60); print('ran')").said("ran")
        until(lambda: space.observer.snapshot().queue("reports").running)
        worker.stop()
        space.observer.close()


def test_the_image_is_not_root_and_copies_only_what_its_context_has():
    steps = [line.split() for line in (DEPLOY / "Dockerfile").read_text().splitlines() if line[:1].isupper()]
    sources = {source for step in steps if step[0] == "COPY" and "--" not in step[1] for source in step[1:-1]}
    assert sources == set(re.findall(r"^!(.+)", (DEPLOY / "Dockerfile.dockerignore").read_text(), re.M))
    assert all((ROOT / source).exists() for source in sources)
    last = {step[0]: step[1:] for step in steps}
    assert int(last["USER"][0].split(":")[0]) > 0
    assert parse(json.loads("".join(last["CMD"])))["modules"] == ("tasks",)


def test_kubernetes_has_stable_names_probes_and_time_to_drain():
    objects = {o["kind"]: o for o in yaml.safe_load_all(run("kubectl", "kustomize", DEPLOY / "kubernetes"))}
    for kind, port, ready in (("Deployment", "port", "/healthz"), ("StatefulSet", "metrics_port", "/readyz")):
        pod = objects[kind]["spec"]["template"]["spec"]
        (container,) = pod["containers"]
        options, ports = parse(container["args"]), {p["name"]: p["containerPort"] for p in container["ports"]}
        probes = [container[f"{name}Probe"]["httpGet"] for name in ("startup", "liveness", "readiness")]
        assert [probe["path"] for probe in probes] == ["/healthz", "/healthz", ready]
        assert {ports[probe["port"]] for probe in probes} == {options[port]}
        assert pod["securityContext"]["runAsNonRoot"]
    assert options["server"] == f"$({container['env'][0]['name']})"
    assert pod["terminationGracePeriodSeconds"] > options["drain_timeout"] + AFTER_DRAIN
    assert "Secret" not in objects


def test_keda_scales_the_workers_by_their_slots():
    objects = {o["kind"]: o for o in yaml.safe_load_all(run("kubectl", "kustomize", DEPLOY / "keda"))}
    scaler, workers = objects["ScaledObject"]["spec"], objects["StatefulSet"]
    assert scaler["scaleTargetRef"] == {"name": workers["metadata"]["name"]} | {
        k: workers[k] for k in ("apiVersion", "kind")
    }
    assert "replicas" not in workers["spec"]
    options = parse(workers["spec"]["template"]["spec"]["containers"][0]["args"])
    assert int(scaler["triggers"][0]["metadata"]["threshold"]) == options["max_jobs"]


@pytest.mark.parametrize("name", ["coord-worker.service", "coord-monitor.service"])
def test_systemd_accepts_the_unit(name, tmp_path):
    source = (DEPLOY / "systemd" / name).read_text()
    unit = dict(re.findall(r"^(\w+)=(.*)", source, re.M))
    executable, *arguments = shlex.split(unit["ExecStart"])
    (tmp_path / name).write_text(source.replace(executable, sys.executable))  # it has to exist
    done = subprocess.run([program("systemd-analyze"), "verify", tmp_path / name], capture_output=True, text=True)
    assert done.returncode == 0 and name not in done.stderr, done.stderr  # an unknown key is only a warning
    if "drain_timeout" in (options := parse(arguments)):
        assert int(unit["TimeoutStopSec"]) > options["drain_timeout"] + AFTER_DRAIN
        assert unit["KillMode"] == "mixed"
