"""The page at /, and the routes under /page that its script calls. They are not part of the API."""

import asyncio
import json
from collections.abc import AsyncGenerator
from contextlib import aclosing
from importlib.resources import files
from typing import Annotated, Literal
from urllib.parse import quote

from fastapi import APIRouter, FastAPI, Query, Request, Response
from fastapi.responses import HTMLResponse, StreamingResponse
from starlette.background import BackgroundTask

from chessdiff.compose.mining.kinds import KINDS
from chessdiff.compose.mining.reading import read_games
from chessdiff.errors import ChessdiffError, FormatError
from chessdiff.formats.reading import read_entries
from chessdiff.puzzle import FirstMove
from chessdiff.report.formats import Format
from chessdiff.server.limits import Refusal
from chessdiff.server.messages import answer, read_body
from chessdiff.server.reading import as_file, at_most
from chessdiff.server.service import Service, Steps
from chessdiff.server.shelf import Shelf
from chessdiff.server.views import Filters, file_name, home_page, view_of

_POLICY = (
    "default-src 'none'; script-src 'self'; connect-src 'self'; style-src 'unsafe-inline'; img-src data:; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)


class _View(Filters):
    start: int = 0


class _Download(Filters):
    format: Format = Format.CSV
    title: str | None = None
    refute: bool = False


def add_site(app: FastAPI, service: Service) -> None:
    """Add the page and its routes, which the OpenAPI document leaves out."""
    limits, router = service.limits, APIRouter(include_in_schema=False)
    shelf = Shelf(limits.kept_megabytes)
    page = home_page(service.rater.name, limits, service.has_stockfish)
    script = (files("chessdiff.server") / "templates/site.js").read_bytes()

    @router.get("/")
    async def home() -> Response:
        return HTMLResponse(page, headers={"Content-Security-Policy": _POLICY})

    @router.get("/page/site.js")
    async def site_script() -> Response:
        return Response(script, media_type="text/javascript")

    @router.post("/page/upload")
    async def upload(
        request: Request,
        name: Annotated[str, Query(max_length=255)] = "pasted",
        mode: Literal["puzzles", "games"] = "puzzles",
        first_move: FirstMove | None = None,
        language: str | None = None,
        encoding: str | None = None,
        solve: bool = False,
        player: str | None = None,
    ) -> Response:
        """Rate or mine the file that is the body, and answer with a line of progress at each step."""
        file = as_file(await read_body(request, limits), name)
        if mode == "games":
            unread = read_games(file, language=language, encoding=encoding)
            entries = await asyncio.to_thread(at_most, limits.games, "games", unread, limits)
            steps = service.mine(entries, player, KINDS)
        else:
            unread = read_entries(file, first_move=first_move, language=language, encoding=encoding)
            entries = await asyncio.to_thread(at_most, limits.puzzles, "puzzles", unread, limits)
            if all(entry.error and entry.pgn and entry.moves and not entry.fen for entry in entries):
                raise FormatError("these are whole games, not puzzles: choose Games to find their tactics")
            steps = service.rate(entries, solve=solve)
        await anext(steps)  # a refusal comes now, while it can still have its status
        lines = _progress(steps, shelf, len(entries))
        closing = BackgroundTask(_close, steps)
        return StreamingResponse(lines, media_type="application/jsonl", background=closing)

    @router.get("/page/view")
    async def view(asked: Annotated[_View, Query()]) -> Response:
        return answer(await asyncio.to_thread(view_of, shelf.results(asked.upload), asked, asked.start))

    @router.get("/page/download")
    async def download(asked: Annotated[_Download, Query()]) -> Response:
        results = await asyncio.to_thread(asked.for_file, shelf.results(asked.upload), asked.format)
        text = await service.write(results, asked.format, asked.title, refute=asked.refute)
        name = quote(file_name(results, asked.format, asked.title), safe="")
        headers = {"Content-Disposition": f"attachment; filename*=UTF-8''{name}"}
        return Response(text.encode(errors="replace"), headers=headers, media_type="application/octet-stream")

    app.include_router(router)


async def _close(steps: Steps) -> None:
    """Free the request's quota, even if its client left early. Starlette would not await a bare `aclose`."""
    await steps.aclose()


async def _progress(steps: Steps, shelf: Shelf, total: int) -> AsyncGenerator[str, None]:
    """Shelve the results as they come, and say how far the work is. A fault on the way is the last line."""
    key = shelf.new()
    yield json.dumps({"upload": key, "done": 0, "total": total}) + "\n"
    try:
        async with aclosing(steps):
            async for done, results in steps:
                shelf.add(key, results)
                yield json.dumps({"upload": key, "done": done, "total": total}) + "\n"
    except (ChessdiffError, Refusal) as error:
        yield json.dumps({"error": str(error)}) + "\n"
