"""`coord server`."""

import time

import click

import coord
from coord.cli._common import COUNT, Exit, Failure, json_option, report, say, seconds_option, with_client
from coord.flows import snapshot
from coord.flows.snapshot import ServerInfo
from coord.inspect.phrases import counted

POLL = 0.2


def _read(client: coord.Client, name: str) -> ServerInfo:
    servers = client._driver.run(snapshot.read_servers())
    return next((server for server in servers if server.name == name), ServerInfo(name, None, None, 0, ()))


@click.command("server")
@click.argument("name")
@click.option("--max-jobs", type=COUNT, metavar="N", help="Wins over its workers' --max-jobs, until --reset.")
@click.option("--drain", is_flag=True, help="Start no more jobs there: the same as --max-jobs 0.")
@click.option("--reset", is_flag=True, help="Go back to its workers' --max-jobs, which ends a drain.")
@seconds_option("--wait", help="With --drain: wait up to this long for its running jobs to end.")
@json_option
@with_client
def command(
    client: coord.Client, name: str, max_jobs: int | None, drain: bool, reset: bool, wait: float | None, as_json: bool
) -> None:
    """Show, limit or drain a server.

    Running jobs go on. The setting outlasts a restart of the server's workers.
    """
    changes = (max_jobs is not None) + drain + reset
    if changes > 1:
        raise ValueError("pass only one of --max-jobs, --drain and --reset")
    if wait is not None and not drain:
        raise ValueError("--wait goes with --drain")
    if drain and (replaced := _read(client, name).override):
        say(
            f"Note: this replaces an operator's maximum; to have it back, end the drain with --max-jobs {replaced}.",
            err=True,
        )
    if changes:
        client.set_server(name, 0 if drain else max_jobs)
    deadline = time.monotonic() + (wait or 0)
    while (server := _read(client, name)).running and time.monotonic() < deadline:
        time.sleep(POLL)
    if wait is not None and server.running:
        raise Failure(f"server {name!r} is draining, and still runs {counted(server.running, 'job')}", Exit.BUSY)
    if not server.workers:
        say(f"Note: server {name!r} has no worker; check its spelling.", err=True)
    source = "its workers'" if server.override is None else "an operator's"
    rule = "no maximum set" if server.max_jobs is None else f"{source} maximum of {server.max_jobs:,}"
    counts = f"{server.running:,} running, {counted(len(server.workers), 'worker')}"
    report(as_json, server, f"Server {name!r}: {'drained' if server.override == 0 else rule}; {counts}.")
