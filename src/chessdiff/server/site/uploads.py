"""Make a collection from files, pasted text or a pupil's games, in work that outlasts the request."""

import asyncio
import logging
from collections.abc import Sequence
from contextlib import aclosing
from dataclasses import dataclass, field
from functools import partial
from pathlib import PurePath
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Request, Response
from pydantic import Field

from chessdiff.attempts.store import Classroom
from chessdiff.compose.mining.kinds import KINDS
from chessdiff.compose.mining.reading import read_games
from chessdiff.compose.mining.sites import LATEST, Account, fetch_games
from chessdiff.errors import ChessdiffError, FormatError, SiteError
from chessdiff.formats.letters import LANGUAGE_NAMES
from chessdiff.formats.reading import read_entries
from chessdiff.formats.records import Record
from chessdiff.puzzle import FirstMove
from chessdiff.server.limits import Refusal, too_many
from chessdiff.server.messages import read_file, while_connected
from chessdiff.server.service import Service, Steps
from chessdiff.server.site.pages import NO_STOCKFISH, Fields, Files, done, page, page_router, sentence

log = logging.getLogger(__name__)


@dataclass
class Report:
    """What a collection's page will say of the work that filled it."""

    notes: list[str] = field(default_factory=list)
    partial: bool = False

    def fail(self, cause: str) -> None:
        """Note why the collection lacks something."""
        self.notes.append(cause)
        self.partial = True


class Jobs:
    """The work that fills collections. Each is partial until its work ends well, whatever stops it."""

    def __init__(self, room: Classroom) -> None:
        self._room = room
        self.running: dict[int, asyncio.Task[None]] = {}
        """By the collection's key."""

    async def start(
        self, title: str, steps: Steps, total: int, *, pupil: str | None = None, report: Report | None = None
    ) -> int:
        """The key of a new collection that `steps` will fill, in `total` steps."""
        await anext(steps)  # a refusal comes now, before there is a collection
        try:
            key = await asyncio.to_thread(self._room.add_collection, title, pupil=pupil)
            await asyncio.to_thread(self._room.extend_collection, key, [], total=total)
        except BaseException:
            await steps.aclose()
            raise
        self.running[key] = asyncio.create_task(self._fill(key, steps, total, report or Report()))
        self.running[key].add_done_callback(lambda _: self.running.pop(key))
        return key

    async def stop(self, *keys: int) -> None:
        """End the work on these collections, which keep what is done."""
        tasks = [self.running[key] for key in keys if key in self.running]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _fill(self, key: int, steps: Steps, total: int, report: Report) -> None:
        try:
            async with aclosing(steps):
                async for count, results in steps:
                    await asyncio.to_thread(self._room.extend_collection, key, results, done=count)
            await asyncio.to_thread(self._room.extend_collection, key, [], done=total)
        except (ChessdiffError, Refusal) as error:
            report.fail(str(error))
        except Exception:
            log.exception("the work on collection %d failed", key)
            report.fail("the server failed: its log says why")
        note = " ".join(map(sentence, report.notes)) or None
        await asyncio.to_thread(self._room.finish_collection, key, partial=report.partial, note=note)


class _Start(Fields):
    mode: Literal["puzzles", "games"] = "puzzles"
    pupil: int | None = None


class _NewCollection(_Start, Files):
    title: str = Field("", max_length=200)
    language: str | None = None
    first_move: FirstMove | None = None
    solve: bool = False
    player: str | None = None
    """The name in the games, if it is not the pupil's."""


class _Fetch(Fields):
    games: int = Field(LATEST, ge=1)


def upload_routes(service: Service, room: Classroom, jobs: Jobs) -> APIRouter:
    """The form for a new collection, and the start of its work."""
    router, limits = page_router(), service.limits

    @router.get("/collections/new")
    def new_collection(request: Request, asked: Annotated[_Start, Depends(_Start.read)]) -> Response:
        return page(
            request, "upload", asked=asked, pupils=room.pupils(), service=service, languages=LANGUAGE_NAMES
        )

    @router.post("/collections")
    async def upload(
        request: Request, form: Annotated[_NewCollection, Depends(_NewCollection.read)]
    ) -> Response:
        async with while_connected(request):
            records = await _records_of(form, service)
        if (form.mode == "games" or form.solve) and not service.has_stockfish:
            raise Refusal(503, NO_STOCKFISH)
        if form.mode == "puzzles":
            steps = service.rate(records, solve=form.solve)
            key = await jobs.start(form.title or _title_of(form), steps, len(records))
            return done(f"coach/collections/{key}")
        pupil = None if form.pupil is None else await asyncio.to_thread(room.pupil, form.pupil)
        names = [form.player] if form.player else [pupil.name, pupil.account] if pupil else []
        report = Report()
        steps = service.mine(records, [name for name in names if name] or None, KINDS, report.notes.append)
        title = form.title or (f"{pupil.name}'s games" if pupil else _title_of(form))
        key = await jobs.start(title, steps, len(records), pupil=pupil.name if pupil else None, report=report)
        return done(f"coach/collections/{key}")

    @router.post("/pupils/{key}/games")
    async def fetch(key: int, form: Annotated[_Fetch, Depends(_Fetch.read)]) -> Response:
        pupil = await asyncio.to_thread(room.pupil, key)
        if not (pupil.site and pupil.account):
            raise Refusal(422, "give this pupil's name on Lichess or chess.com first")
        if not service.has_stockfish:
            raise Refusal(503, NO_STOCKFISH)
        if form.games > limits.games:
            raise too_many(limits.games, "games")
        report = Report()
        games = await asyncio.to_thread(_fetched, Account(pupil.site, pupil.account), form.games, report)
        steps = service.mine(games, pupil.account, KINDS, report.notes.append)
        started = await jobs.start(
            f"{pupil.name}'s games", steps, len(games), pupil=pupil.name, report=report
        )
        return done(f"coach/collections/{started}")

    return router


async def _records_of(form: _NewCollection, service: Service) -> Sequence[Record]:
    """All that was sent, or an error before any work is done, so that the form can be mended."""
    records: list[Record] = []
    most = service.limits.games if form.mode == "games" else service.limits.puzzles
    for upload, encoding in form.uploads(f"some {form.mode}"):
        read = partial(read_entries, first_move=form.first_move, columns=form.columns)
        reader = partial(read_games if form.mode == "games" else read, language=form.language)
        records += await read_file(
            upload.data, upload.name, partial(reader, encoding=encoding), form.mode, service.limits
        )
        if len(records) > most:
            raise too_many(most, form.mode)
    if form.mode == "puzzles" and all(one.error and one.pgn and one.moves and not one.fen for one in records):
        raise FormatError("these are whole games, not puzzles: choose Games to find their tactics")
    return records


def _title_of(form: _NewCollection) -> str:
    """The files' names in words: ``week_3.pgn`` is ``Week 3``."""
    names = ", ".join(PurePath(file.name).name.partition(".")[0].replace("_", " ") for file in form.files)
    return names[:1].upper() + names[1:200] or f"Pasted {form.mode}"


def _fetched(account: Account, count: int, report: Report) -> list[Record]:
    """The latest games, or those that came before the site failed. Raises `SiteError` if none did."""
    games: list[Record] = []
    try:
        for game in fetch_games(account, count):
            games.append(game)
    except SiteError as error:
        if not games:
            raise
        report.fail(str(error))
    return games
