"""Writes format1.msgpack.xz: `python tests/migration/record.py CHECKOUT`, with a checkout of commit 8e2e2f6.

That release's client and worker build the namespace of scenario.py and are killed. The file has their engine, the
five keys as they were left, and what that release went on to make of them, which this one has to match.
"""

import lzma
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import msgpack

HERE = Path(__file__).parent
DOOMED = """
import threading, coord, scenario
client = coord.Client()
threading.Thread(target=client.job("later").result).start()
threading.Thread(target=client.hold(coord.Lock("key:0-first"), coord.Lock("key:c"), scenario.RATE).acquire).start()
with client.lock("abandoned", max_hold=scenario.LONG):
    threading.Event().wait(120)
"""


def until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def dump(server, keys):
    with server.connect() as redis:
        return [redis.hgetall(key) if redis.type(key) == b"hash" else redis.zrange(key, 0, -1) for key in keys]


def record(server, folder):
    import scenario
    from coord.core import script

    import coord

    os.environ |= {"COORD_URL": server.url, "COORD_LEASE": "2", "TEST_FOLDER": folder, "PYTHONPATH": folder}

    def spawn(*arguments, **env):
        return subprocess.Popen([sys.executable, *arguments], env=os.environ | env, cwd=folder)

    with ExitStack() as doomed, coord.Client() as client:
        scenario.start(client)
        supervisor = spawn("-m", "coord", "worker", "scenario", "--server", "here", "--max-jobs", "3", RECORDING="1")
        try:
            until(lambda: len(client.jobs("failed")) == len(scenario.VALUES))
            doomed.callback(os.kill, client.snapshot().server("here").workers[0].pid, signal.SIGKILL)
        finally:
            doomed.callback(supervisor.kill)  # before its worker, whose lease it would end
        scenario.occupy(client)
        until(lambda: len(client.jobs("running")) == 3)
        holds = scenario.fill(client)
        doomed.callback(spawn("-c", DOOMED).kill)
        until(lambda: client.snapshot().resource("abandoned") and client.snapshot().resource("key:0-first"))
    keys = dump(server, script.Keys(b"default").all)
    with coord.Client() as client:
        until(lambda: client.snapshot().clients == 1)
        seen = scenario.describe(client, os.environ)
        scenario.unblock(client, holds)
    Path(folder, "ran").unlink()
    assert spawn("-m", "coord", "worker", *scenario.WORKER).wait(60) == 0
    engine = script.engine(when_full=True).source
    return {"engine": engine, "keys": keys, "holds": holds, "seen": seen, "runs": scenario.runs(folder)}


def main(checkout):
    commit = subprocess.check_output(
        ["git", "-C", checkout, "describe", "--always", "--dirty", "--abbrev=7"], text=True
    )
    assert commit.strip() == "8e2e2f6", f"{checkout} is at {commit}"
    with tempfile.TemporaryDirectory() as folder:  # copies, so that the recorded tracebacks name nobody's folders
        for part in ("coord", "lua"):
            shutil.copytree(Path(checkout, part), Path(folder, part))
        shutil.copy(HERE / "scenario.py", folder)
        sys.path.insert(0, folder)
        from coord.localserver import LocalServer

        with LocalServer() as server:
            recording = record(server, folder)
    user = Path(checkout, "deploy/redis/users.acl").read_text().splitlines()[-1]
    recording["acl"] = [rule for rule in user.split() if rule.startswith("+")]
    (HERE / "format1.msgpack.xz").write_bytes(lzma.compress(msgpack.packb(recording)))


if __name__ == "__main__":
    main(sys.argv[1])
