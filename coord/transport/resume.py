"""The mark by which an operator says that no client from before a server's restart is alive.

It is a script, because the cache of scripts serves every namespace and takes no key. It names the server's
history, so it says nothing of a later restart or promotion.
"""

from coord.protocol import script
from coord.transport.wire import Wire


def mark(history: str) -> script.Script:
    return script.named(f"return 'coord may resume in {history}'".encode())


def is_marked(wire: Wire, history: str) -> bool:
    return bool(wire.command("SCRIPT", "EXISTS", mark(history).sha)[0])
