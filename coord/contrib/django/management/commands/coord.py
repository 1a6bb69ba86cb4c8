"""`manage.py coord ...`: any coord command, with the connection from the settings."""

import argparse
import os
import sys
from typing import Any

from django.core.exceptions import ImproperlyConfigured
from django.core.management.base import BaseCommand, CommandError, CommandParser

from coord import checks
from coord.cli import main
from coord.cli._common import Exit
from coord.contrib.django.connection import SERVED, VARIABLES, options_of, under_test


class Command(BaseCommand):
    help = "Runs a coord command with the settings' connection. `coord worker` runs the tasks of every app."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--backend", default="default", help="The entry of TASKS to connect as.")
        parser.add_argument("words", nargs=argparse.REMAINDER, metavar="COMMAND ...")

    def handle(self, *_: Any, words: list[str], backend: str, **__: Any) -> None:
        late = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
        late.add_argument("--backend", default=backend)
        late.add_argument("--settings")  # Django has acted on these two, wherever they stand
        late.add_argument("--pythonpath")
        end = words.index("--") if "--" in words else len(words)
        given, rest = late.parse_known_args(words[:end])
        try:
            options = {} if under_test() else options_of(given.backend)
        except ImproperlyConfigured as error:
            raise CommandError(error, returncode=Exit.CONFIG) from error
        if "url" in options:
            os.environ.pop("COORD_CLIENT", None)
        if "lease" in options:
            options["lease"] = checks.seconds(options["lease"], "lease")
        os.environ.update({VARIABLES[name]: str(value) for name, value in options.items()})
        if rest[:1] == ["worker"]:
            rest.insert(1, "coord.contrib.django.worker")
            os.environ[SERVED] = given.backend
            os.environ["PYTHONPATH"] = os.pathsep.join(sys.path)  # its processes do not run manage.py
        main(rest + words[end:], prog_name="manage.py coord")
