"""Calling the engine on a wire, and making sure that a server can run it."""

import re
from typing import Any

from coord.errors import Unsuitable
from coord.protocol import script
from coord.protocol.script import Keys
from coord.session.batches import Batch
from coord.transport.fault import Fault, refusal
from coord.transport.wire import Wire, pack_command

UNCONFIRMED = "no replica confirmed the write"


def _argument(value: bytes) -> bytes:
    return pack_command((value,))[4:]


class Engine:
    def __init__(self, keys: Keys, timeout: float) -> None:
        self._scripts = {full: script.engine(when_full=full) for full in (False, True)}
        self._heads = {full: (b"EVALSHA", self._scripts[full].sha, b"5", *keys.all) for full in (False, True)}
        # All but the last argument, which is all that changes, packed once.
        self._packed = {full: pack_command((*head, b""))[: -len(_argument(b""))] for full, head in self._heads.items()}
        self.wait = (b"WAIT", 1, max(round(timeout * 750), 1))

    def command(self, flight: Batch) -> bytes:
        """WAIT covers only its own connection's writes, so it follows the call."""
        data = self._packed[not flight.grows] + _argument(flight.payload)
        return data + pack_command(self.wait) if flight.confirm else data

    def run(self, wire: Wire, payload: bytes, grows: bool = False, confirm: bool = False) -> bytes:
        """Returns the packed reply. On a full server it runs all but the operations that `grow`."""
        arguments: tuple[bytes, ...] = (payload,)
        for _ in range(4):
            wire.send(pack_command((*self._heads[not grows], *arguments)))
            reply = wire.receive(1)[0]
            if isinstance(reply, bytes):
                if confirm:
                    self.confirm(wire)
                return reply
            if str(reply).startswith("NOSCRIPT"):
                wire.command(b"SCRIPT", b"LOAD", self._scripts[not grows].source)
            elif str(reply).startswith("OOM") and grows:
                grows, arguments = False, (payload, b"full")
            else:
                break
        raise refusal(reply)

    def confirm(self, wire: Wire) -> None:
        if wire.command(*self.wait) < 1:
            raise Fault(UNCONFIRMED)


def info(wire: Wire, section: bytes) -> dict[str, str]:
    return dict(re.findall(r"^(\w+):(.*?)\r?$", wire.command(b"INFO", section).decode(errors="replace"), re.MULTILINE))


def check_server(wire: Wire, as_cluster: bool) -> None:
    server = info(wire, b"server")
    version = server.get("redis_version", "0")
    if int(version.partition(".")[0]) < 7:
        raise Unsuitable(f"this server is Redis {version}; upgrade it to Redis 7.0 or later, or to Valkey")
    mode = server.get("redis_mode") or server.get("server_mode")
    if mode == "sentinel":
        raise Unsuitable("this server is a sentinel; use a URL like redis+sentinel://host:port/master")
    if mode == "cluster" and not as_cluster:
        raise Unsuitable("this server is a node of a cluster; use a URL like redis+cluster://host:port")
    memory: dict[str, Any] = info(wire, b"memory")
    policy = memory.get("maxmemory_policy", "")
    if policy.startswith("allkeys") and memory.get("maxmemory", "0") != "0":
        raise Unsuitable(
            f"maxmemory-policy is {policy}, under which Redis may drop held locks and waiting jobs; "
            "set it to noeviction, or to a volatile-* policy"
        )
