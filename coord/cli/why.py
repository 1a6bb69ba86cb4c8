"""`coord why`."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict

import click

import coord
from coord.cli._common import Exit, Failure, json_option, report, with_client
from coord.flows import snapshot
from coord.inspect.phrases import Explanation
from coord.inspect.why import Inquiry

MOST = 5
SEARCHED = 200
Answer = tuple[str, str, Explanation]


def _named(client: coord.Client, name: str, kind: str | None) -> Iterator[Answer]:
    inquiry, run = Inquiry(client), client._driver.run
    if kind in (None, "job"):
        with suppress(coord.JobNotFound):
            yield "job", name, inquiry.job(name)
    if kind == "queue" or (kind is None and not run(snapshot.read_queue(name)).idle):
        yield "queue", name, inquiry.queue(name)
    for info in run(snapshot.read_named(client._driver.session, name, None, 0)):
        if kind == info.kind or (kind is None and not info.idle):
            yield info.kind, name, inquiry.resource(name, info.kind)


def _longest(client: coord.Client) -> Iterator[Answer]:
    inquiry, state = Inquiry(client), client.snapshot(resources=SEARCHED, tickets=0)
    for queue in sorted(state.queues, key=lambda queue: -queue.waiting)[:MOST]:
        if queue.waiting:
            yield "queue", queue.name, inquiry.queue(queue.name)
    for info in sorted(state.resources, key=lambda info: -info.waiting - info.set_aside)[:MOST]:
        if info.waiting or info.set_aside:
            yield info.kind, info.name, inquiry.resource(info.name, info.kind)


def _lines(answers: list[Answer]) -> Iterator[str]:
    given = click.get_current_context().params
    same = " and ".join(f"--{option}" for option in ("url", "namespace") if given[option] is not None)
    for _, _, explanation in answers:
        yield explanation.sentence
        if explanation.fix:
            yield f"  Try: {explanation.fix}" + (f"  # with the same {same}" if same else "")


@click.command("why")
@click.argument("name", metavar="[JOB|KEY|QUEUE]", required=False)
@click.option("--kind", type=click.Choice(["job", "queue", "lock", "semaphore", "rate"]), help="What the name names.")
@json_option
@with_client
def command(client: coord.Client, name: str | None, kind: str | None, as_json: bool) -> None:
    """Say why something waits, and what would end it.

    The name is a job's id, a queue, a lock, a semaphore or a rate. Without one, the longest lines are explained.
    """
    answers = [a for a in _longest(client) if kind in (None, a[0])] if name is None else [*_named(client, name, kind)]
    if name is not None and not answers:
        what = "no job" if kind else "no job, and no queue, lock, semaphore or rate that is in use,"
        raise Failure(f"{what} is called {name!r} in namespace {client.namespace!r}", Exit.NOT_FOUND)
    data = [{"kind": kind, "name": name, **asdict(explanation)} for kind, name, explanation in answers]
    report(as_json, data, *(_lines(answers) if answers else ["Nothing is waiting."]))
