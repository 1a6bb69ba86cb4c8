"""A client's state, with no I/O: its lease, its tickets and its queue of operations."""
