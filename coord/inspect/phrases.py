"""An explanation, and the pieces of its sentence."""

import shlex
from dataclasses import dataclass, replace

from coord.flows.snapshot import TicketInfo

NAMED = 3  # how many holders, jobs or servers a sentence names


@dataclass(frozen=True)
class Explanation:
    """`reason` is a short code for the cause at the end of the chain. `fix` is a command that would end it."""

    reason: str
    sentence: str
    fix: str | None = None

    def after(self, words: str) -> Explanation:
        return replace(self, sentence=f"{words} {self.sentence}")

    def finished(self) -> Explanation:
        return replace(self, sentence=f"{self.sentence[0].upper()}{self.sentence[1:]}.")


RECOVERING = Explanation(
    "recovering", "grants are paused after a restart or a failover of Redis, for one lease at most"
)


def command(words: str, name: str, options: str = "") -> str:
    parts = [options, "--", shlex.quote(name)] if name.startswith("-") else [shlex.quote(name), options]
    return " ".join(filter(None, ["coord", words, *parts]))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def some(names: list[str], total: int = 0) -> str:
    more = max(total, len(names)) - len(names[:NAMED])
    return ", ".join(names[:NAMED]) + (f" and {more:,} more" if more else "")


def named_servers(names: list[str]) -> str:
    return f"server{'' if len(names) == 1 else 's'} {some([repr(name) for name in names])}"


def behind(count: int, noun: str) -> str:
    return f" behind {counted(count, noun)}" if count else ""


def who(ticket: TicketInfo) -> str:
    process = f"pid {ticket.pid} on {ticket.host}" if ticket.pid else ""
    if ticket.task:
        return f"job {ticket.id!r} ({ticket.task}{process and ', '}{process})"
    return f"a detached hold from {process}" if ticket.detached else process or "a process whose lease has ended"
