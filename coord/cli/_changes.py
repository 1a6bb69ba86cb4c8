"""`coord jobs retry`, `cancel` and `purge`."""

import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import click
lazy from rich import progress as bars
lazy from rich.console import Console

import coord
from coord import checks
from coord.cli._common import Exit, Failure, json_option, report, say, with_client
from coord.flows.selection import Criteria, Filters
from coord.inspect.phrases import counted

LIVE, ENDED = ("running", "waiting", "scheduled"), ("failed", "cancelled", "done")
UNITS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}


def _age(text: str) -> float:
    if not (found := re.fullmatch(r"(\d+(?:\.\d+)?) ?([smhd]?)", text.strip())):
        raise ValueError(f"expected an age such as 90s, 15m, 2h or 7d, not {text!r}")
    return checks.seconds(float(found[1]) * UNITS[found[2]], "it")


@contextmanager
def _bar(label: str, total: int | None) -> Iterator[Callable[[int], None]]:
    """It is shown only on a terminal."""
    screen = Console(stderr=True)
    count = bars.TextColumn("{task.completed:,}" + (f" of {total:,}" if total else ""))
    columns = bars.TextColumn(label), bars.BarColumn(), count, bars.TimeRemainingColumn()
    with bars.Progress(*columns, console=screen, transient=True, disable=not screen.is_terminal) as bar:
        task = bar.add_task(label, total=total)
        yield lambda done: bar.update(task, completed=done)


def _confirm(action: str) -> None:
    if not sys.stdin.isatty():
        raise ValueError(f"this would {action}; pass --yes to go ahead")
    click.confirm(f"{action.capitalize()}?", abort=True, err=True)


def _select(client: coord.Client, statuses: Sequence[str], filters: Filters) -> coord.Selection:
    with _bar("Counting", None) as progress:
        return client._driver.run(coord.Selection(client)._read(Criteria(statuses, filters), progress))


def _why_skipped(client: coord.Client, name: str, statuses: Sequence[str], ids: Sequence[str]) -> str:
    """A job that has the right status was refused for its tree's sake."""
    wrong, clauses = list[str](), list[str]()
    for job_id in ids:
        job = None
        with suppress(coord.JobNotFound):
            job = client.job(job_id).info()
        if job and job.parent and job.status in statuses:
            advice = "purge the root of its tree" if name == "purge" else "retry it once that job has ended"
            clauses.append(f"{job_id!r} is left alone, as it is part of job {job.parent!r}: {advice}")
        else:
            wrong.append(repr(job_id))
    if wrong:
        clauses.append(f"left alone, as {name} is for jobs that are {' or '.join(statuses)}: {', '.join(wrong)}")
    return "; ".join(clauses)


def _command(name: str, how: bytes, past: str, statuses: Sequence[str], summary: str) -> click.Command:
    @click.command(name, help=f"{summary}\n\nName the jobs by ID, or choose many with --status.")
    @click.argument("ids", metavar="[ID]...", nargs=-1)
    @click.option("--status", type=click.Choice(statuses), multiple=True, help="Every job with it. May be repeated.")
    @click.option("--queue", metavar="NAME", help="Only of this queue.")
    @click.option("--task", metavar="NAME", help="Only of this task.")
    @click.option("--tenant", metavar="NAME", help="Only of this tenant.")
    @click.option("--error", metavar="TEXT", help="Only with this in their last error, in either case.")
    @click.option("--older-than", type=_age, metavar="AGE", help="Such as 15m or 7d, since it ended or was enqueued.")
    @click.option("--newer-than", type=_age, metavar="AGE", help="The opposite of --older-than.")
    @click.option("--yes", "-y", is_flag=True, help="With --status: do not ask first.")
    @json_option
    @with_client
    def change(
        client: coord.Client, ids: Sequence[str], status: Sequence[str], yes: bool, as_json: bool, **given: Any
    ) -> None:
        filters: Any = {option: value for option, value in given.items() if value is not None}
        if bool(ids) == bool(status) or (ids and filters):
            raise ValueError("pass ids, or --status, which the other options can narrow")
        driver, changed, skipped = client._driver, list[str](), list[str]()
        chosen = _select(client, status, filters) if status else coord.Selection(client)
        unknown = driver.run(chosen._read_ids(driver.session, ids))
        if status and chosen and not yes:
            _confirm(f"{name} {' and '.join(counted(n, f'{each} job') for each, n in chosen.counts.items())}")

        def note(replies: Sequence[tuple[bytes, int]]) -> None:
            for ref, reply in replies:
                (changed if reply else unknown if reply is False else skipped).append(checks.text(ref[1:]))

        with _bar(name.capitalize(), len(chosen)) as progress:
            count = driver.run(chosen._change(driver.session, how, progress, note if ids or as_json else None))
        report(
            as_json, {"changed": changed, "skipped": skipped, "unknown": unknown}, f"{past} {counted(count, 'job')}."
        )
        if status and count < len(chosen):
            rest = counted(len(chosen) - count, "other")
            say(f"Not counted: {rest}, whose status had changed or whose parent decides.", err=True)
        elif unknown:
            raise Failure(f"no job has the id {', '.join(map(repr, unknown))}", Exit.NOT_FOUND)
        elif skipped:
            raise Failure(_why_skipped(client, name, statuses, skipped))

    return change


COMMANDS = (
    _command("retry", b"retry", "Retried", ENDED[:2], "Enqueue failed or cancelled jobs again, or end a backoff."),
    _command("cancel", b"cancel", "Cancelled", LIVE, "Cancel jobs. A running one keeps its keys until its code stops."),
    _command("purge", b"forget", "Purged", ENDED, "Remove ended jobs before they expire."),
)
