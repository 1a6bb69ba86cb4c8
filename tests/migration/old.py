"""Format 1: the namespace that record.py recorded, and the engine that wrote it, to be called as its clients did."""

import lzma
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import msgpack

from coord import resources
from coord.protocol import ops, script
from coord.protocol.replies import unpack
from coord.tasks.call import encode_arguments

HERE = Path(__file__).parent
SECOND = 1_000_000


@cache
def recording():
    return SimpleNamespace(**msgpack.unpackb(lzma.decompress((HERE / "format1.msgpack.xz").read_bytes())))


def load(space, redis=None):
    redis = redis or space.redis
    redis.delete(*space.keys.all)
    for key, contents in zip(space.keys.all, recording().keys, strict=True):
        if isinstance(contents, dict):
            redis.hset(key, mapping=contents)
        else:
            redis.zadd(key, dict.fromkeys(contents, 0))


def contents(space):
    redis = space.redis
    return [redis.hgetall(key) if redis.type(key) == b"hash" else redis.zrange(key, 0, -1) for key in space.keys.all]


def spec(*wanted):
    return resources.pack(sorted(resource.need() for resource in wanted))


def row(name, *wanted, queue="default"):
    """A job of `scenario.plain`."""
    return b"j" + name.encode(), queue, "scenario.plain", spec(*wanted), encode_arguments("", (), [name], {}), 1000


def _call(redis, source, keys, *request):
    return redis.register_script(source)(keys.all, [msgpack.packb(request, use_bin_type=False)])


def step(space, steps, redis=None, pause=0, resumed=True):
    """One step of the migration, by a caller that knows nothing but the number of the last."""
    source = script.engine(growing=False).source
    return unpack(_call(redis or space.redis, source, space.keys, "", -1, ops.migrate(steps, pause, resumed)))[2]


def _opening(pid, term, fresh=True):
    return "lease", "open", round(term * SECOND), "old-host", pid, False, False, fresh


def open_many(space, pids, term):
    """All at one moment."""
    with space.redis.pipeline() as together:
        for pid in pids:
            _call(together, recording().engine, space.keys, f"old{pid}.0/000001", -1, _opening(pid, term))
        together.execute()


class OldClient:
    def __init__(self, space, pid=4242, term=60.0, redis=None):
        self._redis, self._keys, self._pid, self.term = redis or space.redis, space.keys, pid, term
        self._generation = self._sequence = 0

    def _call(self, sequence, op):
        lease = f"old{self._pid}.0/{self._generation:06x}"
        return msgpack.unpackb(_call(self._redis, recording().engine, self._keys, lease, sequence, op), raw=True)[2]

    def try_to_open(self, fresh=True):
        self._generation, self._sequence = self._generation + 1, 0
        return self._call(-1, _opening(self._pid, self.term, fresh))

    def open(self, *holds, fresh=True):
        assert self.try_to_open(fresh) != b"format"
        for hold in holds:
            self._call(0, ("lease", "restore", *hold, 0))
        assert self._call(0, ("lease", "ready"))
        return self

    def beat(self):
        return self._call(0, ("lease", "beat", 0))

    def close(self):
        while not self._call(-1, ("lease", "close")):
            pass

    def do(self, *op):
        self._sequence += 1
        return self._call(self._sequence, op)

    def acquire(self, ticket, *wanted):
        return self.do("hold", "acquire", ticket, spec(*wanted))

    def enqueue(self, rows):
        for first in range(0, len(rows), 500):
            assert all(self.do("job", "enqueue", *rows[first : first + 500]))
