"""Who may see a page, and who may act."""

from base64 import b64decode
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from hmac import compare_digest
from inspect import isawaitable, iscoroutinefunction
from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request

type Login = Callable[[Request], str | Awaitable[str | None] | None]


def _host_name(header: str) -> str:
    try:
        return urlsplit(f"//{header}").hostname or ""
    except ValueError:
        return ""


def _is_address(host: str) -> bool:
    with suppress(ValueError):
        return bool(ip_address(host))
    return False


def _same_origin(request: Request) -> bool:
    """Browsers send Sec-Fetch-Site only to HTTPS and to loopback, and Origin with every POST."""
    if site := request.headers.get("sec-fetch-site"):
        return site == "same-origin"
    return request.headers.get("origin", "").partition("://")[2] == request.headers["host"]


class Access:
    def __init__(self, password: str | None, login: Login | None, hosts: Iterable[str]) -> None:
        if isinstance(hosts, str):
            raise TypeError(f"hosts must be a list of names, such as [{hosts!r}]")
        if password and login:
            raise ValueError("pass a password or a login, not both")
        self._password, self._login, self._hosts = password, login, {"localhost"}
        for host in hosts:
            if not (name := _host_name(host)) or set(host) & set("/*, "):
                raise ValueError(f"expected a host's name, such as 'ops.example.com', not {host!r}")
            self._hosts.add(name)
        self.unlocked = bool(password or login)

    async def admit(self, request: Request) -> str | None:
        """The user's name, or None if the console is read-only. Raises `HTTPException`."""
        # A web site can point its own name at this machine, and so read it through a visitor's browser.
        host = _host_name(request.headers.get("host", ""))
        if host not in self._hosts and not _is_address(host):
            how = "`coord monitor --allow-host`, or `hosts=` if the console is mounted"
            raise HTTPException(403, f"The console does not answer to the host {host!r}. Allow it with {how}.")
        if request.method == "POST" and not self.unlocked:
            raise HTTPException(403, "This console is read-only. Set COORD_MONITOR_PASSWORD to unlock it.")
        if request.method == "POST" and not _same_origin(request):
            raise HTTPException(403, "An action must come from the console's own pages.")
        if self._login:
            return await self._logged_in(self._login, request)
        return self._basic(self._password, request) if self._password else None

    @staticmethod
    async def _logged_in(login: Login, request: Request) -> str:
        answer = login(request) if iscoroutinefunction(login) else await run_in_threadpool(login, request)
        user = await answer if isawaitable(answer) else answer
        if not user:
            raise HTTPException(403, "Log in to use the console.")
        if not isinstance(user, str):  # an object for an anonymous user is true as well
            raise TypeError(f"login must return the user's name or None, not {type(user).__name__}")
        return user

    @staticmethod
    def _basic(password: str, request: Request) -> str:
        scheme, _, credentials = request.headers.get("authorization", "").partition(" ")
        with suppress(ValueError):
            user, _, given = b64decode(credentials).partition(b":")
            if scheme.lower() == "basic" and compare_digest(given, password.encode("utf-8", "surrogateescape")):
                return user.decode(errors="replace")[:100] or "someone"
        challenge = {"WWW-Authenticate": 'Basic realm="coord", charset="UTF-8"'}
        raise HTTPException(401, "Give your own name, which is logged with your actions, and the password.", challenge)
