"""The public objects: what the two clients share, then `sync` and `aio` with the same file names."""
