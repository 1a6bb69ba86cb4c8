"""What users ask for, with no I/O. Whatever waits is a flow: a generator that a driver runs."""
