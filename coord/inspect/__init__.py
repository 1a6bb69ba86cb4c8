"""Read-only views, shared by the command line, the console and the metrics."""
