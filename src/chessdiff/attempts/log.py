"""Read a log of attempts: any table with the columns player, puzzle and solved."""

import re
import unicodedata
from collections.abc import Iterator, Mapping
from datetime import datetime
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from chessdiff.attempts.attempt import Attempt, seconds_of
from chessdiff.errors import FormatError
from chessdiff.formats.records import folded
from chessdiff.formats.tables import read_rows
from chessdiff.formats.writing.tables import unguarded, visible
from chessdiff.notation import quoted

_SPELLINGS = {
    "player": ("player", "playerid", "playername", "user", "userid", "username", "pupil", "student", "name"),
    "puzzle": ("puzzle", "puzzleid", "problem", "problemid", "id"),
    "solved": ("solved", "correct", "success", "win", "result"),
    "player_rating": ("playerrating", "userrating"),
    "time": ("time", "timestamp", "datetime", "date", "when"),
}
_NEEDED = ("player", "puzzle", "solved")
# With what a spreadsheet writes for TRUE and FALSE in some other languages.
_YES = "1 1.0 yes y true t solved correct win won pass ✓ ✔ wahr vrai verdadero vero waar ja oui sí si"
_NO = "0 0.0 no n false f failed wrong incorrect loss lost fail ✗ ✘ falsch faux falso onwaar nein nee non"
_OUTCOMES = dict.fromkeys(_YES.split(), True) | dict.fromkeys(_NO.split(), False)
_ABSENT = frozenset({"", "-", "?", "na", "n/a", "nan", "nat", "none", "null"})

_NUMBER = re.compile(r"[0-9]{1,20}(\.[0-9]*)?")
_MILLISECONDS = 1e11  # in seconds, this would be past the year 5000


class LogRow(NamedTuple):
    """A row of a log: it has an attempt or an error, never both."""

    source: str
    line: int
    attempt: Attempt | None
    error: str | None = None
    warning: str | None = None


def read_log(source: str | Path, *, encoding: str | None = None) -> Iterator[LogRow]:
    """Stream an attempt or an error for each row. Raises `FormatError` if the file cannot be read at all."""
    name = str(source)
    for row in read_rows(source, tuple(chain(*_SPELLINGS.values())), encoding=encoding):
        try:
            if row.error:
                raise FormatError(row.error)
            yield LogRow(name, row.line, *_parsed(row.cells))
        except FormatError as error:
            yield LogRow(name, row.line, None, str(error))


@lru_cache(maxsize=2**16)
def plain_name(cell: str) -> str:
    """A player's name or a puzzle's id, the same whichever of our formats it went through."""
    return unicodedata.normalize("NFC", visible(unguarded(cell.strip()).strip()))


def _parsed(cells: Mapping[str, str]) -> tuple[Attempt, None, str | None]:
    columns, warning = _columns(tuple(cells))
    player, puzzle, solved, rating, time = ["" if name is None else cells[name].strip() for name in columns]
    if not (player and puzzle):
        raise FormatError(f"the row names no {'puzzle' if player else 'player'}")
    if (outcome := _OUTCOMES.get(solved.lower())) is None:
        raise FormatError(
            f"solved is {quoted(solved) if solved else 'empty'}, not yes, no, 1, 0, true or false"
        )
    try:
        stated = None if rating.lower() in _ABSENT else float(rating)
    except ValueError:
        raise FormatError(f"player_rating is {quoted(rating)}, not a number") from None
    seconds = None
    if time.lower() not in _ABSENT and (seconds := _seconds(time)) is None:
        warning = "the time is no number, and no date like 2026-03-01 17:02, so the rows' order is used"
    return Attempt(plain_name(player), plain_name(puzzle), outcome, stated, seconds), None, warning


@lru_cache(maxsize=256)
def _columns(names: tuple[str, ...]) -> tuple[list[str | None], str | None]:
    """The file's name for each of `_SPELLINGS`, and any warning. Raises `FormatError` if one is lacking."""
    given = {folded(name): name for name in reversed(names)}
    found = {
        column: next((given[spelling] for spelling in spellings if spelling in given), None)
        for column, spellings in _SPELLINGS.items()
    }
    if missing := [column for column in _NEEDED if found[column] is None]:
        raise FormatError(
            f"no column is named {' or '.join(missing)}: a log has the columns player, puzzle and solved, "
            f"and this has {quoted(', '.join(names))}"
        )
    unclear = found["player_rating"] is None and (given.get("rating") or given.get("elo"))
    advice = "if it holds the players' puzzle ratings, name it player_rating"
    return list(found.values()), f"the column {quoted(unclear)} is not used: {advice}" if unclear else None


def _seconds(text: str) -> float | None:
    """A number, or a date and time in ISO 8601, as seconds; `None` for any other text."""
    if _NUMBER.fullmatch(text):
        return number / 1000 if (number := float(text)) > _MILLISECONDS else number
    try:
        return seconds_of(datetime.fromisoformat(text))
    except ValueError:
        return None
