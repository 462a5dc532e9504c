"""What an updated row carries, so that a later update starts from the prediction and counts attempts once.

Its ``history`` is the version, the model whose prediction it began from, and a word for each first attempt:
``v1 lite@1a2b3c4d Ann:1 Bo%20Li:0:1250:1772384531``. A word is the player, whether they solved it, and
perhaps their stated rating and the time. Names are percent-encoded.
"""

import re
from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import quote, unquote

from chessdiff.attempts.attempt import Attempt
from chessdiff.attempts.estimate import Estimate, deviation_of, glicko_start
from chessdiff.errors import ChessdiffError, FormatError
from chessdiff.formats.rated import RatedRow
from chessdiff.formats.records import MOST_CHARACTERS
from chessdiff.notation import quoted
from chessdiff.rating.result import Rating, Updated

VERSION = "v1"
LONGEST = MOST_CHARACTERS * 4 // 5
"""Characters. A row with a longer history could not be read back."""
_PREDICTED = ("predicted_rating", "predicted_low", "predicted_high")
COLUMNS = ("attempts", "solved", *_PREDICTED, "glicko_rating", "glicko_deviation", "history")


class Past(NamedTuple):
    """What a row says of earlier updates."""

    prediction: Estimate
    attempts: list[Attempt]
    whole: bool = True
    """Whether `attempts` are all that the row's rating rests on."""


def past_of(result: Rating, puzzle: str, *, restart: bool = False) -> Past:
    """A rated row's past, without its attempts on a `restart`. Raises `FormatError` if it is damaged."""
    own, earlier = Estimate(result.rating, result.low, result.high), result.updated
    try:
        if earlier is None:
            _check_not_updated(result)
        if earlier is None or earlier.attempts == 0:
            return Past(own, [])
        version, _, rest = (earlier.history or VERSION).partition(" ")
        model, *words = rest.split(" ")
        if version != VERSION and not restart:
            raise FormatError(
                f"its history starts with {quoted(version)}, and this chessdiff reads {VERSION}"
            )
        # A row that was rated anew, with its columns kept, starts from the new model's prediction.
        renewed = version == VERSION and model not in ("", _encoded(result.model))
        predicted = Estimate(earlier.predicted_rating, earlier.predicted_low, earlier.predicted_high)
        prediction = own if renewed else predicted
        deviation_of(prediction)
        attempts = [] if restart else [_attempt(word, puzzle) for word in words]
    except ChessdiffError as error:
        raise FormatError(f"puzzle {quoted(puzzle)}: {error}") from None
    return Past(prediction, attempts, restart or len(attempts) >= (earlier.attempts or 1))


def _check_not_updated(result: Rating) -> None:
    """Raise `FormatError` if the row has an update's cells, which were too damaged to be read as such."""
    row = RatedRow(0, dict(result.kept))
    if row.number("attempts", 1) and any(map(row.text, ("attempts", "history", *_PREDICTED))):
        for name in _PREDICTED:
            row.number(name)
        raise FormatError(f"its {', '.join(COLUMNS[:-1])} are not all whole numbers")


def make_room(result: Rating) -> Rating:
    """The row with any column of the user's that an update needs renamed, as in ``input_attempts``."""
    ours = result.kept.keys() >= set(_PREDICTED) or re.match(r"v\d+ ", str(result.kept.get("history")))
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
    """The cell for one puzzle's attempts, the same in whatever order they come."""
    return " ".join([VERSION, _encoded(model), *sorted(map(_word, attempts))])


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
        return Attempt(unquote(player), puzzle, bool(("0", "1").index(solved)), rating, time)
    except ValueError:
        raise FormatError(f"its history is damaged at {quoted(word)}: --restart does without it") from None
