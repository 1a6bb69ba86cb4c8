"""`coord monitor`."""

import os
import signal
from contextlib import suppress

import click

import coord
from coord.cli._common import say, with_client


@click.command("monitor")
@click.option("--port", type=click.IntRange(0, 65535), default=9810, metavar="P", show_default=True)
@click.option("--host", default="127.0.0.1", show_default=True, help="Where to listen.")
@click.option("--allow-host", multiple=True, metavar="NAME", help="A name by which browsers reach it. Repeatable.")
@with_client
def command(client: coord.Client, host: str, port: int, allow_host: tuple[str, ...]) -> None:
    """Serve the console and the fleet's metrics.

    The console is read-only, and hides arguments, results and tracebacks, unless COORD_MONITOR_PASSWORD is set.
    One is enough for a namespace. It keeps running while Redis is down, and says so.
    """
    from coord.console import Console, server
    from coord.worker import logs

    logs.configure("text", "INFO")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    password = os.environ.get("COORD_MONITOR_PASSWORD")
    with suppress(KeyboardInterrupt), server.listen(host, port) as listener:
        console = Console(client, password=password, hosts=allow_host if ":" in host else (host, *allow_host))
        address, port = listener.getsockname()[:2]
        url = f"http://[{address}]:{port}" if ":" in address else f"http://{address}:{port}"
        mode = "" if password else " (read-only; set COORD_MONITOR_PASSWORD to unlock it)"
        say(f"console: {url}/{mode}", f"metrics: {url}/metrics")
        server.serve(client, console, listener)
