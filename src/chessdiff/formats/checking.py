"""Turn an entry into a puzzle or an error."""

import re
from contextlib import suppress

import chess

from chessdiff.errors import PuzzleError
from chessdiff.formats.records import Entry, Record
from chessdiff.formats.solver import from_mark, is_doubtful, result_of, who_starts
from chessdiff.notation import (
    Line,
    check_position,
    fen_of,
    main_line,
    parse_fen,
    parse_line,
    quoted,
)
from chessdiff.puzzle import SUCCESS_COLUMNS, FirstMove, Puzzle

_NOBODY: tuple[FirstMove, None] = ("solver", None)
_MISSING = {"", "nan", "na", "n/a", "#n/a", "null", "none"}


def check_entry(entry: Entry) -> Record:
    """The entry's puzzle, or the cause of its fault. Never raises, and needs nothing of the entry's file."""
    warnings = list(entry.warnings)
    try:
        if entry.error:
            raise PuzzleError(entry.error)
        start = _start(entry, warnings)
        line, marked = from_mark(entry, _standard_line(entry, start, warnings))
        plies = len(line.board.move_stack)
        result = result_of(entry, line)
        first_move, rule = (
            ((marked, "mark") if marked else who_starts(entry, line, result)) if plies else _NOBODY
        )
        solution_plies = plies - (first_move == "opponent")
        if not solution_plies:
            cause = (
                "no moves after the opponent's" if plies and not marked else "no moves (--solve finds them)"
            )
            return Record(
                entry, None, f"line {entry.line}: {cause}", _once(warnings), rule, fen_of(line.board)
            )
        chances = _probabilities(entry, warnings)
        puzzle = Puzzle.from_line(line, first_move, success_probabilities=chances, columns=entry.columns)
    except PuzzleError as error:
        letters = f" (piece letters read as --language {entry.language})" if entry.language else ""
        return Record(entry, error=f"line {entry.line}: {error}{letters}")
    if solution_plies % 2 == 0:
        warnings.append("solver_mated" if line.ending == "mate" else "reply_dropped")
    if is_doubtful(entry, line, first_move, rule, result):
        warnings.append("solver_doubtful")
    if result == "1/2-1/2" and line.ending != "mate":
        warnings.append("drawing_goal")
    return Record(entry, _with_setup(puzzle, entry), None, _once([*warnings, *line.warnings]), rule)


def _with_setup(puzzle: Puzzle, entry: Entry) -> Puzzle:
    """The puzzle with the entry's set-up move, if that leads to its position."""
    if entry.setup:
        with suppress(PuzzleError):
            whole = Puzzle.parse(
                entry.setup[0],
                [entry.setup[1], *puzzle.moves],
                first_move="opponent",
                success_probabilities=puzzle.success_probabilities,
                columns=puzzle.columns,
            )
            if whole.fen == puzzle.fen:
                return whole
    return puzzle


def _once(warnings: list[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(warnings))


def _start(entry: Entry, warnings: list[str]) -> chess.Board:
    """The checked position before the line."""
    if entry.game is not None:
        try:
            return parse_line(chess.Board(), entry.game).board.copy(stack=False)
        except PuzzleError as error:
            raise PuzzleError(f"in the game before the puzzle, {error}") from None
    board = parse_fen(entry.fen)
    if board.status():
        # Position editors leave "KQkq" ticked. A right that the pieces rule out is no reason to refuse.
        if board.castling_rights & ~chess.BB_CORNERS and re.search(r" [wb] +[A-Za-z]*[B-Gb-g]", entry.fen):
            raise _chess960_error(entry.fen)
        board.castling_rights = board.clean_castling_rights()
        if board.status():
            board.ep_square = None
        check_position(board)
        warnings.append("rights_dropped")
    return board


def _standard_line(entry: Entry, start: chess.Board, warnings: list[str]) -> Line:
    """A Chess960 FEN may state its rights as ``KQkq``, so that only a line which castles gives it away."""
    try:
        return _line(entry, start, warnings)
    except PuzzleError:
        if "rights_dropped" in warnings and _is_chess960(entry):
            raise _chess960_error(entry.fen) from None
        raise


def _is_chess960(entry: Entry) -> bool:
    board = parse_fen(entry.fen)
    board.chess960 = True
    with suppress(PuzzleError):
        return board.is_valid() and bool(_line(entry, board, []))
    return False


def _chess960_error(fen: str) -> PuzzleError:
    return PuzzleError(
        f"a variant, not standard chess: Chess960 castling in {quoted(fen)}; leave the puzzle out or, if "
        "nobody castles in it, write - for the castling rights"
    )


def _line(entry: Entry, start: chess.Board, warnings: list[str]) -> Line:
    if entry.best_moves is None:
        return parse_line(start, "" if entry.moves.strip().lower() in _MISSING else entry.moves)
    line, best = _principal_variation(start, entry.moves, warnings), main_line(entry.best_moves)
    if not line.board.move_stack and best:
        line = parse_line(start, best[0])
    if len(best) > 1 or (best and parse_line(start, best[0]).board.peek() != line.board.move_stack[0]):
        warnings.append("several_best_moves")
    return line


def _principal_variation(start: chess.Board, text: str, warnings: list[str]) -> Line:
    """Engines cut a ``pv`` at a fixed length, so its last word may be only the start of a move."""
    try:
        return parse_line(start, text)
    except PuzzleError:
        *whole, stump = text.split()
        with suppress(PuzzleError):
            line = parse_line(start, " ".join(whole))
            board = line.board
            spellings = (
                word for move in board.legal_moves for word in (board.san(move), board.lan(move), move.uci())
            )
            if stump.rstrip(".").isdigit() or any(word.startswith(stump) for word in spellings):
                warnings.append("pv_cut")
                return line
        raise


def _probabilities(entry: Entry, warnings: list[str]) -> list[float] | None:
    cells = [cell.strip() for cell in entry.probabilities or ()]
    missing = sum(cell.lower() in _MISSING for cell in cells)
    if missing == len(cells):
        return None
    if missing:
        warnings.append("probabilities_ignored")
        return None
    values = []
    for name, cell in zip(SUCCESS_COLUMNS, cells, strict=True):
        try:
            values.append(float(cell.replace(",", ".")))
        except ValueError:
            raise PuzzleError(f"not a probability: {name} is {quoted(cell)}") from None
    return values
