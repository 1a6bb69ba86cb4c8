"""Taking a lock or a permit from its holder."""

from contextlib import suppress

from coord.api.sync.client import Client
from coord.errors import JobNotFound
from coord.flows import snapshot
from coord.flows.jobinfo import moment
from coord.flows.snapshot import TicketInfo
from coord.inspect.phrases import plain, who
from coord.protocol import ops
from coord.session.steps import DurableOp, ask


def holders(client: Client, kind: str, name: str, only: str | None = None) -> list[TicketInfo]:
    """All that have been granted the resource, or the one with that id."""
    found = client._driver.run(snapshot.read_holders(name, kind))
    return [ticket for ticket in found if ticket.token and only in (None, ticket.id)]


def revoke(client: Client, what: str, holder: TicketInfo) -> tuple[str, str]:
    """What was done, as a word and as a sentence."""
    whom = plain(who(holder))
    if holder.task:
        with suppress(JobNotFound):
            if client.job(holder.id).cancel():
                return "cancelled", f"Cancelled {whom}, which holds {what} until its code has stopped."
    elif ends := client._driver.run(ask(DurableOp(*ops.revoke(holder.id.encode())))):
        rest = "" if holder.detached else f" It has been told, and is out by {moment(ends):%H:%M:%S} UTC at the latest."
        return "revoked", f"Revoked {what} from {whom}.{rest}"
    return "gone", f"{what[0].upper()}{what[1:]} had been given back by {whom}."
