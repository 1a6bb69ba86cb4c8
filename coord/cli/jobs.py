"""`coord jobs`."""

from collections.abc import Iterator, Sequence
from dataclasses import fields
from datetime import UTC, datetime
from itertools import islice

import click

import coord
from coord import JobInfo, JobStatus
from coord.cli._changes import COMMANDS, ENDED, LIVE
from coord.cli._common import json_option, print_json, say, with_client
from coord.flows.jobinfo import Listing, Progress
from coord.inspect import branches
from coord.inspect.why import explain_job
from coord.session.wording import span


@click.group("jobs", commands=COMMANDS)
def command() -> None:
    """List, show, retry, cancel or purge jobs."""


def _matching(client: coord.Client, statuses: Sequence[str], *filters: str | None) -> Iterator[JobInfo]:
    seen: set[str] = set()  # a job that moves on during the listing can be met twice
    for status in statuses:
        listing = Listing(status, *filters)
        while page := client._driver.run(listing.next_page()):
            for job in page:
                if job.id not in seen:
                    seen.add(job.id)
                    yield job


def _row(job: JobInfo) -> Sequence[object]:
    offset = (datetime.now(UTC) - (job.ended_at or job.started_at or job.due_at or job.enqueued_at)).total_seconds()
    wording = "in {}" if job.status is JobStatus.SCHEDULED else "{} ago" if job.ended_at else "for {}"
    detail = (job.error or "")[:200]
    if job.waiting_for:
        detail = f"for {type(job.waiting_for).__name__.lower()} {job.waiting_for.name}"
    elif job.tree and job.tree.waiting_for:
        detail = "for its next step" if job.tree.step else f"for {job.tree.open:,} of {job.tree.children:,} children"
    elif job.status is JobStatus.RUNNING:
        detail = f"on {job.server}" + ", cancelling" * job.cancelling
    if job.progress and not job.ended_at:
        detail = ", ".join(filter(None, [detail, branches.progress(job.progress)]))
    return job.id, f"{job.status} {wording.format(span(abs(offset)))}", job.queue, job.task, job.tenant, detail


@command.command("list")
@click.option("--status", type=click.Choice(LIVE + ENDED), help="Only with this status.")
@click.option("--queue", metavar="NAME", help="Only of this queue.")
@click.option("--task", metavar="NAME", help="Only of this task.")
@click.option("--tenant", metavar="NAME", help="Only of this tenant.")
@click.option("--limit", type=click.IntRange(0), default=50, metavar="N", help="0 is all. Default: 50.")
@json_option
@with_client
def list_(
    client: coord.Client,
    status: str | None,
    queue: str | None,
    task: str | None,
    tenant: str | None,
    limit: int,
    as_json: bool,
) -> None:
    """List jobs: running ones first, ended ones last."""
    matching = _matching(client, [status] if status else LIVE + ENDED, queue, task, tenant)
    jobs = list(islice(matching, limit or None))
    if as_json:
        print_json(jobs)
    elif jobs:
        from coord.cli._tables import console, table

        shown = table(("ID", "STATUS", "QUEUE", "TASK", "TENANT", ""), map(_row, jobs), whole=("ID",))
        if not any(job.tenant for job in jobs):
            del shown.columns[-2]
        console().print(shown)
    else:
        say("No jobs.")
    if next(matching, None):
        say(f"These are the first {limit:,}; raise --limit to see more.", err=True)


def _shown(value: object) -> str:
    if isinstance(value, datetime):
        return f"{value:%Y-%m-%d %H:%M:%S} UTC"
    if isinstance(value, Progress):
        return branches.progress(value)
    return ", ".join(map(repr, value)) if isinstance(value, tuple) else str(value)


@command.command("show")
@click.argument("job_id", metavar="ID")
@json_option
@with_client
def show(client: coord.Client, job_id: str, as_json: bool) -> None:
    """Show a job, with its arguments, its tree and its traceback."""
    job = client.job(job_id).info()
    if as_json:
        return print_json(job)
    facts = {field.name.replace("_", " "): getattr(job, field.name) for field in fields(job)}
    traceback = facts.pop("traceback") or ""
    say(*(f"{name:<12} {_shown(value)}" for name, value in facts.items() if value and name != "tree"))
    if job.tree:
        say("", *branches.draw(client, job))
    say(
        "",
        *(
            traceback.splitlines()
            if job.status is JobStatus.FAILED and traceback
            else [explain_job(client, job_id).sentence]
        ),
    )
