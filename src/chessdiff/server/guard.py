"""What every request passes first: whom it is addressed to, who sent it, and whether there is room."""

import ipaddress
import re
from collections.abc import Iterable
from functools import lru_cache

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from chessdiff.server.limits import Quota, Refusal
from chessdiff.server.messages import failure

_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([\w.-]+?)\.?)(?::\d+)?")


class Guard:
    """ASGI middleware that keeps other sites' pages from using the server through a visitor's browser.

    Such a page either points its own name at this machine, which shows in the Host header, or sends a
    request across sites, which shows in the Origin header.
    """

    def __init__(self, app: ASGIApp, *, names: Iterable[str], public: bool, requests: Quota) -> None:
        """The server answers to localhost, loopback addresses and `names`; if `public`, to any address."""
        self._app, self._public, self._requests = app, public, requests
        self._names = {name for name in map(name_in, names) if name and not _is_ours(name, public)}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        try:
            self._check(Headers(scope=scope))
            if scope["path"] == "/health":  # a busy server is still alive
                return await self._app(scope, receive, send)
            with self._requests.taking():
                await self._app(scope, receive, send)
        except Refusal as refusal:
            await failure(refusal)(scope, receive, send)

    def _check(self, headers: Headers) -> None:
        host, origin = headers.get("host", ""), headers.get("origin")
        name = name_in(host)
        if name not in self._names and not _is_ours(name, self._public):
            raise Refusal(400, f"the Host header {host!r} is not this server's: name it with --allow-host")
        # A proxy may put its own Host on a request, so a page under an allowed name is ours too.
        if origin and (site := origin.partition("://")[2]) != host and name_in(site) not in self._names:
            raise Refusal(403, f"a page from another site, {origin!r}, may not use this server")


def name_in(host: str) -> str:
    """A host's name or address in lower case, without its port. Empty if it is malformed."""
    match = _HOST.fullmatch(host.lower())
    return match[1] or match[2] if match else ""


@lru_cache(64)
def _is_ours(name: str, public: bool) -> bool:
    """Whether no stranger's DNS record can have led the request here."""
    try:
        address = ipaddress.ip_address(name)
    except ValueError:
        return name == "localhost"
    return public or address.is_loopback
