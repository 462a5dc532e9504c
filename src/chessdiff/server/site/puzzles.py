"""A coach's collections: choose among their puzzles, download them, and step through one on a board."""

import asyncio
from collections.abc import Sequence
from typing import Annotated, Any, Literal, NamedTuple
from urllib.parse import urlencode

import chess
from fastapi import APIRouter, Depends, Request, Response
from pydantic import Field

from chessdiff.attempts.store import Classroom
from chessdiff.attempts.store.classroom import Filters, Mark, Member, Order
from chessdiff.compose.choosing import spread
from chessdiff.compose.mining.summary import summarize
from chessdiff.errors import SettingError
from chessdiff.notation import board_after, numbered
from chessdiff.rating.explanation.turns import turns_of
from chessdiff.rating.result import Rating
from chessdiff.report.cards import Diagram, LastMove, cards_of, diagram_from, diagram_of, game_link_of
from chessdiff.report.formats import Format
from chessdiff.server.messages import while_connected
from chessdiff.server.service import Service
from chessdiff.server.site.pages import Fields, done, download, page, page_router, suffix_of
from chessdiff.server.site.uploads import Jobs

MOST_IN_HOMEWORK = 100
"""Puzzles in one pupil's homework."""
_CARDS = 24
"""On a page. It fills a row of one to four."""
_MARKS: dict[str, list[Mark]] = {"kept": [None, "picked"], "picked": ["picked"], "dropped": ["dropped"]}


class Chosen(NamedTuple):
    """Puzzles of a collection, in the wanted order."""

    members: list[Member]
    total: int
    """How many there are on all the pages."""
    doubted: int = 0
    """How many a `count` passed over, since their line may be no solution."""


class Choice(Fields):
    """Which of a collection's puzzles are wanted. The page, its download and a homework all go by this."""

    low: int | None = Field(None, ge=-10_000, le=10_000)
    high: int | None = Field(None, ge=-10_000, le=10_000)
    theme: str | None = None
    kind: str | None = None
    show: Literal["kept", "picked", "dropped"] = "kept"
    count: int | None = Field(None, ge=1)
    order: Order = "easiest"

    def chosen(self) -> dict[str, Any]:
        """The fields that differ from their defaults."""
        return self.model_dump(include=set(Choice.model_fields), exclude_defaults=True)

    def query(self, **more: Any) -> str:
        """This choice as the end of an address."""
        return urlencode(self.chosen() | more)

    def of(self, room: Classroom, key: int, start: int = 0, most: int | None = None) -> Chosen:
        """At `most` so many from `start` on. Raises `SettingError`.

        A `count` takes the picked puzzles first, and then those that nobody has been given, spread over the
        range of ratings.
        """
        if self.low is not None and self.high is not None and self.low > self.high:
            raise SettingError(f"the rating range runs backwards, from {self.low} to {self.high}")
        filters = Filters(
            low=self.low,
            high=self.high,
            themes=[self.theme] if self.theme else [],
            kinds=self.kind.split(",") if self.kind else [],
            marks=_MARKS[self.show],
        )
        if self.count is None:
            members = room.members(key, order=self.order, start=start, count=most, **filters)
            return Chosen(members, room.count_members(key, **filters))
        members = room.members(key, order=self.order, **filters)
        picked = [one for one in members if one.mark == "picked"]
        sound = [one for one in members if one.mark != "picked" and not one.doubtful]
        taken: dict[str, Member] = {}
        for pool in picked, [one for one in sound if not one.given], sound:
            if (wanted := self.count - len(taken)) and pool:
                taken |= _spread({one.position: one for one in pool if one.position not in taken}, wanted)
        ids = {one.id for one in taken.values()}
        chosen = [one for one in members if one.id in ids]
        return Chosen(chosen[start:][:most], len(chosen), len(members) - len(picked) - len(sound))


def _spread(by_position: dict[str, Member], count: int) -> dict[str, Member]:
    members = sorted(by_position.values(), key=lambda one: (one.rating, one.id))
    if len(members) > count:
        members = [members[place] for place in spread([one.rating for one in members], count)]
    return {one.position: one for one in members}


class _View(Choice):
    start: int = Field(0, ge=0, lt=2**31)


class _Download(Choice):
    format: Format = Format.CSV
    title: str | None = Field(None, max_length=200)
    refute: bool = False


class _Marks(Fields):
    puzzle: list[str] = Field([])
    """With none, all that are picked."""
    mark: Mark = None


class _Title(Fields):
    title: str = Field(min_length=1, max_length=200)


class _Board(Fields):
    id: str
    collection: int | None = None
    refute: bool = False


class Frame(NamedTuple):
    """A move in a line, and the board after it."""

    move: str
    diagram: Diagram


def puzzle_routes(service: Service, room: Classroom, jobs: Jobs) -> APIRouter:
    """The list of collections, each one's page, and each puzzle's."""
    router, store = page_router(), room.store

    @router.get("/collections")
    def collections(request: Request) -> Response:
        running = set(jobs.running)
        return page(request, "collections", collections=room.collections(), running=running)

    @router.get("/collections/{key}")
    def collection(request: Request, key: int, view: Annotated[_View, Depends(_View.read)]) -> Response:
        working = key in jobs.running  # first, or work that has just ended would seem to have stopped
        about, problem = room.collection(key), None
        try:
            chosen = view.of(room, key, view.start, _CARDS)
        except SettingError as error:
            chosen, problem = Chosen([], 0), str(error)
        results = store.puzzles(member.id for member in chosen.members)
        return page(
            request,
            "collection",
            collection=about,
            working=working,
            view=view,
            chosen=chosen,
            problem=problem,
            cards=list(zip(chosen.members, results, map(diagram_of, results), strict=True)),
            game_link_of=game_link_of,
            themes=room.theme_counts(key),
            picked=room.count_members(key, marks=["picked"]),
            failures=room.failures(key),
            tactics=summarize(store.puzzles(one.id for one in room.members(key))) if about.pupil else None,
            page_size=_CARDS,
            most_in_homework=MOST_IN_HOMEWORK,
            service=service,
        )

    @router.get("/collections/{key}/download")
    async def save(
        request: Request, key: int, asked: Annotated[_Download, Depends(_Download.read)]
    ) -> Response:
        if asked.format is Format.INTS:
            raise SettingError("bare ratings could not be matched to their puzzles: choose another format")

        def chosen() -> tuple[str, list[Rating]]:
            results = store.puzzles(member.id for member in asked.of(room, key).members)
            return asked.title or room.collection(key).title, results

        title, results = await asyncio.to_thread(chosen)
        async with while_connected(request):
            text = await service.write(results, asked.format, title, refute=asked.refute)
        return download(text, title, suffix_of(asked.format))

    @router.post("/collections/{key}/marks")
    def mark(key: int, form: Annotated[_Marks, Depends(_Marks.read)]) -> Response:
        room.mark(key, form.puzzle or [one.id for one in room.members(key, marks=["picked"])], form.mark)
        return done()

    @router.post("/collections/{key}/rename")
    def rename(key: int, form: Annotated[_Title, Depends(_Title.read)]) -> Response:
        room.rename_collection(key, form.title)
        return done()

    @router.post("/collections/{key}/stop")
    async def stop(key: int) -> Response:
        await jobs.stop(key)
        return done()

    @router.post("/collections/{key}/delete")
    async def delete(key: int) -> Response:
        await jobs.stop(key)
        await asyncio.to_thread(room.delete_collection, key)
        return done("coach/collections")

    @router.get("/puzzle")
    async def puzzle(request: Request, asked: Annotated[_Board, Depends(_Board.read)]) -> Response:
        """Stockfish takes a moment, so the page comes without refutations, and asks for itself with them."""
        [result] = await asyncio.to_thread(store.puzzles, [asked.id])
        refutable = service.has_stockfish and any(result.temptations)
        if asked.refute and refutable:
            [card] = await service.consult(lambda engine: cards_of([result], engine))
        else:
            [card] = cards_of([result])
        within = None
        if asked.collection is not None:
            within = await asyncio.to_thread(room.members, asked.collection, ids=[result.id])
        puzzle, steps = result.puzzle, card.explanation.steps
        refutations = [
            (step.refutation, _frames(turn.board, step.refutation.moves, puzzle.board().turn))
            for step, turn in zip(steps, turns_of(puzzle), strict=True)
            if step.refutation
        ]
        return page(
            request,
            "puzzle",
            card=card,
            line=_frames(puzzle.board(), [*puzzle.moves, *result.follow_up], puzzle.board().turn),
            refutations=refutations,
            asked=asked,
            member=within[0] if within else None,
            refutable=refutable,
            service=service,
        )

    return router


def _frames(board: chess.Board, moves: Sequence[chess.Move], side: chess.Color) -> list[Frame]:
    frames = []
    for move in moves:
        text, board = numbered(board, [move]), board_after(board, move)
        frames.append(Frame(text, diagram_from(side, board, LastMove(move, text))))
    return frames
