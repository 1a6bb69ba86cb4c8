"""The engine on a test stand: the test sets the time, and can make any of its Redis commands fail."""

from functools import cache
from hashlib import sha256
from uuid import uuid4

import msgpack

from coord import resources
from coord.protocol import ops, queries, script, verdicts
from coord.protocol.bundler import bundle
from coord.protocol.replies import Delivery, unpack
from coord.resources import Need, lock_need

SECOND = 1_000_000
TERM, KEEP = 15 * SECOND, 3600 * SECOND
UPKEEP, NO_LEASE = 0, -1
TASKS = b"\xfet\xfe"

_PRELUDE = """
local function server() return redis end
local world, sent
local function call(command, ...)
  sent[#sent + 1] = command
  if #sent == world.failing or command == world.failing then error('ERR injected', 0) end
  if command == 'TIME' then return world.time end
  if command == 'INFO' then return world.info end
  if command == 'PUBSUB' then return { '', 1 } end
  return server().call(command, ...)
end
local redis = {
  call = call,
  pcall = function(...) return server().pcall(...) end,
  sha1hex = function(text) return server().sha1hex(text) end,
  error_reply = function(text) return server().error_reply(text) end,
}
"""
_ENTRY = """
server().register_function('NAME', function(keys, arguments)
  world, sent = cmsgpack.unpack(table.remove(arguments)), {}
  return cmsgpack.pack({ run(keys, arguments), sent })
end)
"""


class Refused(Exception):
    pass


def pack(value):
    return msgpack.packb(value, use_bin_type=False)


@cache
def _library():
    text = _PRELUDE + bundle(script.sources())
    name = f"stand_{sha256(text.encode()).hexdigest()[:16]}"
    return name, f"#!lua name={name}\n{text}{_ENTRY.replace('NAME', name)}"


def lock(name):
    return resources.pack([lock_need(name, shared=False)])


POOL = resources.pack([Need(1, 1, b"spool", 1)])
RATE = resources.pack([Need(2, 5, b"rapi", 1, 600.0 * SECOND)])


def order(name, spec=b"", tenant=b"", queue=b"q", body=b"[]", **options):
    return ops.Order(b"j" + name, queue, b"t", tenant, spec, body, 100, options or False)


class Stand:
    def __init__(self, redis):
        self.redis, self.keys = redis, script.Keys(uuid4().hex.encode())
        self._function, text = _library()
        redis.function_load(text, replace=True)
        self.now, self.history, self.sent = 1_800_000_000 * SECOND, 1, []
        self.leases, self._sequences = {}, {}

    def send(self, lease, sequence, *batch, failing=False):
        """`failing` is a command's number in the call, or its name. `sent` has the names afterwards."""
        info = f"run_id:{1:040x} uptime_in_seconds:99999 master_replid:{self.history:040x}"
        world = {"time": divmod(self.now, SECOND), "info": info, "failing": failing}
        packed = self.redis.fcall(self._function, 5, *self.keys.all, pack([lease, sequence, *batch]), pack(world))
        reply, self.sent = unpack(packed)
        if not isinstance(reply, bytes):
            raise Refused(reply.err.decode(errors="replace"))
        return unpack(reply)[-1]

    def call(self, who, *batch, failing=False):
        self.now += 1000
        lease = self.leases[who]
        self._sequences[lease] = self._sequences.get(lease, 0) + 1
        return self.send(lease, self._sequences[lease], *batch, failing=failing)

    def beat(self, who, failing=False):
        return self.send(self.leases[who], UPKEEP, ops.beat(0), failing=failing)

    def join(self, who, *restoring):
        """Opens a new lease and checks in, leading any rebuild that is in the way."""
        generation = int(self.leases.get(who, b"/0").partition(b"/")[2], 16) + 1
        lease = self.leases[who] = b"%b.0/%06x" % (who.encode(), generation)
        for _ in range(1000):
            try:
                self.send(lease, NO_LEASE, ops.open_lease(TERM, "host", 1, TERM, False, False, False))
                return self.send(lease, UPKEEP, *restoring, ops.ready())
            except Refused as refused:
                self.now += SECOND // 3
                last = refused
        raise last

    def problems(self):
        step = None
        while step is None or step.cursor is not False:
            step = self.send(b"", NO_LEASE, queries.check(step.cursor if step else b"", 10**6))
        return step.problems

    def repairs(self):
        return self.send(b"", NO_LEASE, queries.last_repair())

    def contents(self):
        """Each key's fields and values, or its entries, but for the record of checks."""
        state, index, jobs, backlog, ended = self.keys.all
        found = {key: self.redis.hgetall(key) for key in (state, jobs)}
        found[state].pop(b"Repair", None)
        return found | {key: dict.fromkeys(self.redis.zrange(key, 0, -1)) for key in (index, backlog, ended)}

    def save(self):
        return [self.redis.dump(key) for key in self.keys.all], self.now, dict(self.leases), dict(self._sequences)

    def load(self, saved):
        dumps, self.now, leases, sequences = saved
        self.leases, self._sequences = dict(leases), dict(sequences)
        for key, dump in zip(self.keys.all, dumps, strict=True):
            self.redis.restore(key, 0, dump, replace=True)


class Scene(Stand):
    """A namespace with some of everything. `holder` has the lock `k`, for which `waiter` waits."""

    HIRE = ops.register(b"server", 20, 1, b"", TASKS)
    WAITING = b"second third gated pooled acme1 acme2 bolt1 later expiring long".split()

    def __init__(self, redis):
        super().__init__(redis)
        for who in ("holder", "waiter"):
            self.join(who)
        self.join("worker", self.HIRE)
        self.token = self.call("holder", ops.acquire(b"tk", lock("k")))
        self.permit = self.call("holder", ops.acquire(b"tpool", POOL))
        self.call("holder", ops.acquire(b"trate", RATE))
        self.call("holder", ops.acquire(b"tdetached", lock("d")), ops.detach(b"tdetached", KEEP))
        self.call("holder", ops.set_limit(b"sother", 3), ops.set_queue(b"q", {"maximum": 50}), ops.open_stage(b"u1"))
        self.call("holder", ops.declare_schedule(b"t", "* * * * *", "UTC", b"q", self.now + KEEP, False))
        self.asked = -self.call("waiter", ops.acquire(b"tw", lock("k")))
        started = [order(b"first", lock("order")), order(b"parent", lock("tree")), order(b"done"), order(b"failed")]
        self.enqueue(*started, order(b"gated", POOL), order(b"pooled", POOL))
        self.runs = {run.id[1:]: run for run in self.claim()}
        children = pack([order(b"")._replace(rank=False, tenant=False)] * 2)
        self.plan = {"size": 2, "last": children, "join": order(b""), "keep": KEEP, "keep_failed": KEEP}
        self.report(self.runs.pop(b"parent"), verdicts.continued(self.plan))
        self.report(self.runs.pop(b"done"), verdicts.done(b"r" * 600, KEEP))
        self.report(self.runs.pop(b"failed"), verdicts.failed(pack(["no", ""]), KEEP))
        self.enqueue(order(b"second", lock("order")), order(b"third", lock("order")), order(b"long", body=b"b" * 600))
        self.enqueue(*[order(name, tenant=name[:4]) for name in (b"acme1", b"acme2", b"bolt1")])
        self.enqueue(order(b"later", delay=100 * SECOND), order(b"expiring", expires=KEEP))
        self.call("waiter", ops.watch(b"jsecond"))

    def enqueue(self, *orders):
        assert self.call("holder", ops.enqueue(orders)) == [True] * len(orders)

    def claim(self, running=0):
        return [Delivery(*row) for row in self.call("worker", ops.claim(running))[1]]

    def report(self, run, verdict):
        self.call("worker", ops.report([(run.id, run.token, *verdict)]))

    def check_in(self):
        """As the three clients would, and then they wait out any pause."""
        holds = ops.restore(b"tk", lock("k"), self.token, 0), ops.restore(b"tpool", POOL, self.permit, 0)
        self.join("holder", *holds)
        self.join("waiter", ops.acquire(b"tw", lock("k"), asked=self.asked))
        self.join("worker", self.HIRE, *[ops.adopt(run, b"server", False) for run in self.runs.values()])
        for _ in range(2):
            self.wait(TERM * 2 // 3)

    def wait(self, duration):
        self.now += duration
        for who in self.leases:
            self.beat(who)

    def drain(self):
        """Runs all jobs that can be run. Returns their names in the order of their starts."""
        self.call("holder", ops.release(b"tpool"))
        runs, started = list(self.runs.values()), []
        while runs := runs or self.claim() or self._claim_later():
            for run in runs:
                self.report(run, verdicts.done(b"", KEEP))
            started, runs = started + [run.id[1:] for run in runs], []
        return started

    def _claim_later(self):
        self.call("holder", ops.hasten())
        return self.claim()
