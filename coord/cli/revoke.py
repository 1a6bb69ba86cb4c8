"""`coord revoke`."""

import click

import coord
from coord.cli._common import Exit, Failure, json_option, report, with_client
from coord.flows import snapshot
from coord.flows.jobinfo import moment
from coord.flows.snapshot import TicketInfo
from coord.inspect.phrases import who
from coord.session.steps import DurableOp, ask


def _revoke(client: coord.Client, what: str, holder: TicketInfo) -> tuple[str, str]:
    """What was done, as a word and as a sentence."""
    if holder.task:
        try:
            if client.job(holder.id).cancel():
                return "cancelled", f"Cancelled {who(holder)}, which holds {what} until its code has stopped."
        except coord.JobNotFound:
            pass
    elif ends := client._driver.run(ask(DurableOp(b"term", b"revoke", holder.id))):
        rest = "" if holder.detached else f" It has been told, and is out by {moment(ends):%H:%M:%S} UTC at the latest."
        return "revoked", f"Revoked {what} from {who(holder)}.{rest}"
    return "gone", f"{what.capitalize()} had been given back by {who(holder)}."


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
        for ticket in client._driver.run(snapshot.read_holders(key, each))
        if ticket.token and holder in (None, ticket.id)
    ]
    if not held:
        raise Failure(f"{'nobody holds' if holder is None else f'{holder!r} does not hold'} {key!r}", Exit.NOT_FOUND)
    if len(held) > 1 and holder is None and not everyone:
        some = "; ".join(f"{ticket.id} is {who(ticket)}" for _, ticket in held[:5])
        raise Failure(f"{key!r} has {len(held):,} holders, so pass --holder ID or --all: {some}", Exit.USAGE)
    done = [(ticket, *_revoke(client, what, ticket)) for what, ticket in held]
    report(as_json, [{"holder": ticket, "outcome": word} for ticket, word, _ in done], *(line for *_, line in done))
