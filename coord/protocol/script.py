"""The engine's source, and the names of a namespace's keys and channels."""

from functools import cache
from hashlib import sha1
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from coord.protocol.linker import link

# The cache of scripts does not survive a restart, so this marks a server that coord has just created.
FRESH_MARK = b"return 'created by coord'"


class Script(NamedTuple):
    source: bytes
    sha: bytes


def named(source: bytes) -> Script:
    return Script(source, sha1(source, usedforsecurity=False).hexdigest().encode())


def lua_folder() -> Path:
    package = Path(__file__).parents[1]
    return package / "lua" if (package / "lua").is_dir() else package.parent / "lua"


@cache
def linked(folder: Path) -> str:
    libraries, operations = (
        {path.stem: path.read_text("utf-8") for path in sorted((folder / part).glob("*.lua"))}
        for part in ("lib", "ops")
    )
    return link((folder / "engine.lua").read_text("utf-8"), libraries, operations)


@cache
def engine(*, when_full: bool) -> Script:
    """Only the variant for `when_full` runs at `maxmemory`."""
    return named(f"#!lua flags={'allow-oom' if when_full else ''}\n{linked(lua_folder())}".encode())


class Keys:
    def __init__(self, namespace: bytes) -> None:
        prefix = f"coord:{{{quote(namespace, safe=':')}}}:".encode()
        self.all = tuple(prefix + name for name in (b"state", b"index", b"jobs", b"backlog", b"ended"))
        self.everyone = self.all[0] + b":bell"

    def inbox(self, lease: bytes) -> bytes:
        return self.all[0] + b":" + lease

    def bell(self, lease: bytes) -> bytes:
        return self.everyone + b":" + lease
