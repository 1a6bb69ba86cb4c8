"""`coord doctor`."""

import statistics
import time
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass

import click

import coord
from coord.cli._common import PATIENCE, Exit, connection_options, json_option, print_json
from coord.cli._data import after_any_rebuild, rebuild, recent_repair
from coord.errors import Unsuitable
from coord.flows import repair, snapshot
from coord.inspect.phrases import RECOVERING, counted
from coord.inspect.why import Inquiry
from coord.protocol.script import Keys
from coord.session.wording import printable, span
from coord.transport.facts import Facts
from coord.transport.fault import Fault
from coord.transport.requirements import check_commands, check_server
from coord.transport.wire import Wire

COLOURS = {"ok": "green", "warn": "yellow", "fail": "red"}
PINGS, SLOW, NEARLY_FULL, OVERDUE = 21, 0.01, 0.9, 60.0


@dataclass(frozen=True)
class Finding:
    check: str
    level: str
    message: str


def _memory(facts: dict[str, str]) -> Iterator[Finding]:
    policy, most, used = facts.get("maxmemory_policy"), int(facts.get("maxmemory", 0)), int(facts.get("used_memory", 0))
    if policy is None:
        yield Finding("eviction", "warn", "the server does not tell its maxmemory-policy; it must not be allkeys-*")
    elif policy.startswith("allkeys"):
        danger = f"{policy} may drop held locks and waiting jobs at maxmemory; set maxmemory-policy noeviction"
        yield Finding("eviction", "fail" if most else "warn", danger)
    else:
        yield Finding("eviction", "ok", f"{policy} never drops coord's keys")
    usage = f"{used / 2**20:,.0f} MiB used" + (f" of {most / 2**20:,.0f}" if most else ", no maxmemory")
    if most and used >= most * NEARLY_FULL:
        yield Finding("memory", "fail" if used >= most else "warn", f"{usage}; enqueues are refused at the limit")
    else:
        yield Finding("memory", "ok", usage)


def _persistence(facts: dict[str, str]) -> Finding:
    if "err" in (facts.get("aof_last_write_status"), facts.get("rdb_last_bgsave_status")):
        return Finding("persistence", "fail", "the last write to disk failed; see the server's log and its free space")
    if facts.get("aof_enabled") == "1":
        return Finding("persistence", "ok", "the append-only file is on")
    return Finding(
        "persistence", "warn", "a restart loses jobs and settings since the last snapshot; set appendonly yes"
    )


def _replicas(facts: Facts) -> Finding:
    if not facts.is_primary:
        primary = f"{facts.get('master_host')}:{facts.get('master_port')}"
        return Finding("replicas", "fail", f"this server is a replica; point the URL at its primary, {primary}")
    if facts.get("min_slaves_good_slaves") == "0":
        return Finding("replicas", "fail", "none is up to date, so min-replicas-to-write refuses every write")
    if not facts.replicas:
        return Finding("replicas", "warn", "none is online, so nothing can take over from this server")
    if facts.replicas == 1 and facts.requires_replica:
        return Finding("replicas", "warn", "1 online; set min-replicas-to-write 0, or all stops while it is away")
    return Finding("replicas", "ok", f"{facts.replicas} online")


def _latency(wire: Wire, lease: float) -> Finding:
    trips = []
    for _ in range(PINGS):
        started = time.perf_counter()
        wire.command("TIME")
        trips.append(time.perf_counter() - started)
    median, worst = statistics.median(trips), max(trips)
    message = f"a round trip takes {median * 1000:.2f} ms, and took {worst * 1000:.2f} ms at worst"
    return Finding("latency", "warn" if median > SLOW or worst > lease / 10 else "ok", message)


def _server(client: coord.Client) -> Iterator[Finding]:
    """On a connection of its own, because a client does not stay connected to a server that it refuses."""
    endpoint, keys = client._endpoint, Keys(client._namespace)
    address = endpoint.locate(keys.all[0], PATIENCE)
    with closing(endpoint.connect(address, PATIENCE)) as wire:
        facts = Facts.read(wire)
        yield Finding("connection", "ok", f"{endpoint}" + (f", now at {address[0]}:{address[1]}" if address else ""))
        product = f"Valkey {v}" if (v := facts.get("valkey_version")) else f"Redis {facts.get('redis_version')}"
        try:
            check_server(facts, endpoint.is_cluster)
            weaker = facts.is_primary and not all(check_commands(wire, keys))
        except Unsuitable as error:
            yield Finding("server", "fail", f"clients refuse it: {error}")
        else:
            caveat = "; COORD_TRUST_FAILOVER weakens the promises through a failover" * weaker
            yield Finding("server", "warn" if weaker else "ok", product + caveat)
        if "used_memory" in facts:  # a sentinel has none of these
            yield from (*_memory(facts), _persistence(facts), _replicas(facts), _latency(wire, client.lease))


def _data(client: coord.Client) -> list[Finding]:
    """A check that fails, or any renewal, may begin a repair by itself. So that is looked for last."""
    verdict = client._driver.run(repair.check())
    way = client._driver.link.primary.engine.way
    findings = [Finding("engine", "ok", f"it runs by {way} in namespace {client.namespace!r}")]
    if verdict.problems:
        findings.append(Finding("data", "fail", f"{'; '.join(verdict.problems)}; run `coord doctor --repair`"))
    if verdict.partial:
        lack = "this user may not run HSCAN, which a whole check and any repair need; add +hscan to its ACL"
        findings.append(Finding("data", "warn", lack))
    elif not verdict.problems:
        findings.append(Finding("data", "ok", "its records, lists and counts agree"))
    if words := recent_repair(client):
        findings.append(Finding("repairs", "warn", words))
    return findings


def _namespace(client: coord.Client) -> Iterator[Finding]:
    state, inquiry = client.snapshot(resources=0, tickets=0), Inquiry(client)
    if state.recovering:
        yield Finding("recovery", "warn", RECOVERING.sentence)
    stuck = [(queue, found) for queue in state.queues if (found := inquiry.unserved(queue))]
    for queue, found in stuck:
        if queue.waiting or queue.scheduled or queue.servers:
            message = f"{queue.name!r} has {counted(queue.waiting, 'job')} waiting: {found.sentence}"
            yield Finding("queues", "fail" if queue.waiting else "warn", message)
    for queue in state.queues:
        if queue.waiting and (why := inquiry.queue(queue.name)).reason in ("unknown_task", "drained", "paused"):
            yield Finding("queues", "warn" if why.reason == "paused" else "fail", why.sentence)
    for schedule in client._driver.run(snapshot.read_schedules()):
        if schedule.due_in < -OVERDUE:
            late = f"{schedule.task!r} is {span(-schedule.due_in)} overdue"
            yield Finding("cron", "warn", f"{late}; start a worker that knows it, or use `coord cron remove`")


def _examine(client: coord.Client, mend: bool) -> list[Finding]:
    findings: list[Finding] = []
    try:
        for finding in _server(client):
            findings.append(finding)
        if not any(finding.level == "fail" for finding in findings if finding.check in ("server", "replicas")):
            if mend:
                rebuild(client)
            findings += after_any_rebuild(_data, client)
            findings += _namespace(client)
            if not any(finding.check == "queues" for finding in findings):
                findings.append(Finding("queues", "ok", "none has jobs that no live server can run"))
    except (Fault, coord.Unavailable) as error:
        findings.append(Finding("engine" if findings else "connection", "fail", f"{client._endpoint}: {error}"))
    return findings


@click.command("doctor")
@click.option("--repair", "mend", is_flag=True, help="First rebuild all that can be derived from the records.")
@json_option
@connection_options
def command(url: str | None, namespace: str | None, mend: bool, as_json: bool) -> None:
    """Check Redis's settings and the namespace's data, and look for queues that cannot run.

    It exits with 1 if a check fails. Warnings alone do not fail it.
    """
    with coord.Client(url, namespace, unavailable_after=PATIENCE) as client:
        findings = _examine(client, mend)
    if as_json:
        print_json(findings)
    for found in [] if as_json else findings:
        click.echo(
            f"{click.style(f'{found.level:<4}', COLOURS[found.level])}  {found.check:<11}  {printable(found.message)}"
        )
    if any(found.level == "fail" for found in findings):
        raise click.exceptions.Exit(Exit.NO)
