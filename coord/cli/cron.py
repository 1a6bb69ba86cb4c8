"""`coord cron`."""

import click

import coord
from coord import checks
from coord.cli._common import Exit, Failure, json_option, print_json, report, say, with_client
from coord.flows import snapshot
from coord.flows.snapshot import ScheduleInfo
from coord.protocol import ops
from coord.session.steps import DurableOp, ask
from coord.session.wording import span


@click.group("cron")
def command() -> None:
    """List or remove cron schedules."""


def _row(schedule: ScheduleInfo) -> tuple[object, ...]:
    due = f"in {span(schedule.due_in)}" if schedule.due_in >= 0 else f"{span(-schedule.due_in)} overdue"
    when = f"{schedule.next_at:%Y-%m-%d %H:%M:%S} UTC"
    return schedule.task, schedule.cron, schedule.tz, schedule.queue, f"{when}, {due}"


@command.command("list")
@json_option
@with_client
def list_(client: coord.Client, as_json: bool) -> None:
    """List the schedules that workers have declared."""
    schedules = client._driver.run(snapshot.read_schedules())
    if as_json:
        print_json(schedules)
    elif schedules:
        from coord.cli._tables import console, table

        console().print(table(("TASK", "CRON", "ZONE", "QUEUE", "NEXT"), map(_row, schedules)))
    else:
        say("No schedules.")


@command.command("remove")
@click.argument("task")
@json_option
@with_client
def remove(client: coord.Client, task: str, as_json: bool) -> None:
    """Remove a task's schedule.

    A worker whose code still has it declares it again when it starts or gets a new lease.
    """
    if not client._driver.run(ask(DurableOp(*ops.remove_schedules([checks.name(task, "a task's name")])))):
        raise Failure(f"task {task!r} has no schedule; see `coord cron list`", Exit.NOT_FOUND)
    report(as_json, {"removed": task}, f"Removed the schedule of {task!r}.")
