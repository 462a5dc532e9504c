"""Put the server together: the guard, the API, its OpenAPI page, and the page for people."""

from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, closing
from importlib.metadata import version

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp

from chessdiff.errors import ChessdiffError
from chessdiff.server.api import add_api
from chessdiff.server.guard import Guard
from chessdiff.server.limits import Quota, Refusal
from chessdiff.server.messages import answer, failure
from chessdiff.server.service import Service
from chessdiff.server.site import add_site


def new_app(service: Service, *, names: Iterable[str] = (), public: bool = False) -> ASGIApp:
    """The ASGI application, which closes `service` at its end. `names` and `public` are for the `Guard`."""

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        with closing(service):
            yield

    app = FastAPIOffline(
        title="chessdiff",
        summary="How hard is a chess puzzle for people? Ratings from the position and solution alone.",
        version=version("chessdiff"),
        redoc_url=None,  # it fetches its maker's logo
        swagger_ui_parameters={"tryItOutEnabled": True},
        lifespan=lifespan,
    )
    for kind in Refusal, ChessdiffError, HTTPException, RequestValidationError, ClientDisconnect, Exception:
        app.add_exception_handler(kind, _on_error)
    add_api(app, service)
    add_site(app, service)
    requests = Quota(service.limits.open_requests, "requests at once")
    return Guard(app, names=names, public=public, requests=requests)


async def _on_error(_: Request, error: Exception) -> Response:
    """Every failure has one shape. An unforeseen one's details go to the log alone."""
    if isinstance(error, HTTPException):
        return answer({"error": f"{error.detail}: see /docs"}, error.status_code, error.headers)
    if isinstance(error, RequestValidationError):
        return answer({"error": "; ".join(f"{one['loc'][-1]}: {one['msg']}" for one in error.errors())}, 422)
    if isinstance(error, Refusal | ChessdiffError):
        return failure(error)
    return answer({"error": "the server failed: its log says why"}, 500)
