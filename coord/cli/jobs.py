"""`coord jobs`."""

import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import fields
from datetime import UTC, datetime
from itertools import islice
from typing import Any

import click

import coord
from coord import JobInfo, JobStatus
from coord.cli._common import Exit, Failure, json_option, print_json, report, say, with_client
from coord.flows.jobs import reference
from coord.flows.snapshot import ask_all
from coord.inspect.phrases import counted
from coord.inspect.why import explain_job
from coord.session.steps import DurableOp
from coord.session.wording import span

LIVE, ENDED = ("running", "waiting", "scheduled"), ("failed", "cancelled", "done")
CHUNK = 1000


@click.group("jobs")
def command() -> None:
    """List, show, retry, cancel or purge jobs."""


def _filters[F: Callable[..., Any]](statuses: Sequence[str], about: str) -> Callable[[F], F]:
    status = click.option("--status", type=click.Choice(statuses), help=about)
    queue = click.option("--queue", metavar="NAME", help="Only of this queue.")
    task = click.option("--task", metavar="NAME", help="Only of this task.")
    return lambda function: status(queue(task(function)))


def _matching(client: coord.Client, statuses: Sequence[str], queue: str | None, task: str | None) -> Iterator[JobInfo]:
    seen: set[str] = set()  # a job that moves on during the listing can be met twice
    for status in statuses:
        for page in client.job_pages(status, queue):
            for job in page:
                if task in (None, job.task) and job.id not in seen:
                    seen.add(job.id)
                    yield job


def _row(job: JobInfo) -> Sequence[object]:
    offset = (datetime.now(UTC) - (job.ended_at or job.started_at or job.due_at or job.enqueued_at)).total_seconds()
    wording = "in {}" if job.status is JobStatus.SCHEDULED else "{} ago" if job.ended_at else "for {}"
    detail = (job.error or "")[:200]
    if job.waiting_for:
        detail = f"for {type(job.waiting_for).__name__.lower()} {job.waiting_for.name}"
    elif job.status is JobStatus.RUNNING:
        detail = f"on {job.server}" + ", cancelling" * job.cancelling
    return job.id, f"{job.status} {wording.format(span(abs(offset)))}", job.queue, job.task, detail


@command.command("list")
@_filters(LIVE + ENDED, "Only with this status.")
@click.option("--limit", type=click.IntRange(0), default=50, metavar="N", help="0 is all. Default: 50.")
@json_option
@with_client
def list_(
    client: coord.Client, status: str | None, queue: str | None, task: str | None, limit: int, as_json: bool
) -> None:
    """List jobs: running ones first, ended ones last."""
    matching = _matching(client, [status] if status else LIVE + ENDED, queue, task)
    jobs = list(islice(matching, limit or None))
    if as_json:
        print_json(jobs)
    elif jobs:
        from coord.cli._tables import console, table

        console().print(table(("ID", "STATUS", "QUEUE", "TASK", ""), map(_row, jobs), whole=("ID",)))
    else:
        say("No jobs.")
    if next(matching, None):
        say(f"These are the first {limit:,}; raise --limit to see more.", err=True)


def _shown(value: object) -> str:
    if isinstance(value, datetime):
        return f"{value:%Y-%m-%d %H:%M:%S} UTC"
    return ", ".join(map(repr, value)) if isinstance(value, tuple) else str(value)


@command.command("show")
@click.argument("job_id", metavar="ID")
@json_option
@with_client
def show(client: coord.Client, job_id: str, as_json: bool) -> None:
    """Show a job, with its arguments and its traceback."""
    job = client.job(job_id).info()
    if as_json:
        return print_json(job)
    facts = {field.name.replace("_", " "): getattr(job, field.name) for field in fields(job)}
    traceback = facts.pop("traceback") or ""
    say(*(f"{name:<12} {_shown(value)}" for name, value in facts.items() if value))
    say(
        "",
        *(
            traceback.splitlines()
            if job.status is JobStatus.FAILED and traceback
            else [explain_job(client, job_id).sentence]
        ),
    )


def _add_change(name: str, operation: bytes, past: str, statuses: Sequence[str], summary: str) -> None:
    @command.command(name, help=f"{summary}\n\nName the jobs by ID, or choose many with --status.")
    @click.argument("ids", metavar="[ID]...", nargs=-1)
    @_filters(statuses, "Every job with this status.")
    @click.option("--yes", "-y", is_flag=True, help="With --status: do not ask first.")
    @json_option
    @with_client
    def change(
        client: coord.Client,
        ids: Sequence[str],
        status: str | None,
        queue: str | None,
        task: str | None,
        yes: bool,
        as_json: bool,
    ) -> None:
        if bool(ids) == bool(status) or (ids and (queue, task) != (None, None)):
            raise ValueError("pass ids, or --status, which --queue and --task can narrow")
        if status:
            # Oldest first, so that retried jobs keep their order on a key.
            ids = [i for _, i in sorted((job.enqueued_at, job.id) for job in _matching(client, [status], queue, task))]
            if name == "cancel":
                ids.reverse()  # or each would hand its key to the next, which might start
            if ids and not yes:
                _confirm(f"{name} {counted(len(ids), f'{status} job')}")
        replies = _send(client, operation, ids)
        changed = [i for i, reply in replies.items() if reply]
        unknown = [i for i, reply in replies.items() if reply is False]
        skipped = [i for i, reply in replies.items() if not reply and reply is not False]
        report(
            as_json,
            {"changed": changed, "skipped": skipped, "unknown": unknown},
            f"{past} {counted(len(changed), 'job')}.",
        )
        if unknown and not status:
            raise Failure(f"no job has the id {', '.join(map(repr, unknown))}", Exit.NOT_FOUND)
        if skipped and not status:
            raise Failure(
                f"left alone, as {name} is for jobs that are {' or '.join(statuses)}: {', '.join(map(repr, skipped))}"
            )


def _confirm(action: str) -> None:
    if not sys.stdin.isatty():
        raise ValueError(f"this would {action}; pass --yes to go ahead")
    click.confirm(f"{action.capitalize()}?", abort=True, err=True)


def _send(client: coord.Client, operation: bytes, ids: Sequence[str]) -> dict[str, int]:
    references, driver = {i: reference(i) for i in ids}, client._driver
    pending, replies = iter(references.values()), []
    while ops := [DurableOp(b"job", operation, ref) for ref in islice(pending, CHUNK)]:
        replies += driver.run(ask_all(driver.session, ops, 4))
    return dict(zip(references, replies, strict=True))


_add_change("retry", b"retry", "Retried", ENDED[:2], "Enqueue failed or cancelled jobs again, or end a backoff.")
_add_change("cancel", b"cancel", "Cancelled", LIVE, "Cancel jobs. A running one keeps its keys until its code stops.")
_add_change("purge", b"forget", "Purged", ENDED, "Remove ended jobs before they expire.")
