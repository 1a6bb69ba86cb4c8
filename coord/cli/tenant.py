"""`coord tenant`."""

import click

import coord
from coord.cli._common import COUNT, json_option, report, say, with_client
from coord.flows import snapshot


@click.command("tenant")
@click.argument("name")
@click.option("--weight", type=float, metavar="N", help="Its share of the slots, against others' weights. Default: 1.")
@click.option("--maximum", type=COUNT, metavar="N", help="The most jobs running in all queues. 0 is no limit.")
@click.option("--pause/--resume", "paused", default=None, help="Start no more of its jobs, or start them again.")
@json_option
@with_client
def command(
    client: coord.Client, name: str, weight: float | None, maximum: int | None, paused: bool | None, as_json: bool
) -> None:
    """Show, weigh, limit, pause or resume a tenant.

    Only what is passed changes, at once. Running jobs go on.
    """
    before = client._driver.run(snapshot.read_tenant(name))
    if (weight, maximum, paused) != (None, None, None):
        client.set_tenant(name, weight=weight, maximum=maximum, paused=paused)
    if before.idle:
        say(f"Note: tenant {name!r} had no jobs that run or wait, and no settings; check its spelling.", err=True)
    tenant = client._driver.run(snapshot.read_tenant(name))
    settings = [
        "paused" if tenant.paused else "not paused",
        f"weight {tenant.weight:g}",
        f"at most {tenant.maximum:,} at once" if tenant.maximum else "no maximum",
    ]
    counts = f"{tenant.running:,} running, {tenant.waiting:,} waiting"
    report(as_json, tenant, f"Tenant {name!r}: {', '.join(settings)}; {counts}.")
