"""`coord revoke`."""

import click

import coord
from coord.cli._common import Exit, Failure, json_option, report, with_client
from coord.inspect.phrases import plain, who
from coord.inspect.revoking import holders, revoke


@click.command("revoke")
@click.argument("key")
@click.option("--holder", metavar="ID", help="Only this hold or job, as `coord status` shows it.")
@click.option("--all", "everyone", is_flag=True, help="Every holder, if there are several.")
@click.option("--kind", type=click.Choice(["lock", "semaphore"]), help="If both have that name.")
@json_option
@with_client
def command(
    client: coord.Client, key: str, holder: str | None, everyone: bool, kind: str | None, as_json: bool
) -> None:
    """Take a lock or a permit from its holder.

    The holder learns of the loss before anyone else is granted its place, which takes one lease if it does not
    answer. It loses all that it took in the same request. A job that holds KEY is cancelled.
    """
    held = [
        (f"{each} {key!r}", ticket)
        for each in ([kind] if kind else ["lock", "semaphore"])
        for ticket in holders(client, each, key, holder)
    ]
    if not held:
        raise Failure(f"{'nobody holds' if holder is None else f'{holder!r} does not hold'} {key!r}", Exit.NOT_FOUND)
    if len(held) > 1 and holder is None and not everyone:
        some = "; ".join(f"{ticket.id} is {plain(who(ticket))}" for _, ticket in held[:5])
        raise Failure(f"{key!r} has {len(held):,} holders, so pass --holder ID or --all: {some}", Exit.USAGE)
    done = [(ticket, *revoke(client, what, ticket)) for what, ticket in held]
    report(as_json, [{"holder": ticket, "outcome": word} for ticket, word, _ in done], *(line for *_, line in done))
