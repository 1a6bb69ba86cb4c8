"""`coord why`."""

from collections.abc import Iterator

import click

import coord
from coord.cli._common import Exit, Failure, json_option, report, with_client
from coord.inspect.phrases import Explanation, Subject
from coord.inspect.survey import Survey

MOST = 5
KINDS = ("job", "queue", "tenant", "lock", "semaphore", "rate")


def _lines(answers: list[tuple[Subject, Explanation]]) -> Iterator[str]:
    """A URL may have a password, so no command repeats it."""
    same = "" if click.get_current_context().params["url"] is None else "  # with the same --url"
    for _, explanation in answers:
        yield explanation.sentence
        if explanation.fix:
            yield f"  Try: {explanation.fix}{same}"


@click.command("why")
@click.argument("name", metavar="[JOB|KEY|QUEUE|TENANT]", required=False)
@click.option("--kind", type=click.Choice(KINDS), help="What the name names.")
@json_option
@with_client
def command(client: coord.Client, name: str | None, kind: str | None, as_json: bool) -> None:
    """Say why something waits, and what would end it.

    The name is a job's id, a queue, a tenant, a lock, a semaphore or a rate. Without one, the longest lines are
    explained.
    """
    survey = Survey(client)
    found = survey.longest(MOST) if name is None else survey.why.about(name, kind)
    answers = [(subject, why) for subject, why in found if kind in (None, subject.kind)]
    if name is not None and not answers:
        what = "no job" if kind else "no job, and no queue, tenant, lock, semaphore or rate that is in use,"
        raise Failure(f"{what} is called {name!r} in namespace {client.namespace!r}", Exit.NOT_FOUND)
    data = [
        {**subject._asdict(), "reason": why.reason, "sentence": why.sentence, "fix": why.fix}
        for subject, why in answers
    ]
    report(as_json, data, *(_lines(answers) if answers else ["Nothing is waiting."]))
