"""`coord apply`."""

import json
from functools import partial
from itertools import groupby
from typing import IO, Any

import click

import coord
from coord.cli import _config, _rates
from coord.cli._common import json_option, report, with_client
from coord.cli._config import Setting
from coord.flows import snapshot
from coord.inspect.phrases import counted

UNSET: dict[str, Any] = {
    "maximum": 0,
    "servers": [],
    "paused": False,
    "max_waiting": 0,
    "weight": 1,
    "max_jobs": None,
    "limit": None,
}


def _in_force(client: coord.Client) -> dict[Setting, Any]:
    run = client._driver.run
    settings: dict[Setting, Any] = {("limits", name, "limit"): n for name, n in run(snapshot.read_limits()).items()}
    settings |= {("rates", name, "limit"): limits for name, limits in _rates.in_force(client).items()}
    for server in run(snapshot.read_servers()):
        settings["servers", server.name, "max_jobs"] = server.override
    for queue in run(snapshot.read_queues()):
        settings |= {("queues", queue.name, key): getattr(queue, key) for key in _config.KEYS["queues"]}
        settings["queues", queue.name, "servers"] = sorted(queue.servers)
    for tenant in run(snapshot.read_tenants()):
        settings |= {("tenants", tenant.name, key): getattr(tenant, key) for key in _config.KEYS["tenants"]}
    return settings


def _set(client: coord.Client, section: str, name: str, changes: list[dict[str, Any]]) -> None:
    values = {change["key"]: change["new"] for change in changes}
    if section == "queues":
        client.set_queue(name, **values)
    elif section == "tenants":
        client.set_tenant(name, **values)
    elif section == "servers":
        client.set_server(name, values["max_jobs"])
    elif section == "rates":
        _rates.replace(client, name, changes[0]["old"], changes[0]["new"])
    else:
        client.set_limit(name, values["limit"])


def _line(change: dict[str, Any]) -> str:
    write: Any = _rates.words if change["section"] == "rates" else partial(json.dumps, ensure_ascii=False)
    old, new = ("unset" if change[side] is None else write(change[side]) for side in ("old", "new"))
    what = "semaphore" if change["section"] == "limits" else change["section"].removesuffix("s")
    drained = ", which ends its drain" if (change["key"], change["old"]) == ("max_jobs", 0) else ""
    return f"{what} {change['name']!r}: {change['key']} {old} -> {new}{drained}"


@click.command("apply")
@click.argument("file", type=click.File("rb"))
@click.option("--dry-run", is_flag=True, help="Show the difference, and change nothing.")
@click.option("--prune", is_flag=True, help="Also reset what the file leaves out, except that pauses stay.")
@json_option
@with_client
def command(client: coord.Client, file: IO[bytes], dry_run: bool, prune: bool, as_json: bool) -> None:
    """Set queues, tenants, servers, limits and rates from a TOML file.

    If the file has a mistake, nothing is applied.
    """
    wanted = _config.parse(file.read(), getattr(file, "name", "the input"))
    if prune and not wanted:
        raise coord.ConfigError("the file has no settings, so --prune would reset them all. Nothing was applied")
    current = _in_force(client)
    if prune:
        wanted = {at: UNSET[at[2]] for at in current if at[2] != "paused"} | wanted
    changes = [
        {"section": section, "name": name, "key": key, "old": old, "new": new}
        for (section, name, key), new in sorted(wanted.items())
        if (old := current.get((section, name, key), UNSET[key])) != new
    ]
    if not dry_run:
        # A queue's keys change in one step, so that it is never resumed without its new maximum.
        for (section, name), own in groupby(changes, lambda change: (change["section"], change["name"])):
            _set(client, section, name, list(own))
    total = (
        f"{'Would make' if dry_run else 'Made'} {counted(len(changes), 'change')}." if changes else "Nothing to change."
    )
    report(as_json, {"applied": not dry_run, "changes": changes}, *map(_line, changes), total)
