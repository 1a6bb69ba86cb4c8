"""What the commands share: connection options, exit codes, one-line errors and safe output."""

import dataclasses
import functools
import json
import math
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import date, timedelta
from enum import IntEnum
from typing import Any

import click

import coord
from coord import checks
from coord.session.wording import printable

PATIENCE = 3.0  # someone at a terminal would rather hear soon that Redis is down
SCRIPT_PATIENCE = 20.0  # a script would rather outlast a failover than be skipped


class Exit(IntEnum):
    """From 64 on they follow sysexits.h, which few commands under `coord run` use."""

    NO = 1
    USAGE = 2
    NOT_FOUND = 66
    UNAVAILABLE = 69
    BUSY = 75
    LOST = 76
    CONFIG = 78
    INTERRUPTED = 130


_CODES = (
    (coord.ConfigError, Exit.CONFIG),
    (coord.Unavailable, Exit.UNAVAILABLE),
    (coord.Busy, Exit.BUSY),
    (coord.LeaseLost, Exit.LOST),
    (coord.JobNotFound, Exit.NOT_FOUND),
    (ValueError, Exit.USAGE),
)


class Failure(click.ClickException):
    def __init__(self, message: object, code: int = Exit.NO) -> None:
        super().__init__(printable(message))
        self.exit_code = int(code)  # type: ignore[misc]


@contextmanager
def one_line_errors() -> Iterator[None]:
    """The `coord` group puts this around every command."""
    try:
        yield
    except KeyboardInterrupt:
        raise click.exceptions.Exit(Exit.INTERRUPTED) from None
    except BrokenPipeError:
        raise  # click ends quietly, as `coord jobs list | head` needs
    except (coord.Error, ValueError, OSError) as error:
        raise Failure(error, next((code for kind, code in _CODES if isinstance(error, kind)), Exit.NO)) from None


def _choose_server(context: click.Context, option: click.Parameter, value: str | None) -> str | None:
    """An option wins over both variables. They are the way to a worker's processes and its jobs' clients too."""
    if value is not None:
        if context.meta.setdefault("coord.server", option.name) != option.name:
            raise click.UsageError("pass --url or --client, not both")
        os.environ.pop("COORD_CLIENT", None)
        if option.name == "client":
            os.environ.pop("COORD_URL", None)
            os.environ["COORD_CLIENT"] = value
    return value


def connection_options[F: Callable[..., Any]](function: F) -> F:
    """Passes `url` and `namespace`, each None unless given: the client reads the environment itself."""
    function = click.option("--namespace", metavar="NAME", help="Default: $COORD_NAMESPACE, or 'default'.")(function)
    function = click.option(
        "--client",
        metavar="MODULE:NAME",
        callback=_choose_server,
        expose_value=False,
        help="A redis-py client, in place of a URL. Default: $COORD_CLIENT.",
    )(function)
    where = "Where Redis is. Default: $COORD_URL."
    return click.option("--url", metavar="URL", callback=_choose_server, help=where)(function)


def with_client(function: Callable[..., None]) -> Callable[..., None]:
    """Adds the connection options, and passes a client as the first argument."""

    @connection_options
    @functools.wraps(function)
    def connected(url: str | None, namespace: str | None, **arguments: Any) -> None:
        with coord.Client(url, namespace, unavailable_after=PATIENCE) as client:
            function(client, **arguments)

    return connected


json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON instead of text.")
COUNT = click.IntRange(0, checks.MAX_COUNT)


def seconds_option[F: Callable[..., Any]](name: str, **settings: Any) -> Callable[[F], F]:
    def seconds(text: str) -> float:
        try:
            number = float(text)
        except ValueError:
            raise ValueError(f"expected a number of seconds, not {text!r}") from None
        return checks.seconds(number, "it")

    return click.option(name, type=seconds, metavar="S", **settings)


def split(names: str) -> list[str]:
    return [name.strip() for name in names.split(",") if name.strip()]


def _plain(value: object) -> object:
    """A job's arguments and result may hold what JSON cannot: sets, bytes, any keys, NaN."""
    if dataclasses.is_dataclass(value):
        kind = (
            {"kind": type(value).__name__.lower()}
            if isinstance(value, coord.Lock | coord.Semaphore | coord.Rate)
            else {}
        )
        return kind | {field.name: _plain(getattr(value, field.name)) for field in dataclasses.fields(value)}
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        return list(map(_plain, value))
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, timedelta):
        return value.total_seconds()
    exact = value is None or isinstance(value, int) or (isinstance(value, float) and math.isfinite(value))
    return value if exact else str(value)


def print_json(value: object) -> None:
    """On one line. Dataclasses become objects, and times ISO 8601."""
    click.echo(json.dumps(_plain(value)))


def say(*lines: object, err: bool = False) -> None:
    for line in lines:
        click.echo(printable(line), err=err)


def report(as_json: bool, value: object, *lines: object) -> None:
    """Prints the value for a program, or the lines for a person."""
    if as_json:
        print_json(value)
    else:
        say(*lines)
