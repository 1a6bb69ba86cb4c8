"""Where Redis is: from a URL or a redis-py client to a connection to the present primary."""

import inspect
import os
from typing import Any
from urllib.parse import unquote, urlsplit

import redis
from redis.backoff import NoBackoff
from redis.connection import AbstractConnection, parse_url
from redis.crc import key_slot
from redis.retry import Retry

from coord.errors import ConfigError

Address = tuple[str, int]

NO_URL = (
    "no Redis URL: set COORD_URL, or pass one, as in --url or coord.Client('redis://localhost:6379/0'). "
    "`coord dev` starts a local server and prints its URL"
)
SCHEMES = ("redis", "rediss", "unix", "redis+sentinel", "rediss+sentinel", "redis+cluster", "rediss+cluster")
_SETTINGS = {"db", "username", "password", "credential_provider", "client_name", "host", "port", "path"}
_OTHER_OPTIONS = {"connection_class", "timeout", "sentinel_username", "sentinel_password"}
_TLS_SETTINGS = {name for name in inspect.signature(redis.SSLConnection.__init__).parameters if name.startswith("ssl_")}


def _usable(settings: dict[str, Any], tls: bool) -> dict[str, Any]:
    """Timeouts, retries, decoding and the protocol are coord's own business."""
    return {k: v for k, v in settings.items() if v is not None and (k in _SETTINGS or (tls and k in _TLS_SETTINGS))}


def _unconnected(settings: dict[str, Any], tls: bool, timeout: float) -> AbstractConnection:
    kind: Any = redis.SSLConnection if tls else redis.Connection
    if "path" in settings:
        kind = redis.UnixDomainSocketConnection
    timeouts = {"socket_timeout": timeout, "socket_connect_timeout": timeout}
    connection: AbstractConnection = kind(**settings, **timeouts, retry=Retry(NoBackoff(), 0), protocol=3)
    return connection


class Endpoint:
    """One server, or the `seeds` that know where the primary is: sentinels if there is a `service`."""

    def __init__(
        self,
        settings: dict[str, Any],
        tls: bool,
        seeds: list[Address] | None = None,
        service: str | None = None,
        sentinel_settings: dict[str, Any] | None = None,
    ) -> None:
        self._settings, self._tls, self._seeds, self._service = _usable(settings, tls), tls, seeds or [], service
        self._sentinel_tls = bool(sentinel_settings and sentinel_settings.get("ssl"))
        self._sentinel_settings = _usable(sentinel_settings or {}, self._sentinel_tls)
        self.is_cluster = bool(seeds) and not service
        addresses = seeds or [(settings.get("host", "localhost"), settings.get("port", 6379))]
        where = settings.get("path") or ",".join(f"{host}:{port}" for host, port in addresses)
        self._name = "/".join(str(part) for part in (where, service, settings.get("db")) if part)

    def __str__(self) -> str:
        return self._name

    def locate(self, key: bytes, timeout: float) -> Address | None:
        """Asks the next seed each time, because one that is cut off gives an old answer."""
        if not self._seeds:
            return None
        error: Exception = redis.ConnectionError()
        for _ in range(len(self._seeds)):
            self._seeds.append(seed := self._seeds.pop(0))
            try:
                return self._ask(seed, key, timeout)
            except redis.RedisError as failure:
                error = failure
        raise error

    def _ask(self, seed: Address, key: bytes, timeout: float) -> Address:
        settings, tls = (self._sentinel_settings, self._sentinel_tls) if self._service else (self._settings, self._tls)
        connection: Any = _unconnected({**settings, "host": seed[0], "port": seed[1]}, tls, timeout)
        try:
            if self._service:
                connection.send_command("SENTINEL", "GET-MASTER-ADDR-BY-NAME", self._service)
                if not (found := connection.read_response()):
                    raise redis.ResponseError(f"the sentinel at {seed[0]}:{seed[1]} has no master {self._service!r}")
                return found[0].decode(), int(found[1])
            connection.send_command("CLUSTER", "SLOTS")
            for first, last, *nodes in connection.read_response():
                if first <= key_slot(key) <= last:
                    shard = [((node[0] or b"").decode() or seed[0], node[1]) for node in nodes]
                    self._seeds += [node for node in shard if node not in self._seeds]
                    return shard[0]
            raise redis.ConnectionError("no node of the cluster serves the namespace's slot")
        finally:
            connection.disconnect()

    def connect(self, address: Address | None, timeout: float) -> AbstractConnection:
        where = {"host": address[0], "port": address[1]} if address else {}
        connection = _unconnected(self._settings | where, self._tls, timeout)
        connection.connect()  # type: ignore[no-untyped-call]
        return connection


def _check_options(settings: dict[str, Any], tls: bool) -> None:
    """redis-py's other options are let through and ignored, so that one URL can serve both."""
    known = {*inspect.signature(redis.Redis).parameters, *_SETTINGS, *_TLS_SETTINGS, *_OTHER_OPTIONS}
    for name in settings:
        if name not in known:
            raise ConfigError(f"the Redis URL has an unknown option, {name[:40]!r}")
        if not tls and (name in _TLS_SETTINGS or (name == "ssl" and settings[name].lower() not in ("false", "0"))):
            raise ConfigError(f"the Redis URL has the option {name}, but only a rediss:// URL uses TLS")


def _from_url(url: str) -> Endpoint:
    # No message repeats the URL, or any part of it that a mistyped password could have become.
    scheme, separator, _ = url.partition("://")
    if not separator or scheme.lower() not in SCHEMES:
        raise ConfigError(f"the Redis URL must start with one of {', '.join(name + '://' for name in SCHEMES)}")
    base, _, kind = scheme.lower().partition("+")
    try:
        parts = urlsplit(url)
        if parts.fragment or (base != "unix" and "@" in parts.path + parts.query.partition("=")[0]):
            raise ValueError
        login, at, hosts = parts.netloc.rpartition("@")
        service, _, db = parts.path.strip("/").partition("/") if kind == "sentinel" else ("", "", parts.path.strip("/"))
        if base != "unix" and not (db or "0").isdecimal():
            raise ValueError
        path = parts.path if base == "unix" else "/" + db
        each = [parse_url(f"{base}://{login}{at}{host}{path}?{parts.query}") for host in hosts.split(",")]  # type: ignore[no-untyped-call]
        if (len(each) > 1 and not kind) or (base == "unix" and not path):
            raise ValueError
    except ValueError:
        raise ConfigError(
            "the Redis URL is malformed: expected redis://[user:password@]host[:port][/db], "
            "with special characters in the password percent-encoded"
        ) from None
    settings, tls = each[0], base == "rediss"
    _check_options(settings, tls)
    if not kind:
        return Endpoint(settings, tls)
    seeds = [(one.get("host", "localhost"), one.get("port", 26379 if kind == "sentinel" else 6379)) for one in each]
    if kind == "cluster":
        if settings.get("db"):
            raise ConfigError("a cluster has only database 0")
        return Endpoint(settings, tls, seeds)
    if not service:
        raise ConfigError("a Sentinel URL names its master: redis+sentinel://host:port,host:port/master/db")
    sentinel = {name: value for name, value in settings.items() if name.startswith("ssl_")}
    sentinel |= {
        "ssl": tls,
        "username": settings.get("sentinel_username"),
        "password": settings.get("sentinel_password"),
    }
    return Endpoint(settings, tls, seeds, unquote(service), sentinel)


def _is_tls(connection_class: object) -> bool:
    return any(kind.__name__ == "SSLConnection" for kind in getattr(connection_class, "__mro__", ()))


def _from_client(client: Any) -> Endpoint:
    if hasattr(client, "nodes_manager"):
        settings = client.get_connection_kwargs()
        seeds = [(node.host, int(node.port)) for node in client.nodes_manager.startup_nodes.values()]
        return Endpoint(settings, bool(settings.get("ssl")) or _is_tls(settings.get("connection_class")), seeds)
    pool = getattr(client, "connection_pool", None)
    if pool is None:
        raise TypeError(f"expected a Redis URL or a redis-py client, not {type(client).__name__}")
    tls = _is_tls(pool.connection_class)
    if not (manager := getattr(pool, "sentinel_manager", None)):
        return Endpoint(pool.connection_kwargs, tls)
    sentinels = [sentinel.connection_pool.connection_kwargs for sentinel in manager.sentinels]
    seeds = [(sentinel["host"], int(sentinel["port"])) for sentinel in sentinels]
    return Endpoint(pool.connection_kwargs, tls, seeds, pool.service_name, manager.sentinel_kwargs)


def resolve(source: object) -> Endpoint:
    if isinstance(source, Endpoint):
        return source
    if source is None:
        source = os.environ.get("COORD_URL", "")
    if not isinstance(source, str):
        return _from_client(source)
    if not source.strip():
        raise ConfigError(NO_URL)
    return _from_url(source.strip())
