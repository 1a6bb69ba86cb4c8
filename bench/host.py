"""The processes that trials run in.

Each library has a host: a process of that library's Python, which imports it once and forks for each trial.
"""

import gc
import logging
import multiprocessing
import os
import signal
import subprocess
import sys
import tempfile
import traceback
import uuid
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from importlib.util import find_spec
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, Self

from bench.trial import WrongResult, require

ROOT = Path(__file__).resolve().parents[1]
LONGEST = 90  # seconds for a trial
forking = multiprocessing.get_context("fork")


class Child:
    """Calls a function in a fork, which stays until its trial ends so that its CPU time can be read."""

    def __init__(self, function: Callable[..., Any], *args: Any) -> None:
        self._pipe, theirs = forking.Pipe()
        self.process = forking.Process(target=self._main, args=(theirs, function, args))
        with theirs:
            self.process.start()

    @staticmethod
    def _main(pipe: Connection, function: Callable[..., Any], args: tuple[Any, ...]) -> None:
        try:
            pipe.send(function(*args))
        except Exception:
            pipe.send(WrongResult(traceback.format_exc()))
        signal.pause()

    def result(self) -> Any:
        require(self._pipe.poll(LONGEST), f"there was no answer in {LONGEST} s")
        return _receive(self._pipe)

    def check(self) -> None:
        """For a function that should run for ever."""
        if self._pipe.poll():
            raise WrongResult(f"a worker ended with {self.result()!r}")


def _receive(pipe: Connection) -> Any:
    try:
        message = pipe.recv()
    except EOFError, ConnectionResetError:
        raise WrongResult("a process died") from None
    if isinstance(message, WrongResult):
        raise message
    return message


class Host:
    """`checkout` is where coord comes from. This benchmark's own code is used with any of them."""

    def __init__(self, library: str, checkout: Path = ROOT, **variables: str) -> None:
        own = Path(sys.prefix).parent / library / "bin/python"
        python = own if (own.parents[1] / "pyvenv.cfg").exists() and library != "coord" else sys.executable
        self._folder = tempfile.TemporaryDirectory(prefix="coord-bench-")
        folder = self._folder.name
        Path(folder, "bench").symlink_to(ROOT / "bench")
        environment = {name: value for name, value in os.environ.items() if not name.startswith("COORD_")}
        environment.pop("PYTHONDONTWRITEBYTECODE", None)  # or each command would be timed compiling coord
        environment |= {"PYTHONPATH": f"{folder}{os.pathsep}{checkout}", "TMPDIR": folder} | variables
        self._pipe, theirs = multiprocessing.Pipe()
        self._log = Path(folder, "log")
        with theirs, self._log.open("a") as log:
            command = [python, "-m", __name__, library, str(theirs.fileno())]
            self._process = subprocess.Popen(
                command, env=environment, cwd=folder, pass_fds=[theirs.fileno()], stdout=log, stderr=log
            )

    def call(self, function: Callable[..., Any], *args: Any) -> Any:
        """What the library prints is shown only if the call fails."""
        with suppress(BrokenPipeError):  # the lack of an answer reports it
            self._pipe.send((function, args))
        try:
            return _receive(self._pipe)
        except WrongResult as error:
            raise WrongResult(self._log.read_text(errors="replace")[-3000:] + str(error)) from None
        finally:
            os.truncate(self._log, 0)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._process.terminate()
        self._process.wait()
        self._pipe.close()
        self._folder.cleanup()


def _lead(function: Callable[..., Any], args: tuple[Any, ...]) -> Any:
    os.setsid()
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    os.environ["COORD_NAMESPACE"] = uuid.uuid4().hex[:8]  # in case a client of the last trial is still dying
    return function(*args)


def _serve(library: str, pipe: Connection) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    logging.disable(logging.WARNING)  # several peers log each job
    if find_spec(adapter := f"bench.queues.with_{library}"):
        import_module(adapter)
    gc.freeze()  # or a fork's first collection would copy every page
    while True:
        child = Child(_lead, *pipe.recv())
        try:
            answer = child.result()
        except WrongResult as error:
            answer = error
        finally:
            with suppress(ProcessLookupError):
                os.killpg(child.process.pid, signal.SIGKILL)
            child.process.kill()
            child.process.join()
        pipe.send(answer)


if __name__ == "__main__":
    with suppress(EOFError, BrokenPipeError, KeyboardInterrupt):
        _serve(sys.argv[1], Connection(int(sys.argv[2])))
