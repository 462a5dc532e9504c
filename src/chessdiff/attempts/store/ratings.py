"""Keep the stored ratings equal to `update`'s, without making an attempt wait for the fit.

The rows hold the last joint fit, and an attempt moves only its own player and puzzle, by `step`. The fit is
then made again, outside any transaction. It is saved in short ones, each of which first takes the steps of
the attempts that have come in since.
"""

import logging
import subprocess
import sys
import threading
import time
from collections.abc import Collection, Mapping, Sequence
from itertools import chain
from typing import Any

from sqlalchemy import Connection, Integer, Row, bindparam, exists, func, select, update

from chessdiff._runtime.parallel import batched
from chessdiff.attempts.attempt import Attempt
from chessdiff.attempts.estimate import Estimate
from chessdiff.attempts.fit import Fitted, JointFit, step
from chessdiff.attempts.store.database import Database
from chessdiff.attempts.store.tables import attempts, players, puzzle_themes, puzzles, state
from chessdiff.errors import StoreError

log = logging.getLogger(__name__)

AnyRow = Row[*tuple[Any, ...]]

SMALL = 20_000
"""First attempts. Up to so many, a rating that is read waits for the fit."""
PREDICTION = puzzles.c.predicted_rating, puzzles.c.predicted_low, puzzles.c.predicted_high

_LARGE = 50_000  # first attempts, past which the fit has a process of its own, for its memory and the GIL
_ATTEMPTS_A_SECOND = 5000  # a fit is several times as fast, so fitting takes a fraction of one core
_MANY = 100  # one in so many of the first attempts
_POLL = 1.0  # seconds
_ROWS_AT_ONCE = 250
_UNMOVED = 0.05  # rating points


def read_state(connection: Connection) -> AnyRow:
    """The one row of `state`."""
    return connection.execute(select(state)).one()


def mark_changed(connection: Connection, first_attempts: int = 0, *, removed: bool = False) -> None:
    """Ask for a new fit, with so many more first attempts. If some were `removed`, older fits are void."""
    values = {"revision": state.c.revision + 1, "first_attempts": state.c.first_attempts + first_attempts}
    if removed:
        values["lowest_revision"] = state.c.revision + 1
    connection.execute(update(state).values(values))


def await_fit_after(connection: Connection, added: int) -> None:
    """Make reads wait for a fit, if so many first attempts at once are too many for steps to stay close."""
    is_many = state.c.first_attempts <= added * _MANY
    connection.execute(update(state).where(is_many).values(awaited_revision=state.c.revision))


def prediction_of(puzzle: AnyRow) -> Estimate:
    """The prediction in a row that has the columns `PREDICTION`."""
    return Estimate(puzzle.predicted_rating, puzzle.predicted_low, puzzle.predicted_high)


def fitted_puzzle(puzzle: AnyRow) -> Fitted:
    """The present rating in a row that has `fitted` and the columns `PREDICTION`."""
    return Fitted(*puzzle.fitted) if puzzle.fitted else Fitted.start(prediction_of(puzzle))


def fitted_player(player: AnyRow | None, overall: AnyRow) -> Fitted:
    """The present rating in a player's row. `overall` is the state, which has a newcomer's."""
    fields = (player and player.fitted) or overall.newcomer
    return Fitted(*fields) if fields else _fit_without_attempts(None).newcomer


def save_players(connection: Connection, ratings: Mapping[int, Fitted]) -> None:
    """Write players' ratings, by their keys."""
    if ratings:
        rows = [{"player": key, "fitted": fitted} for key, fitted in ratings.items()]
        connection.execute(update(players).where(players.c.key == bindparam("player")), rows)


def save_puzzles(connection: Connection, ratings: Mapping[int, Fitted]) -> None:
    """Write puzzles' ratings, by their keys."""
    if not ratings:
        return
    rows = [
        {"which": key, "points": round(fitted.rating), "fitted": fitted if fitted.attempts else None}
        for key, fitted in ratings.items()
    ]
    which, points = bindparam("which", type_=Integer), bindparam("points", type_=Integer)
    connection.execute(update(puzzles).where(puzzles.c.key == which).values(rating=points), rows)
    moved = update(puzzle_themes).where(puzzle_themes.c.puzzle == which, puzzle_themes.c.rating != points)
    connection.execute(
        moved.values(rating=points), [{"which": row["which"], "points": row["points"]} for row in rows]
    )


class Fitter:
    """Makes the joint fit when it is asked for, and in a thread of its own whenever one is due."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._fitting, self._starting, self._closed = threading.Lock(), threading.Lock(), threading.Event()
        self._thread: threading.Thread | None = None
        self._process: subprocess.Popen[str] | None = None

    def catch_up(self, *, up_to: float = float("inf")) -> None:
        """Wait for a fit of all that is stored now. Past `up_to` first attempts, only for an awaited one."""
        seen = self._state()
        wanted = seen.revision if seen.first_attempts <= up_to else seen.awaited_revision
        if seen.fitted_revision >= wanted:
            return
        with self._fitting:
            while self._state().fitted_revision < wanted and not self._closed.is_set():
                if seen.first_attempts > _LARGE:
                    self._fit_in_a_process()
                else:
                    refit(self._database)

    def start(self) -> None:
        """Fit in the background from here on."""
        with self._starting:
            if self._thread is None:
                self._thread = threading.Thread(target=self._watch, name="fitting", daemon=True)
                self._thread.start()

    def close(self) -> None:
        """Stop. A fit that is given up is made by whoever opens the store next."""
        with self._starting:
            self._closed.set()
            if self._process:
                self._process.kill()
        if self._thread:
            self._thread.join()

    def _state(self) -> AnyRow:
        with self._database.reading() as connection:
            return read_state(connection)

    def _watch(self) -> None:
        last_failure = ""
        while not self._closed.wait(_POLL):
            try:
                if self._database.is_open and self._take_turn():
                    self.catch_up()
            except StoreError as error:
                if str(error) != last_failure:
                    log.warning("the ratings could not be fitted again: %s", last_failure := str(error))

    def _take_turn(self) -> bool:
        """Whether a fit is due, and no other server has taken it on."""
        seen, now = self._state(), time.time()
        if seen.fitted_revision >= seen.revision or now < seen.next_fit:
            return False
        with self._database.writing() as connection:
            untaken = update(state).where(state.c.next_fit == seen.next_fit)
            later = now + seen.first_attempts / _ATTEMPTS_A_SECOND
            return connection.execute(untaken.values(next_fit=later)).rowcount == 1

    def _fit_in_a_process(self) -> None:
        with self._starting:
            if self._closed.is_set():
                return
            self._process = process = subprocess.Popen(
                [sys.executable, "-P", "-c", f"import {__name__} as ratings; ratings.refit_from_stdin()"],
                stdin=subprocess.PIPE,
                stderr=subprocess.PIPE,
                encoding="utf-8",
                errors="replace",
                start_new_session=True,  # Ctrl-C is for the parent, which ends it
            )
        # The URL may hold a password, which an argument would show to every user of the machine.
        _, errors = process.communicate(
            str(self._database.file or self._database.url.render_as_string(False))
        )
        if process.returncode and not self._closed.is_set():
            cause = errors.strip().rpartition("\n")[2] or "it was killed, perhaps for its memory"
            raise StoreError(f"the process that fits the ratings failed: {cause}")


def refit_from_stdin() -> None:
    """`refit` the database whose URL is the standard input."""
    refit(Database(sys.stdin.buffer.read().decode()))


def refit(database: Database) -> None:
    """Fit all first attempts and save the ratings, unless a later fit or a removal comes in between."""
    with database.reading() as connection:
        fit = _Refit(connection)
    fit.solve()
    if len(fit.firsts) <= SMALL:
        parts = [(list(fit.players), list(fit.puzzles))]
    else:
        parts = [(keys, []) for keys in batched(fit.players, _ROWS_AT_ONCE)]
        parts += [([], keys) for keys in batched(fit.puzzles, _ROWS_AT_ONCE)]
    for place, (player_keys, puzzle_keys) in enumerate(parts, 1):
        start = time.monotonic()
        with database.writing() as connection:
            if not fit.save(connection, player_keys, puzzle_keys, is_last=place == len(parts)):
                return
        if place < len(parts):  # SQLite's writers do not queue, so leave them as much time as this took
            time.sleep(min(time.monotonic() - start, 0.05))


class _Refit:
    """One fit, from reading its attempts to saving it. Players and puzzles go by their rows' keys."""

    def __init__(self, connection: Connection) -> None:
        self.revision: int = read_state(connection).revision
        self.last_attempt: int = connection.scalar(select(func.max(attempts.c.key))) or 0
        tried = connection.execute(select(puzzles.c.key, *PREDICTION).where(puzzles.c.fitted.is_not(None)))
        self.predictions = {str(row.key): prediction_of(row) for row in tried}
        rows = connection.execution_options(yield_per=10_000).execute(_FIRSTS)
        self.firsts = [
            Attempt(sys.intern(str(player)), sys.intern(str(puzzle)), solved, stated, when)
            for player, puzzle, solved, stated, when in rows
        ]
        mean = select(func.avg(puzzles.c.predicted_rating))
        self.level = None if self.firsts else connection.scalar(mean)

    def solve(self) -> None:
        fit = JointFit(self.predictions, self.firsts) if self.firsts else _fit_without_attempts(self.level)
        self.newcomer, self.widening = fit.newcomer, fit.widening
        self.players = {int(key): fitted for key, fitted in fit.players.items()}
        self.puzzles = {int(key): fitted for key, fitted in fit.puzzles.items()}

    def save(
        self, connection: Connection, player_keys: Sequence[int], puzzle_keys: Sequence[int], *, is_last: bool
    ) -> bool:
        """Write these rows, and those of the newer attempts. Say whether the fit still holds."""
        if read_state(connection).lowest_revision > self.revision:
            return False
        newer = self._take_newer_attempts(connection)
        for table, ratings, keys, write in (
            (players, self.players, {*player_keys, *(row.player for row in newer)}, save_players),
            (puzzles, self.puzzles, {*puzzle_keys, *(row.puzzle for row in newer)}, save_puzzles),
        ):
            for some in batched(keys, 1000):
                held = connection.execute(select(table.c.key, table.c.fitted).where(table.c.key.in_(some)))
                write(connection, {key: ratings[key] for key, old in held if _has_moved(old, ratings[key])})
        values: dict[str, object] = {"lowest_revision": self.revision}
        if is_last:
            values |= {"fitted_revision": self.revision, "newcomer": self.newcomer, "widening": self.widening}
        connection.execute(update(state).values(values))
        return True

    def _take_newer_attempts(self, connection: Connection) -> Collection[AnyRow]:
        older = attempts.alias()
        same_pair = older.c.player == attempts.c.player, older.c.puzzle == attempts.c.puzzle
        newer = (
            select(*_FIRSTS.selected_columns, attempts.c.key, *PREDICTION)
            .join_from(attempts, puzzles)
            .where(attempts.c.key > self.last_attempt)
            .where(~exists().where(*same_pair, older.c.key < attempts.c.key))
        )
        rows = connection.execute(newer.order_by(attempts.c.key)).all()
        for row in rows:
            player = self.players.get(row.player, self.newcomer)
            puzzle = self.puzzles.get(row.puzzle) or Fitted.start(prediction_of(row))
            self.players[row.player], self.puzzles[row.puzzle] = step(player, puzzle, Attempt(*row[:5]))
            self.last_attempt = row.key
        return rows


_FIRSTS = select(*(attempts.c[name] for name in Attempt._fields)).where(attempts.c.first)


def _fit_without_attempts(level: float | None) -> JointFit:
    """The fit whose newcomer is at the puzzles' mean `level`, if there are any puzzles."""
    middle = 1500.0 if level is None else level
    return JointFit({"": Estimate(middle, middle - 1, middle + 1)}, [])


def _has_moved(stored: Sequence[Any] | None, fitted: Fitted) -> bool:
    if stored is None:
        return True
    old = Fitted(*stored)
    if (old.stated, len(old.weeks)) != (fitted.stated, len(fitted.weeks)):
        return True
    before, after = (chain(one[:5], *one.weeks) for one in (old, fitted))
    return any(abs(was - now) > _UNMOVED for was, now in zip(before, after, strict=True))
