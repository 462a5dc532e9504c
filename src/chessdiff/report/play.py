"""Results as one file in which a pupil plays the puzzles. The rules of chess stay here, out of its script."""

import json
import re
from base64 import b64encode
from collections.abc import Iterable, Sequence
from hashlib import sha256
from importlib.resources import files
from typing import Any, TextIO

import chess

from chessdiff.engines.stockfish import Stockfish
from chessdiff.formats.writing.tables import csv_cell, one_line
from chessdiff.notation import board_after, numbered
from chessdiff.rating.explanation.steps import themes_in_words
from chessdiff.rating.explanation.turns import SolutionTurn, turns_of
from chessdiff.rating.explanation.wrong_moves import refute
from chessdiff.rating.refutation import Refutation
from chessdiff.rating.result import Rating
from chessdiff.rating.stream import easiest_first
from chessdiff.report.cards import default_title, story_of, template

_SCRIPTS = ("board.js", "typing.js", "storage.js", "progress.js", "outbox.js", "results.js", "play.js")
_MOST_THEMES = 3

Json = dict[str, Any]


def write_play(
    results: Iterable[Rating], file: TextIO, *, title: str | None = None, engine: Stockfish | None = None
) -> None:
    """Write the puzzles, easiest first, as a page that loads nothing and shows no warning or bad record.

    With `engine`, every wrong move gets its refutation. Raises `EngineError`.
    """
    results = easiest_first(results)
    title = title or default_title(results)
    puzzles = [_puzzle(result, engine) for result in results if not result.error]
    folder = files("chessdiff.report") / "templates"
    script = "\n".join((folder / name).read_text(encoding="utf-8") for name in _SCRIPTS)
    digest = b64encode(sha256(script.encode()).digest()).decode()
    name = _fingerprint(title, results)
    keys = {"key": f"chessdiff-play-2-{name}", "key_1": f"chessdiff-play-1-{name}"}
    homework = {**keys, "puzzles": puzzles, "link": None}
    page = template("play.html")
    file.writelines(page.generate(title=title, homework=homework, script=script, script_hash=digest))


def _fingerprint(title: str, results: Sequence[Rating]) -> str:
    """What the browser keeps progress under: the same for one homework, however it is rated or ordered."""
    puzzles = [(one.id, one.puzzle) for one in results if not one.error]
    identity = json.dumps([title, sorted((name, puzzle.fen, puzzle.uci) for name, puzzle in puzzles)])
    return sha256(identity.encode()).hexdigest()[:16]


def _puzzle(result: Rating, engine: Stockfish | None) -> Json:
    puzzle, name = result.puzzle, result.id
    board, setup = puzzle.board(), puzzle.setup
    themes = themes_in_words(result.themes, _MOST_THEMES)
    return {
        "key": sha256(json.dumps([name, puzzle.fen, puzzle.uci]).encode()).hexdigest()[:12],
        "id": csv_cell(name),
        "about": one_line(" · ".join(filter(None, [result.title, story_of(result), themes]))),
        "side": chess.COLOR_NAMES[board.turn],
        "pieces": _pieces(board),
        "check": _checked_square(board),
        "last": _move(chess.Board(setup.fen), setup.move) if setup else _told_move(result, board),
        "reasons": [],
        "follow_up": [],
        "turns": [_turn(turn, engine) for turn in turns_of(puzzle)],
    }


def _told_move(result: Rating, board: chess.Board) -> Json | None:
    """The last move, if a field of `mine` or of Lichess's API, or an en passant square, tells it."""
    fields = {**result.record.columns, **result.puzzle.columns, **result.added_fields()}
    for name in ("last_move", "ChessdiffLastMove", "lastMove"):
        told = re.fullmatch("([a-h][1-8])([a-h][1-8])[qrbn]?", str(fields.get(name)))
        if told and [board.color_at(chess.parse_square(end)) for end in told.groups()] == [
            None,
            not board.turn,
        ]:
            return {"uci": told[0], "san": f"{told[1]}-{told[2]}"}
    if board.ep_square is None:
        return None
    step = 8 if board.turn == chess.WHITE else -8
    origin, target = (chess.SQUARE_NAMES[board.ep_square + way] for way in (step, -step))
    return {"uci": origin + target, "san": f"{origin}-{target}"}


def _turn(turn: SolutionTurn, engine: Stockfish | None) -> Json:
    """Every legal move, and the reply to the solution's."""
    legal = list(turn.board.legal_moves)
    refutations = refute(turn, legal, engine) if engine else {}
    solution, *rest = turn.rest
    return {
        "solution": solution.uci(),
        "moves": [_move(turn.board, move) | _answer(turn, move, refutations.get(move)) for move in legal],
        "reply": _move(turn.after(solution), rest[0]) if rest else None,
    }


def _answer(turn: SolutionTurn, move: chess.Move, refutation: Refutation | None) -> Json:
    """How the page takes a move: as `right`, as `spared` from counting, or with `why` it is wrong."""
    if turn.accepts(move):
        return {"right": True}
    if refutation is None:
        return {}
    if refutation.verdict == "as_good":
        return {"spared": True}
    if refutation.verdict == "still_wins":  # its line would give the solution away
        return {"why": f"{refutation.move} {refutation.outcome}."}
    moves = refutation.moves
    line = [_move(turn.after(*moves[:ply]), moves[ply]) for ply in range(1, len(moves))]
    return {"why": str(refutation), "line": line}


def _move(board: chess.Board, move: chess.Move) -> Json:
    """A move with the squares that it `changes`, so that castling and en passant are nothing special."""
    after = board_after(board, move)
    touched = chess.SquareSet(board.occupied ^ after.occupied) | chess.BB_SQUARES[move.to_square]
    described: Json = {
        "uci": move.uci(),
        "san": numbered(board, [move]),
        "changes": {chess.SQUARE_NAMES[square]: str(after.piece_at(square) or "") for square in touched},
    }
    if check := _checked_square(after):
        described["check"] = check
    return described


def _pieces(board: chess.Board) -> dict[str, str]:
    return {chess.SQUARE_NAMES[square]: piece.symbol() for square, piece in board.piece_map().items()}


def _checked_square(board: chess.Board) -> str | None:
    king = board.king(board.turn)
    return chess.SQUARE_NAMES[king] if king is not None and board.is_check() else None
