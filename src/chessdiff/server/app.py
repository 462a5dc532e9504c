"""The application: its routes, the guard that every request passes first, and the answers to errors."""

import ipaddress
import re
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, closing
from functools import lru_cache, partial
from importlib.metadata import version
from itertools import islice

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi_offline import FastAPIOffline
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.routing import Match
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from chessdiff.attempts.store import Store
from chessdiff.errors import ChessdiffError
from chessdiff.server.api import api_routes
from chessdiff.server.keys import Keys
from chessdiff.server.limits import Quota, Refusal
from chessdiff.server.messages import answer, failure
from chessdiff.server.service import Service
from chessdiff.server.site import site_routes
from chessdiff.server.site.pages import page
from chessdiff.server.store_api import store_routes

_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([\w.-]+?)\.?)(?::\d+)?")


def new_app(
    service: Service,
    *,
    names: Iterable[str] = (),
    public: bool = False,
    store: Store | None = None,
    key: str | None = None,
) -> ASGIApp:
    """The ASGI application, which closes `service` and `store` at its end.

    It answers to localhost, loopback addresses and the host `names`; if `public`, to any IP address too.
    With either, or through a proxy, the store's routes need the `key`: by default $CHESSDIFF_KEY, or else
    `store.access_key()`. The default `Store` is opened only when one of those routes is used.
    """
    names, store = list(names), store or Store()
    keys = Keys(store, exposed=public or bool(names), key=key)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        with closing(service), closing(store):
            yield

    app = FastAPIOffline(
        title="chessdiff",
        summary="How hard is a chess puzzle for people? Ratings from the position and solution alone.",
        version=version("chessdiff"),
        redoc_url=None,  # it fetches its maker's logo
        swagger_ui_parameters={"tryItOutEnabled": True},
        redirect_slashes=False,  # behind a proxy, the address that it made up would be wrong
        lifespan=lifespan,
    )
    for kind in Refusal, ChessdiffError, HTTPException, RequestValidationError, ClientDisconnect, Exception:
        app.add_exception_handler(kind, _on_error)
    app.state.limits = service.limits
    app.include_router(api_routes(service))
    app.include_router(store_routes(service, store, keys))
    requests = Quota(service.limits.open_requests, "requests at once")

    def app_of(routes: APIRouter) -> ASGIApp:
        alone = FastAPI(openapi_url=None, redirect_slashes=False)
        alone.exception_handlers.update(app.exception_handlers)
        alone.state.limits = service.limits
        alone.include_router(routes)
        return Guard(alone, names=(), public=True, requests=requests)

    app.include_router(site_routes(service, store, keys, public=public, app_of=app_of))
    return Guard(keys.with_link(app), names=names, public=public, requests=requests)


class Guard:
    """ASGI middleware that keeps other sites' pages from using the server through a visitor's browser.

    Such a page either points its own name at this machine, which shows in the Host header, or sends a
    request across sites, which shows in the Origin header.
    """

    def __init__(self, app: ASGIApp, *, names: Iterable[str], public: bool, requests: Quota) -> None:
        self._app, self._public, self._requests = app, public, requests
        self._names = {name for name in map(name_in, names) if name and not _needs_no_dns(name, public)}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        try:
            self._check(Headers(scope=scope))
            if scope["method"] == "HEAD":  # uvicorn keeps its own scope, and so leaves the body out
                scope = {**scope, "method": "GET"}
            send = partial(_send_unbuffered, send)
            if scope["path"] == f"{scope.get('root_path', '')}/health":  # a busy server is still alive
                return await self._app(scope, receive, send)
            with self._requests.taking():
                await self._app(scope, receive, send)
        except Refusal as refusal:
            await failure(refusal)(scope, receive, send)

    def _check(self, headers: Headers) -> None:
        host, origin = headers.get("host", ""), headers.get("origin")
        name = name_in(host)
        if name not in self._names and not _needs_no_dns(name, self._public):
            raise Refusal(400, f"the Host header {host!r} is not this server's: name it with --allow-host")
        # A proxy may put its own Host on a request, so a page under an allowed name is ours too.
        if origin and (site := origin.partition("://")[2]) != host and name_in(site) not in self._names:
            raise Refusal(403, f"a page from another site, {origin!r}, may not use this server")


async def _send_unbuffered(send: Send, message: Message) -> None:
    """Tell nginx to pass on an answer of unstated length as it comes, which it would otherwise hold back."""
    if message["type"] == "http.response.start" and b"content-length" not in dict(message["headers"]):
        message = {**message, "headers": [*message["headers"], (b"x-accel-buffering", b"no")]}
    await send(message)


def name_in(host: str) -> str:
    """A host's name or address in lower case, without its port. Empty if it is malformed."""
    match = _HOST.fullmatch(host.lower())
    return match[1] or match[2] if match else ""


@lru_cache(64)
def _needs_no_dns(name: str, public: bool) -> bool:
    """Whether the name is localhost or one of our addresses, and so cannot be a stranger's domain."""
    try:
        address = ipaddress.ip_address(name)
    except ValueError:
        return name == "localhost"
    return public or address.is_loopback


def _methods_of(request: Request) -> str:
    """The methods that a request's path takes. Starlette names only those of its first route."""

    def takes(method: str) -> bool:
        scope = {**request.scope, "method": "GET" if method == "HEAD" else method}
        return any(route.matches(scope)[0] == Match.FULL for route in request.app.routes)

    return ", ".join(filter(takes, ["GET", "HEAD", "POST", "DELETE"]))


async def _on_error(request: Request, error: Exception) -> Response:
    """Every failure has one shape. An unforeseen one's details go to the log alone."""
    if isinstance(error, HTTPException):
        headers = {"Allow": _methods_of(request)} if error.status_code == 405 else error.headers
        return answer({"error": f"{error.detail}: see /docs"}, error.status_code, headers)
    if isinstance(error, RequestValidationError):
        faults = (f"{'.'.join(map(str, one['loc'][1:])) or 'body'}: {one['msg']}" for one in error.errors())
        error = Refusal(422, f"the request has the wrong shape (see /docs): {'; '.join(islice(faults, 5))}")
    if isinstance(error, Refusal | ChessdiffError):
        return failure(error)
    cause = "the server failed: its log says why"
    if "text/html" in request.headers.get("accept", ""):
        return page(request, "error", status=500, error=cause)
    return answer({"error": cause}, 500)
