"""Requests in and answers out: bodies within their limits, the puzzles in them, and JSON."""

import asyncio
import json
from collections.abc import Callable, Coroutine, Iterable, Mapping, Sequence
from io import BytesIO
from itertools import islice
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.routing import APIRoute
from starlette.datastructures import MutableHeaders

from chessdiff.errors import ChessdiffError, EngineError, FormatError, PuzzleError, SettingError
from chessdiff.formats.checking import with_usual_first_move
from chessdiff.formats.json.puzzles import read_json
from chessdiff.formats.letters import with_language
from chessdiff.formats.records import Record, size_of
from chessdiff.puzzle import FirstMove
from chessdiff.server.limits import Limits, Refusal, too_many
from chessdiff.server.models import Failure

SOURCE = "request"
"""What stands for the file's name in the API's rows and ids."""

_MOST_EXPANSION = 20
_STATUSES = {PuzzleError: 422, FormatError: 422, SettingError: 422, EngineError: 503}
_FAILURES = {
    400: "The body is not JSON, or the Host header is not this server's.",
    403: "Another site's page sent the request.",
    408: "The body took too long to arrive.",
    413: "The request is past a limit. /health lists them.",
    422: "The request makes no sense.",
    429: "A queue is full. Try again after `Retry-After` seconds.",
    503: "This needs Stockfish, which is missing or has failed.",
}


def new_router(failures: Mapping[int, str] | None = None, **options: Any) -> APIRouter:
    """A router whose bodies are JSON within the limits, and whose functions' names are its operation ids.

    `failures` are its routes' further error statuses, with their causes. `options` are `APIRouter`'s.
    """
    causes = {**_FAILURES, **(failures or {})}
    return APIRouter(
        route_class=_JsonRoute,
        responses={status: {"model": Failure, "description": cause} for status, cause in causes.items()},
        generate_unique_id_function=lambda route: route.name,
        **options,
    )


class _JsonRoute(APIRoute):
    """Reads a body as JSON whatever its content type, since `curl -d` and many scripts send another."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def with_json(request: Request) -> Response:
            return await handle(_JsonRequest(request, await read_body(request, request.app.state.limits)))

        return with_json if self.body_field else handle


class _JsonRequest(Request):
    def __init__(self, request: Request, body: bytes) -> None:
        try:  # this takes the NaN of a data frame's empty cell, and PowerShell's UTF-16
            self._body, self._json = body, json.loads(body)
        except (ValueError, RecursionError) as error:
            raise Refusal(400, f"the body is not JSON: {error}") from None
        MutableHeaders(scope=request.scope)["content-type"] = "application/json"
        super().__init__(request.scope, request.receive)


async def read_body(request: Request, limits: Limits) -> bytes:
    """The body. Raises a `Refusal` with 413 as soon as it is known to be too large, or 408 if it stalls."""
    most, body = limits.megabytes * 10**6, bytearray()
    if int(request.headers.get("content-length", 0)) > most:
        raise too_many(limits.megabytes, "MB")
    try:
        async with asyncio.timeout(limits.upload_seconds):
            async for chunk in request.stream():
                body += chunk
                if len(body) > most:
                    raise too_many(limits.megabytes, "MB")
    except TimeoutError:
        raise Refusal(408, f"the request did not arrive within {limits.upload_seconds:g} seconds") from None
    return bytes(body)


def entries_of(
    puzzles: Sequence[Any], first_move: FirstMove | None, language: str | None, limits: Limits
) -> list[Record]:
    """Exactly one entry for each JSON value, as a file of them would be read. Raises a `Refusal`."""
    if len(puzzles) > limits.puzzles:
        raise too_many(limits.puzzles, "puzzles")
    given = (_entry(place, puzzle, first_move) for place, puzzle in enumerate(puzzles, 1))
    entries = with_language(given, language, presume_english=True)
    return list(entries if first_move or len(puzzles) == 1 else with_usual_first_move(entries))


def as_file(data: bytes, name: str) -> BytesIO:
    """A file in memory. Its name gives the ids and a hint at the format, and is never opened."""
    file = BytesIO(data)
    file.name = name
    return file


def at_most(most: int, what: str, entries: Iterable[Record], limits: Limits) -> list[Record]:
    """A file's entries. Raises a `Refusal` at the first one too many, or if the file unpacks too far."""
    kept, size = list[Record](), 0
    for entry in entries:
        size += size_of(entry)
        if len(kept) == most:
            raise too_many(most, what)
        if size > _MOST_EXPANSION * limits.megabytes * 10**6:
            raise too_many(_MOST_EXPANSION * limits.megabytes, "MB of unpacked text")
        kept.append(entry)
    return kept


def _entry(place: int, puzzle: Any, first_move: FirstMove | None) -> Record:
    try:
        found = list(islice(read_json(SOURCE, [(place, puzzle)]), 2))
    except FormatError as error:
        found = [Record(SOURCE, place, "", error=str(error))]
    entry = found[0] if len(found) == 1 else Record(SOURCE, place, "", error="not one puzzle, but a list")
    first_move = entry.columns.get("first_move") or first_move  # type: ignore[assignment]
    if first_move not in (None, "solver", "opponent"):
        entry, first_move = entry.amended(error="first_move is 'solver' or 'opponent'"), None
    return entry.amended(id=entry.id or f"{SOURCE}-{place}", first_move=first_move)


def answer(value: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    """JSON as `--format jsonl` spells it: in ASCII."""
    return Response(json.dumps(value), status, headers, "application/json")


def failure(error: Refusal | ChessdiffError) -> Response:
    """The answer ``{"error": reason}``, with the status that says whose fault it is."""
    statuses = (status for kind, status in _STATUSES.items() if isinstance(error, kind))
    status = error.status if isinstance(error, Refusal) else next(statuses, 500)
    return answer({"error": str(error)}, status, {"Retry-After": "1"} if status == 429 else None)
