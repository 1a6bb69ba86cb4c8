"""From a URL, a redis-py client or the environment to an endpoint."""

import inspect
import os
import pkgutil
import sys
from typing import Any
from urllib.parse import unquote, urlsplit

import redis
import redis.asyncio
from redis.connection import parse_url

from coord.errors import ConfigError
from coord.transport.endpoint import Cluster, Endpoint, Sentinels
from coord.transport.login import Address, Login, is_for_tls

NO_URL = (
    "no Redis URL: set COORD_URL, or pass one, as in --url or coord.Client('redis://localhost:6379/0'). "
    "`coord dev` starts a local server and prints its URL"
)
SCHEMES = ("redis", "rediss", "unix", "redis+sentinel", "rediss+sentinel", "redis+cluster", "rediss+cluster")
_OPTIONS = {"host", "port", "path", "db", "username", "password", "connection_class", "timeout"}
_OPTIONS |= {"sentinel_username", "sentinel_password"}


def _address(settings: dict[str, Any], port: int = 6379) -> Address:
    return settings.get("host", "localhost"), int(settings.get("port", port))


def _single(settings: dict[str, Any], tls: bool) -> Endpoint:
    return Endpoint(Login(settings, tls), [settings.get("path") or _address(settings)], settings.get("db"))


def _check_options(settings: dict[str, Any], tls: bool) -> None:
    """redis-py's other options are let through, so that one URL can serve both."""
    for name in settings:
        if not (name in _OPTIONS or is_for_tls(name) or name in inspect.signature(redis.Redis).parameters):
            raise ConfigError(f"the Redis URL has an unknown option, {name[:40]!r}")
        if not tls and (name.startswith("ssl_") or (name == "ssl" and settings[name].lower() not in ("false", "0"))):
            raise ConfigError(f"the Redis URL has the option {name}, but only a rediss:// URL uses TLS")


def _from_url(url: str) -> Endpoint:
    # No message repeats the URL, or any part of it that a mistyped password could have become.
    scheme, separator, _ = url.partition("://")
    scheme = scheme.lower().replace("valkey", "redis", 1)
    if not separator or scheme not in SCHEMES:
        raise ConfigError(f"the Redis URL must start with one of {', '.join(name + '://' for name in SCHEMES)}")
    base, _, kind = scheme.partition("+")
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
        seeds = [_address(one, 26379 if kind == "sentinel" else 6379) for one in each]
    except ValueError:
        raise ConfigError(
            "the Redis URL is malformed: expected redis://[user:password@]host[:port][/db], "
            "with special characters in the password percent-encoded"
        ) from None
    settings, tls = each[0], base == "rediss"
    _check_options(settings, tls)
    if not kind:
        return _single(settings, tls)
    if kind == "cluster":
        if settings.get("db"):
            raise ConfigError("a cluster has only database 0")
        return Cluster(Login(settings, tls), seeds, None)
    if not service:
        raise ConfigError("a Sentinel URL names its master: redis+sentinel://host:port,host:port/master/db")
    own = {name: value for name, value in settings.items() if is_for_tls(name)}
    own |= {"username": settings.get("sentinel_username"), "password": settings.get("sentinel_password")}
    return Sentinels(Login(settings, tls), seeds, settings.get("db"), unquote(service), Login(own, tls))


def _login(settings: dict[str, Any], kind: type | None) -> Login:
    if kind and not kind.__module__.startswith("redis."):
        raise ConfigError(f"coord opens its own connections, and cannot honour the connection_class {kind.__name__}")
    tls = kind is not None and issubclass(kind, redis.SSLConnection | redis.asyncio.SSLConnection)
    return Login(settings, tls or bool(settings.get("ssl")))


def _from_client(client: Any) -> Endpoint:
    if isinstance(client, redis.RedisCluster | redis.asyncio.RedisCluster):
        settings, nodes = dict(client.get_connection_kwargs()), client.nodes_manager
        if isinstance(client, redis.RedisCluster):  # which puts its own in place of the user's
            settings["redis_connect_func"] = client.user_on_connect_func
        seeds = [(node.host, int(node.port)) for node in nodes.startup_nodes.values()]
        return Cluster(_login(settings, settings.get("connection_class")), seeds, nodes.address_remap)
    pool = getattr(client, "connection_pool", None)
    if pool is None:
        raise TypeError(f"expected a Redis URL or a redis-py client, not {type(client).__name__}")
    settings = pool.connection_kwargs
    login, db = _login(settings, pool.connection_class), settings.get("db")
    if not (manager := getattr(pool, "sentinel_manager", None)):
        return Endpoint(login, [settings.get("path") or _address(settings)], db)
    seeds = [_address(sentinel.connection_pool.connection_kwargs) for sentinel in manager.sentinels]
    return Sentinels(login, seeds, db, pool.service_name, _login(manager.sentinel_kwargs, None))


def _from_name(name: str) -> Endpoint:
    if os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())
    try:
        return _from_client(pkgutil.resolve_name(name))
    except Exception as error:  # importing runs the user's code
        raise ConfigError(
            f"COORD_CLIENT or --client must name a redis-py client as module:attribute: {type(error).__name__}: {error}"
        ) from error


def from_environment() -> Endpoint | None:
    url, name = (os.environ.get(variable, "").strip() for variable in ("COORD_URL", "COORD_CLIENT"))
    if url and name:
        raise ConfigError("COORD_URL and COORD_CLIENT are both set; unset one")
    return _from_name(name) if name else _from_url(url) if url else None


def resolve(source: object) -> Endpoint:
    if source is None:
        source = from_environment() or ""
    if isinstance(source, Endpoint):
        return source
    if not isinstance(source, str):
        return _from_client(source)
    if not source.strip():
        raise ConfigError(NO_URL)
    return _from_url(source.strip())
