"""One attempt, and the rules that tell a first attempt from a repeat, a duplicate and a correction."""

import math
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Literal, NamedTuple

from chessdiff.errors import SettingError

LOWEST_RATING, HIGHEST_RATING = 10, 4000
"""The bounds of a stated rating. The lower one catches a thousand and more written as in ``1.150``."""

Merged = Literal["first", "repeat", "duplicate", "corrected"]


class Attempt(NamedTuple):
    """One player's try at one puzzle."""

    player: str
    puzzle: str
    solved: bool
    player_rating: float | None = None
    """The player's rating at the time, on the puzzles' scale, if it is known."""
    time: float | None = None
    """When it was, in seconds since 1970 or on any clock that counts seconds."""


def checked_attempt(
    player: str,
    puzzle: str,
    solved: bool,
    player_rating: float | None = None,
    time: float | datetime | None = None,
) -> Attempt:
    """An attempt from a user's values. A `datetime` with no zone is taken as UTC. Raises `SettingError`."""
    if solved not in (True, False):
        raise SettingError(f"solved is True or False, not {solved!r}")
    return Attempt(player, puzzle, bool(solved), checked_rating(player_rating), seconds_of(time))


def checked_rating(rating: float | None) -> float | None:
    """A player's stated rating. Raises `SettingError` if nobody has such a rating."""
    if rating is not None and not LOWEST_RATING <= rating <= HIGHEST_RATING:
        raise SettingError(f"player_rating is from {LOWEST_RATING} to {HIGHEST_RATING}, not {rating:g}")
    return rating


def seconds_of(time: float | datetime | None) -> float | None:
    """A time as a number. Raises `SettingError` if it is not finite."""
    if isinstance(time, datetime):
        return (time if time.tzinfo else time.replace(tzinfo=UTC)).timestamp()
    if time is not None and not math.isfinite(time):
        raise SettingError(f"time is a date or a finite number, not {time}")
    return time


def merge(held: Sequence[Attempt], new: Attempt, *, correct: bool = True) -> tuple[list[Attempt], Merged]:
    """Add an attempt to those of the same player at the same puzzle, which have their first one first.

    Of two attempts the first is the earlier, if both have a time, and else the one already held. `new` may
    be one that is held, given again: it can then supply a missing rating, and with `correct` it replaces
    the outcome and the rating.
    """
    attempts = list(held)
    for place, old in enumerate(held):
        if is_same(old, new):
            kept, other = (new, old) if correct else (old, new)
            rating = kept.player_rating or other.player_rating
            attempts[place] = old._replace(solved=kept.solved, player_rating=rating)
            return attempts, "duplicate" if attempts[place] == old else "corrected"
    is_first = not held or (new.time is not None and held[0].time is not None and new.time < held[0].time)
    first, *repeats = [new, *held] if is_first else [*held, new]
    repeats.sort(key=lambda one: (one.time is None, one.time or 0))
    return [first, *repeats], "first" if is_first else "repeat"


def is_same(held: Attempt, new: Attempt) -> bool:
    """Whether `new` is `held` given again: it has the same time or, having no time, the same outcome."""
    return held.solved == new.solved if new.time is None else held.time == new.time
