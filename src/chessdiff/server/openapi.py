"""The OpenAPI document's routes. FastAPI cannot work them out, as they decode their own bodies."""

from collections.abc import Awaitable, Callable
from typing import Any

import msgspec
from fastapi import FastAPI, Request, Response

from chessdiff.server.shapes import EXAMPLES, Failure

_FAILURES = {
    "400": "The body is not JSON, or the Host header is not this server's.",
    "413": "The request is past a limit. /health lists them.",
    "422": "The request makes no sense.",
    "429": "The queue is full. Try again after `Retry-After` seconds.",
    "503": "This needs Stockfish, and the server has none.",
}


class Routes:
    """Adds plain routes to an app, which cost less a request than FastAPI's own, and documents them."""

    def __init__(self, app: FastAPI) -> None:
        self._app = app
        self._paths: dict[str, Any] = {}
        self._schemas: dict[str, Any] = {}
        app.openapi = self._document  # type: ignore[method-assign]

    def add(
        self, path: str, route: Callable[[Request], Awaitable[Response]], takes: type | None, gives: type
    ) -> None:
        """A POST route that `takes` JSON of a shape, or else a GET route. Its docstring describes it."""
        summary, _, description = (route.__doc__ or "").partition(". ")
        operation: dict[str, Any] = {
            "operationId": route.__name__,
            "summary": summary.rstrip("."),
            "description": description,
            "responses": {"200": {"description": "Done.", **self._content(gives)}},
        }
        if takes:
            operation["requestBody"] = {"required": True, **self._content(takes, example=EXAMPLES[takes])}
            for status, cause in _FAILURES.items():
                operation["responses"][status] = {"description": cause, **self._content(Failure)}
        method = "post" if takes else "get"
        self._paths[path] = {method: operation}
        self._app.add_route(path, route, [method])

    def _content(self, shape: type, **more: Any) -> dict[str, Any]:
        [schema], used = msgspec.json.schema_components([shape], ref_template="#/components/schemas/{name}")
        self._schemas |= used
        return {"content": {"application/json": {"schema": schema, **more}}}

    def _document(self) -> dict[str, Any]:
        return FastAPI.openapi(self._app) | {"paths": self._paths, "components": {"schemas": self._schemas}}
