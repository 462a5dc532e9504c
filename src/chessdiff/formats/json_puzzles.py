"""Puzzles in JSON: the Lichess API's shapes, and objects that are a table's rows."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice, zip_longest
from typing import Any

from chessdiff.errors import FormatError, PuzzleError
from chessdiff.formats.columns import find_layout, is_fen
from chessdiff.formats.json_values import BadJson
from chessdiff.formats.names import distinct, find_names
from chessdiff.formats.pgn_games import TAG
from chessdiff.formats.records import Entry
from chessdiff.formats.steps import join_steps
from chessdiff.formats.unread import describe_object
from chessdiff.notation import main_line, quoted

_SAMPLE = 20
_STEP_KEYS = ("steps", "plies", "sequence", "solution", "moves", "line")
_INNER_KEYS = ("uci", "san", "moves", "line", "key")  # Lichess writes a variant as an object with a key


def read_json(source: str, values: Iterable[tuple[int, Any]]) -> Iterator[Entry]:
    """An entry for each puzzle in each value, and one with an error for a value that has none.

    Raises `FormatError` if the first records are all of one kind that is not a puzzle.
    """
    records = _records(values)
    sample = list(islice(records, _SAMPLE))
    kinds = {describe_object(record) if isinstance(record, dict) else None for _, _, record in sample}
    if len(kinds) == 1 and (kind := kinds.pop()):
        raise FormatError(kind)
    for line, key, record in chain(sample, records):
        if cause := describe_object(record) if isinstance(record, dict) else str(record):
            yield Entry(source, line, "", error=cause)
        else:
            for entry in _entries(source, line, record):
                yield replace(entry, id=scalar_text(key)) if key and not entry.id else entry


def _records(values: Iterable[tuple[int, Any]]) -> Iterator[tuple[int, str, Any]]:
    """Each record's line, the key that it stands under, and its object or else a `BadJson`."""
    for line, value in values:
        found = [("", value)] if isinstance(value, BadJson) else list(_puzzles(value, ""))
        yield from ((line, key, record) for key, record in found)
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


def frame_rows(frame: dict[str, Any], column: dict[str, Any] | list[Any]) -> list[dict[str, Any]]:
    """The rows of a data frame that was saved column by column, each in the shape of `column`."""
    columns: dict[str, Any] = {
        name: cells for name, cells in frame.items() if isinstance(cells, type(column))
    }
    if isinstance(column, list):
        return [dict(zip(columns, row, strict=True)) for row in zip_longest(*columns.values())]
    return [{name: cells.get(row) for name, cells in columns.items()} for row in column]


def _is_puzzle(value: dict[str, Any]) -> bool:
    inner = value.get("puzzle")
    if isinstance(inner, dict):
        return _is_puzzle(inner)
    names = tuple(value)
    named = any(find_names(names, name) for name in ("FEN", "PGN", "Moves"))
    return named or _has_fen(value) or bool(_steps(value) or describe_object(value))


def _has_fen(value: dict[str, Any]) -> bool:
    return any(isinstance(member, str) and is_fen(member) for member in value.values())


def _steps(value: dict[str, Any]) -> str | None:
    """The key of a list of objects that each have a position, in an object that has none."""
    for key in _STEP_KEYS:
        steps = value.get(key)
        if steps and isinstance(steps, list) and all(isinstance(s, dict) and _has_fen(s) for s in steps):
            return None if _has_fen(value) else key
    return None


def _entries(source: str, line: int, value: dict[str, Any]) -> list[Entry]:
    """The object's entry or, if it has steps that do not follow from one another, theirs."""
    if (key := _steps(value)) is None:
        return [_entry(source, line, value)]
    steps = [_entry(source, line, step) for step in value[key]]
    rest = {name: member for name, member in value.items() if name != key} | {"fen": steps[0].fen}
    try:
        joined = join_steps(steps)
    except PuzzleError as error:
        return [replace(_entry(source, line, rest), error=str(error))]
    if joined is None:
        return steps
    entry = _entry(source, line, rest | {"moves": joined[0]})
    return [replace(entry, format_first_move="solver" if joined[1] else None)]


def _entry(source: str, line: int, value: dict[str, Any]) -> Entry:
    inner, game = value.get("puzzle"), value.get("game")
    puzzle = inner if isinstance(inner, dict) else value
    outer = {name: member for name, member in value.items() if name not in puzzle and member is not puzzle}
    members = puzzle | outer
    cells = {name: text for name, member in members.items() if (text := _cell(member)) is not None}
    names, row = distinct(map(scalar_text, cells)), list(cells.values())
    try:
        entry = find_layout(names, [row]).entry(source, line, row)
    except FormatError as error:
        return Entry(source, line, "", columns=dict(zip(names, row, strict=True)), error=str(error))
    if isinstance(setup := puzzle.get("setup"), dict):
        entry = entry.amended(setup=(str(setup.get("fen")), str(setup.get("move"))))
    from_api = puzzle is inner or "initialPly" in puzzle or "lastMove" in puzzle
    if not (from_api and isinstance(puzzle.get("solution"), list)):
        return entry
    entry = replace(entry, format_first_move="solver", in_table=False)
    if entry.fen or not isinstance(game, dict) or not isinstance(game.get("pgn"), str):
        return entry
    try:
        return replace(entry, game=_game_before(scalar_text(game["pgn"]), puzzle.get("initialPly")))
    except PuzzleError as error:
        return replace(entry, error=str(error))


def _game_before(pgn: str, initial_ply: object) -> str:
    """The game up to the puzzle. Lichess's `initialPly` counts the plies before the opponent's move."""
    if any(name.lower() == "fen" for name, _ in TAG.findall(pgn)):
        raise PuzzleError("no FEN: the game starts from a set-up position, so the puzzle needs its own")
    words = main_line(TAG.sub(" ", pgn))
    counted = isinstance(initial_ply, str) and initial_ply.isdecimal() and len(initial_ply) < 9
    plies = int(str(initial_ply)) + 1 if counted else max(len(words), 1)
    if len(words) < plies:
        raise PuzzleError(f"cut off: the game has {len(words)} plies, but the puzzle starts after {plies}")
    return " ".join(words[:plies])


def _cell(member: Any) -> str | None:
    """A scalar, or a list of scalars or of moves, as a table's cell. `None` for anything deeper."""
    if isinstance(member, dict):
        if "from" in member and "to" in member:
            return scalar_text(f"{member['from']}{member['to']}{member.get('promotion') or ''}")
        return next((_cell(member[name]) for name in _INNER_KEYS if name in member), None)
    if not isinstance(member, list):
        return "" if member is None else scalar_text(member)
    if len(member) > 1 and any(isinstance(item, list) for item in member):
        return None
    words = ["null" if item is None else _cell(item) for item in member]
    return None if None in words else " ".join(filter(None, words))


def scalar_text(scalar: object) -> str:
    """JSON can spell half a character, which no file could then hold."""
    text = str(scalar).lower() if isinstance(scalar, bool) else str(scalar)
    return text if text.isascii() else text.encode(errors="replace").decode()
