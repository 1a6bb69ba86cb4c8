"""The options with which `coord run` and `coord lock` say what they want."""

from collections.abc import Callable
from typing import Any

import click

import coord
from coord.cli._common import seconds_option
from coord.resources import Resource


def request_options[F: Callable[..., Any]](function: F) -> F:
    for option in (
        seconds_option("--wait", help="Give up after this long, with exit status 75. 0 tries once. Default: for ever."),
        click.option("--shared", is_flag=True, help="Hold the lock together with other shared holders."),
        click.option("--weight", type=int, default=1, metavar="N", help="Take N of the --limit instead of 1."),
        click.option("--limit", type=int, metavar="N", help="KEY is a semaphore of N permits instead of a lock."),
        click.argument("key"),
    ):
        function = option(function)
    return function


def resource(key: str, limit: int | None, weight: int, shared: bool, per: float | None = None) -> Resource:
    if limit is None:
        if weight != 1 or per is not None:
            raise ValueError(f"{'--weight' if per is None else '--per'} needs --limit")
        return coord.Lock(key, shared=shared)
    if shared:
        raise ValueError("--shared is for a lock and --limit for a semaphore; pass one of them")
    return coord.Semaphore(key, limit, weight) if per is None else coord.Rate(key, limit, per, weight)
