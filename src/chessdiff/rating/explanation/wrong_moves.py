"""Ask Stockfish what comes of wrong moves, and put its answer into a coach's words."""

from collections.abc import Sequence
from dataclasses import dataclass

import chess
from chess.engine import Cp, Mate, Score

from chessdiff.encoding.material import Trade, is_recapture, settle, throws_away
from chessdiff.engines.stockfish import Choice, Stockfish
from chessdiff.notation import numbered
from chessdiff.rating.explanation.turns import SolutionTurn
from chessdiff.rating.refutation import Refutation, Verdict

# In classic centipawns, of which Stockfish 15.1 shows 174 as +1.00.
_WINNING = 350
_BETTER = 130
_SAME = 60  # a move this close to the solution, or within a tenth of its score, is as good

_EFFORT = 4  # ordinary searches for one move,
_EFFORT_FOR_ANOTHER = 0.5  # and for each further one, since they share what the search learns
_EFFORT_TO_GO_ON = 0.25
_PLIES_FOLLOWED = 14  # to see what a line wins or loses
_PLIES_SHOWN = 4  # unless it takes more to make the point
_LONGEST_MATE = 5  # moves: a short search knows that a longer mate exists, but not the quickest
_REAL_MATERIAL = 2  # pawns: a single pawn is seldom the reason


@dataclass(frozen=True)
class _Solution:
    """What a wrong move is measured against."""

    score: Score
    mates: bool
    trade: Trade


def refute(
    turn: SolutionTurn, moves: Sequence[chess.Move], engine: Stockfish
) -> dict[chess.Move, Refutation]:
    """What comes of each of these legal moves, compared with the solution. Raises `EngineError`."""
    found = {}
    for move in filter(turn.accepts, moves):
        outcome = "is the solution's move" if move == turn.rest[0] else "mates too"
        found[move] = _refutation(turn, [move], 1, "solution", outcome)
    if wrong := [move for move in moves if move not in found]:
        solution = _solution(turn, engine)
        effort = _EFFORT + _EFFORT_FOR_ANOTHER * (len(wrong) - 1)
        for choice in engine.search(turn.board, count=len(wrong), effort=effort, among=wrong):
            found[choice.move] = _judge(turn, choice, solution, engine)
    return found


def _solution(turn: SolutionTurn, engine: Stockfish) -> _Solution:
    """A line that mates is taken at its word, since a short search may miss a deep sacrifice."""
    if turn.after(*turn.rest).is_checkmate():
        return _Solution(Mate((len(turn.rest) + 1) // 2), True, Trade())
    score = engine.score_move(turn.board, turn.rest[0], effort=_EFFORT).score
    return _Solution(score, False, _played_on(turn, turn.rest, engine)[1])


def _judge(turn: SolutionTurn, choice: Choice, solution: _Solution, engine: Stockfish) -> Refutation:
    line, score, mate = choice.line, choice.score, choice.score.mate() or 0
    short_mate = 0 < abs(mate) <= _LONGEST_MATE
    plies = 2 * abs(mate) if short_mate else _PLIES_SHOWN
    if _is_as_good(turn, choice, solution, engine):
        outcome = (
            f"also mates, in {mate}" if short_mate and mate > 0 else "is at least as good as the solution"
        )
        return _refutation(turn, line, plies, "as_good", outcome)
    if turn.after(choice.move).is_stalemate():
        return _refutation(turn, line, 1, "stalemate", "gives stalemate")
    if mate < 0:
        outcome = f"allows mate in {-mate}" if short_mate else "allows a forced mate"
        return _refutation(turn, line, plies, "allows_mate", outcome)
    if short_mate:
        outcome = f"still mates, but more slowly, in {mate} moves instead of {solution.score.mate()}"
        return _refutation(turn, line, plies, "still_wins", outcome)
    if score >= Cp(_WINNING):
        return _refutation(turn, line, plies, "still_wins", "still wins, but more slowly")
    return _failure(turn, *_played_on(turn, line, engine), score, solution)


def _failure(
    turn: SolutionTurn, line: Sequence[chess.Move], trade: Trade, score: Score, solution: _Solution
) -> Refutation:
    """A move that neither wins nor is mated: the chief thing that it costs, and who stands better then."""
    if score == Cp(0) and (plies := _perpetual_check(turn, line)):
        return _refutation(turn, line, plies, "allows_draw", "allows a draw by perpetual check")
    # The move is not to blame for a sacrifice that pays, nor for a desperate one later on.
    blameless = score >= Cp(_BETTER) or throws_away(turn.board, line[: trade.plies])
    loss = 0 if blameless else -trade.balance
    prize = solution.trade.balance >= _REAL_MATERIAL and solution.trade.balance > trade.balance
    verdict: Verdict = "falls_short"
    plies = _PLIES_SHOWN
    if loss >= _REAL_MATERIAL or (loss > 0 and not solution.mates and not prize):
        verdict, plies = "loses_material", trade.plies
        outcome = "lets a pawn promote" if trade.promoted else f"loses {trade.spoils}"
    elif solution.mates:
        verdict, outcome = (
            "misses_mate",
            "lets the king out" if _king_flees(turn, line) else "misses the mate",
        )
    elif trade.balance > 0 and not trade.promoted and turn.board.is_capture(line[0]):
        outcome, plies = f"wins only {trade.spoils}", max(plies, trade.plies)
    elif prize and not trade.promoted:
        gain = "promote" if solution.trade.promoted else f"win {solution.trade.prize}"
        outcome = f"misses the chance to {gain}"
    else:
        outcome = "lets the advantage slip" if solution.score >= Cp(_BETTER) else "is worse than the solution"
    return _refutation(turn, line, plies, verdict, f"{outcome}, and {_standing(score, turn.board.turn)}")


def _is_as_good(turn: SolutionTurn, choice: Choice, solution: _Solution, engine: Stockfish) -> bool:
    own, best = choice.score.score(), solution.score.score()
    if own is None or best is None:
        return choice.score >= solution.score
    margin = max(_SAME, abs(best) / 10)
    if abs(own - best) > margin:
        return own > best
    # Far ahead, an engine scores all wins much alike, so the material decides.
    return _played_on(turn, choice.line, engine)[1].balance > solution.trade.balance - _REAL_MATERIAL


def _standing(score: Score, solver: chess.Color) -> str:
    lead = score.score(mate_score=100_000)
    if abs(lead) < _BETTER:
        return "the game is about level"
    if lead > 0:
        return f"{chess.COLOR_NAMES[solver].title()} is only somewhat better"
    return f"{chess.COLOR_NAMES[not solver].title()} is {'winning' if -lead >= _WINNING else 'better'}"


def _played_on(
    turn: SolutionTurn, line: Sequence[chess.Move], engine: Stockfish
) -> tuple[list[chess.Move], Trade]:
    """The line, taken on if it stops in the middle of an exchange, and its trade if it comes to one."""
    moves = list(line[:_PLIES_FOLLOWED])
    while (trade := settle(turn.board, moves)) is None and len(moves) < _PLIES_FOLLOWED:
        [choice] = engine.search(turn.after(*moves), effort=_EFFORT_TO_GO_ON)
        moves += choice.line
    return moves, trade or Trade()


def _king_flees(turn: SolutionTurn, line: Sequence[chess.Move]) -> bool:
    king = turn.board.king(not turn.board.turn)
    return any(
        line[ply].from_square == king and not turn.after(*line[:ply]).is_capture(line[ply])
        for ply in range(1, min(len(line), _PLIES_SHOWN), 2)
    )


def _perpetual_check(turn: SolutionTurn, line: Sequence[chess.Move]) -> int:
    """The plies until a position comes again, if every move of the opponent's checks till then; or else 0."""
    for plies in range(2, len(line) + 1):
        board = turn.after(*line[:plies])
        if plies % 2 == 0 and not board.is_check():
            break
        if board.is_repetition(2):
            return plies
    return 0


def _refutation(
    turn: SolutionTurn, line: Sequence[chess.Move], plies: int, verdict: Verdict, outcome: str
) -> Refutation:
    """Show so many plies of the line, and then any recaptures."""
    while is_recapture(line, plies):
        plies += 1
    move, *rest = line[:plies]
    played, answer = numbered(turn.board, [move]), numbered(turn.after(move), rest)
    return Refutation(played, verdict, outcome, answer, (move, *rest))
