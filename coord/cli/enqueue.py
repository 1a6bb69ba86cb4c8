"""`coord enqueue`."""

import json
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from typing import Any

import click

import coord
from coord.cli._common import Exit, Failure, json_option, print_json, report, say, seconds_option, with_client


def _json_of(kind: type, example: str) -> Callable[[str], Any]:
    def parse(text: str) -> Any:
        try:
            value = json.loads(text)
        except ValueError as error:
            raise ValueError(f"expected JSON such as '{example}' ({error})") from None
        if not isinstance(value, kind):
            raise ValueError(f"expected JSON such as '{example}', not {text[:80]!r}")
        return value

    return parse


def _time(text: str) -> datetime:
    when = datetime.fromisoformat(text)
    if when.utcoffset() is None:
        raise ValueError("it needs a time zone, as in 2030-01-31T09:00Z or 2030-01-31T09:00+01:00")
    return when


def _expiry(text: str) -> float | datetime:
    with suppress(ValueError):
        return float(text)
    try:
        datetime.fromisoformat(text)
    except ValueError:
        raise ValueError(f"expected seconds, or a time such as 2030-01-31T09:00Z, not {text!r}") from None
    return _time(text)


@click.command("enqueue")
@click.argument("task")
@click.option("--args", type=_json_of(list, "[42]"), default="[]", metavar="JSON", help="A list of arguments.")
@click.option("--kwargs", type=_json_of(dict, '{"id": 42}'), metavar="JSON", help="An object of named arguments.")
@click.option("--queue", metavar="NAME", help="Default: the one that its task declares.")
@click.option("--tenant", metavar="NAME", help="Whose share it runs on. Default: the one that its task declares.")
@click.option("--id", metavar="ID", help="If a job with this id has not ended, no other is made.")
@click.option("--priority", type=int, metavar="N", help="Higher goes first. Default: 0.")
@click.option("--at", type=_time, metavar="TIME", help="When to start: ISO 8601, with a time zone.")
@seconds_option("--delay", help="Start this long from now.")
@seconds_option("--debounce", help="With --id: replace that job, and start this long from now.")
@seconds_option("--max-delay", help="With --debounce: put it off no longer than this in all.")
@click.option("--expires", type=_expiry, metavar="S|TIME", help="Cancel it if it has not started by then.")
@click.option("--meta", type=_json_of(dict, '{"by": "me"}'), metavar="JSON", help="An object for the job's meta.")
@seconds_option("--wait", help="Wait up to this long for the job to end, and print its result as JSON.")
@json_option
@with_client
def command(client: coord.Client, task: str, wait: float | None, as_json: bool, **call: Any) -> None:
    """Enqueue a job by its task's name, and print its id.

    TASK is not imported: a worker converts the arguments as they are annotated, and takes the task's locks.
    """
    try:
        job = client.enqueue(coord.Call(task, **call)._noting(json=True))
    except TypeError as error:
        raise Failure(error, Exit.USAGE) from None
    except coord.Unavailable as error:
        if error.job_id is None or isinstance(error, coord.ConfigError):
            raise
        raise Failure(f"{error}; to try again safely, pass --id={error.job_id}", Exit.UNAVAILABLE) from None
    if not job.created and call["debounce"] is None:
        say(f"Note: job {job.id!r} exists and has not ended, so no other was made.", err=True)
    data = {"id": job.id, "created": job.created}
    if wait is None:
        return report(as_json, data, job.id)
    try:
        result = job.result(wait)
    except TimeoutError as error:
        raise Failure(error, Exit.BUSY) from None
    except coord.JobFailed as error:
        raise Failure(str(error).partition("\n")[0]) from None
    print_json(data | {"result": result} if as_json else result)
