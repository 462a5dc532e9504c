"""The stored puzzles: put them in, give them back as results, and take them out."""

from collections.abc import Container, Iterable, Sequence
from dataclasses import fields, replace
from typing import Any

from sqlalchemy import Connection, delete, exists, insert, select, update

from chessdiff._runtime.parallel import batched
from chessdiff.attempts.attempt import Attempt
from chessdiff.attempts.fit import Fitted, puzzle_estimate
from chessdiff.attempts.history import make_room, past_of, updated, without_history
from chessdiff.attempts.names import plain_name, position_of
from chessdiff.attempts.rated import result_of
from chessdiff.attempts.store import ratings
from chessdiff.attempts.store.ratings import PREDICTION, AnyRow
from chessdiff.attempts.store.recording import checked_name
from chessdiff.attempts.store.tables import attempts, members, puzzle_themes, puzzles, tasks
from chessdiff.cautions import DOUBTFUL
from chessdiff.errors import ChessdiffError, NotFoundError, SettingError
from chessdiff.formats.rated import RatedRow
from chessdiff.notation import quoted
from chessdiff.rating.result import Mined, Rating

_GAME_FIELDS = {"file", *(field.name for field in fields(Mined))}


def add(
    connection: Connection, results: Sequence[Rating], collected: Container[str] | bool
) -> tuple[list[Rating], list[Attempt]]:
    """Store a few hundred results at most. Give each under its stored id or failed, and their histories.

    `collected` says that all are for a collection, or has the ids of those that once were. A puzzle whose id
    is another's fails or, if it is for a collection, takes the id that comes from its position.
    """
    rescaled = connection.scalar(select(puzzles.c.row).order_by(puzzles.c.key).limit(1))
    rescaled = None if rescaled is None else bool(rescaled.get("rescaled"))
    outcomes, carried = [], list[Attempt]()
    for result in results:
        if not result.error:
            try:
                if rescaled not in (None, result.rescaled):
                    raise SettingError("a store has one scale, and rescaled ratings are not on Lichess's")
                standalone = not (collected if isinstance(collected, bool) else result.id in collected)
                result, history = _add(connection, result, standalone, rename=collected is True)
                rescaled = result.rescaled
                carried += history
            except ChessdiffError as error:
                result = Rating.failed(result.record.amended(id=result.id).failed(str(error)))
        outcomes.append(result)
    return outcomes, carried


def rows_of(connection: Connection, ids: Iterable[str], *columns: Any) -> list[AnyRow]:
    """The id and the `columns` of each of these puzzles, in order. Raises `NotFoundError`."""
    wanted, found = [plain_name(id) for id in ids], dict[str, AnyRow]()
    for some in batched(set(wanted), 1000):
        rows = connection.execute(select(puzzles.c.id, *columns).where(puzzles.c.id.in_(some)))
        found |= {row.id: row for row in rows}
    if missing := [id for id in wanted if id not in found]:
        raise NotFoundError(f"unknown puzzle {quoted(missing[0])}")
    return [found[id] for id in wanted]


def results_of(connection: Connection, ids: Iterable[str]) -> list[Rating]:
    """These puzzles as `update` writes them, with no history. Raises `NotFoundError`."""
    widening = ratings.read_state(connection).widening
    rows = rows_of(connection, ids, puzzles.c.row, puzzles.c.fitted, *PREDICTION)
    return [updated_result(row, widening) for row in rows]


def updated_result(row: AnyRow, widening: float, history: str | None = None) -> Rating:
    """The result in a row that has `row`, `fitted` and the columns `PREDICTION`."""
    prediction = ratings.prediction_of(row)
    estimate = puzzle_estimate(prediction, ratings.fitted_puzzle(row), widening)
    return updated(result_of(RatedRow(0, row.row)), prediction, estimate, history)


def delete_unused(connection: Connection, keys: Iterable[int]) -> None:
    """Delete those of these puzzles that only a collection brought, and that nothing refers to any more."""
    unused = [~exists().where(table.c.puzzle == puzzles.c.key) for table in (members, attempts, tasks)]
    for some in batched(keys, 1000):
        connection.execute(delete(puzzles).where(puzzles.c.key.in_(some), ~puzzles.c.standalone, *unused))


def forget_games(connection: Connection, keys: Iterable[int]) -> None:
    """Take from these puzzles all that tells whose game they came from."""
    for some in batched(keys, 1000):
        for key, row in connection.execute(
            select(puzzles.c.key, puzzles.c.row).where(puzzles.c.key.in_(some))
        ).all():
            bare = {name: value for name, value in row.items() if name not in _GAME_FIELDS}
            connection.execute(update(puzzles).where(puzzles.c.key == key).values(row=bare))


def _add(
    connection: Connection, result: Rating, standalone: bool, rename: bool
) -> tuple[Rating, list[Attempt]]:
    id = checked_name(result.id, "a puzzle's id")
    position, moves = position_of(result.puzzle), result.puzzle.uci
    held = connection.execute(select(puzzles).where(puzzles.c.id == id)).first()
    if held and (held.position, held.moves.split()[0]) != (position, moves.split()[0]):
        if not rename or id == result.puzzle.id:
            raise SettingError(
                f"the store has another puzzle with the id {quoted(id)}: give this one its own"
            )
        titled = result if result.mined else replace(result, kept={**result.kept, "title": result.title})
        return _add(connection, titled.named(result.puzzle.id), standalone, rename)
    filled = {name: cell for name, cell in result.kept.items() if cell is not None}
    result = make_room(replace(result.named(id), kept=filled))
    past = past_of(result, id)
    rating, low, high = (
        round(points) for points in (past.prediction.rating, past.prediction.low, past.prediction.high)
    )
    row = replace(without_history(result), rating=rating, low=low, high=high, updated=None).to_dict()
    values: dict[str, object] = {"predicted_rating": rating, "predicted_low": low, "predicted_high": high}
    values |= {"themes": " ".join(map(plain_name, result.themes)), "row": row}
    values["doubtful"] = DOUBTFUL in result.warnings
    if held is None:
        values |= {"id": id, "position": position, "moves": moves, "standalone": standalone, "rating": rating}
        key = connection.execute(insert(puzzles).returning(puzzles.c.key), values).scalar_one()
        _index_themes(connection, key, result.themes, rating)
        return result, past.attempts
    is_rated_anew = held.moves == moves and held.row["model"] != result.model
    if is_rated_anew or (held.moves != moves and not rename):  # a collection changes no line that is in use
        points = round(Fitted(*held.fitted).rating) if held.fitted else rating
        values |= {"moves": moves, "rating": points, "row": held.row | row}
        connection.execute(update(puzzles).where(puzzles.c.key == held.key), values)
        connection.execute(delete(puzzle_themes).where(puzzle_themes.c.puzzle == held.key))
        _index_themes(connection, held.key, result.themes, points)
        ratings.mark_changed(connection)
    if standalone and not held.standalone:
        connection.execute(update(puzzles).where(puzzles.c.key == held.key).values(standalone=True))
    return result, past.attempts


def _index_themes(connection: Connection, puzzle: int, themes: Iterable[str], rating: int) -> None:
    if rows := [
        {"puzzle": puzzle, "theme": theme, "rating": rating} for theme in set(map(plain_name, themes))
    ]:
        connection.execute(insert(puzzle_themes), rows)
