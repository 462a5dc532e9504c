"""What one player should practise: their ratings by theme, the misses that are due, and their next set.

Everything here needs only that player's attempts, repeats included, and the puzzles that they tried. Of a
player's attempts at one puzzle, the first attempt comes first.
"""

from collections import defaultdict
from collections.abc import Container, Iterable, Mapping, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np

from chessdiff.attempts.attempt import Attempt
from chessdiff.attempts.estimate import HALF_RANGE, Estimate
from chessdiff.attempts.fit import WEEK, Fitted, solve_chances
from chessdiff.attempts.glicko import SCALE, Floats
from chessdiff.attempts.posterior import flattening
from chessdiff.errors import SettingError

CHANCE, COUNT = 0.7, 12
"""A next set's chance of success and its size, by default."""
FIRST_SET_SPREAD = 300.0
"""A new player's set runs from this far below `target_rating` to this far above it."""
THEME_DEVIATION = 100.0
"""How far a player's rating in one theme is expected to be from their overall rating."""

_HALF_LIFE = 13 * WEEK  # of an attempt's weight in a theme, so that a mended weakness is forgotten
_WEAK = 25.0  # points below the overall rating
_MOST_WEAK_THEMES = 3
_NEAR = 0.15  # how far from the wanted chance a puzzle may be, to be chosen for its theme
_LEARNT = 3  # successes in a row, after which a missed puzzle is not set again
_LAST_TIME = 1e11  # seconds; the scheduler's calendar ends soon after


class Candidate(NamedTuple):
    """A puzzle as it is rated now."""

    id: str
    rating: float
    deviation: float
    themes: Sequence[str] = ()
    position: str = ""
    """Any text that is the same for puzzles with the same position. By default each has its own."""


def theme_ratings(
    player: Fitted, attempts: Iterable[Attempt], puzzles: Mapping[str, Candidate]
) -> dict[str, Estimate]:
    """The player's rating in each theme of the `puzzles` that they tried, the weakest first.

    It is the overall rating, moved by how far their first attempts in that theme beat what was expected of
    them in that week.
    """
    firsts = [own[0] for puzzle, own in _by_puzzle(attempts).items() if puzzle in puzzles]
    pairs = [(place, theme) for place, one in enumerate(firsts) for theme in puzzles[one.puzzle].themes]
    if not pairs:
        return {}
    places = np.array([place for place, _ in pairs])
    names, themes = np.unique([theme for _, theme in pairs], return_inverse=True)
    rows = [(one.solved, one.time, *puzzles[one.puzzle][1:3]) for one in firsts]
    solved, times, ratings, deviations = np.array(rows, dtype=float)[places].T
    times = np.nan_to_num(times, nan=np.fmin.reduce(times, initial=_LAST_TIME))
    weights = 0.5 ** ((times.max() - times) / _HALF_LIFE)
    if player.weeks:
        starts, then = np.array(player.weeks)[:, :2].T
        ratings += player.rating - then[np.maximum(np.searchsorted(starts, times, "right") - 1, 0)]
    offsets = np.zeros(len(names))
    for _ in range(20):  # no step overshoots, as it assumes the curve's steepest slope
        chances = solve_chances(player, ratings - offsets[themes], deviations)
        slope = np.bincount(themes, weights * (solved - chances)) / SCALE - offsets / THEME_DEVIATION**2
        steps = slope / (np.bincount(themes, weights) / (2 * SCALE) ** 2 + THEME_DEVIATION**-2)
        offsets += steps
        if np.abs(steps).max() < 0.5:
            break
    precisions = np.bincount(themes, weights * chances * (1 - chances)) / SCALE**2 + THEME_DEVIATION**-2
    halves, means = HALF_RANGE * np.sqrt(player.deviation**2 + 1 / precisions), player.rating + offsets
    counts = np.bincount(themes), np.bincount(themes, solved).astype(int)
    columns = (column.tolist() for column in (means, means - halves, means + halves, *counts))
    estimates = zip(names.tolist(), map(Estimate, *columns), strict=True)
    return dict(sorted(estimates, key=lambda pair: pair[1].rating))


def weak_themes(player: Fitted, attempts: Iterable[Attempt], puzzles: Mapping[str, Candidate]) -> list[str]:
    """The few themes in which the player is clearly below their overall rating, the weakest first."""
    return weak_among(theme_ratings(player, attempts, puzzles), player.rating)


def weak_among(themes: Mapping[str, Estimate], overall: float) -> list[str]:
    """`weak_themes`, from the `theme_ratings` and the overall rating."""
    return [theme for theme, own in themes.items() if own.rating < overall - _WEAK][:_MOST_WEAK_THEMES]


def due_puzzles(attempts: Iterable[Attempt], now: float) -> list[str]:
    """The missed puzzles that are due again at `now`, in seconds since 1970, the longest due first.

    FSRS schedules them. Without times, a missed puzzle is due until it has been solved.
    """
    from fsrs import Card, Rating, Scheduler

    scheduler = Scheduler(learning_steps=(), relearning_steps=(), enable_fuzzing=False)
    due: dict[str, float] = {}
    for puzzle, own in _by_puzzle(attempts).items():
        if own[0].solved or any(one.solved and one.time is None for one in own):
            continue
        reviews = sorted((one.time, one.solved) for one in own if one.time is not None)
        if sum(solved for _, solved in reviews[-_LEARNT:]) == _LEARNT:
            continue
        card = Card(card_id=0)
        for time, solved in reviews:
            when = datetime.fromtimestamp(min(max(time, 0), _LAST_TIME), UTC)
            card, _ = scheduler.review_card(card, Rating.Good if solved else Rating.Again, when)
        due[puzzle] = card.due.timestamp() if reviews else now
    return sorted((puzzle for puzzle in due if due[puzzle] <= now), key=lambda puzzle: (due[puzzle], puzzle))


def target_rating(player: Fitted, chance: float = CHANCE) -> float:
    """About the rating of the puzzles that the player solves with this chance. Raises `SettingError`."""
    check_set(chance, COUNT)
    slope = flattening((player.deviation / SCALE) ** 2 + 1)
    return player.rating - float(SCALE * np.log(chance / (1 - chance)) / slope)


def check_set(chance: float, count: int) -> None:
    """Raise `SettingError` unless there can be a set with this chance of success and size."""
    if not 0 < chance < 1:
        raise SettingError(f"a chance of success is between 0 and 1, such as 0.7, not {chance:g}")
    if count < 1:
        raise SettingError(f"the count of puzzles is 1 or more, not {count}")


def next_set(
    player: Fitted,
    attempts: Sequence[Attempt],
    puzzles: Mapping[str, Candidate],
    candidates: Iterable[Candidate],
    *,
    chance: float = CHANCE,
    count: int = COUNT,
    now: float,
    may_repeat: Container[str] | None = None,
) -> list[str]:
    """The ids of the player's next `count` puzzles, the easiest first. Raises `SettingError`.

    A third are missed `puzzles` that are due, of all or of those in `may_repeat`, and a third are new
    `candidates` in the weak themes, as far as there are any. The rest are the new ones whose chance of
    success is nearest to `chance`. The thirds take turns, so that sets of one have the same mix. A player
    of whom nothing is known gets a ladder from easy to hard, which finds their level.
    """
    check_set(chance, count)
    new = _untried(candidates, puzzles.values())
    if not attempts and player.stated is None:
        chosen = _ladder(new, target_rating(player, chance), count)
    else:
        turns = [(len(attempts) + place) % 3 for place in range(count)]
        allowed = puzzles if may_repeat is None else may_repeat
        due = [puzzles[one] for one in due_puzzles(attempts, now) if one in puzzles and one in allowed]
        chosen = due[: max(turns.count(2), count - len(new))]
        gaps = np.abs(_chances(player, new) - chance)
        nearest = np.argsort(gaps, kind="stable").tolist()
        weak = set(weak_themes(player, attempts, puzzles))
        leaning = [
            place for place in nearest if gaps[place] <= _NEAR and weak.intersection(new[place].themes)
        ]
        places = list(dict.fromkeys([*leaning[: turns.count(1)], *nearest]))
        chosen += [new[place] for place in places[: count - len(chosen)]]
    return [chosen[place].id for place in np.argsort(-_chances(player, chosen), kind="stable")]


def _by_puzzle(attempts: Iterable[Attempt]) -> dict[str, list[Attempt]]:
    grouped = defaultdict(list)
    for attempt in attempts:
        grouped[attempt.puzzle].append(attempt)
    return grouped


def _untried(candidates: Iterable[Candidate], tried: Iterable[Candidate]) -> list[Candidate]:
    """The first candidate of each position that the player has not seen."""
    seen = {one.position or one.id for one in tried}
    by_position: dict[str, Candidate] = {}
    for one in candidates:
        by_position.setdefault(one.position or one.id, one)
    return [one for position, one in by_position.items() if position not in seen]


def _chances(player: Fitted, puzzles: Sequence[Candidate]) -> Floats:
    ratings, deviations = np.reshape([one[1:3] for one in puzzles], (-1, 2)).T
    return solve_chances(player, ratings, deviations)


def _ladder(puzzles: Sequence[Candidate], middle: float, count: int) -> list[Candidate]:
    """The puzzles nearest to `count` evenly spaced ratings around `middle`."""
    ratings, chosen = np.array([one.rating for one in puzzles], dtype=float), []
    count = min(count, len(puzzles))
    for rung in range(count):
        place = np.argmin(np.abs(ratings - middle - FIRST_SET_SPREAD * ((2 * rung + 1) / count - 1)))
        chosen.append(puzzles[int(place)])
        ratings[place] = np.inf
    return chosen
