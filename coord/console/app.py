"""The console as an ASGI application."""

import inspect
import logging
import secrets
from collections import OrderedDict
from collections.abc import Awaitable, Callable, Iterable
from functools import partial
from importlib.resources import files

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import ImmutableMultiDict
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, RedirectResponse, Response
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from coord.api.sync.client import Client
from coord.console.access import Access, Login
from coord.console.actions import ACTIONS, Plan
from coord.console.addresses import fields, unwrapped, url
from coord.console.pages import PAGES
from coord.console.readings import OUTAGES, Facts, Readings
from coord.console.rendering import templates
from coord.errors import JobNotFound
from coord.inspect.phrases import command
from coord.inspect.survey import Survey
from coord.session.wording import printable

log = logging.getLogger("coord.console")

LARGEST_FORM = 4 * 2**20
NOTICES = 100
STATIC = {"console.css": "text/css", "console.js": "text/javascript", "icon.svg": "image/svg+xml"}
HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}

type Handler = Callable[[Request, str | None], Awaitable[Response]]


def _path(page: str) -> str:
    return "" if page == "overview" else page


def _arguments(page: str, query: dict[str, str]) -> dict[str, str]:
    _, *parameters = inspect.signature(PAGES[page]).parameters.values()
    for parameter in parameters:
        if parameter.default is parameter.empty and parameter.name not in query:
            raise ValueError(f"the address has no {parameter.name}")
    return {parameter.name: query[parameter.name] for parameter in parameters if parameter.name in query}


def _own_page(address: str) -> Callable[..., str]:
    """Where to go after an action. It is built anew, so it cannot lead anywhere else."""
    path, _, query = address.removeprefix("./").partition("?")
    return partial(url, path, **dict(fields(query.encode()))) if path in map(_path, PAGES) else partial(url, "")


class Console:
    """An ASGI application, which can be mounted at any path.

    It is read-only and shows no arguments, results or tracebacks, unless it has a `password` or a `login`.
    `login` takes Starlette's request, and returns the user's name, or None to refuse them.
    It answers to localhost, to IP addresses and to the names in `hosts`.
    """

    def __init__(
        self, client: Client, *, password: str | None = None, login: Login | None = None, hosts: Iterable[str] = ()
    ) -> None:
        if not isinstance(client, Client):
            raise TypeError("the console needs a coord.Client, also in an asyncio program: it reads on its own threads")
        self._client, self._access = client, Access(password, login, hosts)
        self._readings = Readings(partial(Survey, client, secrets=self._access.unlocked))
        self._notices = OrderedDict[str, str]()
        routes = [Route(f"/{_path(page)}", self._guarded(partial(self._page, page))) for page in PAGES]
        routes += [Route(f"/{name}", self._guarded(partial(self._static, name))) for name in STATIC]
        routes += [Route("/action", self._guarded(self._action), methods=["POST"])]
        self._app = Starlette(routes=routes, max_body_size=LARGEST_FORM)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._app(scope, receive, send)

    def _guarded(self, handler: Handler) -> Callable[[Request], Awaitable[Response]]:
        async def endpoint(request: Request) -> Response:
            try:
                user = await self._access.admit(request)
            except HTTPException as refusal:
                return PlainTextResponse(
                    f"{refusal.detail}\n", refusal.status_code, {**HEADERS, **(refusal.headers or {})}
                )
            try:
                response = await handler(request, user)
            except (ValueError, JobNotFound, *OUTAGES) as error:
                status = 400 if isinstance(error, ValueError) else 404 if isinstance(error, JobNotFound) else 503
                response = await self._render("error", {"error": str(error), "status": status}, status)
            response.headers.update(HEADERS)
            return response

        return endpoint

    async def _render(self, template: str, facts: Facts, status: int = 200) -> Response:
        shared: Facts = {
            "namespace": self._client.namespace,
            "address": str(self._client._endpoint),
            "command": partial(command, self._client.namespace),
            "unlocked": self._access.unlocked,
            "query": {},
            **dict.fromkeys(("age", "problem", "notice")),
        }
        render = templates.get_template(f"{template}.html").render
        return HTMLResponse(await run_in_threadpool(render, shared | facts), status)

    async def _static(self, name: str, request: Request, user: str | None) -> Response:
        return Response(files("coord.console").joinpath("static", name).read_bytes(), media_type=STATIC[name])

    async def _page(self, page: str, request: Request, user: str | None) -> Response:
        given = dict(fields(request.scope["query_string"]))
        query = _arguments(page, given)

        def read(survey: Survey) -> Facts:
            return {"now": survey.now, **PAGES[page](survey, **query)}

        reading = await self._readings.get((page, *query.items()), read)
        about = {
            "query": query,
            "here": partial(url, _path(page), **query),
            "problem": reading.problem,
            "notice": self._notices.pop(given.get("done", ""), None),
        }
        if reading.facts is None:
            return await self._render("outage", about, 503)
        return await self._render(page, reading.facts | about | {"age": reading.age})

    async def _action(self, request: Request, user: str | None) -> Response:
        sent = fields(await request.body())
        form = ImmutableMultiDict[str, str]([(field, unwrapped(value)) for field, value in sent])
        if (name := form.get("action", "")) not in ACTIONS:
            raise ValueError(f"the action must be one of {', '.join(ACTIONS)}")
        plan, back = await run_in_threadpool(ACTIONS[name], self._client, form), _own_page(form.get("back", ""))
        if "confirmed" not in form:
            return await self._render("confirm", {"plan": plan, "sent": sent, "back": back()})
        try:
            outcome = await run_in_threadpool(self._run, plan, f"{user!r} at {request.client and request.client.host}")
        finally:
            self._readings.expire()
        self._notices[mark := secrets.token_urlsafe(8)] = outcome
        if len(self._notices) > NOTICES:
            self._notices.popitem(last=False)
        return RedirectResponse(back(done=mark), 303)

    def _run(self, plan: Plan, who: str) -> str:
        """Logged as a warning, which a program that has not set up logging still prints."""
        ids = f" {[job.id for job in plan.jobs]}" if plan.jobs and not plan.unlisted else ""
        try:
            outcome = plan.run()
        except OUTAGES as error:
            log.warning("%s: %s%s. It may have been done, or part of it: %s", who, printable(plan.what), ids, error)
            raise type(error)(f"{error}. The action may have been done, or part of it") from None
        log.warning("%s: %s%s. %s", who, printable(plan.what), ids, printable(outcome or "Done."))
        return outcome or f"{plan.what}: done."
