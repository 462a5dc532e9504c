"""Puzzles in JSON: the Lichess API's shapes, objects that are a table's rows, and puzzles stored by steps."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice
from typing import Any

import chess

from chessdiff.errors import FormatError, PuzzleError
from chessdiff.formats.json.values import BadJson, frame_rows, scalar_text
from chessdiff.formats.records import Record, distinct, find_names
from chessdiff.formats.tables.puzzles import find_layout
from chessdiff.notation import TAG, board_after, is_fen, is_moves, main_line, parse_fen, parse_line, quoted

_SAMPLE = 20
_MINE = "chessdiff mine finds puzzles in whole games"
_STEP_KEYS = ("steps", "plies", "sequence", "solution", "moves", "line")
_INNER_KEYS = ("uci", "san", "moves", "line", "key")  # Lichess writes a variant as an object with a key


def read_json(source: str, values: Iterable[tuple[int, Any]]) -> Iterator[Record]:
    """A record for each puzzle in each value, and one with an error for a value that has none.

    Raises `FormatError` if the first records are all of one kind that is not a puzzle.
    """
    objects = _objects(values)
    sample = list(islice(objects, _SAMPLE))
    kinds = {_other_kind(value) if isinstance(value, dict) else None for _, _, value in sample}
    if len(kinds) == 1 and (kind := kinds.pop()):
        raise FormatError(kind)
    for line, key, value in chain(sample, objects):
        if cause := _other_kind(value) if isinstance(value, dict) else str(value):
            yield Record(source, line, "", error=cause)
        else:
            for record in _records(source, line, value):
                yield replace(record, id=scalar_text(key)) if key and not record.id else record


def _objects(values: Iterable[tuple[int, Any]]) -> Iterator[tuple[int, str, Any]]:
    """Each record's line, the key that it stands under, and its object or else a `BadJson`."""
    for line, value in values:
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
    return named or _has_fen(value) or bool(_steps(value) or _other_kind(value))


def _has_fen(value: dict[str, Any]) -> bool:
    return any(isinstance(member, str) and is_fen(member) for member in value.values())


def _steps(value: dict[str, Any]) -> str | None:
    """The key of a list of objects that each have a position, in an object that has none."""
    for key in _STEP_KEYS:
        steps = value.get(key)
        if steps and isinstance(steps, list) and all(isinstance(s, dict) and _has_fen(s) for s in steps):
            return None if _has_fen(value) else key
    return None


def _records(source: str, line: int, value: dict[str, Any]) -> list[Record]:
    """The object's record or, if it has steps that do not follow from one another, theirs."""
    if (key := _steps(value)) is None:
        return [_record(source, line, value)]
    steps = [_record(source, line, step) for step in value[key]]
    rest = {name: member for name, member in value.items() if name != key} | {"fen": steps[0].fen}
    try:
        joined = _join_steps(steps)
    except PuzzleError as error:
        return [replace(_record(source, line, rest), error=str(error))]
    if joined is None:
        return steps
    record = _record(source, line, rest | {"moves": joined[0]})
    return [replace(record, format_first_move="solver" if joined[1] else None)]


def _record(source: str, line: int, value: dict[str, Any]) -> Record:
    inner, game = value.get("puzzle"), value.get("game")
    puzzle = inner if isinstance(inner, dict) else value
    outer = {name: member for name, member in value.items() if name not in puzzle and member is not puzzle}
    members = puzzle | outer
    cells = {name: text for name, member in members.items() if (text := _cell(member)) is not None}
    names, row = distinct(map(scalar_text, cells)), list(cells.values())
    try:
        record = find_layout(names, [row]).record(source, line, row)
    except FormatError as error:
        return Record(source, line, "", columns=dict(zip(names, row, strict=True)), error=str(error))
    if isinstance(setup := puzzle.get("setup"), dict):
        record = record.amended(setup=(str(setup.get("fen")), str(setup.get("move"))))
    from_api = puzzle is inner or "initialPly" in puzzle or "lastMove" in puzzle
    if not (from_api and isinstance(puzzle.get("solution"), list)):
        return record
    record = replace(record, format_first_move="solver", in_table=False)
    if record.fen or not isinstance(game, dict) or not isinstance(game.get("pgn"), str):
        return record
    try:
        return replace(record, game=_game_before(scalar_text(game["pgn"]), puzzle.get("initialPly")))
    except PuzzleError as error:
        return replace(record, error=str(error))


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
        return scalar_text(member)
    if len(member) > 1 and any(isinstance(item, list) for item in member):
        return None
    words = ["null" if item is None else _cell(item) for item in member]
    return None if None in words else " ".join(filter(None, words))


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
