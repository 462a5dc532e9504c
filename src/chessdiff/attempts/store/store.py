"""Puzzles, players and attempts in a database."""

import math
import secrets
import time
from collections.abc import Collection, Container, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple, Self

from sqlalchemy import ColumnElement, Connection, delete, exists, select, update

from chessdiff._runtime.parallel import batched
from chessdiff.attempts import practice
from chessdiff.attempts.attempt import Attempt
from chessdiff.attempts.estimate import Estimate
from chessdiff.attempts.fit import player_estimate, weekly_estimates
from chessdiff.attempts.practice import CHANCE, COUNT, Candidate
from chessdiff.attempts.store import library, ratings, recording, tables
from chessdiff.attempts.store.database import Database
from chessdiff.attempts.store.ratings import SMALL, AnyRow
from chessdiff.attempts.store.recording import Answer, Receipt
from chessdiff.attempts.store.tables import players, tasks
from chessdiff.attempts.tracker import ALWAYS_REFIT
from chessdiff.errors import SettingError
from chessdiff.notation import quoted
from chessdiff.rating.result import Rating

AT_ONCE = 200
"""Puzzles or attempts in one transaction, so that a long list does not hold up other writers."""

_DAY = 24 * 3600
_RUNGS = 12  # ratings at which a new player's candidates are looked up


class Progress(NamedTuple):
    """A player's rating, and their ratings by theme and over time."""

    rating: Estimate
    themes: dict[str, Estimate]
    """The weakest first."""
    weak_themes: list[str]
    """Those that their next set leans to."""
    timeline: dict[float, Estimate]
    """For each week in which they played, by its start in seconds since 1970."""


class Store:
    """Puzzles, players and attempts in a SQLite file or in PostgreSQL, with the ratings that `update` gives.

    `database` is a path or a URL: by default $CHESSDIFF_DATABASE, or else a file in the user's data folder.
    It is opened at its first use. Threads and processes may share it. Close it, or use it in a ``with``.
    Every method raises `StoreError` if the database fails, and `NotFoundError` for an unknown id or name.
    """

    def __init__(self, database: str | Path | None = None) -> None:
        self.database = Database(database)
        self._fitter = ratings.Fitter(self.database)
        self._fitter.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Stop fitting, and close the connections."""
        self._fitter.close()
        self.database.close()

    def add_puzzles(self, results: Iterable[Rating]) -> list[Rating]:
        """Store rated puzzles, and any attempts in their `history`. Give each as stored, or with its error.

        One that is there already stays as it is, unless another model has rated it.
        """
        outcomes = []
        for some in batched(results, AT_ONCE):
            with self.database.writing() as connection:
                outcomes += add_with_history(connection, some)
        stored = iter(self.puzzles(result.id for result in outcomes if not result.error))
        return [result if result.error else next(stored) for result in outcomes]

    def puzzles(self, ids: Iterable[str]) -> list[Rating]:
        """These puzzles as `update` writes them, but with no history."""
        self.refit(up_to=SMALL)
        with self.database.reading() as connection:
            return library.results_of(connection, ids)

    def add_attempts(self, attempts: Iterable[Attempt | Answer]) -> list[Receipt]:
        """Store attempts, and say what became of each. On return they are on the disk.

        One that is given again changes nothing, and a bad one is refused alone. A new name makes a player.
        """
        receipts = []
        for some in batched(attempts, AT_ONCE):
            with self.database.writing() as connection:
                receipts += recording.record(connection, some, correct=True)
        return receipts

    def attempts(self, player: str) -> list[Attempt]:
        """A player's attempts: the first ones, and then the repeats."""
        with self.database.reading() as connection:
            return _Record(connection, recording.known_player(connection, player)).attempts

    def player(self, name: str) -> Estimate:
        """A player's rating."""
        self.refit(up_to=SMALL)
        with self.database.reading() as connection:
            overall, row = ratings.read_state(connection), recording.known_player(connection, name)
        return player_estimate(ratings.fitted_player(row, overall), overall.widening)

    def progress(self, name: str) -> Progress:
        """A player's ratings: overall, by theme and over time."""
        self.refit(up_to=SMALL)
        with self.database.reading() as connection:
            overall, row = ratings.read_state(connection), recording.known_player(connection, name)
            own = _Record(connection, row)
        player = ratings.fitted_player(row, overall)
        return Progress(
            player_estimate(player, overall.widening),
            practice.theme_ratings(player, own.attempts, own.puzzles),
            practice.weak_themes(player, own.attempts, own.puzzles),
            weekly_estimates(player, overall.widening),
        )

    def next_set(
        self,
        name: str,
        *,
        count: int = COUNT,
        chance: float = CHANCE,
        themes: Collection[str] = (),
        collections: Collection[int] | None = None,
        now: float | None = None,
    ) -> list[Rating]:
        """A player's next puzzles, chosen as by ``update --next``. An unknown name gets a first set.

        They have one of the `themes`, come from the `collections` with these keys, and are not in the
        player's unfinished homework. There are fewer if too few are left. Raises `SettingError`.
        """
        practice.check_set(chance, count)
        now = time.time() if now is None else now
        self.refit(up_to=ALWAYS_REFIT)
        with self.database.reading() as connection:
            row = recording.find_player(connection, name)
            player, own = ratings.fitted_player(row, ratings.read_state(connection)), _Record(connection, row)
            allowed = [library.is_offered(collections)]
            if row:
                is_set = tasks.c.player == row.key, tasks.c.puzzle == tables.puzzles.c.key
                allowed.append(~exists().where(*is_set, tasks.c.attempt.is_(None)))
            may_repeat = set[str]()
            if row:
                may_repeat = own.repeatable(connection, allowed, themes, now)
                tried = tables.attempts.c.player == row.key, tables.attempts.c.puzzle == tables.puzzles.c.key
                allowed.append(~exists().where(*tried))

            target = practice.target_rating(player, chance)
            weak = practice.weak_themes(player, own.attempts, own.puzzles)
            searches = [(target, theme) for theme in [*(themes or [None]), *weak]]
            if not own.attempts:
                rungs = [(2 * rung + 1) / min(count, _RUNGS) - 1 for rung in range(min(count, _RUNGS))]
                targets = [target + rung * practice.FIRST_SET_SPREAD for rung in rungs]
                searches = [(points, theme) for points in targets for theme in themes or [None]]
            depth, found_before = math.ceil(count / (1 if own.attempts else _RUNGS)), -1
            while True:  # some of those found may share a position, or lack the wanted themes
                found = [
                    candidate
                    for points, theme in searches
                    for candidate in library.nearest(connection, points, depth, theme, *allowed)
                ]
                candidates = [one for one in found if not themes or set(themes).intersection(one.themes)]
                chosen = practice.next_set(
                    player, own.attempts, own.puzzles, candidates,
                    chance=chance, count=count, now=now, may_repeat=may_repeat,
                )  # fmt: skip
                if len(chosen) == count or len(found) == found_before:
                    return library.results_of(connection, chosen)
                depth, found_before = 4 * depth, len(found)

    def rename_player(self, name: str, new_name: str) -> None:
        """Give a player another name. Raises `SettingError` if it is somebody else's."""
        new_name = recording.checked_name(new_name)
        with self.database.writing() as connection:
            key = recording.known_player(connection, name).key
            if (other := recording.find_player(connection, new_name)) and other.key != key:
                raise SettingError(f"there is a player {quoted(new_name)} already")
            connection.execute(update(players).where(players.c.key == key).values(name=new_name))

    def delete_player(self, name: str) -> None:
        """Remove a player, their attempts, their homework and the collections from their games.

        It returns when every rating has been fitted without them.
        """
        with self.database.writing() as connection:
            key = recording.known_player(connection, name).key
            own = select(tables.members.c.puzzle).join(tables.collections)
            mined = set(connection.scalars(own.where(tables.collections.c.player == key)))
            used = {
                puzzle
                for table in (tables.attempts, tasks)
                for puzzle in connection.scalars(select(table.c.puzzle).where(table.c.player == key))
            }
            recording.remove_attempts(connection, tables.attempts.c.player == key)
            connection.execute(delete(players).where(players.c.key == key))
            is_set = exists().where(tasks.c.homework == tables.homework.c.key)
            connection.execute(delete(tables.homework).where(~is_set))
            library.delete_unused(connection, mined | used)
            library.forget_games(connection, mined)
        self.refit()
        self.database.erase_deleted()

    def refit(self, *, up_to: float = math.inf) -> None:
        """Wait until every rating is `update`'s, unless the store has over `up_to` first attempts."""
        self._fitter.catch_up(up_to=up_to)

    def access_key(self) -> str:
        """The key that this store's servers ask for, which is made at the first call."""
        with self.database.writing() as connection:
            unset = update(tables.state).where(tables.state.c.access_key.is_(None))
            connection.execute(unset.values(access_key=secrets.token_urlsafe(24)))
            return str(ratings.read_state(connection).access_key)


def add_with_history(
    connection: Connection, results: Sequence[Rating], *, collected: Container[str] | bool = False
) -> list[Rating]:
    """`library.add`, and then the attempts that the results carry, which correct none that are stored."""
    outcomes, carried = library.add(connection, results, collected)
    for some in batched(carried, AT_ONCE):
        receipts = recording.record(connection, some, correct=False)
        if errors := [receipt.error for receipt in receipts if receipt.error]:
            raise SettingError(f"a puzzle's history cannot be stored: {errors[0]}")
    if not ratings.read_state(connection).first_attempts:
        ratings.mark_changed(connection)  # until somebody plays, a newcomer is at the puzzles' mean
    return outcomes


class _Record:
    """One player's attempts, and the puzzles that they tried."""

    def __init__(self, connection: Connection, player: AnyRow | None) -> None:
        self.attempts: list[Attempt] = []
        self.puzzles: dict[str, Candidate] = {}
        if player is None:
            return
        table = tables.attempts
        self._own = select().join_from(table, tables.puzzles).where(table.c.player == player.key)
        query = self._own.add_columns(table.c.solved, table.c.player_rating, table.c.time, *library.CANDIDATE)
        for row in connection.execute(query.order_by(table.c.first.desc(), table.c.key)):
            self.attempts.append(Attempt(player.name, row.id, row.solved, row.player_rating, row.time))
            self.puzzles[row.id] = library.candidate_of(row)

    def repeatable(
        self,
        connection: Connection,
        allowed: Sequence[ColumnElement[bool]],
        themes: Collection[str],
        now: float,
    ) -> set[str]:
        """The missed puzzles that a set may have again. A miss with no time rests for a day from its arrival."""
        table = tables.attempts
        has_rested = table.c.time.is_not(None) | (table.c.received <= now - _DAY)
        missed = self._own.add_columns(tables.puzzles.c.id).where(table.c.first, ~table.c.solved, has_rested)
        ids = connection.scalars(missed.where(*allowed))
        return {id for id in ids if not themes or set(themes).intersection(self.puzzles[id].themes)}
