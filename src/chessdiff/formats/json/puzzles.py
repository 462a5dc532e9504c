"""Puzzles in JSON: the Lichess API's shapes, objects that are a table's rows, and puzzles stored by steps."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import chain, islice
from typing import Any

import chess

from chessdiff.errors import ColumnError, FormatError, PuzzleError
from chessdiff.formats.json.values import TOO_DEEP, BadJson, frame_rows, nests_too_deep, scalar_text
from chessdiff.formats.records import Record, distinct, find_names, folded
from chessdiff.formats.tables.puzzles import Layout
from chessdiff.formats.tables.rows import SAMPLE
from chessdiff.notation import TAG, board_after, is_fen, is_moves, main_line, parse_fen, parse_line, quoted

_MINE = "chessdiff mine finds puzzles in whole games"
_STEP_KEYS = ("steps", "plies", "sequence", "solution", "moves", "line")
_INNER_KEYS = ("uci", "san", "moves", "line", "key")  # Lichess writes a variant as an object with a key


def read_json(
    source: str, values: Iterable[tuple[int, Any]], columns: Mapping[str, str] | None = None
) -> Iterator[Record]:
    """A record for each puzzle in each value, and one with an error for a value that has none.

    Raises `FormatError` if the first records are all of one kind that is not a puzzle, and `ColumnError`.
    """
    objects = _objects(values)
    sample = list(islice(objects, SAMPLE))
    kinds = {_other_kind(value) if isinstance(value, dict) else None for _, _, value in sample}
    if len(kinds) == 1 and (kind := kinds.pop()):
        raise FormatError(kind)
    table = _ObjectTable(source, [value for _, _, value in sample if isinstance(value, dict)], columns or {})
    for line, key, value in chain(sample, objects):
        if cause := _other_kind(value) if isinstance(value, dict) else str(value):
            yield Record(source, line, "", error=cause)
        else:
            for record in _records(table, line, value):
                yield record.amended(id=scalar_text(key)) if key and not record.id else record


def read_objects(
    source: str, rows: Iterator[Mapping[str, Any]], columns: Mapping[str, str]
) -> Iterator[Record]:
    """Exactly one record for each object, as for a table's row. Raises `ColumnError`."""
    sample = list(islice(rows, SAMPLE))
    table = _ObjectTable(source, sample, columns)
    for line, row in enumerate(chain(sample, rows), 1):
        yield table.record(line, row)


class _ObjectTable:
    """Objects as the rows of a table. One that lacks some keys of the first ones has empty cells there.

    Raises `ColumnError` if the columns of the first object are in doubt. Later, that is a record's error.
    """

    def __init__(self, source: str, sample: Sequence[Mapping[str, Any]], columns: Mapping[str, str]) -> None:
        self.source, self._columns = source, columns
        self._chosen = set(map(folded, columns.values()))
        self._sample = [self._cells(value) for value in sample]
        self._layouts: dict[tuple[str, ...], Layout | ColumnError] = {}
        if (
            sample
            and not _steps(sample[0])
            and isinstance(first := self._layout(self._sample[0]), ColumnError)
        ):
            raise first

    def record(self, line: int, value: Mapping[str, Any]) -> Record:
        """The record for an object, which may have one of the shapes of Lichess's API."""
        layout = self._layout(cells := self._cells(value))
        if isinstance(layout, ColumnError):
            return Record(self.source, line, "", columns=cells, error=str(layout))
        record = layout.record(self.source, line, cells)
        inner, game = value.get("puzzle"), value.get("game")
        puzzle = inner if isinstance(inner, dict) else value
        if isinstance(setup := puzzle.get("setup"), dict):
            record = record.amended(setup=(str(setup.get("fen")), str(setup.get("move"))))
        from_api = puzzle is inner or "initialPly" in puzzle or "lastMove" in puzzle
        if not (from_api and isinstance(puzzle.get("solution"), list)):
            return record
        record = record.amended(format_first_move=record.format_first_move or "solver", in_table=False)
        if record.fen or not isinstance(game, dict) or not isinstance(game.get("pgn"), str):
            return record
        try:
            return record.amended(game=_game_before(scalar_text(game["pgn"]), puzzle.get("initialPly")))
        except PuzzleError as error:
            return record.amended(error=str(error))

    def _layout(self, cells: dict[str, str]) -> Layout | ColumnError:
        if known := self._layouts.get(tuple(cells)):
            return known
        widest = max((row for row in self._sample if row.keys() >= cells.keys()), key=len, default=None)
        rows = [cells] if widest is None else [row for row in self._sample if row.keys() <= widest.keys()]
        layout: Layout | ColumnError
        try:
            layout = Layout(tuple(widest or cells), rows, self._columns)
        except ColumnError as error:
            layout = error
        if widest and len(self._layouts) < SAMPLE:
            self._layouts[tuple(cells)] = layout
        return layout

    def _cells(self, value: Mapping[str, Any]) -> dict[str, str]:
        """An object's members as text. Positions and moves further down have names like ``input.fen``."""
        if isinstance(inner := value.get("puzzle"), dict):
            value = inner | {
                name: one for name, one in value.items() if name not in inner and one is not inner
            }
        cells: dict[str, str] = {}
        for name, member in value.items():
            if isinstance(member, dict) and name not in ("game", "setup"):
                nested = _nested_cells(name, member)
                if wanted := {
                    n: c for n, c in nested if is_fen(c) or is_moves(c) or folded(n) in self._chosen
                }:
                    cells |= wanted
                    continue
            if (cell := _cell(member)) is not None:
                cells[name] = cell
        return dict(zip(_column_names(tuple(cells)), cells.values(), strict=True))


@lru_cache(maxsize=16)
def _column_names(keys: tuple[object, ...]) -> tuple[str, ...]:
    return distinct(map(scalar_text, keys))


def _nested_cells(name: str, member: Any) -> Iterator[tuple[str, str]]:
    if isinstance(member, dict) and not ("from" in member and "to" in member):
        for key, inner in member.items():
            yield from _nested_cells(f"{name}.{key}", inner)
    elif cell := _cell(member):
        yield name, cell


def _objects(values: Iterable[tuple[int, Any]]) -> Iterator[tuple[int, str, Any]]:
    """Each record's line, the key that it stands under, and its object or else a `BadJson`."""
    for line, value in values:
        value = BadJson(TOO_DEEP) if nests_too_deep(value) else value
        found = [("", value)] if isinstance(value, BadJson) else list(_puzzles(value, ""))
        yield from ((line, key, one) for key, one in found)
        if not found and not (isinstance(value, dict) and value.get("puzzles") == []):
            yield line, "", BadJson(f"no puzzle in the JSON value: {quoted(str(value))}")


def _puzzles(value: Any, key: str) -> Iterator[tuple[str, Any]]:
    """The puzzles in a value, however they are wrapped, each with the key that it stands under."""
    if isinstance(value, dict) and _is_puzzle(value):
        fens = next((value[name] for name in value if name.lower() == "fen"), None)
        if isinstance(fens, dict | list):
            yield from (("", row) for row in frame_rows(value, fens))
        else:
            yield key, value
    elif isinstance(value, dict):
        for name, member in value.items():
            yield from _puzzles(member, name if len(value) > 1 and name not in ("row", "data") else "")
    elif isinstance(value, list):
        found = [list(_puzzles(item, "")) for item in value]
        if any(found):  # then the other items are bad records, and must not go missing
            for item, puzzles in zip(value, found, strict=True):
                yield from puzzles or [("", item if isinstance(item, dict) else {})]


def _is_puzzle(value: dict[str, Any]) -> bool:
    inner = value.get("puzzle")
    if isinstance(inner, dict):
        return _is_puzzle(inner)
    names = tuple(value)
    named = any(find_names(names, name) for name in ("FEN", "PGN", "Moves"))
    return named or _has_fen(value) or bool(_steps(value) or _other_kind(value)) or _is_spread_out(value)


def _is_spread_out(value: dict[str, Any]) -> bool:
    """Whether one member of an object holds a position and others the moves, as ``input`` and ``target``."""
    placed = [name for name, member in value.items() if isinstance(member, dict) and _has_fen(member)]
    others = (_nested_cells(name, member) for name, member in value.items() if name not in placed)
    return len(placed) == 1 and any(is_moves(cell) for _, cell in chain.from_iterable(others))


def _has_fen(value: Mapping[str, Any]) -> bool:
    return any(isinstance(member, str) and is_fen(member) for member in value.values())


def _steps(value: Mapping[str, Any]) -> str | None:
    """The key of a list of objects that each have a position, in an object that has none."""
    for key in _STEP_KEYS:
        steps = value.get(key)
        if steps and isinstance(steps, list) and all(isinstance(s, dict) and _has_fen(s) for s in steps):
            return None if _has_fen(value) else key
    return None


def _records(table: _ObjectTable, line: int, value: dict[str, Any]) -> list[Record]:
    """The object's record or, if it has steps that do not follow from one another, theirs."""
    if (key := _steps(value)) is None:
        return [table.record(line, value)]
    steps = [table.record(line, step) for step in value[key]]
    rest = {name: member for name, member in value.items() if name != key} | {"fen": steps[0].fen}
    whole = _ObjectTable(table.source, [], {})
    try:
        joined = _join_steps(steps)
    except PuzzleError as error:
        return [whole.record(line, rest).amended(error=str(error))]
    if joined is None:
        return steps
    record = whole.record(line, rest | {"moves": joined[0]})
    return [record.amended(format_first_move="solver" if joined[1] else None)]


def _game_before(pgn: str, initial_ply: object) -> str:
    """The game up to the puzzle. Lichess's `initialPly` counts the plies before the opponent's move."""
    if any(name.lower() == "fen" for name, _ in TAG.findall(pgn)):
        raise PuzzleError("no FEN: the game starts from a set-up position, so the puzzle needs its own")
    words = main_line(TAG.sub(" ", pgn))
    counted = str(initial_ply).isdecimal() and len(str(initial_ply)) < 9
    plies = int(str(initial_ply)) + 1 if counted else max(len(words), 1)
    if len(words) < plies:
        raise PuzzleError(f"cut off: the game has {len(words)} plies, but the puzzle starts after {plies}")
    return " ".join(words[:plies])


def _cell(member: Any) -> str | None:
    """A scalar, or a list of scalars or of moves, as a table's cell. `None` for anything deeper."""
    if isinstance(member, str) and member.isascii():
        return member
    if isinstance(member, dict):
        if "from" in member and "to" in member:
            return scalar_text(f"{member['from']}{member['to']}{member.get('promotion') or ''}")
        return next((_cell(member[name]) for name in _INNER_KEYS if name in member), None)
    if not isinstance(member, list):
        return scalar_text(member)
    cells = ["null" if item is None else _cell(item) for item in member]
    items = list(filter(None, cells))
    if None in cells:
        return None
    # Several lines with one key move are a solution for each defence.
    are_lines = any(" " in item for item in items) and len({item.partition(" ")[0] for item in items}) == 1
    return items[0] if are_lines and is_moves(items[0]) else " ".join(items)


def _join_steps(steps: list[Record]) -> tuple[str, bool] | None:
    """The whole line in UCI, and whether replies were worked out from the next step's position.

    `None` if the second step does not follow from the first, so that they are puzzles of their own.
    Raises `PuzzleError` if a later one does not follow.
    """
    board, line, has_replies = chess.Board(None), list[chess.Move](), False
    for number, step in enumerate(steps, 1):
        try:
            start = parse_fen(step.fen)
            if number > 1 and not _is_same(board, start):
                line.append(_reply_between(board, start))
                has_replies = True
        except PuzzleError as error:
            if number <= 2:
                return None
            raise PuzzleError(f"in step {number}, {error}") from None
        try:
            board = parse_line(start, step.moves).board
        except PuzzleError as error:
            raise PuzzleError(f"in step {number}, {error}") from None
        line += board.move_stack
    return " ".join(move.uci() for move in line), has_replies


def _reply_between(before: chess.Board, after: chess.Board) -> chess.Move:
    for move in before.legal_moves:
        if _is_same(board_after(before, move), after):
            return move
    raise PuzzleError("the position does not follow from the step before")


def _is_same(one: chess.Board, other: chess.Board) -> bool:
    return (one.board_fen(), one.turn) == (other.board_fen(), other.turn)


def _other_kind(value: dict[str, Any]) -> str | None:
    """What a JSON object is, if it is of a known kind that is no puzzle."""
    if "solution" in value or "puzzle" in value:
        return None
    if isinstance(value.get("players"), dict) and "white" in value["players"] and "fen" not in value:
        return f"whole games from Lichess, not puzzles: {_MINE}"
    if "pgn" in value and "rules" in value and "white" in value:
        return f"whole games from chess.com, not puzzles: {_MINE}"
    game = value.get("input")
    if ("target" in value or "target_scores" in value) and isinstance(game, str) and not is_fen(game):
        layout = "a benchmark's layout, with a game as 'input' and a move as 'target', and no FEN"
        advice = "give each puzzle a 'fen' and 'moves', or save the games as PGN for chessdiff mine"
        return f"{layout}: {advice}" if is_moves(f"{game} *") else None
    return None
