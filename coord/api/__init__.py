"""The public objects: what the two clients share, then `sync` and `aio` with the same file names."""

import sys

if sys.platform == "win32":
    raise ImportError("coord runs on Linux and macOS; on Windows, use WSL or a container")
