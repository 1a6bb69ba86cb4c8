"""Making sure, on connecting, that the server and the user allow all that coord will need."""

import os
from typing import NamedTuple

import hiredis

from coord.errors import Unsuitable
from coord.protocol import script
from coord.protocol.script import Keys
from coord.transport.facts import Facts
from coord.transport.fault import Fault, refusal
from coord.transport.wire import Wire

# Each command that the engine runs on keys, with arguments of the right number.
_ON_KEYS = (
    "hdel x,hexists x,hget x,hmget x,hset x x,hstrlen x,zadd 0 x,zlexcount - +,zrangebylex - +,zrem x,"
    "zrevrangebylex + -,zscore x"
)
# ARGV: those commands, a channel, and the keys. It changes nothing, and returns the commands that are refused.
_PROBE = script.named(b"""#!lua flags=no-writes
local refused = {}
local function allowed(name, ...)
  local known, yes = pcall(redis.acl_check_cmd, name, ...)
  return known and yes or not redis.acl_check_cmd
end
for name, rest in ARGV[1]:gmatch('(%l+)([^,]*)') do
  local words, ok = {}, true
  for word in rest:gmatch('%S+') do words[#words + 1] = word end
  for i = 3, #ARGV do ok = ok and allowed(name, ARGV[i], unpack(words)) end
  if not ok then refused[#refused + 1] = name end
end
if not allowed('spublish', ARGV[2], '') then refused[#refused + 1] = 'spublish' end
if not pcall(redis.call, 'TIME') then refused[#refused + 1] = 'time' end
if not pcall(redis.call, 'PUBSUB', 'SHARDNUMSUB') then refused[#refused + 1] = 'pubsub|shardnumsub' end
if not pcall(redis.call, 'INFO', 'replication') then refused[#refused + 1] = 'info' end
return refused""")


class Abilities(NamedTuple):
    """What coord can do without, given `COORD_TRUST_FAILOVER`."""

    info_in_scripts: bool = True
    wait: bool = True


def check_server(facts: Facts, as_cluster: bool) -> None:
    version = facts.get("redis_version", "0")
    if int(version.partition(".")[0]) < 7:
        raise Unsuitable(f"this server is Redis {version}; upgrade it to Redis 7.0 or later, or to Valkey")
    mode = facts.get("redis_mode") or facts.get("server_mode")
    if mode == "sentinel":
        raise Unsuitable("this server is a sentinel; use a URL like redis+sentinel://host:port/master")
    if mode == "cluster" and not as_cluster:
        raise Unsuitable("this server is a node of a cluster; use a URL like redis+cluster://host:port")
    policy = facts.get("maxmemory_policy", "")
    if policy.startswith("allkeys") and facts.get("maxmemory", "0") != "0":
        raise Unsuitable(
            f"maxmemory-policy is {policy}, under which Redis may drop held locks and waiting jobs; "
            "set it to noeviction, or to a volatile-* policy"
        )


def check_commands(wire: Wire, keys: Keys) -> Abilities:
    """Subscribing is not tried here, because opening a lease does it."""
    *replies, waited = wire.pipeline(
        ("SCRIPT", "LOAD", _PROBE.source),
        ("SCRIPT", "EXISTS", _PROBE.sha),
        ("EVALSHA", _PROBE.sha, 0, _ON_KEYS, keys.inbox(b"x"), *keys.all),
        ("WAIT", 0, 1),
    )
    for reply in replies:
        if isinstance(reply, hiredis.ReplyError):
            raise refusal(reply)
    if isinstance(waited, hiredis.ReplyError) and isinstance(error := refusal(waited), Fault):
        raise error
    refused = [name.decode() for name in replies[-1]]
    if missing := [name for name in refused if name != "info"]:
        prefix = keys.all[0].rpartition(b":")[0].decode()
        raise Unsuitable(f"the server or the user does not allow {', '.join(missing)} on {prefix}:*, which coord needs")
    abilities = Abilities("info" not in refused, isinstance(waited, int))
    if not all(abilities) and os.environ.get("COORD_TRUST_FAILOVER") != "1":
        lacking = " or ".join(name for name, has in zip(("INFO in scripts", "WAIT"), abilities, strict=True) if not has)
        raise Unsuitable(
            f"the server or the user does not allow {lacking}, which coord needs to be safe through a failover; "
            "allow it, or set COORD_TRUST_FAILOVER=1 for a weaker promise"
        )
    return abilities
