"""Find the tactics in one game: score every position roughly, then search those after a mistake."""

import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cache, partial

import chess
import chess.pgn
from chess.engine import Cp, Mate, Score

from chessdiff.compose.solving.mates import PROVABLE, gives_mate, mate_in_one
from chessdiff.compose.solving.ranking import (
    DOUBT,
    GAP,
    GLANCE,
    HOLDING,
    SECOND_LOOK,
    WINNING,
    Decides,
    Ranking,
    is_clear,
    mate_in,
    promoted,
    rank_ideas,
    rival_warnings,
    with_shortest_mate,
)
from chessdiff.compose.solving.solver import NoPuzzleError, Point, Solution, solution_from
from chessdiff.encoding.material import WORTH_WINNING, balance, balances, is_ahead, takes_free_piece
from chessdiff.engines.stockfish import CURRENT_SCALE, Choice, Stockfish, classic, winning_chance
from chessdiff.notation import board_after
from chessdiff.puzzle import Puzzle
from chessdiff.rating.stream import ended_on

_SWING = 0.45  # how much winning chance the opponent's move must have given away,
_PIECE_SWING = 150  # or how many centipawns, if it left a piece to be taken
_HOPELESS = Cp(-150)
_GAP_OF_LONE_MOVE = 0.55

_START = chess.Board()

_GAP_AT_A_GLANCE = 0.25
_GAP_FOR_A_LONG_SEARCH = 0.4
_GAP_AT_ONCE = 0.7  # a move that leads by this much needs no long search
_UNDERRATED = 150  # if a search falls this many centipawns short of the game's own score,
_BENEFIT_OF_DOUBT = 0.06  # its best move need lead by this much less for the search to go on
_LEAST_EFFORT, _MOST_EFFORT = 3, 16  # times the nodes
_MARGIN = 0.12  # a narrow lead often melts away, so the shortest search must clear `GAP` by this,
_FREE_PIECE_MARGIN = 0.3  # or by this in a decided game, where a free piece is judged in centipawns


@dataclass(frozen=True)
class Tactic:
    """A puzzle that came up in a game. Its set-up move is the opponent's last move."""

    puzzle: Puzzle
    ply: int
    """Half-moves played before the solver's turn: 1 after White's first move."""
    played: chess.Move | None
    """What the solver played, unless the game ended here."""
    point: Point = "win"
    warnings: tuple[str, ...] = ()

    @property
    def found(self) -> bool:
        """Whether the solver played the solution's first move, mated at once, or took the free piece."""
        if self.played is None:
            return False
        key = self.puzzle.moves[0]
        takes_it_too = "solution_not_unique" in self.warnings and self.played.to_square == key.to_square
        return self.played == key or takes_it_too or gives_mate(self.puzzle.board(), self.played)


@dataclass(frozen=True)
class Position:
    """A position in which a player is to move. Every score is that player's."""

    before: chess.Board
    last_move: chess.Move
    """The opponent's move, which led from `before` to `board`."""
    board: chess.Board
    earlier: Score
    """The score before the opponent's move."""
    score: Score
    played: Choice | None
    """The player's answer, unless the game ended here."""


def find_tactics(
    game: chess.pgn.Game, engine: Stockfish, sides: Collection[chess.Color] = chess.COLORS
) -> Iterator[Tactic]:
    """Yield the tactics that `sides` had in a legal game of standard chess, in order. Raises `EngineError`.

    A tactic is yielded once: not again while it is being carried out, whatever the defence, nor while it
    stays on the board unplayed.
    """
    current: dict[chess.Color, Tactic] = {}
    for position in positions_of(game, engine, sides):
        side = position.board.turn
        last = current.pop(side, None)
        if last and _is_under_way(last, position):
            current[side] = last
        elif _is_candidate(position) and (solution := _solution(position, engine)):
            puzzle = Puzzle(position.before, solution.puzzle.moves, setup_move=position.last_move)
            puzzle = ended_on(solution.point, puzzle)
            played = position.played.move if position.played else None
            current[side] = Tactic(puzzle, position.board.ply(), played, solution.point, solution.warnings)
            if not (last and not last.found and last.puzzle.moves[::2] == puzzle.moves[::2]):
                yield current[side]


def _is_under_way(tactic: Tactic, position: Position) -> bool:
    """Whether the solver, who had this tactic, is still carrying it out."""
    if tactic.point == "mate" and mate_in(position.earlier):
        return True
    if not tactic.found or position.board.ply() >= tactic.ply + len(tactic.puzzle.moves):
        return False
    if tactic.point == "save":
        return position.score < WINNING
    return position.board.ply() == tactic.ply + 2 or position.earlier >= WINNING


def _is_candidate(position: Position) -> bool:
    """Whether the last move may have given the side to move a puzzle, by the scores alone."""
    if (
        position.score >= _HOPELESS
        and winning_chance(position.score) - winning_chance(position.earlier) >= _SWING
    ):
        return True
    if mate := mate_in(position.score):  # but not each step of mopping up
        return not is_ahead(position.board) or (mate <= PROVABLE and not mate_in(position.earlier))
    return centipawns(position.score) - centipawns(position.earlier) >= _PIECE_SWING and any(
        takes_free_piece(position.board, move) and _gains(position, [move])
        for move in position.board.generate_legal_captures()
    )


def _solution(position: Position, engine: Stockfish) -> Solution | None:
    """The position's puzzle, if it has one with a single first move."""
    board = position.board
    if mating := mate_in_one(board):
        return Solution(Puzzle(board, [mating]), "mate")
    ranking, searched_long = clear_ranking(position, engine)
    if ranking is None or "several_mates" in rival_warnings(board, ranking):
        return None
    needs_more = _merely_takes_back(position, ranking.best.move)
    try:
        solution = solution_from(board, ranking, engine, hasty=not needs_more)
    except NoPuzzleError:
        return None
    if len(solution.puzzle.moves) > 1:
        return solution
    if needs_more:
        return None
    # No later move bears a lone move out, so it must stand out more, and to a long search.
    if not (searched_long or (solution.point == "free_piece" and is_clear(board, ranking, GAP + 2 * DOUBT))):
        ranking = long_search(position, engine)
    holds = ranking.best.move == solution.puzzle.moves[0] and is_clear(board, ranking, _GAP_OF_LONE_MOVE)
    return solution if holds else None


def _merely_takes_back(position: Position, move: chess.Move) -> bool:
    """Taking back what was just taken is no tactic, unless more follows."""
    takes_back = (
        position.before.is_capture(position.last_move) and move.to_square == position.last_move.to_square
    )
    return takes_back and not _gains(position, [move])


def _gains(position: Position, line: list[chess.Move]) -> bool:
    """Whether the line leaves the solver with more material than before the opponent's last move."""
    return balances(position.board, line)[-1] - balance(position.before, position.board.turn) >= WORTH_WINNING


def positions_of(
    game: chess.pgn.Game, engine: Stockfish, sides: Collection[chess.Color]
) -> Iterator[Position]:
    """Yield the positions in which one of `sides` is to move, but for the first. Raises `EngineError`."""
    nodes, boards = [game, *game.mainline()], [game.board()]
    moves = list(game.mainline_moves())
    for move in moves:
        boards.append(boards[-1].copy(stack=False))
        boards[-1].push(move)
        boards[-1].clear_stack()

    @cache
    def score(ply: int) -> Score:
        return _score(nodes[ply], boards[ply], engine)

    for ply, board in enumerate(boards):
        if ply and board.turn in sides and not board.is_game_over():
            played = Choice(moves[ply], one_move_earlier(score(ply + 1))) if ply < len(moves) else None
            # The player may have seen more than a quick search does, which shows one move later.
            best = max(score(ply), played.score) if played else score(ply)
            yield Position(boards[ply - 1], moves[ply - 1], board, -score(ply - 1), best, played)


def one_move_earlier(score: Score) -> Score:
    """A position's score for the side to move, as the score of the other side's move that led to it."""
    moves = score.mate()
    return Mate(1 - moves) if moves is not None and moves <= 0 else -score


def _score(node: chess.pgn.GameNode, board: chess.Board, engine: Stockfish) -> Score:
    """The score for the side to move: from the node's `[%eval]`, or else a quick search."""
    if board.is_game_over():
        return Mate(0) if board.is_checkmate() else Cp(0)
    if board == _START:
        return Cp(0)
    if (given := node.eval()) is not None:
        return classic(given.pov(board.turn), CURRENT_SCALE)
    return engine.search(board, effort=GLANCE)[0].score


def clear_ranking(position: Position, engine: Stockfish) -> tuple[Ranking | None, bool]:
    """Search a position for a clearly best move or a short mate, and say if that took a long search."""
    for effort, gap in (GLANCE, _GAP_AT_A_GLANCE), (1, _GAP_FOR_A_LONG_SEARCH):
        ranking = _ranking(position, engine, effort)
        if not (
            _soon_mates(ranking)
            or _has_hope(position, ranking, gap)
            or _has_missed(position, ranking, effort)
        ):
            return None, False
    if searched_long := not _soon_mates(ranking) and ranking.lead < _GAP_AT_ONCE:
        ranking = long_search(position, engine)
    if _soon_mates(ranking):
        return with_shortest_mate(position.board, ranking), searched_long
    return ranking if is_clear(position.board, ranking) else None, searched_long


def long_search(position: Position, engine: Stockfish) -> Ranking:
    """One search that goes on while the lead is too near the bar to call."""
    return _ranking(position, engine, _MOST_EFFORT, partial(_is_decided, position))


def centipawns(score: Score) -> int:
    return score.score(mate_score=10_000)


def _is_decided(position: Position, ranking: Ranking, effort: float) -> bool:
    if effort < _LEAST_EFFORT:
        return False
    doubt = math.sqrt(_LEAST_EFFORT / effort)
    return (
        _soon_mates(ranking)
        or ranking.lead >= GAP + _MARGIN * doubt
        or is_clear(position.board, ranking, GAP + _FREE_PIECE_MARGIN * doubt)
        or not _has_hope(position, ranking, GAP)
    )


def _soon_mates(ranking: Ranking) -> bool:
    return 0 < (ranking.mate or 0) <= PROVABLE


def _has_hope(position: Position, ranking: Ranking, gap: float) -> bool:
    """Whether the best move leads by `gap`. The game's own scores may know more of it than a search does."""
    is_underrated = centipawns(position.score) - centipawns(ranking.best.score) >= _UNDERRATED
    return is_clear(position.board, ranking, gap - _BENEFIT_OF_DOUBT * is_underrated)


def _has_missed(position: Position, ranking: Ranking, effort: float) -> bool:
    """Whether the search lacks what the game's own scores promise. A glance often misses a perpetual."""
    if effort == GLANCE and ranking.best.score < HOLDING <= position.score:
        return True
    return winning_chance(position.score) - winning_chance(ranking.best.score) >= GAP


def _ranking(position: Position, engine: Stockfish, effort: float, until: Decides | None = None) -> Ranking:
    """The player may have seen more than the engine does, which shows in the position after their move."""
    ranking, played = rank_ideas(position.board, engine, effort, until), position.played
    if played and winning_chance(played.score) - winning_chance(ranking.best.score) >= GAP:
        after = board_after(position.board.copy(stack=False), played.move)
        if replies := engine.search(after, effort=min(effort, SECOND_LOOK)):
            return promoted(ranking, Choice(played.move, one_move_earlier(replies[0].score)))
    return ranking
