"""What an updated row carries, so that a later update starts from the prediction and counts attempts once.

Its ``history`` is the version, the model whose prediction it began from, a word for each attempt, and an end
mark: ``v2 lite@1a2b3c4d Ann:0 Ann:1 Bo%20Li:0:1250:1772384531 end``. A word is the player, whether they
solved it, and perhaps their stated rating and the time. Names are percent-encoded. A player's first word is
their first attempt, and the others are repeats. Version 1 has neither repeats nor the end mark.
"""

import re
from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, unquote

from chessdiff.attempts.attempt import Attempt
from chessdiff.attempts.estimate import HALF_RANGE, Estimate, deviation_of, glicko_start
from chessdiff.attempts.names import plain_name
from chessdiff.errors import ChessdiffError, FormatError
from chessdiff.formats.rated import RatedRow, read_rated_rows
from chessdiff.formats.records import MOST_CHARACTERS, folded
from chessdiff.notation import quoted
from chessdiff.rating.result import Rating, Updated

VERSION = "v2"
_END = "end"
LONGEST = MOST_CHARACTERS * 4 // 5
"""Characters. A row with a longer history could not be read back."""
_PREDICTED = ("predicted_rating", "predicted_low", "predicted_high")
COLUMNS = ("attempts", "solved", *_PREDICTED, "glicko_rating", "glicko_deviation", "history")
_DEVIATIONS = ("ratingdeviation", "deviation", "rd")
_MEND = "take the row from an earlier copy, or give all the logs with --restart"
_CUT = f"its history is cut off, as by a spreadsheet: {_MEND}"


class Past(NamedTuple):
    """What a row says of earlier updates."""

    prediction: Estimate
    attempts: list[Attempt]
    """With the repeats, each after its first attempt."""
    whole: bool = True
    """Whether `attempts` are all that the row's rating rests on."""


def past_of(result: Rating, puzzle: str, *, restart: bool = False) -> Past:
    """A rated row's past, without its attempts on a `restart`. Raises `FormatError` if it is damaged."""
    own, earlier = Estimate(result.rating, result.low, result.high), result.updated
    try:
        if earlier is None:
            _check_not_updated(result)
            return Past(own, [])
        version, _, rest = (earlier.history or "").partition(" ")
        model = rest.partition(" ")[0]
        # A row that was rated anew, with its columns kept, starts from the new model's prediction.
        if earlier.attempts == 0:
            renewed = round(result.rating) != earlier.predicted_rating
        else:
            renewed = version in ("v1", VERSION) and model not in ("", _encoded(result.model))
        predicted = Estimate(earlier.predicted_rating, earlier.predicted_low, earlier.predicted_high)
        prediction = own if renewed else predicted
        deviation_of(prediction)
        if restart:
            return Past(prediction, [])
        attempts = attempts_in(earlier.history or "", puzzle)
        if version == "v1" and 0 < len(attempts) < (earlier.attempts or 0):
            raise FormatError(_CUT)
    except ChessdiffError as error:
        raise FormatError(f"puzzle {quoted(puzzle)}: {error}") from None
    return Past(prediction, attempts, bool(attempts) or earlier.attempts == 0)


def attempts_in(history: str, puzzle: str) -> list[Attempt]:
    """The attempts in a cell of any version, which may be empty. Raises `FormatError`."""
    version, *words = history.split() or ["v1"]
    if version not in ("v1", VERSION):
        raise FormatError(
            f"its history starts with {quoted(version)}, and this chessdiff reads v1 and {VERSION}"
        )
    if version == VERSION and (not words or words.pop() != _END):
        raise FormatError(_CUT)
    return [_attempt(word, puzzle) for word in words[1:]]


def histories_in(source: str | Path) -> list[tuple[str, str]]:
    """The id and history of each of a file's rows that has one; none if the file is no table."""
    try:
        rows = [row for row in read_rated_rows(source) if is_history(row.text("history"))]
    except FormatError:
        return []
    return [(plain_name(row.text("id")), row.text("history")) for row in rows]


def written_attempts(source: str | Path) -> set[tuple[str, str]]:
    """Each attempt in a file as its puzzle's id and its word, even those of a history that is damaged."""
    return {(id_, word) for id_, cell in histories_in(source) for word in cell.split() if ":" in word}


def is_history(cell: object) -> bool:
    """Whether a cell looks like a history of some version."""
    return re.match(r"v\d+ ", str(cell)) is not None


def without_history(result: Rating) -> Rating:
    """The row with no player's name or outcome, not even in a column that was kept from an earlier file."""
    kept = {
        name: value for name, value in result.kept.items() if not ("history" in name and is_history(value))
    }
    return replace(result, kept=kept, updated=result.updated and replace(result.updated, history=None))


def prior_of(result: Rating, column: str, prediction: Estimate) -> Estimate:
    """The user's own rating in a kept `column`, or the `prediction` if the cell is empty.

    Its range comes from a column such as ``RatingDeviation``, or else is as wide as the prediction's. Raises
    `FormatError` for a cell that is no number.
    """
    row = RatedRow(0, dict(result.kept))
    if not row.text(column):
        return prediction
    rating, given = round(row.number(column)), kept_column(row.fields, f"{column} deviation", *_DEVIATIONS)
    deviation = row.number(given, deviation_of(prediction)) if given else deviation_of(prediction)
    if deviation < 1:
        raise FormatError(f"{given} is {deviation:g}, not a deviation of 1 or more")
    return Estimate(rating, rating - round(HALF_RANGE * deviation), rating + round(HALF_RANGE * deviation))


def kept_column(names: Iterable[str], *wanted: str) -> str | None:
    """The first of the `wanted` columns among the user's own, in any spelling, with or without ``input_``."""
    known = {folded(name).removeprefix("input"): name for name in names}
    return next(filter(None, (known.get(folded(name).removeprefix("input")) for name in wanted)), None)


def _check_not_updated(result: Rating) -> None:
    """Raise `FormatError` if the row has an update's cells, which were too damaged to be read as such."""
    row = RatedRow(0, dict(result.kept))
    if row.number("attempts", 1) and any(map(row.text, ("attempts", "history", *_PREDICTED))):
        for name in _PREDICTED:
            row.number(name)
        raise FormatError(f"its {', '.join(COLUMNS[:-1])} are not all whole numbers")


def make_room(result: Rating) -> Rating:
    """The row with any column of the user's that an update needs renamed, as in ``input_attempts``."""
    ours = result.kept.keys() >= set(_PREDICTED) or is_history(result.kept.get("history"))
    if ours or result.kept.keys().isdisjoint(COLUMNS):
        return result
    kept = {f"input_{name}" if name in COLUMNS else name: value for name, value in result.kept.items()}
    return replace(result, kept=kept)


def updated(result: Rating, prediction: Estimate, estimate: Estimate, history: str | None) -> Rating:
    """The row with its rating and range replaced, and `COLUMNS` filled in."""
    start = glicko_start(estimate)
    added = Updated(
        attempts=estimate.attempts,
        solved=estimate.solved,
        predicted_rating=round(prediction.rating),
        predicted_low=round(prediction.low),
        predicted_high=round(prediction.high),
        glicko_rating=round(start.rating),
        glicko_deviation=round(start.deviation),
        history=history,
    )
    return replace(result, rating=estimate.rating, low=estimate.low, high=estimate.high, updated=added)


def history_of(model: str, attempts: Iterable[Attempt]) -> str:
    """The cell for one puzzle's attempts, of which each player's first must come before their repeats."""
    return " ".join([VERSION, _encoded(model), *map(_word, sorted(attempts, key=attrgetter("player"))), _END])


@lru_cache(maxsize=2**16)
def _encoded(name: str) -> str:
    return quote(name, safe="@+") or "?"


def _word(attempt: Attempt) -> str:
    numbers = ["" if one is None else repr(float(one)).removesuffix(".0") for one in attempt[3:]]
    return ":".join([_encoded(attempt.player), "01"[attempt.solved], *numbers]).rstrip(":")


def _attempt(word: str, puzzle: str) -> Attempt:
    try:
        player, solved, *numbers = word.split(":")
        rating, time = [float(one) if one else None for one in numbers] + [None] * (2 - len(numbers))
        return Attempt(plain_name(unquote(player)), puzzle, bool(("0", "1").index(solved)), rating, time)
    except ValueError:
        raise FormatError(f"its history is damaged at {quoted(word)}: {_MEND}") from None
