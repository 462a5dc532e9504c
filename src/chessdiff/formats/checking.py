"""Check a record: play its line through, and decide where the puzzle starts and who solves it."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice, tee

import chess

from chessdiff.errors import PuzzleError
from chessdiff.formats.records import Record, first_records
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
from chessdiff.puzzle import SUCCESS_COLUMNS, FirstMove, Puzzle, parse_bare_uci

_NOBODY: tuple[FirstMove, str | None] = ("solver", None)
_MISSING = {"", "nan", "na", "n/a", "#n/a", "null", "none"}
_FLAG = "give --first-move solver or --first-move opponent"
_VOTES = 200
_MAJORITY = 0.8
_MOST_RECORDS = 2000
_MOST_CHARACTERS = 20_000_000


def check_entry(record: Record) -> Record:
    """The record with its puzzle, or with the cause of its fault. Never raises."""
    if record.puzzle or record.position:
        return record
    if checked := _check_bare_uci(record):
        return checked
    warnings = list(record.warnings)
    try:
        if record.error:
            raise PuzzleError(record.cause)
        start = _start(record, warnings)
        line, marked = _from_mark(record, _standard_line(record, start, warnings))
        plies = len(line.board.move_stack)
        result = _result_of(record, line)
        first_move, rule = (marked, "mark") if marked and plies else _NOBODY
        if plies and not marked:
            first_move, rule = _who_starts(record, plies, line.ending == "mate", result, line.board.turn)
        solution_plies = plies - (first_move == "opponent")
        if not solution_plies:
            cause = (
                "no moves after the opponent's" if plies and not marked else "no moves (--solve finds them)"
            )
            return record.failed(cause).amended(
                warnings=_once(warnings), rule=rule, position=fen_of(line.board)
            )
        chances = _probabilities(record, warnings)
        puzzle = Puzzle.from_line(line, first_move, success_probabilities=chances, columns=record.columns)
    except PuzzleError as error:
        letters = f" (piece letters read as --language {record.language})" if record.language else ""
        return record.failed(f"{str(error).removesuffix(letters)}{letters}").amended(warnings=())
    if solution_plies % 2 == 0:
        warnings.append("solver_mated" if line.ending == "mate" else "reply_dropped")
    if _is_doubtful(record, line, first_move, rule, result):
        warnings.append("solver_doubtful")
    if result == "1/2-1/2" and line.ending != "mate":
        warnings.append("drawing_goal")
    warnings += line.warnings
    return record.amended(
        puzzle=_with_setup(puzzle, record), warnings=_once(warnings), rule=rule
    ).identified()


def _check_bare_uci(record: Record) -> Record | None:
    """The checked record, if it is a plain FEN and bare UCI that give a puzzle with nothing to warn of."""
    says_more = record.result or record.stated_first_move or record.mark or record.best_moves is not None
    if says_more or record.error or record.warnings or record.game or record.setup or record.probabilities:
        return None
    if not (puzzle := parse_bare_uci(record.fen, record.moves, record.columns)):
        return None
    try:
        first_move, rule = _who_starts(
            record, len(puzzle.moves) + bool(puzzle.setup), puzzle.ending == "mate"
        )
    except PuzzleError:
        return None
    if (first_move == "opponent") != bool(puzzle.setup) or (rule == "table" and _may_not_be_lichess(record)):
        return None
    return record.amended(puzzle=puzzle, rule=rule).identified()


def _with_setup(puzzle: Puzzle, record: Record) -> Puzzle:
    """The puzzle with the record's set-up move, if that leads to its position."""
    if record.setup:
        with suppress(PuzzleError):
            whole = Puzzle.parse(
                record.setup[0],
                [record.setup[1], *puzzle.moves],
                first_move="opponent",
                success_probabilities=puzzle.success_probabilities,
                columns=puzzle.columns,
            )
            if whole.fen == puzzle.fen:
                return whole
    return puzzle


def _once(warnings: list[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(warnings))


def _start(record: Record, warnings: list[str]) -> chess.Board:
    """The checked position before the line."""
    if record.game is not None:
        try:
            return parse_line(chess.Board(), record.game).board.copy(stack=False)
        except PuzzleError as error:
            raise PuzzleError(f"in the game before the puzzle, {error}") from None
    board = parse_fen(record.fen)
    if board.status():
        # Position editors leave "KQkq" ticked. A right that the pieces rule out is no reason to refuse.
        if board.castling_rights & ~chess.BB_CORNERS and re.search(r" [wb] +[A-Za-z]*[B-Gb-g]", record.fen):
            raise _chess960_error(record.fen)
        board.castling_rights = board.clean_castling_rights()
        if board.status():
            board.ep_square = None
        check_position(board)
        warnings.append("rights_dropped")
    return board


def _standard_line(record: Record, start: chess.Board, warnings: list[str]) -> Line:
    """A Chess960 FEN may state its rights as ``KQkq``, so that only a line which castles gives it away."""
    try:
        return _line(record, start, warnings)
    except PuzzleError:
        if "rights_dropped" in warnings and _is_chess960(record):
            raise _chess960_error(record.fen) from None
        raise


def _is_chess960(record: Record) -> bool:
    board = parse_fen(record.fen)
    board.chess960 = True
    with suppress(PuzzleError):
        return board.is_valid() and bool(_line(record, board, []))
    return False


def _chess960_error(fen: str) -> PuzzleError:
    return PuzzleError(
        f"a variant, not standard chess: Chess960 castling in {quoted(fen)}; leave the puzzle out or, if "
        "nobody castles in it, write - for the castling rights"
    )


def _line(record: Record, start: chess.Board, warnings: list[str]) -> Line:
    if record.best_moves is None:
        return parse_line(start, "" if record.moves.strip().lower() in _MISSING else record.moves)
    line, best = _principal_variation(start, record.moves, warnings), main_line(record.best_moves)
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


def _probabilities(record: Record, warnings: list[str]) -> list[float] | None:
    cells = [cell.strip() for cell in record.probabilities or ()]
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


def _from_mark(record: Record, line: Line) -> tuple[Line, FirstMove | None]:
    """The line from the move before a training mark, and whose move that starts with, if a mark decides."""
    mark = record.mark
    if mark is None or (record.first_move and mark.plies <= 1):
        return line, None
    start, moves = mark.plies, [move.uci()[:4] for move in line.board.move_stack]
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


def _result_of(record: Record, line: Line) -> str | None:
    """The result by the tag or the end of the moves. If they disagree, neither is trusted."""
    results = {record.result and parse_result(record.result), line.result} - {None, "", "*"}
    return results.pop() if len(results) == 1 else None


def _who_starts(
    record: Record, plies: int, is_mate: bool, result: str | None = None, turn: chess.Color = chess.WHITE
) -> tuple[FirstMove, str]:
    """Whose move the line starts with, by the first rule that applies, and that rule's name.

    `turn` is the side to move after the line, which matters only with a `result`.
    """
    if record.first_move:
        return record.first_move, "flag"
    if record.format_first_move:
        return record.format_first_move, "format"
    odd = plies % 2 == 1
    if is_mate:
        return "solver" if odd else "opponent", "mate"
    if record.stated_first_move == "opponent":
        return "opponent", "stated"
    if odd:
        return "solver", "odd_length"
    winner: FirstMove | None = None
    if result in ("1-0", "0-1"):
        # After an even line, the side to move is the one that moved first.
        winner = "solver" if (result == "1-0") == turn else "opponent"
    # A column that agrees with the FEN may only repeat it, which the other rows or the result then show.
    if record.stated_first_move and not (record.in_table and "opponent" in (record.usual_first_move, winner)):
        return "solver", "stated"
    if record.usual_first_move:
        if winner not in (None, record.usual_first_move):
            raise PuzzleError(
                f"ambiguous line: the file's records start with the {record.usual_first_move}'s move, "
                f"but this one's Result ({result}) says otherwise; {_FLAG}"
            )
        return record.usual_first_move, "habit"
    if winner:
        return winner, "result"
    if record.in_table and record.like_lichess:
        return "opponent", "table"
    raise PuzzleError(f"ambiguous line: it has an even length and no mate, so either side may solve; {_FLAG}")


def _may_not_be_lichess(record: Record) -> bool:
    return record.side_unclear or record.like_lichess != "layout"


def _is_doubtful(
    record: Record, line: Line, first_move: FirstMove, rule: str | None, result: str | None
) -> bool:
    """Whether the record names the other side, or says that the solver loses or plays a mistake."""
    if rule in ("flag", "mark", "format", "mate"):
        return rule == "mate" and first_move == "solver" and record.stated_first_move == "opponent"
    if rule == "table" and _may_not_be_lichess(record):
        return True
    start = first_move == "opponent"
    is_white = line.board.turn == ((len(line.board.move_stack) - start) % 2 == 0)
    return result == ("0-1" if is_white else "1-0") or any(ply % 2 == start for ply in line.mistakes)


def with_usual_first_move(records: Iterator[Record]) -> Iterator[Record]:
    """Decide whether a file's lines start with the solver's move, by majority of its clear records.

    Only even lines are told. Nothing is checked or read ahead until one comes, so odd lines cost little.
    """
    opening, voters = tee(first_records(records, _MOST_RECORDS, _MOST_CHARACTERS))
    usual, counted = None, False
    for record in chain(opening, records):
        if not _may_need_majority(record):
            yield record
            continue
        if not counted:
            usual, counted = _majority(voters), True
        yield record.amended(usual_first_move=usual) if usual else record


def _may_need_majority(record: Record) -> bool:
    if record.format_first_move or record.mark or record.stated_first_move == "opponent" or record.error:
        return False
    try:
        plies = len(main_line(record.moves))
    except PuzzleError:
        return False
    return plies > 0 and plies % 2 == 0


def _majority(records: Iterator[Record]) -> FirstMove | None:
    # A record that names its set-up move says nothing of those that name none.
    checked = (check_entry(record) for record in records if record.stated_first_move != "opponent")
    decided = (r.puzzle for r in checked if r.puzzle and r.rule in ("format", "mate", "odd_length"))
    votes: Counter[FirstMove] = Counter("opponent" if p.setup else "solver" for p in islice(decided, _VOTES))
    return next((side for side, count in votes.items() if count / votes.total() >= _MAJORITY), None)
