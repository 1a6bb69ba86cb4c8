"""The small read-only HTTP server of the worker and of the monitor."""

import socket
import sys
import threading
from collections.abc import Callable, Mapping
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any, NamedTuple
from urllib.parse import parse_qsl

from prometheus_client import generate_latest
from prometheus_client.registry import Collector

from coord.errors import ConfigError

_HEADERS = {
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
    "Content-Security-Policy": "default-src 'self'; img-src data:; base-uri 'none'; frame-ancestors 'none'",
}


class Request(NamedTuple):
    query: dict[str, str]
    host: str  # the Host header


class Reply(NamedTuple):
    body: str
    status: int = 200
    kind: str = "text/plain"


type Route = Callable[[Request], Reply]


def exposition(collector: Collector) -> Reply:
    return Reply(generate_latest(collector).decode(), kind="text/plain; version=0.0.4")


class _Handler(BaseHTTPRequestHandler):
    server: Listener
    timeout = 10  # a silent peer does not keep its thread

    def _reply(self) -> Reply:
        path, _, query = self.path.partition("?")
        if path not in self.server.routes:
            return Reply(f"not found; there are {', '.join(self.server.routes)}\n", 404)
        try:
            fields = dict(parse_qsl(query, errors="surrogatepass"))
        except ValueError:
            return Reply("the query is not UTF-8\n", 400)
        return self.server.routes[path](Request(fields, self.headers.get("Host", "")))

    def do_GET(self) -> None:
        reply = self._reply()
        body = reply.body.encode("utf-8", "backslashreplace")
        self.send_response(reply.status)
        own = {"Content-Type": f"{reply.kind}; charset=utf-8", "Content-Length": str(len(body))}
        for name, value in (_HEADERS | own).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_HEAD = do_GET

    def version_string(self) -> str:
        return "coord"

    def log_message(self, format: str, *args: Any) -> None:
        """Scrapes and probes would drown the log."""


class Listener(ThreadingTCPServer):
    """Binds at once, and raises `ConfigError` if it cannot. Port 0 is any free one."""

    allow_reuse_address = daemon_threads = True
    request_queue_size = 64

    def __init__(self, host: str, port: int, routes: Mapping[str, Route]) -> None:
        self.routes = routes
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        if not host.strip():  # to a socket that means every interface, and an unset variable must not
            raise ConfigError("the address to listen on is empty; use 127.0.0.1, or 0.0.0.0 for every interface")
        try:
            super().__init__((host, port), _Handler)
        except (OSError, OverflowError, TypeError) as error:
            raise ConfigError(f"cannot listen on {host} port {port}: {getattr(error, 'strerror', error)}") from None
        self.address, self.port = self.socket.getsockname()[:2]
        self.url = f"http://[{self.address}]:{self.port}" if ":" in host else f"http://{self.address}:{self.port}"

    def start(self) -> Listener:
        threading.Thread(target=self.serve_forever, name="coord-http", daemon=True).start()
        return self

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError):  # a scraper that gave up
            super().handle_error(request, client_address)
