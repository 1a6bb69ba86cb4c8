"""Calling the engine on a wire: as a function, or as a script where the server refuses functions."""

from collections.abc import Sequence
from typing import Any

import hiredis

from coord.protocol import script
from coord.protocol.script import Keys
from coord.session.steps import Transfer
from coord.transport.fault import Fault, refusal
from coord.transport.wire import Wire, pack_command

type Wait = tuple[int, int] | None  # how many replicas should confirm a call, and within how many milliseconds

FCALL, EVALSHA = "FCALL", "EVALSHA"
REFUSALS = ("NOPERM", "ERR unknown command", "ERR command")
MOST_LIBRARIES = 8  # of other releases; one that is removed while in use is loaded again


class Engine:
    def __init__(self, keys: Keys) -> None:
        self._keys = keys
        self.use(FCALL)

    def use(self, way: str) -> None:
        if way == FCALL:
            names = script.library().name, script.library().growing
        else:
            names = script.engine(growing=False).sha, script.engine(growing=True).sha
        self.way, self._heads = way, [(way.encode(), name, b"5", *self._keys.all) for name in names]

    def send(
        self, wire: Wire, payload: bytes, grows: bool, wait: Wait, transfers: Sequence[Transfer] = (), *more: bytes
    ) -> int:
        """Sends the commands of one call, and returns how many replies they have."""
        data = pack_command((*self._heads[grows], payload, *more))
        for transfer in transfers:
            data += pack_command(transfer.command(self._keys.jobs))
        if wait is None:
            wire.send(data)
            return 1 + len(transfers)
        wire.send(data + pack_command((b"WAIT", *wait)))  # it covers only its own connection's writes
        return 2 + len(transfers)

    def outcome(self, replies: list[Any], wait: Wait, transfers: Sequence[Transfer] = ()) -> tuple[Any, bool]:
        """The engine's packed reply or its error, and whether the replicas confirmed it."""
        for position, transfer in enumerate(transfers, 1):
            transfer.answer = replies[position]
        return replies[0], wait is None or (type(replies[-1]) is int and replies[-1] >= wait[0])

    def run(
        self, wire: Wire, payload: bytes, grows: bool = False, wait: Wait = None, transfers: Sequence[Transfer] = ()
    ) -> tuple[bytes, bool]:
        """A whole call. On a full server, the operations that `grow` are told so."""
        more: tuple[bytes, ...] = ()
        for _ in range(8):
            count = self.send(wire, payload, grows, wait, transfers, *more)
            reply, confirmed = self.outcome(wire.receive(count), wait, transfers)
            if isinstance(reply, bytes):
                return reply, confirmed
            error = str(reply)
            if error.startswith("ERR Function not found"):
                self._load_library(wire)
            elif error.startswith("NOSCRIPT"):
                wire.command(b"SCRIPT", b"LOAD", script.engine(growing=grows).source)
            elif error.startswith("OOM") and grows:
                grows, more = False, (b"full",)
            elif error.startswith(REFUSALS):  # whatever `way` says now, as another thread may have changed it
                self.use(EVALSHA)
            else:
                break
        raise refusal(reply)

    def _load_library(self, wire: Wire) -> None:
        listed, loaded = wire.pipeline(
            ("FUNCTION", "LIST", "LIBRARYNAME", script.LIBRARY_PREFIX + "*"),
            ("FUNCTION", "LOAD", "REPLACE", script.library().source),
        )
        if isinstance(loaded, hiredis.ReplyError):
            if isinstance(error := refusal(loaded), Fault) and not str(loaded).startswith("OOM"):
                raise error
            self.use(EVALSHA)
        elif isinstance(listed, list) and len(listed) >= MOST_LIBRARIES:
            names = {library[b"library_name"] for library in listed} - {loaded}
            wire.pipeline(*[("FUNCTION", "DELETE", name) for name in names])
