"""`coord run`."""

import signal

import click

import coord
from coord import signals
from coord.cli._command import ENDING, Command
from coord.cli._common import SCRIPT_PATIENCE, connection_options, seconds_option
from coord.cli._request import request_options, resource
from coord.session.lease import margin


class Signalled(BaseException):
    """Before the command has started."""


def _leave_line(number: int, _: object) -> None:
    raise Signalled(number)


@click.command("run")
@request_options
@click.argument("words", metavar="-- COMMAND...", nargs=-1, required=True)
@seconds_option("--max-hold", help="Stop the command after this long, with exit status 76.")
@connection_options
def command(
    key: str,
    limit: int | None,
    shared: bool,
    wait: float | None,
    words: tuple[str, ...],
    max_hold: float | None,
    url: str | None,
    namespace: str | None,
) -> None:
    """Run a command while holding a lock: flock for a fleet.

    Signals, streams and the exit status are passed on, and $COORD_TOKEN is the fencing token. If the hold is lost,
    the command is stopped and the exit status is 76. If coord is killed, so is the command.
    """
    for number in signals.heeded(ENDING):
        signal.signal(number, _leave_line)
    try:
        with (
            coord.Client(url, namespace, unavailable_after=SCRIPT_PATIENCE) as client,
            client.hold(resource(key, limit, shared), wait=wait, max_hold=max_hold) as hold,
        ):
            # Half of the time that a holder has before its place is given away.
            status = Command(words, hold, grace=margin(client.lease) / 2).run()
    except Signalled as signalled:
        status = -signalled.args[0]
    if status == -signal.SIGINT:  # a shell stops its script only if its child died of the Ctrl-C
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.raise_signal(signal.SIGINT)
    raise click.exceptions.Exit(status if status >= 0 else 128 - status)
