"""Starts a Redis of its own, a worker and the web app, until Ctrl-C. In production, each is a service."""

import argparse
import os
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import uvicorn


@contextmanager
def running(*command: str) -> Iterator[subprocess.Popen[str]]:
    """It has its own session, so Ctrl-C reaches only this process, which stops the worker before Redis."""
    coord = [sys.executable, "-m", "coord", *command]
    with subprocess.Popen(
        coord, cwd=Path(__file__).parent, stdout=subprocess.PIPE, text=True, start_new_session=True
    ) as process:
        try:
            yield process
        finally:
            process.terminate()


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--port", type=int, default=8000, help="0 picks one")
port = parser.parse_args().port
for number in (signal.SIGTERM, signal.SIGHUP):
    signal.signal(number, signal.default_int_handler)

with (
    suppress(KeyboardInterrupt),
    socket.create_server(("127.0.0.1", port)) as listener,
    tempfile.TemporaryDirectory() as folder,
    running("dev", "--port=0", f"--folder={folder}") as redis,
):
    os.environ.pop("COORD_CLIENT", None)
    os.environ["COORD_URL"] = redis.stdout.readline().removeprefix("export COORD_URL=").strip() or sys.exit(1)
    with running("worker", "tasks", "--max-jobs=8"):
        print(f"The console is at http://127.0.0.1:{listener.getsockname()[1]}/coord/", flush=True)
        uvicorn.Server(uvicorn.Config("web:app", log_level="warning")).run([listener])
