"""Opening a connection to one address: the socket, TLS and the greeting."""

import inspect
import socket
from contextlib import ExitStack
from typing import Any

import hiredis
from redis.asyncio.connection import RedisSSLContext

from coord.errors import ConfigError, Unsuitable
from coord.transport.fault import Fault, refusal
from coord.transport.wire import Wire

type Address = tuple[str, int]

KEEPALIVE = 30  # seconds, or a gateway might forget a connection that is idle


def is_for_tls(setting: str) -> bool:
    return setting.startswith("ssl_") and setting.removeprefix("ssl_") in inspect.signature(RedisSSLContext).parameters


def _tls_context(settings: dict[str, Any]) -> RedisSSLContext:
    options = {"cert_reqs": "required", "check_hostname": True}
    options |= {name.removeprefix("ssl_"): value for name, value in settings.items() if is_for_tls(name)}
    if isinstance(required := options["cert_reqs"], str):
        options["cert_reqs"] = required.lower().removeprefix("cert_")
        if options["cert_reqs"] not in ("none", "optional", "required"):
            raise ConfigError("ssl_cert_reqs must be none, optional or required")
    return RedisSSLContext(**options)  # type: ignore[arg-type]


def _greeting_refused(reply: object) -> Exception:
    if "unknown command" in str(reply):  # such a reply quotes the arguments, and the password is one
        return Unsuitable("this server lacks a command that coord needs; use Redis 7.0 or later, or Valkey")
    error = refusal(reply)
    return error if isinstance(error, Fault) else Unsuitable(f"Redis refused the connection: {reply}")


class Login:
    """From redis-py's settings for a connection. Timeouts, retries, decoding and the protocol are coord's business."""

    def __init__(self, settings: dict[str, Any], tls: bool) -> None:
        for name, value in settings.items():
            if value and (name == "redis_connect_func" or (name.startswith("ssl_") and not is_for_tls(name))):
                raise ConfigError(f"coord opens its own connections, and cannot honour the setting {name}")
        self.database = int(settings.get("db") or 0)
        self._settings, self._tls = settings, _tls_context(settings) if tls else None

    def _greeting(self) -> list[tuple[Any, ...]]:
        settings, hello = self._settings, ["HELLO", 3]
        provider = settings.get("credential_provider")
        *user, password = provider.get_credentials() if provider else map(settings.get, ("username", "password"))
        if password or any(user):
            hello += "AUTH", (user and user[0]) or "default", password or ""
        if name := settings.get("client_name"):
            hello += "SETNAME", name
        return [tuple(hello), *([("SELECT", db)] if (db := settings.get("db")) else ())]

    def _socket(self, address: Address | str, timeout: float) -> socket.socket:
        with ExitStack() as on_failure:
            if isinstance(address, str):
                sock = on_failure.enter_context(socket.socket(socket.AF_UNIX))
                sock.settimeout(timeout)
                sock.connect(address)
            else:
                sock = on_failure.enter_context(socket.create_connection(address, timeout))
                sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                sock.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
                if hasattr(socket, "TCP_KEEPIDLE"):
                    sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, KEEPALIVE)
                if self._tls:
                    sock = self._tls.get().wrap_socket(sock, server_hostname=address[0])
            on_failure.pop_all()
        return sock

    def connect(self, address: Address | str, timeout: float) -> Wire:
        """`address` may be the path of a Unix socket."""
        try:
            greeting = self._greeting()
            wire = Wire(self._socket(address, timeout), timeout)
        except Exception as error:  # a user's credential provider may raise anything
            raise Fault(f"no connection could be made: {error or type(error).__name__}") from None
        try:
            for reply in wire.pipeline(*greeting):
                if isinstance(reply, hiredis.ReplyError):
                    raise _greeting_refused(reply)
        except BaseException:
            wire.close()
            raise
        return wire
