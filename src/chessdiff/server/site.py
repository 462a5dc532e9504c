"""The page at /, the routes under /page that its script calls, and the results that it keeps."""

import asyncio
import json
import math
import re
import secrets
from collections import Counter
from collections.abc import AsyncGenerator, Iterable, Iterator, Sequence
from contextlib import aclosing
from functools import partial
from importlib.resources import files
from typing import Annotated, Any, Literal
from urllib.parse import quote

from cachetools import LRUCache
from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import HTMLResponse, StreamingResponse
from pydantic import BaseModel
from starlette.background import BackgroundTask

from chessdiff.compose.choosing import Selection
from chessdiff.compose.mining.kinds import KINDS, is_wanted, parse_kinds
from chessdiff.compose.mining.reading import read_games
from chessdiff.compose.mining.summary import summarize
from chessdiff.errors import ChessdiffError, FormatError
from chessdiff.formats.reading import read_entries
from chessdiff.formats.records import size_of
from chessdiff.puzzle import FirstMove
from chessdiff.rating.explanation.steps import chance_note, scale_note, theme_name
from chessdiff.rating.result import Rating
from chessdiff.rating.stream import easiest_first
from chessdiff.report.cards import cards_of, default_title, template
from chessdiff.report.formats import Format
from chessdiff.report.page import histogram
from chessdiff.server.limits import Refusal
from chessdiff.server.messages import answer, read_upload, while_connected
from chessdiff.server.service import Service, Steps

_POLICY = (
    "default-src 'none'; script-src 'self'; connect-src 'self'; style-src 'unsafe-inline'; img-src data:; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
_BYTES_A_RESULT = 3000  # beside its text
_CARDS = 24
"""At a time. It fills a row of one to four."""

_FORMATS = {
    Format.PLAY: "A page to play",
    Format.WORKSHEET: "A worksheet to print",
    Format.HTML: "A page with ratings",
    Format.PGN: "PGN",
    Format.CSV: "CSV, for a spreadsheet",
    Format.JSONL: "JSON Lines",
    Format.TABLE: "A table as text",
    Format.INTS: "Only the ratings",
}


class Filters(BaseModel):
    """The page's filters."""

    upload: list[str]
    low: float = -math.inf
    high: float = math.inf
    theme: str | None = None
    kind: str | None = None
    count: int | None = None
    order: Literal["easiest", "hardest", "given"] = "easiest"
    player: str | None = None
    """Whose games were mined. It filters nothing, but brings a summary."""

    @property
    def selection(self) -> Selection:
        """Raises `SettingError`. The page offers only themes that its results have, so any is known."""
        themes = [self.theme] if self.theme else []
        return Selection((self.low, self.high), themes, self.count, own_themes=themes)

    def fitting(self, results: Sequence[Rating]) -> Iterator[Rating]:
        """What `Selection.select` gives, of the wanted kinds of tactic."""
        kinds = parse_kinds(self.kind) if self.kind else None
        return self.selection.select(
            one
            for one in results
            if not kinds or one.error or (one.mined and is_wanted(one.mined.kind, kinds))
        )

    def of(self, results: Sequence[Rating]) -> list[Rating]:
        """The wanted puzzles in the wanted order, without the bad records."""
        wanted = set(map(id, self.fitting(results)))
        chosen = [result for result in results if not result.error and id(result) in wanted]
        if self.order == "given":
            return chosen
        return easiest_first(chosen)[:: -1 if self.order == "hardest" else 1]

    def for_file(self, results: Sequence[Rating], format: Format) -> list[Rating]:
        """What a download holds. Bad records stay in it, as with `rate`, unless there is a count."""
        if format is Format.INTS and self.selection == Selection() and not self.kind:
            return list(results)  # bare numbers mean something only line for line beside the input
        if self.order == "given" and not self.count:
            return list(self.fitting(results))
        return self.of(results) + [result for result in results if result.error and not self.count]


class _View(Filters):
    start: int = 0


class _Download(Filters):
    format: Format = Format.CSV
    title: str | None = None
    refute: bool = False


class Shelf:
    """The latest uploads' results. The one used longest ago goes first. For the event loop's thread only."""

    def __init__(self, megabytes: float) -> None:
        room = megabytes * 10**6
        self._uploads = LRUCache[str, tuple[list[Rating], int]](room, lambda upload: min(upload[1], room))

    def new(self) -> str:
        """The key of a new, empty upload. Nobody can guess it."""
        key = secrets.token_urlsafe(12)
        self._uploads[key] = [], _BYTES_A_RESULT
        return key

    def add(self, key: str, more: Sequence[Rating]) -> None:
        """Add to an upload. Raises a `Refusal` if it is gone."""
        results, size = self._upload(key)
        del self._uploads[key]  # or it would count twice while room is made
        results += more
        self._uploads[key] = results, size + sum(_BYTES_A_RESULT + size_of(one.record) for one in more)

    def results(self, keys: Iterable[str]) -> list[Rating]:
        """The results so far of these uploads, each once. Raises a `Refusal` if one is gone."""
        return [result for key in dict.fromkeys(keys) for result in self._upload(key)[0]]

    def _upload(self, key: str) -> tuple[list[Rating], int]:
        if key not in self._uploads:
            raise Refusal(404, "the server no longer holds these results: send the puzzles or games again")
        return self._uploads[key]


def site_routes(service: Service) -> APIRouter:
    """The page and its routes, which the OpenAPI document leaves out."""
    limits, router = service.limits, APIRouter(include_in_schema=False)
    shelf = Shelf(limits.kept_megabytes)
    page = _render(
        "site", model=service.rater.name, limits=limits, has_stockfish=service.has_stockfish, formats=_FORMATS
    )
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
        if mode == "games":
            entries = await read_upload(
                request, name, partial(read_games, language=language, encoding=encoding), mode
            )
            steps = service.mine(entries, player, KINDS)
        else:
            read = partial(read_entries, first_move=first_move, language=language, encoding=encoding)
            entries = await read_upload(request, name, read, mode)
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
    async def download(asked: Annotated[_Download, Query()], request: Request) -> Response:
        results = await asyncio.to_thread(asked.for_file, shelf.results(asked.upload), asked.format)
        async with while_connected(request):
            text = await service.write(results, asked.format, asked.title, refute=asked.refute)
        name = quote(file_name(results, asked.format, asked.title), safe="")
        headers = {"Content-Disposition": f"attachment; filename*=UTF-8''{name}"}
        return Response(text.encode(errors="replace"), headers=headers, media_type="application/octet-stream")

    return router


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


def view_of(results: Sequence[Rating], filters: Filters, start: int) -> dict[str, Any]:
    """The summary, the themes on offer and the cards from `start` on. Raises `SettingError`."""
    rated = [result for result in results if not result.error]
    chosen = filters.of(results)
    ratings = [round(result.rating) for result in chosen if not result.error]
    themes = Counter(theme for rating in rated for theme in rating.themes)
    cards = cards_of(chosen[start : start + _CARDS], first=start + 1)
    return {
        "rated": len(rated),
        "mined": any(result.mined for result in results),
        "chosen": len(chosen),
        "notice": filters.selection.shortfall(len(chosen)) if rated else None,
        "themes": [(theme, f"{theme_name(theme)} ({count:,})") for theme, count in sorted(themes.items())],
        "summary": _render(
            "site-summary",
            total=len(rated),
            ratings=ratings,
            player=filters.player,
            tactics=summarize(results),
            bars=histogram(ratings),
            scale=scale_note(rated[0]) if rated else "",
            failures=[result.record for result in results if result.error],
        ),
        "notes": chance_note(rated[0]) if rated else "",
        "cards": _render("site-cards", cards=cards),
    }


def _render(name: str, **values: Any) -> str:
    return template(f"{name}.html", "chessdiff.server").render(values)


def file_name(results: Sequence[Rating], format: Format, title: str | None) -> str:
    """A download's name, as in ``week-3-play.html``. It is safe on any system, and is not the input's."""
    words = "-".join(re.findall(r"\w+", title or default_title(results))).lower()[:60]
    return f"{words or 'puzzles'}-{'rated' if format.suffix == f'.{format}' else format}{format.suffix}"
