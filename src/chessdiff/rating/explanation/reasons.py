"""Why a solution works: a short sentence for each of the solver's moves, from the board alone."""

from collections import defaultdict
from itertools import islice

import chess

from chessdiff.encoding.lines import Lines, Packed
from chessdiff.encoding.material import WORTH_WINNING, best_exchange, trade_between
from chessdiff.notation import board_after
from chessdiff.puzzle import Puzzle
from chessdiff.rating.explanation.tactics import SolverMove, kind_on, listed, piece_on, value_on
from chessdiff.rating.explanation.turns import turns_of
from chessdiff.themes import themes_of

_MOST_CLAUSES = 3
_MOST_HELPERS = 2  # pieces that are named for keeping a mated king in
_MATES = {
    "smotheredMate": "a smothered mate",
    "backRankMate": "a back-rank mate",
    "anastasiaMate": "Anastasia's mate",
    "arabianMate": "an Arabian mate",
    "bodenMate": "Boden's mate",
    "dovetailMate": "a dovetail mate",
    "hookMate": "a hook mate",
}


def why_it_works(puzzle: Puzzle) -> tuple[str | None, ...]:
    """For each of the solver's moves, what it does, as in ``Nc7+ forks the king and the rook on a8.``

    The last also says what the line wins. A move gets `None` where nothing is sure. It needs no engine.
    """
    *earlier, last = map(SolverMove, turns_of(puzzle))
    ending = _mate(puzzle, last) if last.after.is_checkmate() else _outcome(puzzle, last)
    return (*map(_sentence, earlier), ending)


def _sentence(move: SolverMove, capture: str | None = None, *, cashes_in: bool = False) -> str | None:
    """What the move takes, then its motifs or else its plainest effect, then any pin that it relies on.

    A move that `cashes_in` ends the combination by taking its prize. What else it does is beside the point.
    """
    motifs = [] if cashes_in else [*move.motifs()]
    effects = motifs or ([] if cashes_in else [*islice(move.plain_effects(), 1)])
    clauses = [capture] if (capture := capture or move.capture(with_motifs=bool(motifs))) else []
    if move.move.promotion:
        clauses.append(f"promotes to a {chess.piece_name(move.move.promotion)}")
    text = listed([*clauses, *effects][:_MOST_CLAUSES])
    if "pin" not in text and (pin := next(move.helpless_defenders(), None)):
        return f"{move.san} {text}; {pin}." if text else f"{move.san} works because {pin}."
    return f"{move.san} {text}." if text else None


def _outcome(puzzle: Puzzle, last: SolverMove) -> str | None:
    """The last move's sentence, and the material that the solver keeps after the best captures in reply."""
    if last.after.is_stalemate():
        return f"{last.san} gives stalemate."
    start, exchange = puzzle.board(), best_exchange(last.after)
    trade = trade_between(start, board_after(last.after, *exchange))
    is_shown = not exchange or exchange[0].to_square == last.square  # else it is lost where no one is looking
    if trade.balance < (1 if is_shown else WORTH_WINNING) or any(
        m.promotion for m in [*puzzle.moves, *exchange]
    ):
        return _sentence(last)
    cashes_in = len(puzzle.moves) > 1 and value_on(last.before, last.square) > 1
    if not exchange and (trade.won, trade.lost) == ((last.before.piece_type_at(last.square),), ()):
        return _sentence(last, capture=f"wins {piece_on(last.before, last.square)}", cashes_in=cashes_in)
    if (taken_back := trade_between(start, board_after(last.after, *exchange[:1]))).balance >= WORTH_WINNING:
        trade = taken_back  # whatever is picked up after that is beside the point
    side = chess.COLOR_NAMES[start.turn].title()
    total = f"In all, {side} wins {trade.spoils if is_shown else 'material'}."
    return " ".join(filter(None, [_sentence(last, cashes_in=cashes_in), total]))


def _mate(puzzle: Puzzle, last: SolverMove) -> str:
    """The mate's name, and why the defender has no answer."""
    [themes] = themes_of(Lines(Packed.from_puzzles([puzzle])), [()])
    name = next((name for theme, name in _MATES.items() if theme in themes), "mate")
    board, text = last.after, f"{last.san} is {name}"
    checker, *others = board.checkers()
    if others:
        text += ", by double check"
    elif checker != last.square and not last.before.is_castling(last.move):
        text += f", by a discovered check from {piece_on(board, checker)}"
    if pin := next(last.helpless_defenders(), None):
        return f"{text}; {pin}."
    helpers = _helpers(last)
    return f"{text}: {listed(helpers)}." if 0 < len(helpers) <= _MOST_HELPERS else f"{text}."


def _helpers(last: SolverMove) -> list[str]:
    """What the other pieces add to a mate: they protect the checker, or cover the king's exits."""
    checkers, board = last.after.checkers(), last.after.copy(stack=False)
    exits = board.attacks(last.king) - board.occupied_co[last.them]
    board.remove_piece_at(last.king)  # which would hide the squares behind it
    duties = defaultdict(list)
    for square in exits:
        if not (guards := board.attackers(last.us, square)) & checkers:
            duties[min(guards, key=lambda one: (one not in duties, value_on(board, one)))].append(square)
    clauses = []
    for guard, squares in duties.items():
        parts = [f"protects {piece_on(board, square)}" for square in squares if square in checkers]
        if covered := [chess.square_name(square) for square in squares if square not in checkers]:
            parts.append(f"covers {listed(covered)}")
        clauses.append(f"the {kind_on(board, guard)} on {chess.square_name(guard)} {' and '.join(parts)}")
    return clauses
