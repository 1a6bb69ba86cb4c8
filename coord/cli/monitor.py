"""`coord monitor`."""

import signal
from contextlib import suppress

import click

import coord
from coord.cli._common import say, with_client


@click.command("monitor")
@click.option("--port", type=click.IntRange(0, 65535), default=9810, metavar="P", show_default=True)
@click.option("--host", default="127.0.0.1", show_default=True, help="Where to listen. There is no login.")
@with_client
def command(client: coord.Client, host: str, port: int) -> None:
    """Serve the fleet's metrics and a read-only status page.

    One is enough for a namespace. It keeps running while Redis is down, and says so.
    """
    from coord.console.server import Monitor
    from coord.worker import logs

    logs.configure("text", "INFO")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), Monitor(client, host, port).listener as listener:
        say(f"status page: {listener.url}/", f"metrics: {listener.url}/metrics")
        listener.serve_forever()
