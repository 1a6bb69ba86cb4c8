"""What operators see of a namespace, shared by the command line, the console and the metrics."""
