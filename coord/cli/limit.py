"""`coord limit`."""

import click

import coord
from coord.cli._common import COUNT, json_option, report, say, with_client
from coord.flows import snapshot


@click.command("limit")
@click.argument("semaphore")
@click.argument("limit", type=COUNT, required=False)
@click.option("--reset", is_flag=True, help="Go back to the limit that requests state.")
@json_option
@with_client
def command(client: coord.Client, semaphore: str, limit: int | None, reset: bool, as_json: bool) -> None:
    """Show or change a semaphore's limit, live.

    LIMIT wins over what requests state, until --reset. 0 pauses the semaphore. Lowering it evicts nobody.
    """
    if reset and limit is not None:
        raise ValueError("pass a limit or --reset, not both")
    if reset or limit is not None:
        client.set_limit(semaphore, limit)
    (info,) = client._driver.run(snapshot.read_named(client._driver.session, semaphore, "semaphore", 0))
    if limit is not None and not (info.used or info.waiting or info.set_aside):
        say(f"Note: nobody holds or waits for semaphore {semaphore!r}; check its spelling.", err=True)
    rule = "each request states its limit" if info.override is None else f"an operator's limit of {info.override:,}"
    report(
        as_json,
        info,
        f"Semaphore {semaphore!r}: {rule}; {info.used:,} used, {info.waiting + info.set_aside:,} waiting.",
    )
