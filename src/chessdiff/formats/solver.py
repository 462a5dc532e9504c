"""Where a record's puzzle starts, and who solves it."""

from dataclasses import replace

from chessdiff.errors import PuzzleError
from chessdiff.formats.records import Entry
from chessdiff.notation import Line, parse_result
from chessdiff.puzzle import FirstMove

_FLAG = "give --first-move solver or --first-move opponent"


def from_mark(entry: Entry, line: Line) -> tuple[Line, FirstMove | None]:
    """The line from the move before a training mark, and whose move that starts with, if a mark decides."""
    mark = entry.mark
    if mark is None or (entry.first_move and mark.plies <= 1):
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


def result_of(entry: Entry, line: Line) -> str | None:
    """The result by the tag or the end of the moves. If they disagree, neither is trusted."""
    results = {entry.result and parse_result(entry.result), line.result} - {None, "", "*"}
    return results.pop() if len(results) == 1 else None


def who_starts(entry: Entry, line: Line, result: str | None) -> tuple[FirstMove, str]:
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


def is_doubtful(
    entry: Entry, line: Line, first_move: FirstMove, rule: str | None, result: str | None
) -> bool:
    """Whether the record names the other side, or says that the solver loses or plays a mistake."""
    if rule in ("flag", "mark", "format", "mate"):
        return rule == "mate" and first_move == "solver" and entry.stated_first_move == "opponent"
    if rule == "table" and entry.side_unclear:
        return True
    start = first_move == "opponent"
    is_white = line.board.turn == ((len(line.board.move_stack) - start) % 2 == 0)
    return result == ("0-1" if is_white else "1-0") or any(ply % 2 == start for ply in line.mistakes)
