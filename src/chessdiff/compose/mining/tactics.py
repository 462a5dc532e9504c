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
    mate_in,
    promoted,
    rank_ideas,
    with_shortest_mate,
)
from chessdiff.compose.solving.solver import NoPuzzleError, Point, Solution, is_clear, solution_from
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
_GAP_FOR_A_LONG_LOOK = 0.4
_GAP_AT_ONCE = 0.7  # a move that leads by this much needs no long look
_UNDERRATED = 150  # if a search falls this many centipawns short of the game's own score,
_BENEFIT_OF_DOUBT = 0.06  # its best move need lead by this much less for the search to go on
_SHORTEST_LOOK, _LONGEST_LOOK = 3, 16  # times the nodes
_MARGIN = 0.12  # a narrow lead often melts away, so the shortest look must clear `GAP` by this,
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
class Turn:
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
    for turn in turns_of(game, engine, sides):
        side = turn.board.turn
        last = current.pop(side, None)
        if last and _is_under_way(last, turn):
            current[side] = last
        elif _is_candidate(turn) and (solution := _solution(turn, engine)):
            puzzle = Puzzle(turn.before, solution.puzzle.moves, setup_move=turn.last_move)
            puzzle = ended_on(solution.point, puzzle)
            played = turn.played.move if turn.played else None
            current[side] = Tactic(puzzle, turn.board.ply(), played, solution.point, solution.warnings)
            if not (last and not last.found and last.puzzle.moves[::2] == puzzle.moves[::2]):
                yield current[side]


def _is_under_way(tactic: Tactic, turn: Turn) -> bool:
    """Whether the solver, who had this tactic, is still carrying it out."""
    if tactic.point == "mate" and mate_in(turn.earlier):
        return True
    if not tactic.found or turn.board.ply() >= tactic.ply + len(tactic.puzzle.moves):
        return False
    if tactic.point == "save":
        return turn.score < WINNING
    return turn.board.ply() == tactic.ply + 2 or turn.earlier >= WINNING


def _is_candidate(turn: Turn) -> bool:
    """Whether the last move may have given the side to move a puzzle, by the scores alone."""
    if turn.score >= _HOPELESS and winning_chance(turn.score) - winning_chance(turn.earlier) >= _SWING:
        return True
    if mate := mate_in(turn.score):  # but not each step of mopping up
        return not is_ahead(turn.board) or (mate <= PROVABLE and not mate_in(turn.earlier))
    return centipawns(turn.score) - centipawns(turn.earlier) >= _PIECE_SWING and any(
        takes_free_piece(turn.board, move) and _gains(turn, [move])
        for move in turn.board.generate_legal_captures()
    )


def _solution(turn: Turn, engine: Stockfish) -> Solution | None:
    """The position's puzzle, if it has one with a single key."""
    board = turn.board
    if mating := mate_in_one(board):
        return Solution(Puzzle(board, [mating]), "mate")
    ranking, looked_long = key_ranking(turn, engine)
    if ranking is None or "several_mates" in ranking.warnings:
        return None
    needs_more = _merely_takes_back(turn, ranking.best.move)
    try:
        solution = solution_from(board, ranking, engine, hasty=not needs_more)
    except NoPuzzleError:
        return None
    if len(solution.puzzle.moves) > 1:
        return solution
    if needs_more:
        return None
    # No later move bears a lone move out, so it must stand out more, and to a long look.
    if not (looked_long or (solution.point == "free_piece" and is_clear(board, ranking, GAP + 2 * DOUBT))):
        ranking = long_look(turn, engine)
    holds = ranking.best.move == solution.puzzle.moves[0] and is_clear(board, ranking, _GAP_OF_LONE_MOVE)
    return solution if holds else None


def _merely_takes_back(turn: Turn, move: chess.Move) -> bool:
    """Taking back what was just taken is no tactic, unless more follows."""
    takes_back = turn.before.is_capture(turn.last_move) and move.to_square == turn.last_move.to_square
    return takes_back and not _gains(turn, [move])


def _gains(turn: Turn, line: list[chess.Move]) -> bool:
    """Whether the line leaves the solver with more material than before the opponent's last move."""
    return balances(turn.board, line)[-1] - balance(turn.before, turn.board.turn) >= WORTH_WINNING


def turns_of(game: chess.pgn.Game, engine: Stockfish, sides: Collection[chess.Color]) -> Iterator[Turn]:
    """Yield the turns of `sides` that follow a move, while the game is not over. Raises `EngineError`."""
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
            yield Turn(boards[ply - 1], moves[ply - 1], board, -score(ply - 1), best, played)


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
