"""Puzzles, players and attempts in a database."""

import copy
import math
import secrets
import time
from collections.abc import Collection, Container, Iterable, Sequence
from pathlib import Path
from typing import Self

from sqlalchemy import Connection, delete, exists, func, select, update

from chessdiff._runtime.parallel import batched
from chessdiff.attempts import practice
from chessdiff.attempts.attempt import Attempt
from chessdiff.attempts.estimate import Estimate
from chessdiff.attempts.fit import player_estimate
from chessdiff.attempts.players import Progress
from chessdiff.attempts.practice import CHANCE, COUNT
from chessdiff.attempts.store import library, ratings, recording, tables
from chessdiff.attempts.store.choosing import PlayerRecord, is_offered
from chessdiff.attempts.store.database import Database
from chessdiff.attempts.store.ratings import SMALL
from chessdiff.attempts.store.recording import Answer, Receipt
from chessdiff.attempts.store.tables import players, puzzles, tasks
from chessdiff.attempts.tracker import ALWAYS_REFIT
from chessdiff.errors import SettingError
from chessdiff.notation import quoted
from chessdiff.rating.result import Rating

AT_ONCE = 200
"""Puzzles or attempts in one transaction, so that a long list does not hold up other writers."""


class Store:
    """Puzzles, players and attempts in a SQLite file or in PostgreSQL, with the ratings that `update` gives.

    `database` is a path or a URL: by default $CHESSDIFF_DATABASE, or else a file in the user's data folder.
    It is opened at its first use. Threads and processes may share it. Close it, or use it in a ``with``.
    Every method raises `StoreError` if the database fails, and `NotFoundError` for an unknown id or name.
    """

    def __init__(self, database: str | Path | None = None) -> None:
        self.database = Database(database)
        self._patience = math.inf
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

        One that is there already stays as it is, unless it has another model's rating or another line.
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
        receipts, told = [], recording.Told()
        for some in batched(attempts, AT_ONCE):
            with self.database.writing() as connection:
                receipts += recording.record(connection, some, told)
        if (added := sum(receipt.status == "first" for receipt in receipts)) >= AT_ONCE:
            with self.database.writing() as connection:
                ratings.await_fit_after(connection, added)
        return receipts

    def attempts(self, player: str) -> list[Attempt]:
        """A player's attempts: the first ones, and then the repeats."""
        with self.database.reading() as connection:
            row = recording.known_player(connection, player)
            return PlayerRecord(connection, row, ratings.read_state(connection)).attempts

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
            row = recording.known_player(connection, name)
            return PlayerRecord(connection, row, ratings.read_state(connection)).progress()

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
            record = PlayerRecord(connection, row, ratings.read_state(connection))
            return library.results_of(connection, record.next_set(count, chance, themes, collections, now))

    def count_doubtful(self) -> int:
        """How many puzzles the next sets leave out because their line may be no solution."""
        query = select(func.count()).select_from(puzzles).where(puzzles.c.doubtful, ~is_offered(None))
        with self.database.reading() as connection:
            return int(connection.execute(query).scalar_one())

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
        """Wait until every rating is `update`'s. Past `up_to` first attempts, only after a big batch."""
        self._fitter.catch_up(up_to=up_to if math.isinf(up_to) else min(up_to, self._patience))

    def waiting_up_to(self, first_attempts: int) -> Self:
        """This store, with reads that wait for a fit only up to that size. Past it, the fit follows."""
        other = copy.copy(self)
        other._patience = first_attempts
        return other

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
        receipts = recording.record(connection, some)
        if errors := [receipt.error for receipt in receipts if receipt.error]:
            raise SettingError(f"a puzzle's history cannot be stored: {errors[0]}")
    if not ratings.read_state(connection).first_attempts:
        ratings.mark_changed(connection)  # until somebody plays, a newcomer is at the puzzles' mean
    return outcomes
