"""`coord limit`."""

import click

import coord
from coord.cli import _rates
from coord.cli._common import COUNT, json_option, report, say, with_client
from coord.flows import snapshot


@click.command("limit")
@click.argument("name")
@click.argument("limit", type=COUNT, required=False)
@click.option("--reset", is_flag=True, help="Go back to the limit that requests state.")
@click.option("--semaphore", is_flag=True, help="NAME is a semaphore's, even if only a rate of that name is in use.")
@json_option
@with_client
def command(client: coord.Client, name: str, limit: int | None, reset: bool, semaphore: bool, as_json: bool) -> None:
    """Show or change a semaphore's limit, live.

    LIMIT wins over what requests state, until --reset. 0 pauses the semaphore. Lowering it evicts nobody.
    If only a rate of that name is in use, this is `coord rate NAME`.
    """
    if reset and limit is not None:
        raise ValueError("pass a limit or --reset, not both")

    def read() -> snapshot.ResourceInfo:
        return client._driver.run(snapshot.read_named(client._driver.session, name, "semaphore", 0))[0]

    is_rate = not semaphore and not _rates.read(client, name).idle
    if is_rate and read().idle:
        if reset or limit is not None:
            client.set_rate(name, limit)
        return _rates.show(client, name, as_json)
    if reset or limit is not None:
        client.set_limit(name, limit)
    info = read()
    if is_rate:
        say(f"Note: this is semaphore {name!r}; `coord rate` is for the rate of that name.", err=True)
    elif limit is not None and not (info.used or info.waiting or info.set_aside):
        say(
            f"Note: nobody holds or waits for semaphore {name!r}; check its spelling. A rate takes `coord rate`.",
            err=True,
        )
    rule = "each request states its limit" if info.override is None else f"an operator's limit of {info.override:,}"
    report(as_json, info, f"Semaphore {name!r}: {rule}; {info.used:,} used, {info.waiting + info.set_aside:,} waiting.")
