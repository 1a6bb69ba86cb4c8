"""How long a command takes, from the start of its process to the end."""

import os
import shlex
import statistics
import subprocess
import sys
from dataclasses import dataclass

from bench.trial import Run, Sample, clock, require


@dataclass(frozen=True)
class Command:
    arguments: str  # Python's

    def __call__(self, run: Run) -> Sample:
        command, times = [sys.executable, *shlex.split(self.arguments)], []
        while len(times) < 2 or sum(times[1:]) < 0.3 * run.scale:  # the first may compile its modules
            start = clock()
            done = subprocess.run(command, env=os.environ | {"COORD_URL": run.place.url}, capture_output=True)
            times.append(clock() - start)
            require(done.returncode == 0, f"{self.arguments} exited with {done.returncode}: {done.stderr.decode()}")
        return {"ms": statistics.median(times[1:]) * 1e3}
