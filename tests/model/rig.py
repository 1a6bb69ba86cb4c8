"""The real engine on a real Redis, in a world whose time, history and subscribers the test decides."""

from itertools import count
from uuid import uuid4

import msgpack

from coord.protocol import script
from tests.support.space import FIXED

SECOND = 1_000_000

# Wraps the linked source. Every other command goes to Redis.
_WRAPPER = b"""#!lua
local world, published, real = cmsgpack.unpack(table.remove(ARGV)), {}, redis
local redis = setmetatable({ call = function(...)
  local command, first, second = ...
  if command == 'TIME' then return world.time end
  if command == 'INFO' then return world.info end
  if command == 'PUBSUB' then return { second, world.subscribed[second] or 0 } end
  if command == 'SPUBLISH' then return table.insert(published, { first, second }) end
  return real.call(...)
end }, { __index = real })
local reply = (function() %b
end)()
return { reply.err or '', reply.err and '' or reply, published }
"""


class Refused(Exception):
    pass


def unpack(data):
    return msgpack.unpackb(data, raw=True)


def pack(value):
    return msgpack.packb(value, use_bin_type=False)


def linked_source():
    return script.engine(when_full=False).source.partition(b"\n")[2]


class Rig:
    def __init__(self, redis, source=None):
        self.redis, self.keys = redis, script.Keys(uuid4().hex.encode())
        self._sha = redis.script_load(_WRAPPER % (source or linked_source()))
        self.now = 1_800_000_000 * SECOND
        self.subscribed = set()
        self._ids = count(1)
        self.change_history(uptime=3600)

    @property
    def next_call(self):
        return self.now + 100

    def change_history(self, uptime):
        """Another process is the server now: promoted if it has been up for long, else restarted."""
        self._id, self._booted = next(self._ids), self.now - uptime * SECOND

    def send(self, lease, sequence, *ops):
        """Returns the reply, and what was published as (channel, events)."""
        self.now = self.next_call
        uptime = (self.now - self._booted) // SECOND
        world = {
            "time": divmod(self.now, SECOND),
            "info": f"run_id:{self._id:040x}\r\nuptime_in_seconds:{uptime}\r\nmaster_replid:f{self._id:039x}\r\n",
            "subscribed": dict.fromkeys(self.subscribed, 1),
        }
        keys = self.keys.all
        error, reply, sent = self.redis.evalsha(self._sha, len(keys), *keys, pack([lease, sequence, *ops]), pack(world))
        published = [(channel, unpack(events)) for channel, events in sent]
        return Refused(error.decode()) if error else unpack(reply), published

    def save(self):
        with self.redis.pipeline(transaction=False) as pipe:
            for key in self.keys.all:
                pipe.dump(key)
            return pipe.execute()

    def load(self, saved):
        for key, dump in zip(self.keys.all, saved, strict=True):
            self.redis.restore(key, 0, dump, replace=True)

    def contents(self):
        found = set()
        for key in self.keys.all:
            if self.redis.type(key) == b"hash":
                found |= {(key, *item) for item in self.redis.hgetall(key).items() if item[0] not in FIXED}
            else:
                found |= {(key, entry) for entry in self.redis.zrange(key, 0, -1) if entry not in FIXED}
        return found

    def close(self):
        self.redis.delete(*self.keys.all)
