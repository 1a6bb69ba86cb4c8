"""What `coord monitor` serves: the console, and beside it the metrics and a probe, which need no password."""

import socket

import uvicorn
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Mount, Route

from coord.api.sync.client import Client
from coord.console.app import HEADERS, Console
from coord.errors import ConfigError
from coord.inspect.fleet import Fleet
from coord.worker.listener import exposition


def listen(host: str, port: int) -> socket.socket:
    if not host.strip():  # to a socket that means every interface, and an unset variable must not
        raise ConfigError("the address to listen on is empty; use 127.0.0.1, or 0.0.0.0 for every interface")
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, TypeError) as error:
        why = str(getattr(error, "strerror", error)).partition(" (while attempting")[0]  # which repeats the address
        raise ConfigError(f"cannot listen on {host} port {port}: {why}") from None


def serve(client: Client, console: Console, listener: socket.socket) -> None:
    """Until SIGINT or SIGTERM, which is then raised again."""
    fleet = Fleet(client)

    def metrics(_: Request) -> Response:
        reply = exposition(fleet)
        return Response(reply.body, headers=HEADERS, media_type=reply.kind)

    routes = [Route("/metrics", metrics), Route("/healthz", PlainTextResponse("alive\n")), Mount("", console)]
    config = uvicorn.Config(
        Starlette(routes=routes),
        log_config=None,
        log_level="warning",
        access_log=False,
        server_header=False,
        timeout_graceful_shutdown=5,
    )
    uvicorn.Server(config).run([listener])
