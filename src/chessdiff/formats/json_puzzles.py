"""Puzzles in JSON: the Lichess API's shapes, and objects that are a table's rows."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import zip_longest
from typing import Any

from chessdiff.errors import FormatError, PuzzleError
from chessdiff.formats.columns import find_layout, is_fen
from chessdiff.formats.json_values import BadJson
from chessdiff.formats.names import distinct, find_names
from chessdiff.formats.pgn import TAG
from chessdiff.formats.records import Entry
from chessdiff.notation import main_line, quoted

_INNER_KEYS = ("uci", "san", "moves", "line", "key")  # Lichess writes a variant as an object with a key


def read_json(source: str, values: Iterable[tuple[int, Any]]) -> Iterator[Entry]:
    """An entry for each puzzle in each value, and one with an error for a value that has none."""
    for line, value in values:
        if isinstance(value, BadJson):
            yield Entry(source, line, "", error=str(value))
            continue
        found = list(_puzzles(value, ""))
        for key, puzzle in found:
            entry = _entry(source, line, puzzle)
            yield replace(entry, id=scalar_text(key)) if key and not entry.id else entry
        if not found and not (isinstance(value, dict) and value.get("puzzles") == []):
            yield Entry(source, line, "", error=f"no puzzle in the JSON value: {quoted(str(value))}")


def _puzzles(value: Any, key: str) -> Iterator[tuple[str, Any]]:
    """The puzzles in a value, however they are wrapped, each with the key that it stands under."""
    if isinstance(value, dict) and _is_puzzle(value):
        fens = next((value[name] for name in value if name.lower() == "fen"), None)
        if isinstance(fens, dict):  # a data frame, column by column
            columns = {name: cells for name, cells in value.items() if isinstance(cells, dict)}
            yield from (("", {name: cells.get(row) for name, cells in columns.items()}) for row in fens)
        elif isinstance(fens, list):
            lists = {name: cells for name, cells in value.items() if isinstance(cells, list)}
            yield from (("", dict(zip(lists, row, strict=True))) for row in zip_longest(*lists.values()))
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
    return named or any(isinstance(member, str) and is_fen(member) for member in value.values())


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
