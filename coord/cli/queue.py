"""`coord queue`."""

import click

import coord
from coord.cli._common import COUNT, json_option, report, say, split, with_client
from coord.flows import snapshot
from coord.inspect.why import Inquiry


@click.command("queue")
@click.argument("name")
@click.option("--maximum", type=COUNT, metavar="N", help="The most jobs running on all servers. 0 is no limit.")
@click.option("--max-waiting", type=COUNT, metavar="N", help="The most waiting jobs of each tenant. 0 is no limit.")
@click.option("--servers", metavar="A,B", help="Dedicate it to these servers.")
@click.option("--any-server", is_flag=True, help="Let any server run it.")
@click.option("--pause/--resume", "paused", default=None, help="Start no more of its jobs, or start them again.")
@json_option
@with_client
def command(
    client: coord.Client,
    name: str,
    maximum: int | None,
    max_waiting: int | None,
    servers: str | None,
    any_server: bool,
    paused: bool | None,
    as_json: bool,
) -> None:
    """Show, limit, dedicate, pause or resume a queue.

    Only what is passed changes, at once. Running jobs go on.
    """
    if servers is not None and (any_server or not split(servers)):
        raise ValueError("pass --servers with at least one name, or --any-server")
    dedicated = [] if any_server else None if servers is None else split(servers)
    if client._driver.run(snapshot.read_queue(name)).idle:
        say(f"Note: queue {name!r} had no jobs and no settings; check its spelling.", err=True)
    if (maximum, max_waiting, dedicated, paused) != (None, None, None, None):
        client.set_queue(name, maximum=maximum, servers=dedicated, paused=paused, max_waiting=max_waiting)
    queue = client._driver.run(snapshot.read_queue(name))
    if queue.servers and (unserved := Inquiry(client).unserved(queue)):
        say(f"Note: {unserved.sentence}.", err=True)
    settings = [
        "paused" if queue.paused else "not paused",
        f"at most {queue.maximum:,} at once" if queue.maximum else "no maximum",
        f"only on {', '.join(queue.servers)}" if queue.servers else "on any server",
        *([f"at most {queue.max_waiting:,} waiting for each tenant"] if queue.max_waiting else []),
    ]
    counts = (
        f"{queue.running:,} running, {queue.waiting:,} waiting, {queue.scheduled:,} scheduled, {queue.failed:,} failed"
    )
    report(as_json, queue, f"Queue {name!r}: {', '.join(settings)}; {counts}.")
