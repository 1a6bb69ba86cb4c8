"""`coord lock`."""

import signal

import click

import coord
from coord.cli._common import SCRIPT_PATIENCE, connection_options, json_option, report, seconds_option
from coord.cli._request import request_options, resource


@click.command("lock")
@request_options
@seconds_option("--ttl", required=True, help="The hold ends after this long, unless it is unlocked or extended.")
@json_option
@connection_options
def command(
    key: str,
    limit: int | None,
    weight: int,
    shared: bool,
    wait: float | None,
    ttl: float,
    as_json: bool,
    url: str | None,
    namespace: str | None,
) -> None:
    """Take a lock that outlives this command, and print its ticket.

    `coord unlock` and `coord extend` take the ticket, on any host.
    """
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with coord.Client(url, namespace, unavailable_after=SCRIPT_PATIENCE) as client:
        hold = client.hold(resource(key, limit, weight, shared), wait=wait).acquire_detached(ttl)
        report(as_json, {"ticket": str(hold), "token": hold.token}, hold)
