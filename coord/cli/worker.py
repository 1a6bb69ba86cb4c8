"""`coord worker`."""

import os
from contextlib import nullcontext
from typing import Any

import click

from coord.cli._common import Exit, connection_options, say, split
from coord.errors import ConfigError

LEVELS = ["DEBUG", "INFO", "WARNING", "ERROR", "CRITICAL"]


@click.command("worker")
@click.argument("modules", metavar="MODULE...", nargs=-1, required=True)
@click.option("--server", metavar="NAME", help="Workers with one name share its maximum. Default: the host name.")
@click.option("--max-jobs", type=int, metavar="N", help="The most jobs that the server runs at once. Default: 2.")
@click.option("--queues", default="", metavar="A,B", help="Default: every queue that holds tasks it knows.")
@click.option("--processes", default=1, metavar="N", show_default=True, help="Worker processes to keep alive.")
@click.option("--drain-timeout", default=25.0, metavar="S", show_default=True, help="Time for jobs after SIGTERM.")
@click.option("--burst", is_flag=True, help="Exit when no job is due.")
@click.option("--reload", is_flag=True, help="For development: restart when a Python file changes.")
@click.option("--metrics-port", type=click.IntRange(0, 65535), metavar="P", help="Serve metrics and health checks.")
@click.option("--metrics-host", default="127.0.0.1", metavar="HOST", show_default=True, help="Where they are served.")
@click.option("--log-format", type=click.Choice(["text", "json"]), default="text", show_default=True)
@click.option("--log-level", type=click.Choice(LEVELS, case_sensitive=False), default="INFO", show_default=True)
@click.option("--lease", metavar="S", help="How long a dead worker keeps its jobs. Default: $COORD_LEASE, or 15.")
@connection_options
def command(
    modules: tuple[str, ...],
    server: str | None,
    queues: str,
    reload: bool,
    metrics_port: int | None,
    metrics_host: str,
    lease: str | None,
    url: str | None,
    namespace: str | None,
    **rest: Any,
) -> None:
    """Run the jobs of the tasks in each MODULE.

    Modules are imported from the current folder too. SIGTERM lets running jobs finish; a second one hurries.
    """
    from coord.worker import logs
    from coord.worker.options import Options
    from coord.worker.reload import watching
    from coord.worker.supervisor import Supervisor

    if reload and rest["burst"]:
        raise click.UsageError("--burst exits when it is idle and --reload waits for changes; pass one of them")
    for name, value in (("COORD_URL", url), ("COORD_NAMESPACE", namespace), ("COORD_LEASE", lease)):
        if value is not None:
            os.environ[name] = value
    if server is not None:
        rest["server"] = server
    options = Options(list(modules), queues=split(queues), **rest)
    logs.configure(options.log_format, options.log_level)
    supervisor = Supervisor(options)
    if metrics_port is not None:
        from coord.worker import exporter

        exporter.serve(supervisor, metrics_host, metrics_port)
    try:
        with watching(options.modules, lambda: supervisor.events.put("changed")) if reload else nullcontext():
            supervisor.run(reload)
    except ConfigError as error:  # a module's traceback may follow its first line
        first, *traceback = str(error).split("\n")
        say(f"Error: {first}", *(f"  {line}" for line in traceback), err=True)
        raise click.exceptions.Exit(Exit.CONFIG) from None
