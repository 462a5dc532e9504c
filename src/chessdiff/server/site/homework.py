"""Give homework, hand it out as a page or a worksheet, and take in its results."""

import asyncio
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from io import BytesIO
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Request, Response
from pydantic import Field

from chessdiff.attempts.attempt import Attempt
from chessdiff.attempts.log import read_log
from chessdiff.attempts.names import PuzzleNames
from chessdiff.attempts.practice import CHANCE, COUNT
from chessdiff.attempts.store import Classroom
from chessdiff.engines.stockfish import Stockfish
from chessdiff.errors import FormatError, SettingError
from chessdiff.report.cards import diagram_of
from chessdiff.report.play import play_page
from chessdiff.report.worksheet import worksheets
from chessdiff.server.limits import Refusal
from chessdiff.server.service import Service
from chessdiff.server.site.links import seen_by
from chessdiff.server.site.pages import Fields, Files, done, download, html, page, page_router
from chessdiff.server.site.puzzles import MOST_IN_HOMEWORK, Choice
from chessdiff.themes import THEMES

_LISTED = 20
_MOST_NOTES = 20
_OUTCOMES = {"solved": True, "missed": False, "open": None}


class _List(Fields):
    start: int = Field(0, ge=0, lt=2**31)
    pupil: int | None = None


class _Draft(Choice):
    collection: int | None = None
    """With one, all get the chosen puzzles of it. With none, each gets their own next set."""
    pupil: int | None = None


class _Homework(Fields):
    title: str = Field(min_length=1, max_length=200)
    pupil: list[int] = Field([])
    collection: int | None = None
    puzzle: list[str] = Field([], max_length=MOST_IN_HOMEWORK)
    """The one set for all. The other fields are for next sets."""
    count: int = Field(COUNT, ge=1, le=MOST_IN_HOMEWORK)
    chance: float = CHANCE
    theme: str | None = None


class _Handout(Fields):
    pupil: int | None = None
    """With none, it is for the whole class."""


class _Logs(Files):
    pupil: int | None = None
    """Whose they are, whatever name they have."""


class _Ticks(Fields):
    tick: list[str] = Field([])
    """Each changed cell, as the pupil's key, the outcome and the puzzle's id, with spaces between."""


def homework_routes(service: Service, room: Classroom) -> APIRouter:
    """The list of homework, the form for more, and each one's grid."""
    router, store = page_router(), room.store

    @router.get("/homework")
    def listing(request: Request, asked: Annotated[_List, Depends(_List.read)]) -> Response:
        name = None if asked.pupil is None else room.pupil(asked.pupil).name
        homework = room.homework(pupil=name, start=asked.start, count=_LISTED + 1)
        return page(request, "homework-list", homework=homework, asked=asked, name=name, page_size=_LISTED)

    @router.get("/homework/new")
    def draft(request: Request, asked: Annotated[_Draft, Depends(_Draft.read)]) -> Response:
        chosen = None if asked.collection is None else asked.of(room, asked.collection, most=MOST_IN_HOMEWORK)
        if chosen and not 0 < chosen.total <= MOST_IN_HOMEWORK:
            raise SettingError(f"a homework has 1 to {MOST_IN_HOMEWORK} puzzles, not {chosen.total:,}")
        return page(
            request,
            "homework-new",
            asked=asked,
            chosen=chosen,
            pupils=room.pupils(),
            collections=room.collections(),
            themes=THEMES,
            count=COUNT,
            doubted=0 if chosen else store.count_doubtful(),
            now=time.time(),
        )

    @router.post("/homework")
    def give(form: Annotated[_Homework, Depends(_Homework.read)]) -> Response:
        if not (names := [pupil.name for pupil in room.pupils() if pupil.key in form.pupil]):
            raise SettingError("choose at least one pupil")
        if form.puzzle:
            key = room.give_homework(form.title, dict.fromkeys(names, form.puzzle))
            if form.collection is not None:  # or next week's set would start with this week's picks
                picked = room.members(form.collection, ids=form.puzzle, marks=["picked"])
                room.mark(form.collection, [member.id for member in picked], None)
            return done(f"coach/homework/{key}")
        sets = {name: _next_ids(room, name, form) for name in names}
        if not any(sets.values()):
            raise SettingError(
                "there are no such puzzles that these pupils have not had: add some, or allow more"
            )
        short = [f"{name} got {len(ids)}" for name, ids in sets.items() if len(ids) < form.count]
        notes = (
            [f"there were too few puzzles left for {form.count} each: {', '.join(short)}"] if short else []
        )
        return done(f"coach/homework/{room.give_homework(form.title, sets)}", notes)

    @router.get("/homework/{key}")
    def grid(request: Request, key: int) -> Response:
        cells, homework = room.homework_grid(key), room.homework(key=key)[0]
        shared = len({tuple(ids) for ids in cells.values()}) == 1
        pupils = [pupil for pupil in room.pupils() if pupil.name in cells]
        return page(request, "homework", homework=homework, cells=cells, pupils=pupils, shared=shared)

    @router.get("/homework/{key}/pupils/{pupil}")
    def own_set(request: Request, key: int, pupil: int) -> Response:
        one = room.pupil(pupil)
        outcomes = room.homework_grid(key, pupil=one.name).get(one.name, {})
        cards = [(result, diagram_of(result), outcomes[result.id]) for result in store.puzzles(outcomes)]
        return page(request, "homework-pupil", homework=room.homework(key=key)[0], pupil=one, cards=cards)

    @router.get("/homework/{key}/{format}")
    async def hand_out(
        key: int, format: Literal["play", "worksheet"], asked: Annotated[_Handout, Depends(_Handout.read)]
    ) -> Response:
        name = None if asked.pupil is None else (await asyncio.to_thread(room.pupil, asked.pupil)).name
        cells = await asyncio.to_thread(room.homework_grid, key, pupil=name)
        different = {tuple(ids) for ids in cells.values()}
        if not different or (format == "play" and len(different) > 1):
            raise Refusal(404, "there is no such page")
        title = (await asyncio.to_thread(room.homework, key=key))[0].title
        results = {ids: await asyncio.to_thread(store.puzzles, ids) for ids in different}
        sets = {pupil: results[tuple(ids)] for pupil, ids in cells.items()}
        if format == "worksheet":
            return html(await service.write_with(lambda _: worksheets(sets, title)))

        own = await asyncio.to_thread(seen_by, room, name, next(iter(sets.values())))

        def offline(engine: Stockfish | None) -> str:
            return play_page(own, title, engine=engine, pupil=name or "")

        refute = service.has_stockfish and len(own) <= service.limits.refuted_puzzles
        return download(await service.write_with(offline, refute=refute), f"{title} {name or ''}", ".html")

    @router.post("/homework/{key}/ticks")
    def tick(key: int, form: Annotated[_Ticks, Depends(_Ticks.read)]) -> Response:
        names = {str(pupil.key): pupil.name for pupil in room.pupils()}
        outcomes = defaultdict[str, dict[str, bool | None]](dict)
        for cell in form.tick:
            pupil, outcome, puzzle = [*cell.split(" ", 2), "", ""][:3]
            if pupil not in names or outcome not in _OUTCOMES:
                raise SettingError("the grid has changed since it was drawn: reload the page")
            outcomes[names[pupil]][puzzle] = _OUTCOMES[outcome]
        for name, own in outcomes.items():
            room.tick(key, name, own)
        return done(
            notes=[f"saved {_counted(len(form.tick), 'change')}" if form.tick else "nothing was changed"]
        )

    @router.post("/homework/{key}/logs")
    def take_logs(key: int, form: Annotated[_Logs, Depends(_Logs.read)]) -> Response:
        rows = list(_logged(room, key, form))
        faults = [row for row in rows if isinstance(row, str)]
        receipts = store.add_attempts(row for row in rows if isinstance(row, Attempt))
        faults += [receipt.error for receipt in receipts if receipt.error]
        counts = Counter(receipt.status for receipt in receipts)
        summary = f"took in {_counted(counts['first'] + counts['repeat'] + counts['corrected'], 'result')}"
        summary += f"; {counts['duplicate']} had been taken in before" if counts["duplicate"] else ""
        notes = [
            f"{fault} ({times} rows)" if times > 1 else fault for fault, times in Counter(faults).items()
        ]
        if notes and not receipts:  # the form keeps what was sent, to be mended
            raise FormatError(f"nothing was taken in: {'; '.join(notes[:_MOST_NOTES])}")
        more = [f"and {len(notes) - _MOST_NOTES} more were left out"] if len(notes) > _MOST_NOTES else []
        return done(notes=[summary, *(f"left out: {note}" for note in notes[:_MOST_NOTES]), *more])

    @router.post("/homework/{key}/delete")
    def delete(key: int) -> Response:
        room.delete_homework(key)
        return done("coach/homework")

    return router


def _next_ids(room: Classroom, name: str, form: _Homework) -> list[str]:
    themes = [form.theme] if form.theme else []
    within = None if form.collection is None else [form.collection]
    chosen = room.store.next_set(
        name, count=form.count, chance=form.chance, themes=themes, collections=within
    )
    return [result.id for result in chosen]


def _logged(room: Classroom, key: int, form: _Logs) -> Iterator[Attempt | str]:
    """Each row's attempt, or its fault. A log can name only this homework's pupils and puzzles."""
    cells = room.homework_grid(key)
    owner = None if form.pupil is None else room.pupil(form.pupil).name
    results = room.store.puzzles({id for own in cells.values() for id in own})
    puzzles, by_spelling = PuzzleNames(results), {name.casefold(): name for name in cells}
    for upload, encoding in form.uploads("the results"):
        file = BytesIO(upload.data)
        file.name = upload.name
        rows = list(read_log(file, encoding=encoding, player=owner, columns=form.columns, puzzles=results))
        if owner and len({row.attempt.player for row in rows if row.attempt}) > 1:
            raise FormatError(f"{upload.name} has several pupils' results, so they cannot all be {owner}'s")
        for row in rows:
            if row.attempt is None:
                yield f"{upload.name}, line {row.line}: {row.error}"
                continue
            player, puzzle = row.attempt[:2]
            name = owner or (player if player in cells else by_spelling.get(player.casefold()))
            if name not in cells:
                yield f"no pupil in this homework is called {name or player}: say whose results they are"
            elif puzzle not in puzzles or (id := puzzles.find(puzzle)[0]) not in cells[name]:
                yield f"{name} has results for puzzles not in this homework: take them in on their own page"
            else:
                yield row.attempt._replace(player=name, puzzle=id)


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
