"""Requests in and answers out: bodies within their limits, the puzzles in them, and JSON."""

import asyncio
import json
import time
from collections import deque
from collections.abc import AsyncIterator, Callable, Coroutine, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from functools import cache
from io import BytesIO
from itertools import islice
from typing import IO, Any, Literal

from fastapi import APIRouter, Request, Response
from fastapi.routing import APIRoute
from starlette.datastructures import MutableHeaders
from starlette.requests import ClientDisconnect

from chessdiff.errors import (
    ChessdiffError,
    ColumnError,
    EngineError,
    FormatError,
    NotFoundError,
    PuzzleError,
    SettingError,
    StoreError,
)
from chessdiff.formats.checking import with_usual_first_move
from chessdiff.formats.json.puzzles import read_json
from chessdiff.formats.letters import with_language
from chessdiff.formats.records import Record, size_of
from chessdiff.formats.streams import on_progress, open_bytes
from chessdiff.formats.tables.puzzles import Layout
from chessdiff.notation import is_fen
from chessdiff.puzzle import FirstMove
from chessdiff.server.limits import Limits, Refusal, too_many
from chessdiff.server.models import Failure
from chessdiff.server.service import in_thread, stop_if_abandoned

SOURCE = "request"
"""What stands for the file's name in the API's rows and ids."""

_MOST_EXPANSION = 20  # real puzzles and games stay under ten times
_READING_SECONDS = 20  # of CPU time, for one file
_DEEPEST = 32  # levels of JSON
_SMALL_BODY = 4000  # bytes: reading it takes less than handing it to a thread would
_STATUSES = {
    NotFoundError: 404,
    PuzzleError: 422,
    FormatError: 422,
    SettingError: 422,
    EngineError: 503,
    StoreError: 503,
}
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}}
_FAILURES = {
    400: "The body is not JSON, or the Host header is not this server's.",
    403: "Another site's page sent the request.",
    408: "The body took too long to arrive.",
    413: "The request is past a limit. /health lists them.",
    422: "The request makes no sense.",
    429: "A queue is full. Try again after `Retry-After` seconds.",
    503: "This needs Stockfish, which is missing or has failed.",
}

_readers = ThreadPoolExecutor(2, "reading")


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
        if _is_too_deep(self._json):
            raise Refusal(400, f"the body's JSON is nested more than {_DEEPEST} deep")
        MutableHeaders(scope=request.scope)["content-type"] = "application/json"
        super().__init__(request.scope, request.receive)


def _is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(_DEEPEST):
        nests = (
            one.values() if isinstance(one, dict) else one for one in level if isinstance(one, dict | list)
        )
        if not (level := [inner for nest in nests for inner in nest]):
            return False
    return True


@asynccontextmanager
async def while_connected(request: Request) -> AsyncIterator[None]:
    """Cancel the block, and raise `ClientDisconnect`, if the client goes. The body must have been read."""

    async def watch() -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass
        deadline.reschedule(0)

    try:
        async with asyncio.timeout(None) as deadline:
            watching = asyncio.create_task(watch())
            try:
                yield
            finally:
                watching.cancel()
    except TimeoutError as error:
        raise ClientDisconnect if deadline.expired() else error from None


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


async def read_given(
    request: Request,
    puzzles: Sequence[Any],
    first_move: FirstMove | None,
    language: str | None,
    columns: Mapping[str, str] | None = None,
) -> list[Record]:
    """Exactly one entry for each JSON value, as a file of them would be read. Raises a `Refusal`."""
    if len(puzzles) > (most := request.app.state.limits.puzzles):
        raise too_many(most, "puzzles")

    def each() -> Iterator[Record]:
        for place, puzzle in enumerate(puzzles, 1):
            stop_if_abandoned()
            yield _entry(place, puzzle, first_move, columns)

    def read() -> list[Record]:
        entries = with_language(each(), language, presume_english=True)
        return list(entries if first_move or len(puzzles) == 1 else with_usual_first_move(entries))

    return read() if len(await request.body()) < _SMALL_BODY else await in_thread(_readers, read)


Reader = Callable[[IO[bytes]], Iterable[Record]]


async def read_file(
    data: bytes, name: str, read: Reader, what: Literal["puzzles", "games"], limits: Limits
) -> list[Record]:
    """What `read` finds in a file, within the limits. Its `name` hints at the format, and is never opened."""
    most = limits.games if what == "games" else limits.puzzles

    def entries() -> list[Record]:
        file = _Upload(data, name, max(limits.megabytes * 10**6, _MOST_EXPANSION * len(data)))
        on_progress.set(file.check)
        with open_bytes(file) as unpacked:  # unpacking alone finds a file too large far sooner than reading
            deque(unpacked, 0)
        file.seek(0)
        kept, size = list[Record](), 0
        for entry in read(file):
            file.check(size := size + size_of(entry) // 2)  # a record may hold its text twice
            if len(kept) == most:
                raise too_many(most, what)
            kept.append(entry)
        return kept

    return await in_thread(_readers, entries)


class _Upload(BytesIO):
    """A file in memory whose reading ends if it unpacks too far, takes too long, or is not waited for."""

    def __init__(self, data: bytes, name: str, most_bytes: int) -> None:
        super().__init__(data)
        self.name, self._most_bytes, self._start = name, most_bytes, time.thread_time()

    def check(self, unpacked: int) -> None:
        stop_if_abandoned()
        if unpacked > self._most_bytes:
            raise too_many(self._most_bytes // 10**6, "MB, once unpacked,")
        if time.thread_time() - self._start > _READING_SECONDS:
            raise too_many(_READING_SECONDS, "seconds of reading")

    def read(self, size: int | None = -1) -> bytes:
        self.check(0)
        return super().read(size)


def _entry(
    place: int, puzzle: Any, first_move: FirstMove | None, columns: Mapping[str, str] | None
) -> Record:
    try:
        if _is_plain(puzzle) and not columns:
            found = [_plain_layout(tuple(puzzle)).record(SOURCE, place, puzzle)]
        else:
            found = list(islice(read_json(SOURCE, [(place, puzzle)], columns), 2))
    except ColumnError as error:
        choices = (json.dumps({error.role: name}) for name in error.candidates[:4] or ["NAME"])
        found = [Record(SOURCE, place, "", error=f'{error.doubt}; give "columns": {" or ".join(choices)}')]
    except FormatError as error:
        found = [Record(SOURCE, place, "", error=str(error))]
    entry = found[0] if len(found) == 1 else Record(SOURCE, place, "", error="not one puzzle, but a list")
    first_move = entry.columns.get("first_move") or first_move  # type: ignore[assignment]
    if first_move not in (None, "solver", "opponent"):
        entry, first_move = entry.amended(error="first_move is 'solver' or 'opponent'"), None
    entry = entry if entry.id else entry.without_id(f"{SOURCE}-{place}")
    return entry.amended(first_move=first_move)


def _is_plain(puzzle: Any) -> bool:
    """Whether a puzzle has the documented keys alone, so that their roles need not be worked out for it."""
    return (
        isinstance(puzzle, dict)
        and puzzle.keys() - {"id"} == {"fen", "moves"}
        and all(isinstance(value, str) and value.isascii() for value in puzzle.values())
        and is_fen(puzzle["fen"])
    )


@cache
def _plain_layout(keys: tuple[str, ...]) -> Layout:
    return Layout(keys, [], {})


def answer(value: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    """JSON as `--format jsonl` spells it: in ASCII."""
    return Response(json.dumps(value), status, headers, "application/json")


def failure(error: Refusal | ChessdiffError) -> Response:
    """The answer ``{"error": reason}``, with the status that says whose fault it is."""
    statuses = (status for kind, status in _STATUSES.items() if isinstance(error, kind))
    status = error.status if isinstance(error, Refusal) else next(statuses, 500)
    return answer({"error": str(error)}, status, _HEADERS.get(status))
