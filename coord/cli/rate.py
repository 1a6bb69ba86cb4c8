"""`coord rate`."""

import click

import coord
from coord.cli import _rates
from coord.cli._common import COUNT, json_option, say, seconds_option, with_client


@click.command("rate")
@click.argument("name")
@click.argument("limit", type=COUNT, required=False)
@seconds_option("--per", help="LIMIT or --reset is for the requests that state this period. Default: for all.")
@click.option("--reset", is_flag=True, help="Go back to the limits that requests state.")
@seconds_option("--pause", help="Grant nothing for this long. Of several pauses, the one that ends last wins.")
@click.option("--resume", is_flag=True, help="End a pause now.")
@json_option
@with_client
def command(
    client: coord.Client,
    name: str,
    limit: int | None,
    per: float | None,
    reset: bool,
    pause: float | None,
    resume: bool,
    as_json: bool,
) -> None:
    """Show, limit, pause or resume a rate, live.

    LIMIT wins over what requests state, until --reset.
    """
    if reset and limit is not None:
        raise ValueError("pass a limit or --reset, not both")
    if resume and pause is not None:
        raise ValueError("pass --pause or --resume, not both")
    if per is not None and limit is None and not reset:
        raise ValueError("--per goes with a limit or with --reset")
    if (limit is not None or pause) and _rates.read(client, name).idle:
        say(f"Note: rate {name!r} is not in use; check its spelling.", err=True)
    if reset or limit is not None:
        client.set_rate(name, limit, per)
    if pause is not None:
        client.pause_rate(name, pause)
    if resume:
        client.resume_rate(name)
    _rates.show(client, name, as_json)
