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

from chessdiff.attempts.estimate import Estimate, deviation_of, glicko_start
from chessdiff.attempts.fit import Attempt
from chessdiff.attempts.rated import number_field
from chessdiff.errors import ChessdiffError, FormatError
from chessdiff.formats.records import MOST_CHARACTERS
from chessdiff.formats.writing.tables import Scalar
from chessdiff.notation import quoted
from chessdiff.rating.stream import Result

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


def past_of(result: Result, puzzle: str, *, restart: bool = False) -> Past:
    """A rated row's past, without its attempts on a `restart`. Raises `FormatError` if it is damaged."""
    assert result.rating
    rating, extra = result.rating, result.extra
    own = Estimate(rating.rating, rating.low, rating.high)
    try:
        count = number_field(extra, "attempts") if extra.get("attempts") not in (None, "") else None
        if count == 0 or not any(extra.get(name) for name in ("attempts", "history", *_PREDICTED)):
            return Past(own, [])
        version, _, rest = str(extra.get("history") or VERSION).partition(" ")
        model, *words = rest.split(" ")
        if version != VERSION and not restart:
            raise FormatError(
                f"its history starts with {quoted(version)}, and this chessdiff reads {VERSION}"
            )
        # A row that was rated anew, with its columns kept, starts from the new model's prediction.
        renewed = version == VERSION and model not in ("", _encoded(rating.model))
        first, low, high = (number_field(extra, name) for name in _PREDICTED)
        prediction = own if renewed else Estimate(first, low, high)
        deviation_of(prediction)
        attempts = [] if restart else [_attempt(word, puzzle) for word in words]
    except ChessdiffError as error:
        raise FormatError(f"puzzle {quoted(puzzle)}: {error}") from None
    return Past(prediction, attempts, restart or len(attempts) >= (count or 1))


def make_room(result: Result) -> Result:
    """The row with any column of the user's that an update needs renamed, as in ``input_attempts``."""
    ours = result.extra.keys() >= set(_PREDICTED) or re.match(r"v\d+ ", str(result.extra.get("history")))
    if ours or result.extra.keys().isdisjoint(COLUMNS):
        return result
    extra = {f"input_{name}" if name in COLUMNS else name: value for name, value in result.extra.items()}
    return replace(result, extra=extra)


def updated(result: Result, prediction: Estimate, estimate: Estimate, history: str | None) -> Result:
    """The row with its rating and range replaced, and `COLUMNS` filled in."""
    assert result.rating
    start = glicko_start(estimate)
    figures = (prediction.rating, prediction.low, prediction.high, start.rating, start.deviation)
    cells: list[Scalar] = [estimate.attempts, estimate.solved, *map(round, figures), history]
    rating = replace(result.rating, rating=estimate.rating, low=estimate.low, high=estimate.high)
    return replace(result, rating=rating, extra={**result.extra, **dict(zip(COLUMNS, cells, strict=True))})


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
