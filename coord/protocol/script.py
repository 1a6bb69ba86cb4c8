"""The engine as Redis takes it, and the names of a namespace's keys and channels."""

import re
from functools import cache
from hashlib import sha1
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from coord.protocol import bundler

LIBRARY_PREFIX = "coord_"


class Script(NamedTuple):
    source: bytes
    sha: bytes


class Library(NamedTuple):
    """Its function `name` runs at `maxmemory` too, and `growing` does not."""

    source: bytes
    name: bytes
    growing: bytes


def named(source: bytes) -> Script:
    return Script(source, sha1(source, usedforsecurity=False).hexdigest().encode())


def lua_folder() -> Path:
    package = Path(__file__).parents[1]
    return package / "lua" if (package / "lua").is_dir() else package.parent / "lua"


@cache
def sources() -> frozendict[str, str]:
    folder = lua_folder()
    paths = sorted(folder.rglob("*.lua"))
    return frozendict({".".join(path.relative_to(folder).with_suffix("").parts): path.read_text() for path in paths})


@cache
def library() -> Library:
    """It is named by its hash, so that two releases can run side by side."""
    text = bundler.bundle(sources())
    name = LIBRARY_PREFIX + named(text.encode()).sha[:12].decode()
    source = (
        f"#!lua name={name}\n{text}"
        f"redis.register_function{{ function_name = '{name}', callback = run, flags = {{ 'allow-oom' }} }}\n"
        f"redis.register_function('{name}_growing', run)"
    )
    return Library(source.encode(), name.encode(), f"{name}_growing".encode())


@cache
def engine(*, growing: bool) -> Script:
    """For a server that refuses functions."""
    flags = "" if growing else "allow-oom"
    return named(f"#!lua flags={flags}\n{bundler.bundle(sources())}return run(KEYS, ARGV)".encode())


def with_locations(error: str) -> str:
    """Puts files and lines in place of the lines of the library or the script, whose first is not the bundle's."""
    return re.sub(r"@?user_(?:function|script):(\d+)", lambda at: bundler.locate(sources(), int(at[1]) - 1), error)


class Keys:
    def __init__(self, namespace: bytes) -> None:
        prefix = f"coord:{{{quote(namespace, safe=':')}}}:".encode()
        self.all = tuple(prefix + name for name in (b"state", b"index", b"jobs", b"backlog", b"ended"))
        self.state, _, self.jobs, _, _ = self.all
        self.everyone = self.state + b":bell"

    def inbox(self, lease: bytes) -> bytes:
        """The channel for a client's grants and results, which whoever waits reads."""
        return self.state + b":" + lease

    def present(self, database: int) -> bytes:
        """Nothing is sent on it. Its listeners show that a namespace whose keys are gone still has clients."""
        return b"%b:present:%d" % (self.state, database)

    def alarms(self, lease: bytes) -> bytes:
        """The channel on which a client's heartbeat is asked to call. All are asked on `everyone`."""
        return self.everyone + b":" + lease
