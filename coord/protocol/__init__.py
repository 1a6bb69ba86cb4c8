"""What crosses the wire: the engine's source, its operations and their replies."""
