"""The I/O under a session: three connections and three threads, whatever the load, for both drivers."""
