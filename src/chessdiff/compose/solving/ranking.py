"""The best move in a position, the next best, and what the distance between them says of a puzzle."""

from collections.abc import Callable
from dataclasses import dataclass

import chess
from chess.engine import Cp, Mate, Score

from chessdiff.compose.solving.mates import PROVABLE, shortest_mate
from chessdiff.encoding.material import VALUES, WORTH_WINNING, balances, takes_free_piece
from chessdiff.engines.stockfish import Choice, Stockfish, Until, winning_chance

WINNING = Cp(200)
HOLDING = Cp(-100)

GAP = 0.5
"""How far a move's winning chance must lead the next best. Lichess asks 0.7 of a far longer search."""

GLANCE = 1 / 4
"""The share of an ordinary search that rules out the hopeless."""
DOUBT = 0.15
"""A lead this close to the bar gets a second look,"""
SECOND_LOOK = 4
"""of this many times the nodes."""
LONG_LOOKS = (16, 64)
"""The searches for what must be there: a stated goal, or a mate that was seen a move earlier."""

# In a game that is decided anyway, winning chances no longer tell moves apart, and even centipawns shrink.
_MATERIAL_LEAD = 500
_MAJOR_PIECE_LEAD = 150


@dataclass(frozen=True)
class Ranking:
    """The best move, and the next best unless there is only one legal move."""

    best: Choice
    rival: Choice | None
    has_twin: bool = False
    """Whether another move, which is not counted as a rival, takes the same free piece."""

    @property
    def lead(self) -> float:
        """How far the best move's winning chance leads the rival's; nothing, if even it loses."""
        if self.best.score < HOLDING:
            return 0.0
        return winning_chance(self.best.score) - (winning_chance(self.rival.score) if self.rival else -1.0)

    @property
    def mate(self) -> int | None:
        """In how many moves the best move mates."""
        return mate_in(self.best.score)

    @property
    def is_save(self) -> bool:
        """Whether the best move does not win, and it matters more that the rival loses."""
        return self.best.score < WINNING and self.rival is not None and self.best.score < -self.rival.score


def is_clear(board: chess.Board, ranking: Ranking, gap: float = GAP) -> bool:
    """Whether the best move leads the next by `gap`, or gains material and scores far more for it."""
    best, rival = ranking.best, ranking.rival
    if ranking.lead >= gap:
        return True
    if rival is None or best.score.is_mate() or rival.score.is_mate():
        return False
    centipawns = (best.score.score(mate_score=0) - rival.score.score(mate_score=0)) * GAP / gap
    if centipawns < _MAJOR_PIECE_LEAD:
        return False
    ours, theirs = balances(board, best.line[:6]), balances(board, rival.line[:6])
    if takes_free_piece(board, best.move):
        return centipawns >= _MATERIAL_LEAD or min(ours[:2]) - max(theirs[:2]) >= VALUES[chess.ROOK]
    return centipawns >= _MATERIAL_LEAD and best.score >= WINNING and ours[-1] - theirs[-1] >= WORTH_WINNING


def is_unique(board: chess.Board, ranking: Ranking) -> bool:
    """Whether the best move is the one answer: it is clear, or the fastest mate. Any mate in one is that."""
    if ranking.rival is None or ranking.mate == 1 or is_clear(board, ranking):
        return True
    return ranking.mate is not None and ranking.best.score > ranking.rival.score


def rival_warnings(board: chess.Board, ranking: Ranking) -> tuple[str, ...]:
    """What to say if the best move is set as the answer, and a solver could fairly play its rival."""
    if ranking.has_twin:
        return ("solution_not_unique",)
    if ranking.rival is None or is_unique(board, ranking):
        return ()
    if ranking.mate and ranking.rival.score == ranking.best.score:
        return ("several_mates",)
    return ("slower_wins",) if ranking.rival.score >= WINNING else ()


def mate_in(score: Score) -> int | None:
    """In how many moves the side with this score mates, if it does."""
    moves = score.mate()
    return moves if moves and moves > 0 else None


Decides = Callable[[Ranking, float], bool]
"""Whether a ranking, reached with so much effort, needs no longer search."""


def rank(board: chess.Board, engine: Stockfish, effort: float = 1, until: Decides | None = None) -> Ranking:
    """One search of a position that has a legal move. Raises `EngineError`."""
    return _ranked(*engine.search(board, count=2, effort=effort, until=_asking(until)))


def rank_ideas(
    board: chess.Board, engine: Stockfish, effort: float = 1, until: Decides | None = None
) -> Ranking:
    """Like `rank`, but two ways to take one free piece are one idea, whose rival leaves the piece alone."""
    ranking = rank(board, engine, effort, until)
    best, rival = ranking.best, ranking.rival
    if rival is None or ranking.lead >= GAP or ranking.mate or rival.move.to_square != best.move.to_square:
        return ranking
    others = [move for move in board.legal_moves if move.to_square != best.move.to_square]
    if not (others and takes_free_piece(board, best.move)):
        return ranking
    [rival] = engine.search(board, effort=effort, among=others, until=_asking(until, best))
    return Ranking(best, rival, has_twin=True)


def _ranked(best: Choice, rival: Choice | None = None) -> Ranking:
    return Ranking(best, rival)


def _asking(until: Decides | None, *known: Choice) -> Until | None:
    return (lambda choices, effort: until(_ranked(*known, *choices), effort)) if until else None


def promoted(ranking: Ranking, choice: Choice) -> Ranking:
    """The ranking with a better-informed score for one move, which takes its due place."""
    others = [one for one in (ranking.best, ranking.rival) if one and one.move != choice.move]
    best, *rest = sorted([choice, *others], key=lambda one: one.score, reverse=True)
    return Ranking(best, rest[0] if rest else None)


def with_shortest_mate(board: chess.Board, ranking: Ranking, within: int = PROVABLE) -> Ranking:
    """The ranking led by a mate `within` so many moves, if there is a faster one than the engine saw."""
    proved = shortest_mate(board, min(within, ranking.mate - 1) if ranking.mate else within)
    return promoted(ranking, Choice(proved[0], Mate(proved[1]), proved[:1])) if proved else ranking
