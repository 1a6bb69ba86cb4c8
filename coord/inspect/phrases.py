"""An explanation, and the pieces of its sentence."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from string.templatelib import Interpolation, Template
from typing import NamedTuple

from coord.flows.snapshot import TicketInfo

NAMED = 3  # how many holders, jobs or servers a sentence names

type Words = str | Template


class Subject(NamedTuple):
    """A job, a queue, a tenant, a server or a resource. A sentence has its quoted name, and the console a link."""

    kind: str
    name: str

    def __str__(self) -> str:
        return repr(self.name)


def parts(words: Words) -> Iterator[str | Subject]:
    for piece in [words] if isinstance(words, str) else words:
        if not isinstance(piece, Interpolation):
            yield piece
        elif isinstance(piece.value, Template):
            yield from parts(piece.value)
        else:
            yield piece.value if isinstance(piece.value, Subject) else format(piece.value, piece.format_spec)


def plain(words: Words) -> str:
    return "".join(map(str, parts(words)))


@dataclass(frozen=True)
class Explanation:
    """`reason` is a short code for the cause at the end of the chain. `fix` is a command that would end it."""

    reason: str
    words: Words
    fix: str | None = None

    @property
    def sentence(self) -> str:
        return plain(self.words)

    def after(self, words: Words) -> Explanation:
        return replace(self, words=t"{words} {self.words}")

    def before(self, words: Words) -> Explanation:
        return replace(self, words=t"{self.words}{words}")

    def finished(self) -> Explanation:
        first, *rest = filter(None, parts(self.words))
        opening = str(first)[0].upper() + str(first)[1:]
        return replace(self, words=Template(opening, *map(Interpolation, rest), "."))


RECOVERING = Explanation(
    "recovering", "grants are paused after a restart, a failover or a repair, for one lease at most"
)


def _quoted(word: str) -> str:
    """What a screen would hide or alter is spelled out in bytes, which `$'...'` turns back."""
    if word.isprintable():
        return shlex.quote(word)
    stored = word.encode("utf-8", "surrogateescape")
    if b"\0" in stored or stored.decode("utf-8", "surrogateescape") != word:
        raise ValueError("no argument of a program can be this word")
    return "$'" + "".join(chr(b) if 32 <= b < 127 and b not in b"'\\!" else f"\\{b:03o}" for b in stored) + "'"


def command(namespace: str, verb: str, name: str, *options: str) -> str | None:
    """A line that acts on exactly that name, whatever `COORD_NAMESPACE` is. None if no shell could pass the name."""
    rest = [*options, f"--namespace={namespace}"]
    like_an_option = name.startswith("-") and not verb.endswith(("--queue", "--tenant"))
    words = [*rest, "--", name] if like_an_option else [name, *rest]
    try:
        return " ".join(["coord", verb, *map(_quoted, words)])
    except ValueError:
        return None


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def named(kind: str, name: str) -> Template:
    return t"{kind} {Subject(kind, name)}"


def some(names: Sequence[Words], total: int = 0) -> Template:
    listed = t""
    for place, name in enumerate(names[:NAMED]):
        listed += t"{', ' if place else ''}{name}"
    more = max(total, len(names)) - len(names[:NAMED])
    return t"{listed} and {more:,} more" if more else listed


def named_servers(names: Sequence[str]) -> Template:
    return t"server{'' if len(names) == 1 else 's'} {some([t'{Subject("server", name)}' for name in names])}"


def behind(count: int, noun: str) -> str:
    return f" behind {counted(count, noun)}" if count else ""


def who(ticket: TicketInfo) -> Words:
    process = f"pid {ticket.pid} on {ticket.host}" if ticket.pid else ""
    if ticket.task:
        tenant = t", {named('tenant', ticket.tenant)}" if ticket.tenant else ""
        where = "for its tree" if ticket.parent else process
        return t"{named('job', ticket.id)} ({ticket.task}{tenant}{where and ', '}{where})"
    return f"a detached hold from {process}" if ticket.detached else process or "a process whose lease has ended"
