"""Turn an entry into a puzzle or an error, and decide who solves."""

import re
from contextlib import suppress
from dataclasses import replace

import chess

from chessdiff.errors import PuzzleError
from chessdiff.formats.records import Entry, Record
from chessdiff.notation import (
    Line,
    check_position,
    fen_of,
    main_line,
    parse_fen,
    parse_line,
    parse_result,
    quoted,
)
from chessdiff.puzzle import SUCCESS_COLUMNS, FirstMove, Puzzle

_NOBODY: tuple[FirstMove, None] = ("solver", None)
_FLAG = "give --first-move solver or --first-move opponent"
_MISSING = {"", "nan", "na", "n/a", "#n/a", "null", "none"}


def check_entry(entry: Entry) -> Record:
    """The entry's puzzle, or the cause of its fault. Never raises, and needs nothing of the entry's file."""
    warnings = list(entry.warnings)
    try:
        if entry.error:
            raise PuzzleError(entry.error)
        start = _start(entry, warnings)
        line, marked = _from_mark(entry, _standard_line(entry, start, warnings))
        plies = len(line.board.move_stack)
        result = _result(entry, line)
        first_move, rule = (
            ((marked, "mark") if marked else _who_starts(entry, line, result)) if plies else _NOBODY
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
    if _is_doubtful(entry, line, first_move, rule, result):
        warnings.append("solver_doubtful")
    if result == "1/2-1/2" and line.ending != "mate":
        warnings.append("drawing_goal")
    return Record(entry, puzzle, None, _once([*warnings, *line.warnings]), rule)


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


def _from_mark(entry: Entry, line: Line) -> tuple[Line, FirstMove | None]:
    """The line from the move before a training mark, and whose move that starts with, if a mark decides."""
    mark, moves = entry.mark, [move.uci()[:4] for move in line.board.move_stack]
    if mark is None or (entry.first_move and mark.plies <= 1):
        return line, None
    start = mark.plies
    if mark.answers and not set(moves[start : start + 1]) & set(mark.answers):
        if start and moves[start - 1] in mark.answers:  # some programs put the mark after its move
            start -= 1
        elif start < len(moves):
            raise PuzzleError(
                f"ambiguous line: the training mark asks for {mark.answers[0]}, but the main line goes on "
                f"with {moves[start]}; make the answer the main line"
            )
    if not start:
        return line, "solver"
    return replace(line, board=line.board.copy(stack=len(moves) - start + 1), mistakes=()), "opponent"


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


def _result(entry: Entry, line: Line) -> str | None:
    """The result by the tag or the end of the moves. If they disagree, neither is trusted."""
    results = {entry.result and parse_result(entry.result), line.result} - {None, "", "*"}
    return results.pop() if len(results) == 1 else None


def _who_starts(entry: Entry, line: Line, result: str | None) -> tuple[FirstMove, str]:
    """Whose move the line starts with, by the first rule that applies, and that rule's name."""
    if entry.first_move:
        return entry.first_move, "flag"
    if entry.format_first_move:
        return entry.format_first_move, "format"
    odd = len(line.board.move_stack) % 2 == 1
    if line.ending == "mate":
        return "solver" if odd else "opponent", "mate"
    if entry.stated_first_move == "opponent":
        return "opponent", "stated"
    if odd:
        return "solver", "odd_length"
    winner: FirstMove | None = None
    if result in ("1-0", "0-1"):
        # After an even line, the side to move is the one that moved first.
        winner = "solver" if (result == "1-0") == line.board.turn else "opponent"
    # A column that agrees with the FEN may only repeat it, which the other rows or the result then show.
    if entry.stated_first_move and not (entry.in_table and "opponent" in (entry.habit, winner)):
        return "solver", "stated"
    if entry.habit:
        if winner not in (None, entry.habit):
            raise PuzzleError(
                f"ambiguous line: the file's records start with the {entry.habit}'s move, "
                f"but this one's Result ({result}) says otherwise; {_FLAG}"
            )
        return entry.habit, "habit"
    if winner:
        return winner, "result"
    if entry.in_table:
        return "opponent", "table"
    raise PuzzleError(f"ambiguous line: it has an even length and no mate, so either side may solve; {_FLAG}")


def _is_doubtful(
    entry: Entry, line: Line, first_move: FirstMove, rule: str | None, result: str | None
) -> bool:
    """Whether the record names the other side, or says that the solver loses or plays a mistake."""
    if rule in ("flag", "mark", "format", "mate"):
        return rule == "mate" and first_move == "solver" and entry.stated_first_move == "opponent"
    if rule == "table" and entry.repeats_turn:
        return True
    start = first_move == "opponent"
    is_white = line.board.turn == ((len(line.board.move_stack) - start) % 2 == 0)
    return result == ("0-1" if is_white else "1-0") or any(ply % 2 == start for ply in line.mistakes)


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
