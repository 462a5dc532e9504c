"""Write players and their attempts, and take them out again."""

import secrets
import time
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Literal, NamedTuple

from sqlalchemy import ColumnElement, Connection, bindparam, delete, exists, insert, select, update

from chessdiff._runtime.parallel import batched
from chessdiff.attempts.answers import is_correct
from chessdiff.attempts.attempt import Attempt, Merged, checked_attempt, is_same, merge
from chessdiff.attempts.fit import Fitted, step
from chessdiff.attempts.names import plain_name
from chessdiff.attempts.store import ratings
from chessdiff.attempts.store.ratings import PREDICTION, AnyRow
from chessdiff.attempts.store.tables import attempts, players, puzzles, tasks
from chessdiff.errors import NotFoundError, SettingError
from chessdiff.notation import quoted
from chessdiff.puzzle import Puzzle

LONGEST_NAME = 300
"""Characters in a player's name or a puzzle's id. PostgreSQL cannot index a very long one."""
Told = set[tuple[int, int, float | None]]


class Answer(NamedTuple):
    """An attempt that gives the moves played, in SAN or UCI, to be marked against the solution."""

    player: str
    puzzle: str
    answer: str
    player_rating: float | None = None
    time: float | None = None


class Receipt(NamedTuple):
    """What became of an attempt. Only a ``first`` one, or its correction, moves a rating."""

    status: Merged | Literal["refused"]
    solved: bool | None = None
    error: str | None = None
    """Why it was refused."""


def checked_name(text: str, what: str = "a player's name") -> str:
    """A name or an id as it is stored. Raises `SettingError`."""
    name = plain_name(text)
    if not 0 < len(name) <= LONGEST_NAME:
        raise SettingError(f"{what} has 1 to {LONGEST_NAME} characters, not {len(name):,}")
    return name


def find_player(connection: Connection, name: str) -> AnyRow | None:
    """A player's row, if there is one."""
    return connection.execute(select(players).where(players.c.name == plain_name(name))).first()


def known_player(connection: Connection, name: str) -> AnyRow:
    """A player's row. Raises `NotFoundError`."""
    if row := find_player(connection, name):
        return row
    raise NotFoundError(f"there is no player {quoted(name)}")


def new_token() -> str:
    """The secret in a player's link: 128 random bits."""
    return secrets.token_urlsafe(16)


def record(
    connection: Connection, given: Sequence[Attempt | Answer], told: Told | None = None
) -> list[Receipt]:
    """Add a few hundred attempts at most, in order.

    With `told`, an attempt corrects the stored one with its time. As in `update`, only a log's first word on
    it does, so `told` gathers what the log has said so far.
    """
    ids = {plain_name(one.puzzle) for one in given}
    columns = puzzles.c.key, puzzles.c.id, puzzles.c.position, puzzles.c.moves, puzzles.c.fitted, *PREDICTION
    known = {row.id: row for row in connection.execute(select(*columns).where(puzzles.c.id.in_(ids)))}
    checked = [_checked(one, known.get(plain_name(one.puzzle))) for one in given]
    batch = _Batch(connection, {one.player for one in checked if isinstance(one, Attempt)}, known)
    receipts = [batch.add(one, told) if isinstance(one, Attempt) else one for one in checked]
    batch.save()
    return receipts


def remove_attempts(connection: Connection, which: ColumnElement[bool]) -> None:
    """Delete some of one player's attempts. The next fit takes out what they did to other ratings."""
    gone = connection.execute(select(attempts).where(which, attempts.c.first)).all()
    connection.execute(delete(attempts).where(which))
    if not gone:
        return
    own, lost = attempts.c.player == gone[0].player, {row.puzzle for row in gone}
    left = connection.execute(select(attempts).where(own).order_by(attempts.c.time.nulls_last(), "key")).all()
    for row in left:
        if row.puzzle in lost:
            connection.execute(update(attempts).where(attempts.c.key == row.key).values(first=True))
            lost.remove(row.puzzle)
    if not left:
        connection.execute(update(players).where(players.c.key == gone[0].player).values(fitted=None))
    is_untried = ~exists().where(attempts.c.puzzle == puzzles.c.key)
    for keys in batched(lost, 1000):
        untried = connection.execute(
            select(puzzles.c.key, *PREDICTION).where(puzzles.c.key.in_(keys), is_untried)
        )
        ratings.save_puzzles(
            connection, {row.key: Fitted.start(ratings.prediction_of(row)) for row in untried}
        )
    ratings.mark_changed(connection, -len(lost), removed=True)


def _checked(given: Attempt | Answer, puzzle: AnyRow | None) -> Attempt | Receipt:
    try:
        player = checked_name(given.player)
        if puzzle is None:
            raise NotFoundError(f"unknown puzzle {quoted(given.puzzle)}")
        if isinstance(given, Answer):
            solved = is_correct(
                Puzzle.parse(puzzle.position, puzzle.moves, first_move="solver"), given.answer
            )
        else:
            solved = given.solved
        return checked_attempt(player, puzzle.id, solved, given.player_rating, given.time)
    except SettingError as error:
        return Receipt("refused", error=str(error))


class _Batch:
    """The rows that some attempts touch, changed in memory and then written together."""

    def __init__(self, connection: Connection, names: Collection[str], known: dict[str, AnyRow]) -> None:
        self._connection, self._puzzles = connection, known
        self._players = _player_rows(connection, names)
        self._overall = ratings.read_state(connection)
        self._player_ratings: dict[int, Fitted] = {}
        self._puzzle_ratings: dict[int, Fitted] = {}
        self._new_pairs = 0
        # By the keys of a player and a puzzle: their attempts, the first one first, and their rows.
        self._held: dict[tuple[int, int], list[Attempt]] = defaultdict(list)
        self._rows: dict[tuple[int, int], list[AnyRow]] = defaultdict(list)
        name_of = {row.key: name for name, row in self._players.items()}
        id_of = {row.key: id for id, row in known.items()}
        earlier = select(attempts).where(attempts.c.player.in_(name_of), attempts.c.puzzle.in_(id_of))
        for row in connection.execute(earlier.order_by(attempts.c.first.desc(), attempts.c.key)):
            attempt = Attempt(name_of[row.player], id_of[row.puzzle], row.solved, row.player_rating, row.time)
            self._held[row.player, row.puzzle].append(attempt)
            self._rows[row.player, row.puzzle].append(row)

    def add(self, attempt: Attempt, told: Told | None) -> Receipt:
        player, puzzle = self._players[attempt.player], self._puzzles[attempt.puzzle]
        pair = player.key, puzzle.key
        if not self._held[pair]:
            self._new_pairs += 1
            self._player_ratings[player.key], self._puzzle_ratings[puzzle.key] = step(
                self._player_ratings.get(player.key) or ratings.fitted_player(player, self._overall),
                self._puzzle_ratings.get(puzzle.key) or ratings.fitted_puzzle(puzzle),
                attempt,
            )
        corrects = told is not None and (*pair, attempt.time) not in told
        if told is not None:
            told.add((*pair, attempt.time))
        self._held[pair], status = merge(self._held[pair], attempt, correct=corrects)
        return Receipt(status, next(one.solved for one in self._held[pair] if is_same(one, attempt)))

    def save(self) -> None:
        connection, now = self._connection, time.time()
        added, changed, moves_ratings = [], [], bool(self._new_pairs)
        for (player, puzzle), held in self._held.items():
            rows = {_identity(row): row for row in self._rows[player, puzzle]}
            for place, attempt in enumerate(held):
                values = {
                    "solved": attempt.solved,
                    "player_rating": attempt.player_rating,
                    "first": place == 0,
                }
                if (row := rows.get(_identity(attempt))) is None:
                    added.append(values | {"player": player, "puzzle": puzzle, "time": attempt.time})
                elif values != {name: getattr(row, name) for name in values}:
                    changed.append(values | {"which": row.key})
                    moves_ratings |= row.first
        if changed:
            connection.execute(update(attempts).where(attempts.c.key == bindparam("which")), changed)
        if added:
            keys = attempts.c.key, attempts.c.player, attempts.c.puzzle
            new = connection.execute(insert(attempts).values(received=now).returning(*keys), added)
            done = [{"attempt": key, "who": player, "what": puzzle} for key, player, puzzle in sorted(new)]
            own = tasks.c.player == bindparam("who"), tasks.c.puzzle == bindparam("what")
            connection.execute(update(tasks).where(*own, tasks.c.attempt.is_(None)), done)
        ratings.save_players(connection, self._player_ratings)
        ratings.save_puzzles(connection, self._puzzle_ratings)
        if moves_ratings:
            ratings.mark_changed(connection, self._new_pairs)


def _identity(attempt: Attempt | AnyRow) -> tuple[float | None, bool | None]:
    """What tells a player's attempts at one puzzle apart: the time, or without one the outcome."""
    return attempt.time, attempt.solved if attempt.time is None else None


def _player_rows(connection: Connection, names: Collection[str]) -> dict[str, AnyRow]:
    """These players' rows by name. Those who are new get one."""
    columns = players.c.key, players.c.name, players.c.fitted
    rows = {row.name: row for row in connection.execute(select(*columns).where(players.c.name.in_(names)))}
    if new := [{"name": name, "token": new_token()} for name in sorted(names) if name not in rows]:
        rows |= {row.name: row for row in connection.execute(insert(players).returning(*columns), new)}
    return rows
