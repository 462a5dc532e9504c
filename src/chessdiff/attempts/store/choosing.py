"""Fetch what the choice of a next set needs, in a time that does not grow with the store.

That is one player's attempts, and a shortlist of puzzles near their level, which an index has in order.
"""

from collections.abc import Collection

from sqlalchemy import ColumnElement, Connection, exists, select

from chessdiff.attempts import practice
from chessdiff.attempts.attempt import Attempt
from chessdiff.attempts.fit import player_estimate, weekly_estimates
from chessdiff.attempts.players import Progress
from chessdiff.attempts.practice import Candidate
from chessdiff.attempts.store import ratings
from chessdiff.attempts.store.ratings import PREDICTION, AnyRow
from chessdiff.attempts.store.tables import attempts, members, puzzle_themes, puzzles, tasks

_CANDIDATE = puzzles.c.id, puzzles.c.position, puzzles.c.themes, puzzles.c.fitted, *PREDICTION
_DAY = 24 * 3600
_MOST_RUNGS = 12  # ratings at which a new player's shortlist is looked up


class PlayerRecord:
    """One player's rating and attempts, and the puzzles that they tried. A newcomer has no row."""

    def __init__(self, connection: Connection, row: AnyRow | None, overall: AnyRow) -> None:
        self._connection, self._key = connection, row.key if row else 0
        self._name, self._widening = row.name if row else "", overall.widening
        self.player = ratings.fitted_player(row, overall)
        self.attempts: list[Attempt] = []
        self.puzzles: dict[str, Candidate] = {}
        self._own = select().join_from(attempts, puzzles).where(attempts.c.player == self._key)
        if row:
            query = self._own.add_columns(
                attempts.c.solved, attempts.c.player_rating, attempts.c.time, *_CANDIDATE
            )
            for one in connection.execute(query.order_by(attempts.c.first.desc(), attempts.c.key)):
                self.attempts.append(Attempt(row.name, one.id, *one[:3]))
                self.puzzles[one.id] = _candidate(one)

    def progress(self) -> Progress:
        """The player's ratings: overall, by theme and by week."""
        themes = practice.theme_ratings(self.player, self.attempts, self.puzzles)
        overall, weeks = (
            player_estimate(self.player, self._widening),
            weekly_estimates(self.player, self._widening),
        )
        return Progress(self._name, overall, themes, weeks)

    def next_set(
        self,
        count: int,
        chance: float,
        themes: Collection[str],
        collections: Collection[int] | None,
        now: float,
    ) -> list[str]:
        """The ids that `practice.next_set` chooses. `Store.next_set` explains the arguments."""

        def has_theme(puzzle: Candidate) -> bool:
            return not themes or any(theme in themes for theme in puzzle.themes)

        is_set = exists().where(
            tasks.c.player == self._key, tasks.c.puzzle == puzzles.c.key, tasks.c.attempt.is_(None)
        )
        is_allowed = is_offered(collections) & ~is_set
        is_new = is_allowed & ~exists().where(
            attempts.c.player == self._key, attempts.c.puzzle == puzzles.c.key
        )
        # A miss that came with no time rests for a day from its arrival.
        has_rested = attempts.c.time.is_not(None) | (attempts.c.received <= now - _DAY)
        missed = self._own.add_columns(puzzles.c.id).where(
            attempts.c.first, ~attempts.c.solved, has_rested, is_allowed
        )
        may_repeat = {id for id in self._connection.scalars(missed) if has_theme(self.puzzles[id])}

        searches, depth, found_before = self._searches(count, chance, themes), count, -1
        while True:
            found = [one for search in searches for one in _nearest(self._connection, *search, depth, is_new)]
            shortlist = sorted(filter(has_theme, found), key=lambda one: one.id)
            given = self.player, self.attempts, self.puzzles, shortlist
            chosen = practice.next_set(*given, chance=chance, count=count, now=now, may_repeat=may_repeat)
            if len(chosen) == count or len(found) == found_before:
                return chosen
            depth, found_before = 4 * depth, len(found)  # some of those found had the same position

    def _searches(self, count: int, chance: float, themes: Collection[str]) -> list[tuple[float, str | None]]:
        """The ratings around which to look, each with a theme or none."""
        target = practice.target_rating(self.player, chance)
        wanted: list[str | None] = [*themes] if themes else [None]
        if self.attempts:
            weak = practice.weak_themes(self.player, self.attempts, self.puzzles)
            return [(target, theme) for theme in dict.fromkeys([*wanted, *weak])]
        rungs = min(count, _MOST_RUNGS)
        ladder = [target + practice.FIRST_SET_SPREAD * ((2 * rung + 1) / rungs - 1) for rung in range(rungs)]
        return [(rating, theme) for rating in ladder for theme in wanted]


def _candidate(row: AnyRow) -> Candidate:
    fitted = ratings.fitted_puzzle(row)
    return Candidate(row.id, fitted.rating, fitted.deviation, row.themes.split(), row.position)


def is_offered(collections: Collection[int] | None) -> ColumnElement[bool]:
    """Whether a next set may have the puzzle: it stands alone, or is in a collection and not dropped.

    A doubtful one must have been picked.
    """
    kept = (members.c.mark == "picked") | (members.c.mark.is_(None) & ~puzzles.c.doubtful)
    listed = exists().where(members.c.puzzle == puzzles.c.key, kept)
    if collections is None:
        return (puzzles.c.standalone & ~puzzles.c.doubtful) | listed
    return listed.where(members.c.collection.in_(collections))


def _nearest(
    connection: Connection, rating: float, theme: str | None, count: int, condition: ColumnElement[bool]
) -> list[Candidate]:
    """The `count` puzzles next above a rating and the `count` next below it."""
    query, points, key = select(*_CANDIDATE).where(condition), puzzles.c.rating, puzzles.c.key
    if theme:
        query = query.join_from(puzzle_themes, puzzles).where(puzzle_themes.c.theme == theme)
        points, key = puzzle_themes.c.rating, puzzle_themes.c.puzzle
    above = query.where(points >= round(rating)).order_by(points, key)
    below = query.where(points < round(rating)).order_by(points.desc(), key.desc())
    return [_candidate(row) for side in (above, below) for row in connection.execute(side.limit(count))]
