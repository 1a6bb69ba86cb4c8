"""`coord dev`."""

import fcntl
import signal
from contextlib import suppress
from pathlib import Path

import click

from coord.cli._common import Exit, Failure, say
from coord.errors import ConfigError

SETTINGS = ["--appendonly", "yes", "--maxmemory-policy", "noeviction"]


@click.command("dev")
@click.option("--port", type=click.IntRange(0, 65535), default=6379, metavar="P", help="0 picks one. Default: 6379.")
@click.option(
    "--folder",
    type=click.Path(file_okay=False, path_type=Path),
    default=".coord-dev",
    help="Where the data is kept. Default: ./.coord-dev.",
)
def command(port: int, folder: Path) -> None:
    """Run a Redis for development on loopback, until Ctrl-C.

    Jobs and settings are kept from one run to the next. Delete the folder to start afresh.
    """
    from coord.localserver import LocalServer, find_binary

    find_binary()
    new = not folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    if new:
        (folder / ".gitignore").write_text("*\n")
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    with (folder / "coord.lock").open("w") as claim, suppress(KeyboardInterrupt):
        try:
            fcntl.flock(claim, fcntl.LOCK_EX | fcntl.LOCK_NB)  # two servers would ruin one append-only file
        except BlockingIOError:
            raise Failure(f"another `coord dev` is using {folder}; use that one, or pass --folder", Exit.BUSY) from None
        server = LocalServer(port or None, folder, SETTINGS)
        try:
            try:
                server.start()
            except ConfigError as error:
                raise ConfigError(f"{error}; if the port is taken, pass --port") from None
            say(f"Redis is running, with its data in {folder}. Ctrl-C stops it. In other terminals:", err=True)
            say(f"export COORD_URL={server.url}")
            assert server.process
            status = server.process.wait()
            raise Failure(f"the server ended with status {status}; see {folder / 'redis.log'}", Exit.UNAVAILABLE)
        finally:
            server.stop()
