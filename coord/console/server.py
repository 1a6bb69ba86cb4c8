"""What `coord monitor` serves."""

import re
import threading
import time
from functools import lru_cache
from importlib.resources import files
from ipaddress import ip_address

import coord
from coord.console import page
from coord.inspect import view
from coord.inspect.fleet import Fleet
from coord.worker.listener import Listener, Reply, Request, Route, exposition

_LOCAL_NAMES = ("localhost", "127.0.0.1", "[::1]")


def _file(name: str, kind: str) -> Route:
    reply = Reply(files(__package__).joinpath(name).read_text("utf-8"), kind=kind)
    return lambda _: reply


class Monitor:
    def __init__(self, client: coord.Client, host: str, port: int) -> None:
        self._client, self._reading, fleet = client, threading.Lock(), Fleet(client)
        self._view_in = lru_cache(1)(self._read)  # however many look, Redis is read once a second
        routes: dict[str, Route] = {
            "/": self._page,
            "/metrics": lambda _: exposition(fleet),
            "/healthz": lambda _: Reply("alive\n"),
            "/page.css": _file("page.css", "text/css"),
            "/page.js": _file("page.js", "text/javascript"),
        }
        self.listener = Listener(host, port, routes)
        self._names = {*_LOCAL_NAMES, host.lower()} if ip_address(self.listener.address).is_loopback else None

    def _read(self, second: int) -> view.View | str:
        try:
            return view.read(self._client)
        except coord.Error as error:
            return str(error)

    def _page(self, request: Request) -> Reply:
        # A web site can point its own name at 127.0.0.1, and so read from a visitor's machine.
        if self._names and re.sub(r":\d+$", "", request.host.lower()) not in self._names:
            return Reply("on loopback this page answers only to the Host localhost or 127.0.0.1\n", 403)
        asked, second = request.query.get("why", ""), int(time.monotonic())
        with self._reading:
            current = self._view_in(second)
        status, parts = (503, [page.problem(current)]) if isinstance(current, str) else (200, page.sections(current))
        if asked and status == 200:
            try:
                parts = [page.answers(view.explain(self._client, asked)), *parts]
            except (ValueError, coord.Error) as error:
                status, parts = 400 if isinstance(error, ValueError) else 503, [page.problem(str(error)), *parts]
        return Reply(page.document(self._client.namespace, asked, parts), status, "text/html")
