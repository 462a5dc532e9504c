"""Who may use the store: anybody on this machine, and once others can reach the server, who has the key."""

import asyncio
import hashlib
import hmac
import ipaddress
import logging
import os
from collections.abc import Callable, Coroutine
from typing import Annotated, Any
from urllib.parse import urlsplit

from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import RedirectResponse
from fastapi.security import HTTPBearer
from starlette.types import ASGIApp, Receive, Scope, Send

from chessdiff.attempts.store import Store
from chessdiff.errors import StoreError
from chessdiff.server.limits import Refusal
from chessdiff.server.messages import new_router

log = logging.getLogger(__name__)

_BEARER = HTTPBearer(
    scheme_name="key",
    description="Needed once others can reach the server, which prints it. $CHESSDIFF_KEY sets it.",
    auto_error=False,
)
_PROXY_HEADERS = ("forwarded", "via", "x-forwarded-", "x-real-ip", "x-original-", "cf-", "true-client-ip")
_COOKIE_SECONDS = 400 * 24 * 3600  # the most that browsers allow


class Keys:
    """The check of the key: `key`, or else $CHESSDIFF_KEY, or else the one that the store makes and keeps.

    If the server is `exposed` to other machines, every request needs it; if not, those from a proxy do.
    """

    def __init__(self, store: Store, *, exposed: bool, key: str | None = None) -> None:
        self.exposed, self._store = exposed, store
        self._key = key or os.environ.get("CHESSDIFF_KEY", "").strip()
        self._is_known = bool(self._key)  # to whoever runs the server

    async def require(self, request: Request, _: Annotated[Any, Depends(_BEARER)] = None) -> None:
        """The dependency of a route that touches the store. Raises a `Refusal` with 401 or 403."""
        headers = request.headers
        is_visit = request.method == "GET" and headers.get("sec-fetch-dest") == "document"
        if headers.get("sec-fetch-site") in ("cross-site", "same-site") and not is_visit:
            raise Refusal(403, "a page from another site may not use this server's store")
        if (self.exposed or may_come_from_elsewhere(request)) and not await self._is_shown(request):
            self._tell_once(request)
            raise Refusal(
                401,
                "this needs the server's key: open the link that it printed, or send it as a bearer token",
            )

    def router(self, failures: dict[int, str]) -> APIRouter:
        """A `new_router` whose routes need the key before their body is read, and are never cached."""
        causes = {401: "The key is needed, and is missing or wrong.", **failures}
        router, require = new_router(causes, dependencies=[Depends(_BEARER)]), self.require

        class Route(router.route_class):  # type: ignore[name-defined,misc]
            def __init__(self, *arguments: Any, **options: Any) -> None:
                may_lack_key: Any = {"security": [{}]}  # as a request from this machine may
                super().__init__(*arguments, **options | {"openapi_extra": may_lack_key})

            def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
                handle = super().get_route_handler()

                async def with_key(request: Request) -> Response:
                    await require(request)
                    response: Response = await handle(request)
                    response.headers.update(
                        {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
                    )
                    return response

                return with_key

        router.route_class = Route
        return router

    def with_link(self, app: ASGIApp) -> ASGIApp:
        """`app`, in which the link ``/?key=KEY`` sets a cookie and goes on to an address without the key."""

        async def linked(scope: Scope, receive: Receive, send: Send) -> None:
            is_home = scope["type"] == "http" and scope["path"] == f"{scope.get('root_path', '')}/"
            given = Request(scope).query_params.get("key") if is_home and scope["method"] == "GET" else None
            if given is None or not _is_same(given, await self._the_key()):
                return await app(scope, receive, send)
            return await _signed_in(Request(scope), given)(scope, receive, send)

        return linked

    async def _is_shown(self, request: Request) -> bool:
        key = await self._the_key()
        name, value = _cookie(key)
        given = request.headers.get("authorization", "").partition(" ")[2].strip()
        return (
            _is_same(given, key)
            or _is_same(request.query_params.get("key", ""), key)
            or _is_same(request.cookies.get(name, ""), value)
        )

    async def _the_key(self) -> str:
        try:
            self._key = self._key or await asyncio.to_thread(self._store.access_key)
        except StoreError as error:
            log.warning("%s", error)
            raise Refusal(503, "the store cannot be opened: the server's log says why") from None
        return self._key

    def _tell_once(self, request: Request) -> None:
        if not self._is_known:
            self._is_known = True
            host, port = request.scope.get("server") or ("localhost", 80)
            address = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
            log.warning(
                "a request from elsewhere lacked the key, which is in http://%s/?key=%s", address, self._key
            )


def may_come_from_elsewhere(request: Request) -> bool:
    """Whether a request came from another machine, or through a proxy, as far as that can be told."""
    headers, client = request.headers, request.client
    try:
        is_remote = (
            client is None or not ipaddress.ip_address(client.host.removeprefix("::ffff:")).is_loopback
        )
    except ValueError:
        is_remote = True
    try:  # a proxy that rewrites Host leaves the page's own address in Referer
        is_from_other_page = urlsplit(headers.get("referer", "")).netloc not in ("", headers.get("host"))
    except ValueError:
        is_from_other_page = True
    return (
        is_remote
        or bool(request.scope.get("root_path"))
        or any(name.startswith(_PROXY_HEADERS) for name in headers)
        or request.scope.get("http_version") == "1.0"  # nginx's default, with none of those headers
        or (is_from_other_page and headers.get("sec-fetch-site", "same-origin") == "same-origin")
    )


def _signed_in(request: Request, key: str) -> Response:
    response = RedirectResponse("./", 303, {"Cache-Control": "no-store"})
    is_https = "https" in (request.url.scheme, request.headers.get("x-forwarded-proto"))
    # With no path, the cookie holds for the link's own folder, whatever prefix a proxy gives it.
    response.set_cookie(*_cookie(key), _COOKIE_SECONDS, path=None, secure=is_https, httponly=True)
    return response


def _cookie(key: str) -> tuple[str, str]:
    """A cookie's name and value. Each key has its own name, as browsers share cookies between ports."""
    digest = hashlib.sha256(key.encode(errors="replace")).hexdigest()
    return f"chessdiff-{digest[:8]}", digest[8:]


def _is_same(given: str, right: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), right.encode(errors="replace"))
