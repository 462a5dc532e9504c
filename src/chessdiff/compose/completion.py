"""Give a record the line that Lichess would have set, as `chessdiff rate --solve` does."""

from dataclasses import replace

import chess

from chessdiff.cautions import cautions_for
from chessdiff.compose.solving import Verdict, extend, judge, solve
from chessdiff.engines.stockfish import Stockfish
from chessdiff.errors import EngineError, PuzzleError
from chessdiff.formats.records import Record
from chessdiff.puzzle import Puzzle

_FLAGS = {"wrong": "solution_wrong", "not_unique": "solution_not_unique", "unclear": "unverified"}
_DISPROVED_BY_A_SOUND_LINE = {
    "single_move",
    "long_line",
    "drawing_goal",
    "several_best_moves",
    "solver_mated",
}
_ABOUT_THE_OLD_ENDING = {"reply_dropped", "pv_cut"}


def complete(record: Record, engine: Stockfish) -> Record:
    """Solve a record that has no moves; check any other's line, and cut or extend it.

    A line that is wrong, or not the only one, is flagged and kept as given, except that a lone winning move
    is still extended. Never raises: where there is no puzzle, or the engine fails, the record has that
    error. Any other bad record is returned as it is.
    """
    try:
        if record.puzzle is not None:
            return _review(record, record.puzzle, engine)
        if record.position is not None:
            solved = replace(record, error=None, position=None)
            return _with_line(solved, solve(record.position, engine), ["solved"])
    except (PuzzleError, EngineError) as error:
        return replace(record, puzzle=None, error=f"line {record.entry.line}: {error}")
    return record


def _review(record: Record, puzzle: Puzzle, engine: Stockfish) -> Record:
    ply, verdict = _first_fault(puzzle, engine)
    # A book's "mate in two" has one key move, even if slower moves win too.
    if verdict == "not_unique" and len(puzzle.moves) == 1:
        line = tuple(extend(puzzle.board(), puzzle.moves, engine))
        if len(line) > 1:
            return _with_line(record, _relined(puzzle, line), [_FLAGS[verdict], "line_extended"])
    # Where the solver has a free choice the puzzle is over, unless it is a mate, which runs to the end.
    if verdict == "wrong" or (verdict != "sound" and (ply == 0 or _is_mating_line(puzzle, engine))):
        return replace(record, warnings=(*record.warnings, _FLAGS[verdict]))
    kept = puzzle.moves[: ply - 1]
    line = tuple(extend(puzzle.board(), kept, engine))
    if not line:
        return replace(record, warnings=(*record.warnings, "unverified"))
    if line == puzzle.moves:
        return _with_line(record, puzzle, [])
    changes = {"line_cut": line[: len(puzzle.moves)] != puzzle.moves, "line_extended": len(line) > len(kept)}
    return _with_line(record, _relined(puzzle, line), [code for code, holds in changes.items() if holds])


def _relined(puzzle: Puzzle, line: tuple[chess.Move, ...]) -> Puzzle:
    """The puzzle with another line, and without the success probabilities of the old one."""
    if puzzle.setup is None:
        return Puzzle(puzzle.board(), line)
    return Puzzle(chess.Board(puzzle.setup.fen), line, setup_move=puzzle.setup.move)


def _first_fault(puzzle: Puzzle, engine: Stockfish) -> tuple[int, Verdict]:
    """The first solver's ply that is not sound, and why; or the ply at which the solver would move next."""
    board = puzzle.board()
    for ply, move in enumerate(puzzle.moves):
        if ply % 2 == 0 and (verdict := judge(board, move, engine)) != "sound":
            return ply, verdict
        board.push(move)
    return len(puzzle.moves) + 1, "sound"


def _is_mating_line(puzzle: Puzzle, engine: Stockfish) -> bool:
    """Whether the line ends in a mate that is forced from the start, not just played out after a win."""
    board = puzzle.board()
    for move in puzzle.moves:
        board.push(move)
    return board.is_checkmate() and engine.search(puzzle.board(), among=puzzle.moves[:1])[0].score.is_mate()


def _with_line(record: Record, puzzle: Puzzle, changes: list[str]) -> Record:
    stale = _DISPROVED_BY_A_SOUND_LINE - set(cautions_for(puzzle))
    if changes:
        stale |= _ABOUT_THE_OLD_ENDING
    warnings = [code for code in record.warnings if code not in stale]
    return replace(record, puzzle=puzzle, warnings=(*warnings, *changes))
