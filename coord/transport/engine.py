"""Calling the engine on a wire."""

from typing import Any

from coord.protocol import script
from coord.protocol.script import Keys
from coord.transport.fault import refusal
from coord.transport.wire import Wire, pack_command

type Wait = tuple[int, int] | None  # how many replicas should confirm a call, and within how many milliseconds


class Engine:
    def __init__(self, keys: Keys) -> None:
        self._scripts = {full: script.engine(when_full=full) for full in (False, True)}
        self._heads = {full: (b"EVALSHA", self._scripts[full].sha, b"5", *keys.all) for full in (False, True)}

    def send(self, wire: Wire, payload: bytes, grows: bool, wait: Wait, *more: bytes) -> int:
        """Sends the commands of one call, and returns how many replies they have."""
        data = pack_command((*self._heads[not grows], payload, *more))
        if wait is None:
            wire.send(data)
            return 1
        wire.send(data + pack_command((b"WAIT", *wait)))  # it covers only its own connection's writes
        return 2

    def outcome(self, replies: list[Any], wait: Wait) -> tuple[Any, bool]:
        """The engine's packed reply or its error, and whether the replicas confirmed it."""
        return replies[0], wait is None or (type(replies[1]) is int and replies[1] >= wait[0])

    def run(self, wire: Wire, payload: bytes, grows: bool = False, wait: Wait = None) -> tuple[bytes, bool]:
        """A whole call. On a full server it runs all but the operations that `grow`."""
        more: tuple[bytes, ...] = ()
        for _ in range(4):
            reply, confirmed = self.outcome(wire.receive(self.send(wire, payload, grows, wait, *more)), wait)
            if isinstance(reply, bytes):
                return reply, confirmed
            if str(reply).startswith("NOSCRIPT"):
                wire.command(b"SCRIPT", b"LOAD", self._scripts[not grows].source)
            elif str(reply).startswith("OOM") and grows:
                grows, more = False, (b"full",)
            else:
                break
        raise refusal(reply)
