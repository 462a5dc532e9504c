"""Find the tactics in one game: score every position roughly, then search those after a mistake."""

import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import partial

import chess
import chess.pgn
from chess.engine import Cp, Mate, Score

from chessdiff.compose.solving.mates import PROVABLE, gives_mate, mate_in_one
from chessdiff.compose.solving.ranking import (
    GAP,
    GLANCE,
    HOLDING,
    SECOND_LOOK,
    WINNING,
    Ranking,
    is_clear,
    mate_in,
    promoted,
    rank_ideas,
    rival_warnings,
    with_shortest_mate,
)
from chessdiff.compose.solving.solver import NoPuzzleError, Point, solution_from
from chessdiff.encoding.material import WORTH_WINNING, balance, balances, is_ahead, settle, takes_free_piece
from chessdiff.engines.stockfish import (
    CURRENT_SCALE,
    DEFAULT_NODES,
    Choice,
    Stockfish,
    classic,
    winning_chance,
)
from chessdiff.notation import board_after
from chessdiff.puzzle import Puzzle

_START = chess.Board()

# Which positions are searched. An effort is a multiple of the engine's nodes.
_REVIEW_EFFORT = 1 / 16  # for the rough score of a position without an [%eval]
_SWING = 0.45  # how much winning chance the opponent's move must have given away,
_ROUGH_SWING = 0.35  # or this much by rough scores,
_PIECE_SWING = 150  # or how many centipawns, if it left a piece to be taken
_HOPELESS = Cp(-150)

# When a search ends. A narrow lead often melts away, so it must clear `GAP` by a margin that shrinks with the
# square root of the effort.
_LEAST_EFFORT, _MOST_EFFORT = 0.2, 6
_MARGIN = 0.25
_MATERIAL_MARGIN = 0.35  # in a decided game, where a gain of material is judged in centipawns
_LEAST_LEADS = ((2, GAP), (0.6, 0.4), (0, 0.25))  # from each effort on, what keeps a search going
_UNDERRATED = 150  # if a search falls this many centipawns short of the game's own score,
_BENEFIT_OF_DOUBT = 0.06  # its best move need lead by this much less
_PATIENCE = 1  # the effort spent on a search that is far from the game's own score
_MATE_EFFORT = 0.5  # enough to see a second mate as short as the first
_SAVE_EFFORT = 1  # enough to see a second way to hold

_GAP_OF_SAVE = 0.65  # below this, a longer search often finds a second way to hold
_GAP_OF_GAIN = 0.4  # below this only centipawns make a move clear, and those of a decided game are unsteady

# No later move bears a lone move out, so it must stand out more; and for longer, if it takes no free piece.
_GAP_OF_FREE_PIECE, _GAP_OF_LONE_MOVE, _GAP_ON_A_SECOND_LOOK = 0.65, 0.7, 0.6
_LEAST_LONE_WIN = Cp(250)
_FOLLOW_UP, _LONGEST_FOLLOW_UP = 4, 8  # plies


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
    follow_up: tuple[chess.Move, ...] = ()
    """The play that shows the point of a lone move which neither mates nor takes a free piece."""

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
    is_rough: bool
    """Whether the score is a short search's, and not the game's own."""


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
        elif _is_candidate(position) and (tactic := _tactic_in(position, engine)):
            current[side] = tactic
            if not (last and not last.found and last.puzzle.moves[::2] == tactic.puzzle.moves[::2]):
                yield tactic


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
    if position.score >= _HOPELESS and winning_chance(position.score) - winning_chance(position.earlier) >= (
        _ROUGH_SWING if position.is_rough else _SWING
    ):
        return True
    if mate := mate_in(position.score):  # but not each step of mopping up
        return not is_ahead(position.board) or (mate <= PROVABLE and not mate_in(position.earlier))
    return _centipawns(position.score) - _centipawns(position.earlier) >= _PIECE_SWING and any(
        takes_free_piece(position.board, move) and _gains(position, [move])
        for move in position.board.generate_legal_captures()
    )


def _tactic_in(position: Position, engine: Stockfish) -> Tactic | None:
    """The position's puzzle, if it has one with a single first move that is worth setting."""
    board = position.board
    if not (_has_choice(board) and (ranking := _clear_ranking(position, engine))):
        return None
    if "several_mates" in rival_warnings(board, ranking):
        return None
    if ranking.is_save and not is_clear(board, ranking, _GAP_OF_SAVE):
        return None
    only_gains = not ranking.mate and ranking.lead < _GAP_OF_GAIN
    if only_gains and not _bears_a_second_look(board, ranking, engine):
        return None
    takes_back = _merely_takes_back(position, ranking.best.move)
    try:
        solution = solution_from(board, ranking, engine, hasty=not takes_back)
    except NoPuzzleError:
        return None
    is_lone = len(solution.puzzle.moves) == 1 and solution.point != "mate"
    if is_lone and (takes_back or not _stands_alone(board, ranking, solution.point)):
        return None
    hides_its_point = is_lone and solution.point != "free_piece"
    if hides_its_point and not only_gains and not _bears_a_second_look(board, ranking, engine):
        return None
    puzzle = Puzzle(position.before, solution.puzzle.moves, setup_move=position.last_move)
    return Tactic(
        puzzle,
        board.ply(),
        position.played.move if position.played else None,
        solution.point,
        solution.warnings,
        _follow_up(board, ranking.best, engine) if hides_its_point else (),
    )


def _has_choice(board: chess.Board) -> bool:
    """Whether a solver can go wrong: not if there is one move, or all moves take one piece or mate."""
    moves = list(board.legal_moves)
    takes_one_piece = len({move.to_square for move in moves}) == 1 and board.is_capture(moves[0])
    return len(moves) > 1 and not takes_one_piece and not all(gives_mate(board, move) for move in moves)


def _stands_alone(board: chess.Board, ranking: Ranking, point: Point) -> bool:
    """Whether the best move is a puzzle with nothing to follow. One of two legal moves is a coin's toss."""
    if board.legal_moves.count() <= 2 or not is_clear(board, ranking, _GAP_OF_FREE_PIECE):
        return False
    if point == "free_piece":
        return True
    wins_little = point == "win" and ranking.best.score < _LEAST_LONE_WIN
    return not wins_little and is_clear(board, ranking, _GAP_OF_LONE_MOVE)


def _bears_a_second_look(board: chess.Board, ranking: Ranking, engine: Stockfish) -> bool:
    again = rank_ideas(board, engine, SECOND_LOOK)
    is_twin = again.has_twin and again.best.move.to_square == ranking.best.move.to_square
    return (is_twin or again.best.move == ranking.best.move) and is_clear(board, again, _GAP_ON_A_SECOND_LOOK)


def _follow_up(board: chess.Board, choice: Choice, engine: Stockfish) -> tuple[chess.Move, ...]:
    """The engine's line after a move, to the solver's move that wins the material, or else for two moves."""
    line = choice.line[1:]
    if len(line) < _FOLLOW_UP:
        replies = engine.search(board_after(board, choice.move), effort=GLANCE)
        line = max(line, replies[0].line if replies else (), key=len)
    trade = settle(board, (choice.move, *line))
    shown = (
        trade.plies if trade and trade.balance > 0 and 2 < trade.plies <= _LONGEST_FOLLOW_UP else _FOLLOW_UP
    )
    return line[: shown - shown % 2]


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

    scores = {
        ply: score for ply, node in enumerate(nodes) if (score := _known_score(node, boards[ply])) is not None
    }
    rough = [ply for ply in range(len(boards)) if ply not in scores]
    reviewed = engine.review([boards[ply] for ply in rough], effort=_floored(_REVIEW_EFFORT, engine, GLANCE))
    scores |= {ply: choice.score for ply, choice in zip(rough, reviewed, strict=True)}

    for ply, board in enumerate(boards):
        if ply and board.turn in sides and not board.is_game_over():
            played = Choice(moves[ply], one_move_earlier(scores[ply + 1])) if ply < len(moves) else None
            # The player may have seen more than a quick search does, which shows one move later.
            best = max(scores[ply], played.score) if played else scores[ply]
            yield Position(
                boards[ply - 1], moves[ply - 1], board, -scores[ply - 1], best, played, ply in rough
            )


def one_move_earlier(score: Score) -> Score:
    """A position's score for the side to move, as the score of the other side's move that led to it."""
    moves = score.mate()
    return Mate(1 - moves) if moves is not None and moves <= 0 else -score


def _known_score(node: chess.pgn.GameNode, board: chess.Board) -> Score | None:
    """The score for the side to move, if the rules or the node's `[%eval]` give it."""
    if board.is_game_over():
        return Mate(0) if board.is_checkmate() else Cp(0)
    if board == _START:
        return Cp(0)
    given = node.eval()
    return None if given is None else classic(given.pov(board.turn), CURRENT_SCALE)


def _clear_ranking(position: Position, engine: Stockfish) -> Ranking | None:
    """Search a position for a clearly best move or a short mate: once, and only until the answer is plain."""
    board, played = position.board, position.played
    if mating := mate_in_one(board):
        return Ranking(Choice(mating, Mate(1)), None)
    ranking = rank_ideas(
        board, engine, _MOST_EFFORT, partial(_is_decided, position, _floored(_LEAST_EFFORT, engine, 1))
    )
    # The player may have seen more than the engine does, which shows in the position after their move.
    if played and winning_chance(played.score) - winning_chance(ranking.best.score) >= GAP:
        for reply in engine.search(board_after(board, played.move), effort=_PATIENCE):
            ranking = promoted(ranking, Choice(played.move, one_move_earlier(reply.score)))
    if _soon_mates(ranking):
        return with_shortest_mate(board, ranking)
    return ranking if is_clear(board, ranking) else None


def _floored(effort: float, engine: Stockfish, most: float) -> float:
    """A small effort, raised up to `most` for an engine of few nodes, which would overlook a mate in two."""
    return min(effort * max(DEFAULT_NODES / engine.nodes, 1), most)


def _centipawns(score: Score) -> int:
    return score.score(mate_score=10_000)


def _is_decided(position: Position, least: float, ranking: Ranking, effort: float) -> bool:
    """Whether a search has seen enough: a short mate, a lead that is safe, or no hope of one."""
    if effort < least:
        return False
    if _soon_mates(ranking):
        return effort >= _MATE_EFFORT
    doubt = 1 / math.sqrt(effort)
    if ranking.lead >= GAP + _MARGIN * doubt or is_clear(
        position.board, ranking, GAP + _MATERIAL_MARGIN * doubt
    ):
        is_overrated = winning_chance(ranking.best.score) - winning_chance(position.score) >= GAP
        return effort >= (_SAVE_EFFORT if ranking.is_save else _PATIENCE if is_overrated else 0)
    return not _has_hope(position, ranking, effort)


def _has_hope(position: Position, ranking: Ranking, effort: float) -> bool:
    """Whether the lead may yet prove enough. The game's own score may know more than the search does."""
    best, promised = ranking.best.score, position.score
    misses_a_save = best < HOLDING <= promised
    if effort < _PATIENCE and (misses_a_save or winning_chance(promised) - winning_chance(best) >= GAP):
        return True
    gap = next(lead for start, lead in _LEAST_LEADS if effort >= start)
    if _centipawns(promised) - _centipawns(best) >= _UNDERRATED:
        gap -= _BENEFIT_OF_DOUBT
    return is_clear(position.board, ranking, gap)


def _soon_mates(ranking: Ranking) -> bool:
    return 0 < (ranking.mate or 0) <= PROVABLE
