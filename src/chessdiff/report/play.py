"""Results as one file in which a pupil plays the puzzles. The rules of chess stay here, out of its script."""

import json
from collections.abc import Iterable, Mapping, Sequence
from hashlib import sha256
from typing import Any, NamedTuple, TextIO

import chess

from chessdiff.engines.stockfish import Stockfish
from chessdiff.formats.writing.tables import csv_cell, one_line
from chessdiff.notation import board_after, numbered
from chessdiff.puzzle import Puzzle
from chessdiff.rating.explanation import why_it_works
from chessdiff.rating.explanation.steps import themes_in_words
from chessdiff.rating.explanation.turns import SolutionTurn, turns_of
from chessdiff.rating.explanation.wrong_moves import refute
from chessdiff.rating.refutation import Refutation
from chessdiff.rating.result import Rating
from chessdiff.rating.stream import easiest_first
from chessdiff.report.cards import default_title, last_move_of, script_of, story_of, template

_SCRIPTS = ("board.js", "typing.js", "storage.js", "progress.js", "outbox.js", "results.js", "play.js")
_MOST_THEMES = 3

Json = dict[str, Any]


class Link(NamedTuple):
    """What the page on a pupil's link knows of its server. Addresses are relative to the page."""

    home: str
    url: str
    """Where attempts are posted."""
    outbox: str
    """What the browser keeps this pupil's unsent attempts under."""
    homework: int
    results: Mapping[str, bool]
    """By a puzzle's id, whether it was solved, if the server has an attempt."""
    refutations: str | None
    """With a puzzle's place after it, the address of its `turns` with Stockfish's answers."""


def write_play(
    results: Iterable[Rating],
    file: TextIO,
    *,
    title: str | None = None,
    engine: Stockfish | None = None,
    keep_order: bool = False,
) -> None:
    """Write the puzzles as a page that loads nothing and shows no warning or bad record.

    They come easiest first, unless `keep_order`. With `engine`, every wrong move gets its refutation.
    Raises `EngineError`.
    """
    results = list(results) if keep_order else easiest_first(results)
    file.write(play_page(results, title or default_title(results), engine=engine))


def play_page(
    results: Iterable[Rating],
    title: str,
    *,
    engine: Stockfish | None = None,
    pupil: str = "",
    link: Link | None = None,
) -> str:
    """The page, with the puzzles in the order given. With a `pupil` it need not ask for a name."""
    rated = [result for result in results if not result.error]
    if link:
        keys = {"key": f"{link.outbox}-{link.homework}"}
    else:
        name = _fingerprint(f"{title}\n{pupil}" if pupil else title, rated)
        keys = {"key": f"chessdiff-play-2-{name}", "key_1": f"chessdiff-play-1-{name}"}
    puzzles = [_puzzle(result, engine) for result in rated]
    homework = {**keys, "pupil": pupil, "puzzles": puzzles, "link": link and link._asdict()}
    return template("play.html").render(title=title, homework=homework, script=script_of(*_SCRIPTS))


def turns(puzzle: Puzzle, engine: Stockfish | None) -> list[Json]:
    """For each of the solver's turns, every legal move and how the page takes it."""
    return [_turn(turn, engine) for turn in turns_of(puzzle)]


def _fingerprint(title: str, results: Sequence[Rating]) -> str:
    """What the browser keeps progress under: the same for one homework, however it is rated or ordered."""
    identity = json.dumps([title, sorted((one.id, one.puzzle.fen, one.puzzle.uci) for one in results)])
    return sha256(identity.encode()).hexdigest()[:16]


def _puzzle(result: Rating, engine: Stockfish | None) -> Json:
    puzzle, last = result.puzzle, last_move_of(result)
    board = puzzle.board()
    themes = themes_in_words(result.themes, _MOST_THEMES)
    return {
        "key": sha256(json.dumps([result.id, puzzle.fen, puzzle.uci]).encode()).hexdigest()[:12],
        "id": result.id,
        "cell": csv_cell(result.id),
        "about": one_line(" · ".join(filter(None, [result.title, story_of(result), themes]))),
        "side": chess.COLOR_NAMES[board.turn],
        "pieces": _pieces(board),
        "check": _checked_square(board),
        "last": last and {"uci": last.move.uci(), "san": last.text},
        "turns": turns(puzzle, engine),
        "reasons": [reason for reason in why_it_works(puzzle) if reason],
        "follow_up": _line(board_after(board, *puzzle.moves), result.follow_up),
    }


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
    return {"why": str(refutation), "line": _line(turn.after(move), refutation.moves[1:])}


def _line(board: chess.Board, moves: Sequence[chess.Move]) -> list[Json]:
    return [_move(board_after(board, *moves[:ply]), move) for ply, move in enumerate(moves)]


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
