"""The routes that use the store: puzzles, attempts, players and their next sets."""

import asyncio
from contextlib import suppress
from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, Field, SkipValidation, StrictFloat, StrictInt, TypeAdapter, ValidationError

from chessdiff.attempts.attempt import Attempt, seconds_of
from chessdiff.attempts.estimate import Estimate
from chessdiff.attempts.practice import CHANCE, COUNT
from chessdiff.attempts.store import Answer, Receipt, Store
from chessdiff.compose.choosing import Selection
from chessdiff.errors import SettingError
from chessdiff.notation import quoted
from chessdiff.rating.result import Rating
from chessdiff.server import models
from chessdiff.server.api import rated
from chessdiff.server.keys import Keys
from chessdiff.server.limits import too_many
from chessdiff.server.messages import answer
from chessdiff.server.service import Service

_DATE = TypeAdapter(datetime)
_LARGEST_SET = 1000
_LAST_TIME = 1e11  # seconds since 1970, in the year 5138


class GivenAttempt(BaseModel, extra="forbid"):
    """One player's try at one stored puzzle, with either `solved` or `answer`."""

    player: str | StrictInt = Field(description="Any name. A new one makes a player.")
    puzzle: str | StrictInt = Field(description="A stored puzzle's id.")
    solved: bool | None = None
    answer: str | list[str] | None = Field(None, description="The moves played, in SAN or UCI, to be marked.")
    time: StrictFloat | str | None = Field(
        None,
        description="When it was: ISO 8601, or seconds or milliseconds since 1970. It tells repeats apart.",
    )
    player_rating: float | None = Field(None, description="The player's puzzle rating then, if it is known.")


class AttemptsRequest(models.RequestBody):
    """Attempts to store."""

    model_config = models.example(attempts=[{"player": "Ann", "puzzle": "morphy", "answer": "Ra6"}])
    attempts: list[SkipValidation[GivenAttempt]]  # each is checked alone, so that a bad one fails alone


class AttemptResult(BaseModel):
    """What became of one attempt."""

    status: Literal["first", "repeat", "duplicate", "corrected", "refused"] = Field(
        description="Only a first attempt, or its correction, moves ratings. A duplicate changes nothing."
    )
    solved: bool | None = Field(description="As given, or as the answer was marked.")
    error: str | None = Field(description="Why it was refused.")


class AttemptResults(BaseModel):
    """A result for each attempt, in order."""

    results: list[AttemptResult]


class StoredRow(models.ResultRow):
    """A row as `chessdiff update` writes it, without `history`. One with an `error` has fewer fields."""

    attempts: int | None = Field(None, description="How many first attempts the rating rests on.")
    solved: int | None = None
    predicted_rating: int | None = None
    predicted_low: int | None = None
    predicted_high: int | None = None
    glicko_rating: int | None = None
    glicko_deviation: int | None = None


class StoredRows(BaseModel):
    """A row for each puzzle, in order."""

    results: list[StoredRow]


class NextSet(StoredRows):
    """A player's next puzzles, the easiest first."""

    doubted: int = Field(description="How many of the store's puzzles no set has, for `line_doubtful`.")


class PlayerRating(BaseModel):
    """A rating with its 80% range, and the first attempts behind it."""

    rating: int
    low: int
    high: int
    attempts: int
    solved: int


class ThemeRating(PlayerRating):
    """A player's rating in one theme."""

    theme: str


class WeekRating(PlayerRating):
    """A player's rating in one week."""

    week: str = Field(description="Its Monday, as in `2026-03-02`.")


class Player(PlayerRating):
    """A player's ratings: overall, by theme with the weakest first, and by week."""

    player: str
    themes: list[ThemeRating]
    weeks: list[WeekRating]


class Deleted(BaseModel):
    """The player who is gone."""

    deleted: str


def store_routes(service: Service, store: Store, keys: Keys) -> APIRouter:
    """The routes that need the key, once others can reach the server."""
    router = keys.router(
        {404: "There is no such puzzle or player.", 503: "The database has failed, or Stockfish is missing."}
    )
    own_themes = [theme for one in service.rater.bundles for theme in one.manifest.model.get("themes", ())]

    @router.post("/v1/puzzles", response_model=StoredRows)
    async def add_puzzles(asked: models.RateRequest, request: Request) -> Response:
        """Rate puzzles as /v1/rate does, and store them. One whose id is another puzzle's has an `error`."""
        results = await rated(service, asked, request)
        return await asyncio.to_thread(lambda: _rows(store.add_puzzles(results)))

    @router.get("/v1/puzzles/{id:path}", response_model=StoredRow)
    def get_puzzle(id: str) -> Response:
        """A stored puzzle, with its rating after the attempts so far."""
        return answer(_row(store.puzzles([id])[0]))

    @router.post("/v1/attempts", response_model=AttemptResults)
    def add_attempts(asked: AttemptsRequest) -> Response:
        """Store attempts. They are on the disk before the answer comes, and may safely be sent again."""
        if len(asked.attempts) > service.limits.puzzles:
            raise too_many(service.limits.puzzles, "attempts")
        given = [_attempt_or_refusal(value) for value in asked.attempts]
        stored = iter(store.add_attempts(one for one in given if not isinstance(one, Receipt)))
        return answer(
            {"results": [(one if isinstance(one, Receipt) else next(stored))._asdict() for one in given]}
        )

    @router.get("/v1/players/{name:path}/next", response_model=NextSet)
    def next_puzzles(
        name: str,
        count: Annotated[int, Query(ge=1, le=_LARGEST_SET)] = COUNT,
        theme: Annotated[list[str] | None, Query(description="Only these themes, as in `fork`.")] = None,
        chance: Annotated[float, Query(gt=0, lt=1, description="Of solving each.")] = CHANCE,
    ) -> Response:
        """A player's next puzzles, the easiest first, as many as are left. A new name gets a first set."""
        themes = Selection(themes=theme or (), own_themes=own_themes).themes
        chosen = store.next_set(name, count=count, chance=chance, themes=themes)
        return answer({"results": [_row(result) for result in chosen], "doubted": store.count_doubtful()})

    @router.get("/v1/players/{name:path}", response_model=Player)
    def get_player(name: str) -> Response:
        """A player's ratings."""
        progress = store.progress(name)
        themes = [{"theme": theme, **_figures(one)} for theme, one in progress.themes.items()]
        weeks = [{"week": _date(start), **_figures(one)} for start, one in progress.weeks.items()]
        return answer(
            {"player": progress.player, **_figures(progress.overall), "themes": themes, "weeks": weeks}
        )

    @router.delete("/v1/players/{name:path}", response_model=Deleted)
    def delete_player(name: str) -> Response:
        """Remove a player with all their data, and what their attempts did to the puzzles' ratings."""
        store.delete_player(name)
        return answer({"deleted": name})

    return router


def _attempt_or_refusal(value: object) -> Attempt | Answer | Receipt:
    try:
        return _attempt(GivenAttempt.model_validate(value))
    except ValidationError as error:
        fault = error.errors()[0]
        cause = f"{fault['loc'][0]}: {fault['msg']}" if fault["loc"] else "an attempt is a JSON object"
        return Receipt("refused", error=cause)
    except SettingError as error:
        return Receipt("refused", error=str(error))


def _attempt(given: GivenAttempt) -> Attempt | Answer:
    player, puzzle = str(given.player), str(given.puzzle)
    if "\n" in player.strip() or player.strip().endswith("/next"):
        raise SettingError(f"the name {quoted(player)} could not stand in the address of a player")
    time = None if given.time is None else _seconds(given.time)
    if given.solved is not None and given.answer is None:
        return Attempt(player, puzzle, given.solved, given.player_rating, time)
    if given.answer is not None and given.solved is None:
        moves = given.answer if isinstance(given.answer, str) else " ".join(given.answer)
        return Answer(player, puzzle, moves, given.player_rating, time)
    raise SettingError("an attempt has either solved or answer")


def _seconds(given: object) -> float:
    """A time as pydantic reads it: ISO 8601, in UTC if it has no zone, or seconds or milliseconds."""
    with suppress(ValidationError, OverflowError):
        if (seconds := seconds_of(_DATE.validate_python(given))) is not None and 0 <= seconds < _LAST_TIME:
            return seconds
    raise SettingError(f"time is {quoted(str(given))}, not a date in ISO 8601 or seconds since 1970")


def _rows(results: list[Rating]) -> Response:
    return answer({"results": [_row(result) for result in results]})


def _row(result: Rating) -> dict[str, Any]:
    return {name: value for name, value in result.to_dict().items() if name != "history"}


def _figures(estimate: Estimate) -> dict[str, int]:
    return {name: round(getattr(estimate, name)) for name in PlayerRating.model_fields}


def _date(seconds: float) -> str:
    return datetime.fromtimestamp(min(max(seconds, 0), _LAST_TIME), UTC).date().isoformat()
