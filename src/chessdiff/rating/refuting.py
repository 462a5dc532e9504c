"""Ask Stockfish what comes of wrong moves, and put its answer into a coach's words."""

from collections.abc import Sequence

import chess
from chess.engine import Cp, Mate, Score

from chessdiff.engines.stockfish import Choice, Stockfish
from chessdiff.rating.material import Trade, settle
from chessdiff.rating.refutation import Refutation, Verdict
from chessdiff.rating.turns import Turn, numbered

# In classic centipawns, of which Stockfish 15.1 shows 174 as +1.00.
_WINNING = 350
_BETTER = 130
_SAME = 60  # a move this close to the solution, or within a tenth of its score, is as good

_EFFORT = 4  # ordinary searches for one move,
_EFFORT_FOR_ANOTHER = 0.5  # and for each further one, since they share what the search learns
_EFFORT_TO_GO_ON = 0.25
_PLIES = 14  # how far a line is followed to see what it wins or loses
_PLIES_OF_A_MATE = 9
_PLIES_OF_A_DEFENCE = 3


def refute(turn: Turn, moves: Sequence[chess.Move], engine: Stockfish) -> dict[chess.Move, Refutation]:
    """What comes of each of these legal moves, compared with the solution. Raises `EngineError`."""
    found = {
        move: _refutation(
            turn, [move], "solution", "mates" if move != turn.rest[0] else "is the solution's move"
        )
        for move in moves
        if turn.accepts(move)
    }
    if wrong := [move for move in moves if move not in found]:
        solution = _solution_score(turn, engine)
        effort = _EFFORT + _EFFORT_FOR_ANOTHER * (len(wrong) - 1)
        for choice in engine.search(turn.board, count=len(wrong), effort=effort, among=wrong):
            found[choice.move] = _judge(turn, choice, solution, engine)
    return found


def _solution_score(turn: Turn, engine: Stockfish) -> Score:
    """A line that mates is taken at its word, since a short search may miss a deep sacrifice."""
    if turn.after(*turn.rest).is_checkmate():
        return Mate((len(turn.rest) + 1) // 2)
    return engine.score_move(turn.board, turn.rest[0], effort=_EFFORT).score


def _judge(turn: Turn, choice: Choice, solution: Score, engine: Stockfish) -> Refutation:
    score, mate, line = choice.score, choice.score.mate(), choice.line
    if _is_as_good(score, solution):
        outcome = f"also mates, in {mate}" if mate and mate > 0 else "is at least as good as the solution"
        return _refutation(
            turn, line[: _PLIES_OF_A_MATE if mate else _PLIES_OF_A_DEFENCE], "as_good", outcome
        )
    if turn.after(choice.move).is_stalemate():
        return _refutation(turn, [choice.move], "stalemate", "gives stalemate")
    if mate and mate < 0:
        return _refutation(turn, line[: _PLIES_OF_A_MATE + 1], "allows_mate", f"allows mate in {-mate}")
    if mate:
        outcome = f"still mates, but more slowly, in {mate} moves instead of {solution.mate()}"
        return _refutation(turn, line[:_PLIES_OF_A_MATE], "still_wins", outcome)
    if score >= Cp(_WINNING):
        return _refutation(turn, line[: _PLIES_OF_A_DEFENCE + 1], "still_wins", "still wins, but more slowly")
    return _failure(turn, _played_on(turn, line, engine), score, solution)


def _failure(turn: Turn, line: Sequence[chess.Move], score: Score, solution: Score) -> Refutation:
    """A move that neither wins nor is mated: what it costs, and who stands better then."""
    standing = _standing(score, turn.board.turn)
    trade = settle(turn.board, line) or Trade((), (), 0)
    shown = line[: max(trade.plies, _PLIES_OF_A_DEFENCE + 1)]
    if score == Cp(0) and _is_perpetual(turn, line):
        return _refutation(turn, line[:6], "allows_draw", "allows a draw by perpetual check")
    # A loss that the score does not bear out is a sacrifice, and not what is wrong with the move.
    if trade.balance < 0 and score < Cp(_BETTER):
        return _refutation(turn, line[: trade.plies], "loses_material", f"{trade}, and {standing}")
    if solution.is_mate() and solution > Cp(0):
        king = turn.board.king(not turn.board.turn)
        flees = any(move.from_square == king for move in shown[1::2])
        outcome = "lets the king out" if flees else "misses the mate"
        return _refutation(turn, shown, "misses_mate", f"{outcome}, and {standing}")
    if trade.balance > 0:
        return _refutation(turn, shown, "falls_short", f"{trade}, but {standing}")
    outcome = "lets the win slip" if solution >= Cp(_WINNING) else "is weaker than the solution"
    return _refutation(turn, shown, "falls_short", f"{outcome}, and {standing}")


def _is_as_good(score: Score, solution: Score) -> bool:
    own, best = score.score(), solution.score()
    if own is None or best is None:
        return score >= solution
    return own >= best - max(_SAME, abs(best) / 10)


def _standing(score: Score, solver: chess.Color) -> str:
    lead = score.score(mate_score=100_000)
    if abs(lead) < _BETTER:
        return "the game is about level"
    leader = chess.COLOR_NAMES[solver if lead > 0 else not solver].title()
    if lead > 0:
        return f"{leader} is only somewhat better"
    return f"{leader} is {'winning' if -lead >= _WINNING else 'better'}"


def _played_on(turn: Turn, line: Sequence[chess.Move], engine: Stockfish) -> list[chess.Move]:
    """The line, made long enough to count the material: the engine may stop in the middle of an exchange."""
    moves = list(line[:_PLIES])
    while len(moves) < _PLIES and not settle(turn.board, moves) and not turn.after(*moves).is_game_over():
        [choice] = engine.search(turn.after(*moves), effort=_EFFORT_TO_GO_ON)
        moves += choice.line
    return moves[:_PLIES]


def _is_perpetual(turn: Turn, line: Sequence[chess.Move]) -> bool:
    """Whether every move of the opponent's checks, until a position comes again."""
    for plies in range(2, len(line) + 1):
        board = turn.after(*line[:plies])
        if plies % 2 == 0 and not board.is_check():
            return False
        if board.is_repetition(2):
            return True
    return False


def _refutation(turn: Turn, line: Sequence[chess.Move], verdict: Verdict, outcome: str) -> Refutation:
    move, *rest = line
    return Refutation(
        numbered(turn.board, [move]), verdict, outcome, numbered(turn.after(move), rest), (*line,)
    )
