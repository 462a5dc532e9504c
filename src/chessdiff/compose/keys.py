"""Search a turn of a game for a key: a move that stands out. Most have none, so it stops when it can."""

import math
from functools import partial

from chess.engine import Score

from chessdiff.compose.mates import PROVABLE
from chessdiff.compose.ranking import (
    GAP,
    GLANCE,
    HOLDING,
    SECOND_LOOK,
    Decides,
    Ranking,
    promoted,
    rank_ideas,
    with_shortest_mate,
)
from chessdiff.compose.solving import is_clear
from chessdiff.compose.turns import Turn, one_move_earlier
from chessdiff.engines.stockfish import Choice, Stockfish, winning_chance
from chessdiff.notation import board_after

_GAP_AT_A_GLANCE = 0.25
_GAP_FOR_A_LONG_LOOK = 0.4
_GAP_AT_ONCE = 0.7  # a move that leads by this much needs no long look
_UNDERRATED = 150  # if a search falls this many centipawns short of the game's own score,
_BENEFIT_OF_DOUBT = 0.06  # its best move need lead by this much less for the search to go on
_SHORTEST_LOOK, _LONGEST_LOOK = 3, 16  # times the nodes
_MARGIN = 0.12  # a narrow lead often melts away, so the shortest look must clear `GAP` by this,
_FREE_PIECE_MARGIN = 0.3  # or by this in a decided game, where a free piece is judged in centipawns


def key_ranking(turn: Turn, engine: Stockfish) -> tuple[Ranking | None, bool]:
    """A ranking whose best move stands out or soon mates, if any, and whether it took a long look."""
    for effort, gap in (GLANCE, _GAP_AT_A_GLANCE), (1, _GAP_FOR_A_LONG_LOOK):
        ranking = _ranking(turn, engine, effort)
        if not (_soon_mates(ranking) or _has_hope(turn, ranking, gap) or _has_missed(turn, ranking, effort)):
            return None, False
    if looks_long := not _soon_mates(ranking) and ranking.lead < _GAP_AT_ONCE:
        ranking = long_look(turn, engine)
    if _soon_mates(ranking):
        return with_shortest_mate(turn.board, ranking), looks_long
    return ranking if is_clear(turn.board, ranking) else None, looks_long


def long_look(turn: Turn, engine: Stockfish) -> Ranking:
    """One search that goes on while the lead is too near the bar to call."""
    return _ranking(turn, engine, _LONGEST_LOOK, partial(_is_decided, turn))


def centipawns(score: Score) -> int:
    return score.score(mate_score=10_000)


def _is_decided(turn: Turn, ranking: Ranking, effort: float) -> bool:
    if effort < _SHORTEST_LOOK:
        return False
    doubt = math.sqrt(_SHORTEST_LOOK / effort)
    return (
        _soon_mates(ranking)
        or ranking.lead >= GAP + _MARGIN * doubt
        or is_clear(turn.board, ranking, GAP + _FREE_PIECE_MARGIN * doubt)
        or not _has_hope(turn, ranking, GAP)
    )


def _soon_mates(ranking: Ranking) -> bool:
    return 0 < (ranking.mate or 0) <= PROVABLE


def _has_hope(turn: Turn, ranking: Ranking, gap: float) -> bool:
    """Whether the best move leads by `gap`. The game's own scores may know more of it than a search does."""
    is_underrated = centipawns(turn.score) - centipawns(ranking.best.score) >= _UNDERRATED
    return is_clear(turn.board, ranking, gap - _BENEFIT_OF_DOUBT * is_underrated)


def _has_missed(turn: Turn, ranking: Ranking, effort: float) -> bool:
    """Whether the search lacks what the game's own scores promise. A glance often misses a perpetual."""
    if effort == GLANCE and ranking.best.score < HOLDING <= turn.score:
        return True
    return winning_chance(turn.score) - winning_chance(ranking.best.score) >= GAP


def _ranking(turn: Turn, engine: Stockfish, effort: float, until: Decides | None = None) -> Ranking:
    """The player may have seen more than the engine does, which shows in the position after their move."""
    ranking, played = rank_ideas(turn.board, engine, effort, until), turn.played
    if played and winning_chance(played.score) - winning_chance(ranking.best.score) >= GAP:
        after = board_after(turn.board.copy(stack=False), played.move)
        if replies := engine.search(after, effort=min(effort, SECOND_LOOK)):
            return promoted(ranking, Choice(played.move, one_move_earlier(replies[0].score)))
    return ranking
