"""`coord resume`."""

from contextlib import closing

import click
import tenacity

import coord
from coord.cli._common import PATIENCE, json_option, report, with_client
from coord.transport import resume
from coord.transport.fault import Fault


@click.command("resume")
@json_option
@with_client
def command(client: coord.Client, as_json: bool) -> None:
    """End the pause after a start or a failover of Redis, for every namespace on that server.

    It is your word that no client from before is alive. One that is may share its lock with a new holder.
    """
    primary = client._driver.link.primary
    patient = tenacity.Retrying(  # the server may have been started a moment ago
        retry=tenacity.retry_if_exception_type(Fault),
        wait=tenacity.wait_fixed(0.05),
        stop=tenacity.stop_after_delay(PATIENCE),
        reraise=True,
    )
    try:
        with closing(patient(primary.find)) as wire:
            wire.command("SCRIPT", "LOAD", resume.mark(primary.facts.history).source)
    except Fault as fault:
        raise coord.Unavailable(f"{primary.endpoint}: {fault}") from None
    paused = client.snapshot(resources=0, tickets=0).recovering
    outcome = "grants wait only for known clients to check in" if paused else "grants are not paused"
    report(as_json, {"recovering": paused}, f"{outcome} on {primary.endpoint}")
