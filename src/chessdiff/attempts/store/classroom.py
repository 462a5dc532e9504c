"""What a coach keeps in the store: pupils, collections of puzzles, and homework."""

import time
from collections.abc import Collection as Several
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, NamedTuple, TypedDict, Unpack

from sqlalchemy import ColumnElement, Connection, Table, delete, exists, func, insert, select, update

from chessdiff._runtime.parallel import batched
from chessdiff.attempts.attempt import Attempt
from chessdiff.attempts.estimate import Estimate
from chessdiff.attempts.fit import player_estimate
from chessdiff.attempts.store import library, ratings, recording, tables
from chessdiff.attempts.store.ratings import SMALL, AnyRow
from chessdiff.attempts.store.store import AT_ONCE, Store, add_with_history
from chessdiff.attempts.store.tables import attempts, members, players, puzzle_themes, puzzles, tasks
from chessdiff.errors import NotFoundError, SettingError
from chessdiff.formats.writing.tables import visible
from chessdiff.notation import quoted
from chessdiff.rating.result import Rating

Mark = Literal["picked", "dropped"] | None
Order = Literal["given", "easiest", "hardest"]

_ORDERS = {"given": (), "easiest": (puzzles.c.rating,), "hardest": (puzzles.c.rating.desc(),)}


class Pupil(NamedTuple):
    """A player, with their account on a site and the secret in their link."""

    key: int
    name: str
    site: str | None
    account: str | None
    token: str
    rating: Estimate


class Collection(NamedTuple):
    """A named list of puzzles, and how far the work that fills it has come."""

    key: int
    title: str
    pupil: str | None
    """Whose games it came from. It is deleted with them."""
    created: float
    updated: float
    done: int
    total: int
    partial: bool
    """True from its start until its work has ended well."""
    note: str | None
    size: int


class Member(NamedTuple):
    """A puzzle in a collection."""

    id: str
    rating: int
    position: str
    kind: str | None
    mark: Mark
    doubtful: bool
    """Whether it has the warning ``line_doubtful``. No next set has it then, unless it is picked."""
    given: bool
    """Whether it is in any pupil's homework."""


class Filters(TypedDict, total=False):
    """Which of a collection's puzzles are wanted. An empty list allows all."""

    low: float | None
    high: float | None
    themes: Several[str]
    kinds: Several[str]
    marks: Several[Mark]
    ids: Several[str]


class Tally(NamedTuple):
    """How much of one homework one pupil has done."""

    total: int
    done: int
    solved: int


class Homework(NamedTuple):
    """Puzzles that were given to one or more pupils."""

    key: int
    title: str
    given: float
    pupils: dict[str, Tally]


class Classroom:
    """The pupils, collections and homework of a store. Every player is a pupil.

    Times are in seconds since 1970. It raises as `Store` does, and `SettingError` for a senseless value.
    """

    def __init__(self, store: Store) -> None:
        self.store, self._reading, self._writing = store, store.database.reading, store.database.writing

    def add_pupil(self, name: str, *, site: str | None = None, account: str | None = None) -> Pupil:
        """Add a pupil, whose name must be new."""
        name = recording.checked_name(name)
        with self._writing() as connection:
            if recording.find_player(connection, name):
                raise SettingError(f"there is a player {quoted(name)} already")
            values = {"name": name, "token": recording.new_token(), **_account(site, account)}
            connection.execute(insert(players), values)
        return self.pupil(name)

    def pupils(self) -> list[Pupil]:
        """All pupils, by name."""
        self.store.refit(up_to=SMALL)
        return sorted(self._pupils(), key=lambda pupil: pupil.name.casefold())

    def pupil(self, which: str | int) -> Pupil:
        """The pupil with this name, or this key."""
        with self._reading() as connection:
            is_key = isinstance(which, int)
            row = (
                _row(connection, players, int(which))
                if is_key
                else recording.known_player(connection, str(which))
            )
        self.store.refit(up_to=SMALL)
        return self._one_pupil(players.c.key == row.key)

    def pupil_with_token(self, token: str) -> Pupil:
        """The pupil whose link has this secret. Unlike other reads, this does not wait for a fit."""
        return self._one_pupil(players.c.token == visible(token))

    def set_account(self, name: str, site: str | None, account: str | None) -> None:
        """Say where a pupil plays, as in ``("lichess", "ann")``."""
        self._change_pupil(name, _account(site, account))

    def replace_token(self, name: str) -> str:
        """Give a pupil a new link. The old one stops working."""
        self._change_pupil(name, {"token": (token := recording.new_token())})
        return token

    def add_collection(self, title: str, *, pupil: str | None = None) -> int:
        """Start an empty, partial collection, and give its key."""
        values = {"title": visible(title), "done": 0, "total": 0, "partial": True}
        values["created"] = values["updated"] = time.time()
        with self._writing() as connection:
            values["player"] = None if pupil is None else recording.known_player(connection, pupil).key
            added = insert(tables.collections).returning(tables.collections.c.key)
            return int(connection.execute(added, values).scalar_one())

    def extend_collection(
        self, key: int, results: Iterable[Rating], *, done: int | None = None, total: int | None = None
    ) -> list[Rating]:
        """Add results at the end, and note the work's progress. Give each under its stored id, or failed.

        A failed one goes to `failures`. A puzzle whose id is another's takes the id from its position.
        """
        outcomes = []
        for some in batched(results, AT_ONCE):
            with self._writing() as connection:
                _row(connection, tables.collections, key)
                added = add_with_history(connection, some, collected=True)
                _append(connection, key, added)
            outcomes += added
        progress = {
            name: count for name, count in {"done": done, "total": total}.items() if count is not None
        }
        self._change_collection(key, **progress)
        return outcomes

    def finish_collection(self, key: int, *, partial: bool = False, note: str | None = None) -> None:
        """Say that the work has ended, or with `partial` that it has stopped early or begins again."""
        self._change_collection(key, partial=partial, note=note and visible(note))

    def rename_collection(self, key: int, title: str) -> None:
        """Give a collection another title."""
        self._change_collection(key, title=visible(title))

    def delete_collection(self, key: int) -> None:
        """Delete a collection, and those of its puzzles that nothing else refers to."""
        with self._writing() as connection:
            _row(connection, tables.collections, key)
            own = connection.scalars(select(members.c.puzzle).where(members.c.collection == key)).all()
            connection.execute(delete(tables.collections).where(tables.collections.c.key == key))
            library.delete_unused(connection, own)

    def collections(self) -> list[Collection]:
        """All collections, the newest first."""
        with self._reading() as connection:
            return _collections(connection)

    def collection(self, key: int) -> Collection:
        """One collection."""
        with self._reading() as connection:
            _row(connection, tables.collections, key)
            return _collections(connection, tables.collections.c.key == key)[0]

    def members(
        self,
        key: int,
        *,
        order: Order = "given",
        start: int = 0,
        count: int | None = None,
        **filters: Unpack[Filters],
    ) -> list[Member]:
        """A page of a collection's puzzles. `Store.puzzles` gives the whole results for their ids."""
        columns = (
            puzzles.c.id,
            puzzles.c.rating,
            puzzles.c.position,
            members.c.kind,
            members.c.mark,
            puzzles.c.doubtful,
            exists().where(tasks.c.puzzle == puzzles.c.key),
        )
        query = select(*columns).join_from(members, puzzles).order_by(*_ORDERS[order], members.c.place)
        self.store.refit(up_to=SMALL)
        with self._reading() as connection:
            page = query.where(*_wanted(connection, key, filters)).offset(start).limit(count)
            return [Member(*row) for row in connection.execute(page)]

    def count_members(self, key: int, **filters: Unpack[Filters]) -> int:
        """How many of a collection's puzzles pass the filters."""
        with self._reading() as connection:
            by_rating = filters.get("low") is not None or filters.get("high") is not None
            query = select(func.count()).select_from(members.join(puzzles) if by_rating else members)
            return int(connection.execute(query.where(*_wanted(connection, key, filters))).scalar_one())

    def theme_counts(self, key: int) -> dict[str, int]:
        """How many of a collection's puzzles have each theme, the commonest first."""
        query = select(puzzle_themes.c.theme, func.count()).where(puzzle_themes.c.puzzle == members.c.puzzle)
        with self._reading() as connection:
            counts = connection.execute(query.where(*_wanted(connection, key, {})).group_by("theme")).all()
        return dict(sorted(counts, key=lambda row: (-row[1], row[0])))

    def failures(self, key: int) -> list[tuple[str, str]]:
        """The file and the error of each record that a collection could not take."""
        table = tables.failures
        with self._reading() as connection:
            _row(connection, tables.collections, key)
            rows = connection.execute(select(table).where(table.c.collection == key).order_by(table.c.key))
            return [(row.source, row.error) for row in rows]

    def mark(self, key: int, ids: Iterable[str], mark: Mark) -> None:
        """Pick or drop puzzles of a collection, or undo that. No next set has a dropped one."""
        with self._writing() as connection:
            own = _wanted(connection, key, {})
            for rows in batched(library.rows_of(connection, ids, puzzles.c.key), 1000):
                marked = members.c.puzzle.in_([row.key for row in rows])
                connection.execute(update(members).where(*own, marked).values(mark=mark))

    def give_homework(
        self, title: str, sets: Mapping[str, Sequence[str]], *, given: float | None = None
    ) -> int:
        """Give each named pupil the puzzles with these ids, and return the homework's key.

        The pupil's next attempt at such a puzzle does that task, however it arrives.
        """
        if not any(sets.values()):
            raise SettingError("homework needs at least one pupil and one puzzle")
        values = {"title": visible(title), "given": time.time() if given is None else given}
        with self._writing() as connection:
            key = connection.execute(
                insert(tables.homework).returning(tables.homework.c.key), values
            ).scalar_one()
            rows: dict[tuple[int, int], dict[str, int]] = {}
            for name, ids in sets.items():
                player = recording.known_player(connection, name).key
                for place, puzzle in enumerate(library.rows_of(connection, ids, puzzles.c.key)):
                    task = {"homework": key, "player": player, "puzzle": puzzle.key, "place": place}
                    rows.setdefault((player, puzzle.key), task)
            connection.execute(insert(tasks), list(rows.values()))
        return int(key)

    def homework(
        self, *, key: int | None = None, pupil: str | None = None, start: int = 0, count: int | None = None
    ) -> list[Homework]:
        """A page of the homework, the newest first: all, the one with this `key`, or only a pupil's part."""
        table = tables.homework
        with self._reading() as connection:
            own, query = _own_tasks(connection, pupil), select(table)
            if key is not None:
                query = query.where(table.c.key == _row(connection, table, key).key)
            query = query.where(exists().where(tasks.c.homework == table.c.key, *own))
            newest = query.order_by(table.c.given.desc(), table.c.key.desc()).offset(start).limit(count)
            page = {
                row.key: Homework(row.key, row.title, row.given, {}) for row in connection.execute(newest)
            }
            names = _names(connection)
            counts = func.count(), func.count(tasks.c.attempt), func.count().filter(attempts.c.solved)
            tallies = select(tasks.c.homework, tasks.c.player, *counts).outerjoin_from(tasks, attempts)
            tallies = tallies.where(tasks.c.homework.in_(page), *own).group_by(
                tasks.c.homework, tasks.c.player
            )
            rows = connection.execute(tallies).all()
        for homework, player, *tally in sorted(rows, key=lambda row: names[row.player].casefold()):
            page[homework].pupils[names[player]] = Tally(*tally)
        return list(page.values())

    def homework_grid(self, key: int, *, pupil: str | None = None) -> dict[str, dict[str, bool | None]]:
        """Each pupil's puzzles in order, by id: whether they solved it, or `None` if it is still to do."""
        query = select(players.c.name, puzzles.c.id, attempts.c.solved)
        query = query.select_from(tasks.join(players).join(puzzles).outerjoin(attempts, _DID_TASK))
        grid: dict[str, dict[str, bool | None]] = {}
        with self._reading() as connection:
            _row(connection, tables.homework, key)
            query = query.where(tasks.c.homework == key, *_own_tasks(connection, pupil))
            for name, id, solved in connection.execute(query.order_by(tasks.c.place)):
                grid.setdefault(name, {})[id] = solved
        return dict(sorted(grid.items(), key=lambda pair: pair[0].casefold()))

    def tick(
        self,
        key: int,
        pupil: str,
        outcomes: Mapping[str, bool | None],
        *,
        correct: bool = True,
        when: float | None = None,
    ) -> None:
        """Record how a pupil did at puzzles of a homework, by id.

        With `correct`, an outcome replaces the task's earlier one, and `None` takes that attempt back.
        Without, the first outcome stands, so that sending it again changes nothing.
        """
        with self._writing() as connection:
            _row(connection, tables.homework, key)
            player = recording.known_player(connection, pupil)
            query = select(puzzles.c.id, tasks.c.attempt, attempts.c.solved)
            query = query.select_from(tasks.join(puzzles).outerjoin(attempts, _DID_TASK))
            own = query.where(tasks.c.homework == key, tasks.c.player == player.key)
            held, new = {row.id: row for row in connection.execute(own)}, []
            for id, solved in outcomes.items():
                if (task := held.get(id)) is None:
                    raise NotFoundError(f"puzzle {quoted(id)} is not in this homework")
                if task.solved == solved or (task.attempt and not correct):
                    continue
                if solved is None:
                    recording.remove_attempts(connection, attempts.c.key == task.attempt)
                elif task.attempt:
                    connection.execute(
                        update(attempts).where(attempts.c.key == task.attempt).values(solved=solved)
                    )
                    ratings.mark_changed(connection)
                else:
                    new.append(Attempt(player.name, id, solved, time=time.time() if when is None else when))
            for some in batched(new, AT_ONCE):
                if errors := [one.error for one in recording.record(connection, some) if one.error]:
                    raise SettingError(errors[0])

    def delete_homework(self, key: int) -> None:
        """Take a homework back. The attempts at its puzzles stay."""
        with self._writing() as connection:
            _row(connection, tables.homework, key)
            given = set(connection.scalars(select(tasks.c.puzzle).where(tasks.c.homework == key)))
            connection.execute(delete(tables.homework).where(tables.homework.c.key == key))
            library.delete_unused(connection, given)

    def _pupils(self, *conditions: ColumnElement[bool]) -> list[Pupil]:
        with self._reading() as connection:
            overall, rows = (
                ratings.read_state(connection),
                connection.execute(select(players).where(*conditions)).all(),
            )
        estimates = (player_estimate(ratings.fitted_player(row, overall), overall.widening) for row in rows)
        return [
            Pupil(row.key, row.name, row.site, row.account, row.token, estimate)
            for row, estimate in zip(rows, estimates, strict=True)
        ]

    def _one_pupil(self, condition: ColumnElement[bool]) -> Pupil:
        if found := self._pupils(condition):
            return found[0]
        raise NotFoundError("there is no such pupil")

    def _change_pupil(self, name: str, values: Mapping[str, str | None]) -> None:
        with self._writing() as connection:
            key = recording.known_player(connection, name).key
            connection.execute(update(players).where(players.c.key == key), values)

    def _change_collection(self, key: int, **values: Any) -> None:
        with self._writing() as connection:
            _row(connection, tables.collections, key)
            own = update(tables.collections).where(tables.collections.c.key == key)
            connection.execute(own.values(updated=time.time(), **values))


_DID_TASK = attempts.c.key == tasks.c.attempt
_SINGULAR = {"players": "pupil", "collections": "collection", "homework": "homework"}


def _row(connection: Connection, table: Table, key: int) -> AnyRow:
    """The row with a key that may come from an address. Raises `NotFoundError`."""
    if 0 < key < 2**31 and (row := connection.execute(select(table).where(table.c.key == key)).first()):
        return row
    raise NotFoundError(f"there is no such {_SINGULAR[table.name]}")


def _account(site: str | None, account: str | None) -> dict[str, str | None]:
    if not account:
        return {"site": None, "account": None}
    if not site:
        raise SettingError("an account needs its site")
    return {"site": visible(site), "account": visible(account)}


def _names(connection: Connection) -> dict[int, str]:
    return dict(connection.execute(select(players.c.key, players.c.name)).all())


def _own_tasks(connection: Connection, pupil: str | None) -> list[ColumnElement[bool]]:
    return [] if pupil is None else [tasks.c.player == recording.known_player(connection, pupil).key]


def _collections(connection: Connection, *conditions: ColumnElement[bool]) -> list[Collection]:
    table = tables.collections
    size = select(func.count()).where(members.c.collection == table.c.key).scalar_subquery()
    columns = {**dict(table.c.items()), "pupil": players.c.name, "size": size}
    query = select(*(columns[name] for name in Collection._fields)).outerjoin_from(table, players)
    return [
        Collection(*row) for row in connection.execute(query.where(*conditions).order_by(table.c.key.desc()))
    ]


def _append(connection: Connection, key: int, results: Sequence[Rating]) -> None:
    """Put stored results at a collection's end, each puzzle once, and failed ones among its failures."""
    good = {result.id: result for result in results if not result.error}
    stored = library.rows_of(connection, good, puzzles.c.key)
    own = members.c.collection == key
    held = set(
        connection.scalars(
            select(members.c.puzzle).where(own, members.c.puzzle.in_([row.key for row in stored]))
        )
    )
    last = connection.scalar(select(func.max(members.c.place)).where(own)) or 0
    rows = [
        {"collection": key, "puzzle": row.key, "place": place, "kind": result.mined and result.mined.kind}
        for place, (row, result) in enumerate(zip(stored, good.values(), strict=True), last + 1)
        if row.key not in held
    ]
    if rows:
        connection.execute(insert(members), rows)
    failed = [
        {"collection": key, "source": visible(result.record.source), "error": visible(result.error)}
        for result in results
        if result.error
    ]
    if failed:
        connection.execute(insert(tables.failures), failed)


def _wanted(connection: Connection, key: int, filters: Filters) -> list[ColumnElement[bool]]:
    """The conditions on `members` and `puzzles` for a part of a collection. Raises `NotFoundError`."""
    conditions = [members.c.collection == _row(connection, tables.collections, key).key]
    if (low := filters.get("low")) is not None:
        conditions.append(puzzles.c.rating >= float(low))
    if (high := filters.get("high")) is not None:
        conditions.append(puzzles.c.rating <= float(high))
    if themes := filters.get("themes"):
        has_theme = puzzle_themes.c.theme.in_([visible(theme) for theme in themes])
        conditions.append(exists().where(puzzle_themes.c.puzzle == members.c.puzzle, has_theme))
    if kinds := filters.get("kinds"):
        conditions.append(members.c.kind.in_([visible(kind) for kind in kinds]))
    if ids := filters.get("ids"):
        conditions.append(members.c.puzzle.in_(select(puzzles.c.key).where(puzzles.c.id.in_(ids))))
    if marks := filters.get("marks"):
        conditions.append(func.coalesce(members.c.mark, "").in_([mark or "" for mark in marks]))
    return conditions
