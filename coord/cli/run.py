"""`coord run`."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
lazy import tempfile

import click

import coord
from coord import signals
from coord.cli._command import ENDING, Command
from coord.cli._common import SCRIPT_PATIENCE, connection_options, say, seconds_option
from coord.cli._request import request_options, resource
from coord.session.lease import margin


class Signalled(BaseException):
    """Before the command has started."""


def _leave_line(number: int, _: object) -> None:
    raise Signalled(number)


@contextmanager
def _settling(hold: coord.Hold, rate: str | None) -> Iterator[dict[str, str]]:
    """Gives the command a file in which it may write what it cost."""
    if rate is None:
        yield {}
        return
    with tempfile.TemporaryDirectory(prefix="coord-") as folder, open(f"{folder}/cost", "x") as made:
        yield {"COORD_COST_FILE": made.name}
        try:
            with open(made.name) as file:  # the command may have replaced it
                if written := file.read(100).strip():
                    hold.settle(rate, int(written))
        except (ValueError, OSError) as error:
            say(f"Note: $COORD_COST_FILE must hold a whole number, so the weight stands: {error}", err=True)


@click.command("run")
@request_options
@click.argument("words", metavar="-- COMMAND...", nargs=-1, required=True)
@seconds_option("--per", help="KEY is a rate of --limit units in this long. $COORD_COST_FILE takes the true cost.")
@seconds_option("--max-hold", help="Stop the command after this long, with exit status 76.")
@connection_options
def command(
    key: str,
    limit: int | None,
    weight: int,
    shared: bool,
    wait: float | None,
    words: tuple[str, ...],
    per: float | None,
    max_hold: float | None,
    url: str | None,
    namespace: str | None,
) -> None:
    """Run a command while holding a lock: flock for a fleet.

    Signals, streams and the exit status are passed on, and $COORD_TOKEN is the fencing token. If the hold is lost,
    the command is stopped and the exit status is 76. If coord is killed, so is the command.
    """
    if per is not None and max_hold is not None:
        raise ValueError("a rate is spent and not held, so --per has no --max-hold")
    for number in signals.heeded(ENDING):
        signal.signal(number, _leave_line)
    try:
        with (
            coord.Client(url, namespace, unavailable_after=SCRIPT_PATIENCE) as client,
            client.hold(resource(key, limit, weight, shared, per), wait=wait, max_hold=max_hold) as hold,
            _settling(hold, None if per is None else key) as variables,
        ):
            # Half of the time that a holder has before its place is given away.
            status = Command(words, hold, grace=margin(client.lease) / 2, **variables).run()
    except Signalled as signalled:
        status = -signalled.args[0]
    if status == -signal.SIGINT:  # a shell stops its script only if its child died of the Ctrl-C
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.raise_signal(signal.SIGINT)
    raise click.exceptions.Exit(status if status >= 0 else 128 - status)
