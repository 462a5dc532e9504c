"""Read a log of attempts: who tried which puzzle, with what outcome, and when."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from chessdiff.attempts.answers import mark
from chessdiff.attempts.attempt import Attempt, seconds_of
from chessdiff.attempts.log_layout import Cells, read_cells
from chessdiff.attempts.names import PuzzleNames, plain_name
from chessdiff.errors import FormatError
from chessdiff.formats.streams import Source, name_of
from chessdiff.notation import is_move, quoted
from chessdiff.rating.result import Rating

EARLIEST_DATE = 1e8
"""Seconds since 1970. A smaller time is no date."""

# In pairs, so that no log has only its successes or only its failures understood.
_PAIRS = (
    "1/0 1.0/0.0 1,0/0,0 1.00/0.00 100%/0% yes/no y/n true/false t/f solved/unsolved correct/incorrect "
    "right/wrong win/loss won/lost win/lose w/l pass/fail passed/failed success/failure ok/nok hit/miss "
    "found/missed solved/notsolved ✓/x ✓/✗ ✔/✘ ✅/❌ ☑/☒ √/× ✓/✕ ✔/✖ 👍/👎 wahr/falsch "
    "richtig/falsch ja/nein j/nee waar/onwaar goed/fout vrai/faux oui/non verdadero/falso vero/falso sí/no "
    "si/no sim/não да/нет истина/ложь"
)
_OUTCOMES = {word: place == 0 for pair in _PAIRS.split() for place, word in enumerate(pair.split("/"))}
_UNSEEN = str.maketrans("", "", " \ufe0e\ufe0f")  # with the marks that make a sign an emoji
_ABSENT = frozenset({"", "-", "?", "na", "n/a", "#n/a", "nan", "nat", "none", "null"})
_THOUSANDS = re.compile(r"(?<=^\d)[.,'’\s](?=\d{3}(?![\deE]))")
_NUMBER = re.compile(r"[0-9]{1,20}(\.[0-9]*)?")
_NUMERIC_DATE = re.compile(r"(\d\d?)([./-])(\d\d?)\2\d\d")
_MILLISECONDS = 1e11  # in seconds, this would be past the year 5000
_SERIAL_DATE = re.compile(r"[45][0-9]{4}([.,][0-9]+)?")  # a spreadsheet's days, from 2009 to 2064
_SERIAL_1970 = 25569
_NO_TIME = "so the attempt has no time, and the rows' order is used: write dates like 2026-03-01 17:02"
_MARKED = {
    "right_so_far": "the answer is right as far as it follows the solution, and counts as solved",
    "unreadable": "the answer starts with no legal move in UCI or English SAN, and counts as wrong",
}


class LogRow(NamedTuple):
    """A row of a log: it has an attempt or an error, never both."""

    source: str
    line: int
    attempt: Attempt | None
    error: str | None = None
    warnings: tuple[str, ...] = ()

    @property
    def warning(self) -> str | None:
        """The warnings as one text."""
        return "; ".join(self.warnings) or None


def read_log(
    source: Source,
    *,
    encoding: str | None = None,
    player: str | None = None,
    columns: Mapping[str, str] | None = None,
    puzzles: Iterable[Rating] = (),
) -> Iterator[LogRow]:
    """An attempt or an error for each row. Raises `FormatError` if the file cannot be read as a log at all.

    `player` is the one player of a log that names none. `columns` names the column for a role, as in
    ``{"solved": "OK"}``. Answers and grids can only be read with the rated `puzzles`.
    """
    names = PuzzleNames(puzzles)
    rows = list(read_cells(source, encoding, player, columns or {}, names))
    reader, name = _Reader(rows, names), name_of(source)
    for cells in _filled_down(rows):
        try:
            if (read := reader.attempt(cells)) is not None:
                yield LogRow(name, cells.line, read[0], None, read[1])
        except FormatError as error:
            yield LogRow(name, cells.line, None, str(error))


def _filled_down(rows: Sequence[Cells]) -> Iterator[Cells]:
    """The rows, with the missing names filled in if the log has each name only once, above its block."""
    if any(
        one.player and one.player == after.player and one.line != after.line for one, after in pairwise(rows)
    ):
        yield from rows
        return
    player, seen = "", set[str]()
    for cells in rows:
        if cells.player or cells.error or cells.puzzle in seen:
            player, seen = cells.player, set()
        elif player and cells.puzzle:
            cells = cells._replace(player=player, warning="a row with no name counts for the player above it")
        seen.add(cells.puzzle)
        yield cells


class _Reader:
    """Reads cells by the habits of their whole log: which marks it uses, and whether the day comes first."""

    def __init__(self, rows: Sequence[Cells], puzzles: PuzzleNames) -> None:
        self.puzzles = puzzles
        marks = {_word(cells.solved) for cells in rows if cells.solved}
        self.outcomes = _OUTCOMES | ({"+": True, "-": False} if "+" in marks else {})
        self.only_crosses = marks == {"x"}
        self.serial_dates = all(_SERIAL_DATE.fullmatch(cells.time) for cells in rows if cells.time)
        dates = [date for cells in rows if (date := _NUMERIC_DATE.match(cells.time))]
        day_first = any(int(date[1]) > 12 or date[2] == "." for date in dates)
        month_first = any(int(date[3]) > 12 for date in dates)
        self.day_first = None if day_first == month_first else day_first

    def attempt(self, cells: Cells) -> tuple[Attempt, tuple[str, ...]] | None:
        """The attempt and its warnings; `None` for a grid's cell with a dash. Raises `FormatError`."""
        if cells.error:
            raise FormatError(cells.error)
        if not (cells.player and cells.puzzle):
            raise FormatError(f"the row names no {'puzzle' if cells.player else 'player'}")
        if "\n" in cells.player + cells.puzzle:
            raise FormatError("a name runs over several lines: remove the stray quote")
        if cells.solved == cells.answer == "-" and "-" not in self.outcomes:
            return None
        solved, marked = self._outcome(cells)
        if solved and cells.helped:
            solved, marked = False, f"by the column {quoted(cells.helped)} it was not solved at once: a miss"
        time, timed = self._time(cells.time)
        attempt = Attempt(plain_name(cells.player), plain_name(cells.puzzle), solved, _rating(cells), time)
        return attempt, tuple(filter(None, (cells.warning, marked, timed)))

    def _outcome(self, cells: Cells) -> tuple[bool, str | None]:
        solved, answer = cells.solved, cells.answer
        if solved and self.only_crosses:
            raise FormatError("x is the log's only mark, and may mean solved or missed: write yes or no")
        if solved and (outcome := self.outcomes.get(_word(solved))) is not None:
            return outcome, None
        if answer is None or (solved and not (solved == answer and any(map(is_move, answer.split())))):
            raise FormatError(
                f"solved is {quoted(solved) if solved else 'empty'}, not yes, no, 1, 0, true or false"
            )
        verdict = mark(self.puzzles.find(plain_name(cells.puzzle))[1], answer)
        return verdict in ("right", "right_so_far"), _MARKED.get(verdict)

    def _time(self, text: str) -> tuple[float | None, str | None]:
        """A time in seconds, or else the reason why there is none."""
        if text.lower() in _ABSENT:
            return None, None
        if self.serial_dates:
            return round((float(text.replace(",", ".")) - _SERIAL_1970) * 24 * 3600), None
        if _NUMBER.fullmatch(text):
            if (number := float(text)) < EARLIEST_DATE:
                return None, f"the time says how long and not when, or is too small for a date, {_NO_TIME}"
            return number / 1000 if number > _MILLISECONDS else number, None
        with suppress(ValueError):
            return seconds_of(datetime.fromisoformat(text)), None
        date = _NUMERIC_DATE.match(text)
        if date and self.day_first is None and int(date[1]) != int(date[3]):
            return None, f"the dates do not show whether the day or the month comes first, {_NO_TIME}"
        seconds = _written_date(text, bool(date and self.day_first))
        return seconds, f"the time is no date, {_NO_TIME}" if seconds is None else None


@lru_cache(maxsize=1024)
def _word(cell: str) -> str:
    word = unicodedata.normalize("NFKC", cell).lower().translate(_UNSEEN).removeprefix("'")
    return word.removesuffix("e+00")


def _rating(cells: Cells) -> float | None:
    """A stated rating. In ``1.150`` and ``1,150`` the sign parts the thousands, as nobody is rated 1."""
    if cells.player_rating.lower() in _ABSENT:
        return None
    try:
        return float(_THOUSANDS.sub("", cells.player_rating).replace(",", ".").removesuffix("?"))
    except ValueError:
        raise FormatError(f"player_rating is {quoted(cells.player_rating)}, not a number") from None


@lru_cache(maxsize=2**12)
def _written_date(text: str, day_first: bool) -> float | None:
    """A date in any usual form as seconds, in UTC unless it has an offset; `None` if it is no whole date."""
    from dateutil.parser import parse

    with suppress(ValueError, OverflowError):
        first, second = (
            parse(text[:100], default=default, dayfirst=day_first, tzinfos=lambda _, offset: offset or 0)
            for default in (datetime(2000, 1, 1), datetime(2001, 2, 2))
        )
        return seconds_of(first) if first == second else None
    return None
