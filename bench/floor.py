"""The round trips that no library can avoid."""

import socket
from dataclasses import dataclass
from urllib.parse import urlsplit

from bench.proxy import DELAY
from bench.trial import Meter, Run, Sample, repeat, require


@dataclass(frozen=True)
class RoundTrip:
    """A PING on a bare socket."""

    def __call__(self, run: Run) -> Sample:
        def ping() -> None:
            line.sendall(b"PING\r\n")
            require(line.recv(16) == b"+PONG\r\n", "Redis did not answer PING")

        with socket.create_connection(("127.0.0.1", urlsplit(run.place.url).port)) as line:
            ping()
            meter = Meter(run.place)
            sample = meter.sample(repeat(ping, 0.4 * run.scale), writes=0)
        require(not run.place.proxy or sample["rate"] < 1 / DELAY, "the proxy added no delay")
        return sample
