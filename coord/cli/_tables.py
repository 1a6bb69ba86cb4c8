"""Tables for people. Every cell is plain text, so that no name can be taken for markup."""

from collections.abc import Iterable, Sequence

from rich.console import Console
from rich.table import Table
from rich.text import Text

from coord.session.wording import printable

UNFOLDED = 10_000  # in a pipe, a row stays on one line


def console() -> Console:
    screen = Console()
    return screen if screen.is_terminal else Console(width=UNFOLDED)


def cell(value: object, style: str = "") -> Text:
    if isinstance(value, Text):
        return value
    return Text(f"{value:,}" if isinstance(value, int) else printable("" if value is None else value), style)


def level(used: int, limit: int | None) -> Text:
    if limit is None:
        return cell(used)
    return cell(f"{used:,} of {limit:,}", "yellow" if used >= limit else "")


def table(headings: Sequence[str], rows: Iterable[Sequence[object]], whole: Sequence[str] = ()) -> Table:
    """The columns named in `whole` have ids, which are never folded so that they can be copied."""
    made = Table(box=None, pad_edge=False, header_style="bold")
    for heading in headings:
        made.add_column(heading, overflow="fold", no_wrap=heading in whole)
    for row in rows:
        made.add_row(*map(cell, row))
    return made
