"""The real engine on a real Redis, in a world whose time, history and subscribers the test decides."""

import re
from functools import cache
from hashlib import sha256
from itertools import count
from pathlib import Path
from typing import NamedTuple
from uuid import uuid4

import msgpack

from coord.protocol import script
from coord.protocol.bundler import bundle, locate
from coord.protocol.replies import unpack
from tests.support.space import FIXED

SECOND = 1_000_000
CALL = 100  # how long one takes

_PRELUDE = Path(__file__).with_suffix(".lua").read_text()
_NO_PATROL = "repair.care", "ctx.now >= state.checked + PATROL", "false"  # it is the reference that must notice
_MAIN = "return observed((function() %s end)(), require('store.context'), require('repair.care'))"


class Refused(Exception):
    pass


class Answer(NamedTuple):
    reply: list | Refused
    published: list  # of a channel and its messages
    jobs: list  # each that was changed: its id, its body, its status, and the token of its last start


def pack(value):
    return msgpack.packb(value, use_bin_type=False)


@cache
def library(mutation):
    """The name and text of a function, so that modules outlive a call as they do in use."""
    sources = dict(script.sources())
    for module, old, new in (mutation, _NO_PATROL) if mutation else ():
        if sources[module].count(old) != 1:
            raise LookupError(f"{module} has changed; give this mutation the new text")
        sources[module] = sources[module].replace(old, new)
    text = _PRELUDE + bundle({**sources, "main": _MAIN % sources["main"]})
    name = f"model_{sha256(text.encode()).hexdigest()[:16]}"
    return name, f"#!lua name={name}\n{text}\nserver().register_function('{name}', run)"


def located(error):
    def place(at):
        return locate(script.sources(), int(at[1]) - 1 - _PRELUDE.count("\n"))

    return re.sub(r"user_function:(\d+)", place, error.decode(errors="replace"))


class Rig:
    def __init__(self, redis, mutation=None):
        """A `mutation` is a module's name, some of its text, and what replaces that."""
        self.redis, self.keys = redis, script.Keys(uuid4().hex.encode())
        self._function, text = library(mutation)
        if not redis.function_list(self._function):
            redis.function_load(text)
        self.now = 1_800_000_000 * SECOND
        self.subscribed = set()
        self.cost = 0  # the engine's commands and the entries that they read, which the machine's load does not change
        self._ids = count(1)
        self.change_history(uptime=3600)

    def change_history(self, uptime):
        """Another process is the server now: promoted if it has been up for long, else restarted."""
        self._id, self._booted = next(self._ids), self.now - uptime * SECOND

    def world(self):
        uptime = (self.now - self._booted) // SECOND
        return {
            "time": divmod(self.now, SECOND),
            "info": f"run_id:{self._id:040x}\r\nuptime_in_seconds:{uptime}\r\nmaster_replid:f{self._id:039x}\r\n",
            "subscribed": dict.fromkeys(self.subscribed, 1),
        }

    def send(self, lease, sequence, *ops):
        keys = self.keys.all
        packed = self.redis.fcall(self._function, len(keys), *keys, pack([lease, sequence, *ops]), pack(self.world()))
        reply, published, jobs, cost, damage = unpack(packed)
        self.cost += cost
        if not isinstance(reply, bytes):
            assert reply.err.startswith((b"STALE", b"LATE", b"REBUILD", b"FORMAT")), located(reply.err)
            reply = Refused(reply.err.decode())
        assert not damage, f"damage: {damage.decode(errors='replace')}"
        published = [(channel, unpack(messages)) for channel, messages in published]
        return Answer(reply if isinstance(reply, Refused) else unpack(reply), published, jobs)

    def save(self):
        with self.redis.pipeline(transaction=False) as pipe:
            for key in self.keys.all:
                pipe.dump(key)
            return pipe.execute()

    def load(self, saved):
        for key, dump in zip(self.keys.all, saved, strict=True):
            self.redis.restore(key, 0, dump, replace=True)

    def contents(self):
        state, index, jobs, backlog, ended = self.keys.all
        found = {item for key in (state, jobs) for item in self.redis.hgetall(key).items()}
        found |= {(entry, key) for key in (index, backlog, ended) for entry in self.redis.zrange(key, 0, -1)}
        return {item for item in found if item[0] not in FIXED}

    def close(self):
        self.redis.delete(*self.keys.all)
