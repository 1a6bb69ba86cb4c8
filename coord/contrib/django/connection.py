"""The client that Django's settings describe."""

import functools
import os
from typing import Any, Unpack

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.db import transaction

import coord
from coord.checks import Duration
from coord.tasks.call import JobOptions

VARIABLES = {"url": "COORD_URL", "namespace": "COORD_NAMESPACE", "lease": "COORD_LEASE"}
SERVED = "COORD_DJANGO_BACKEND"  # how `manage.py coord worker` tells its processes


def options_of(backend: str) -> dict[str, Any]:
    if backend not in settings.TASKS:
        raise ImproperlyConfigured(f"TASKS has no backend {backend!r}")
    options = {key: value for key, value in settings.TASKS[backend].get("OPTIONS", {}).items() if value is not None}
    for unknown in options.keys() - VARIABLES.keys():
        raise ImproperlyConfigured(f"{unknown!r} is not one of coord's OPTIONS; they are {', '.join(VARIABLES)}")
    if not isinstance(options.get("url", ""), str):
        raise ImproperlyConfigured("coord's url must be a str; to use a redis-py client, set COORD_CLIENT instead")
    return options


def is_served(backend: str) -> bool:
    """False only in a worker of another Redis or namespace."""
    if (served := os.environ.get(SERVED, backend)) == backend:
        return True
    ours, theirs = (settings.TASKS[alias].get("OPTIONS", {}) for alias in (served, backend))
    return all(
        theirs.get(name) in (ours.get(name), ours.get(name) or os.environ.get(VARIABLES[name]))
        for name in ("url", "namespace")
    )


def under_test() -> bool:
    """The `coord_client` fixture is active, and its server takes the place of the settings'."""
    return bool(os.environ.get("COORD_TESTING"))


class _Client(coord.Client):
    """To the fixture it is a client with no URL of its own, so one that a module made at import is redirected too."""

    def __init__(self, url: str | None = None, namespace: str | None = None, lease: Duration | None = None) -> None:
        self._from_settings = url, namespace
        super().__init__(lease=lease)

    def _configure(self, may_lack_url: bool) -> None:
        self._given = (None, None) if under_test() else self._from_settings
        super()._configure(may_lack_url)
        self._given = None, None


_shared = functools.cache(_Client)


def client(backend: str = "default") -> coord.Client:
    """One for the whole process, although Django makes a backend for each thread."""
    return _shared(**options_of(backend))


def enqueue_on_commit(
    call: coord.Call[Any], *, using: str | None = None, backend: str = "default", **options: Unpack[JobOptions]
) -> None:
    """Enqueues a call of a `@coord.task` when the database `using` commits, or at once outside a transaction."""
    if not isinstance(call, coord.Call):
        raise TypeError(f"expected task.call(...) or a coord.Call, not {type(call).__name__}")
    transaction.on_commit(functools.partial(client(backend).enqueue, call.options(**options)), using)
