"""Solve a record without moves, and check, cut or extend a given line: `chessdiff rate --solve`."""

from dataclasses import dataclass, replace
from typing import Literal

import chess
from chess.engine import Mate

from chessdiff.cautions import cautions_for
from chessdiff.compose.solving.lines import Continuation, has_won_material, play_on
from chessdiff.compose.solving.mates import PROVABLE, forced_mate_length
from chessdiff.compose.solving.ranking import (
    DOUBT,
    GAP,
    SECOND_LOOK,
    WINNING,
    Ranking,
    is_unique,
    rank,
    rival_warnings,
)
from chessdiff.compose.solving.solver import mate_to_play, moves_asked, point_of, reaches, solve_fully
from chessdiff.encoding.material import WORTH_WINNING, balance, balances
from chessdiff.engines.stockfish import Choice, Stockfish, winning_chance
from chessdiff.errors import PuzzleError, SearchError
from chessdiff.formats.goals import Goal, goal_of
from chessdiff.formats.records import Record
from chessdiff.puzzle import Puzzle

_FLAGS = {"wrong": "solution_wrong", "not_unique": "solution_not_unique", "unclear": "unverified"}
_DISPROVED_BY_A_SOUND_LINE = {
    "single_move",
    "long_line",
    "drawing_goal",
    "several_best_moves",
    "solver_mated",
}
_ABOUT_THE_OLD_ENDING = {"reply_dropped", "pv_cut"}

Verdict = Literal["sound", "wrong", "not_unique", "unclear"]


def complete(record: Record, engine: Stockfish) -> Record:
    """Solve a record that has no moves; check any other's line, and cut or extend it. Both follow its goal.

    A line that is wrong, or not the only one, is flagged and kept as given, except that a lone winning move
    is still extended. Where there is no puzzle, or the engine fails on it, the record has that error. Any
    other bad record is returned as it is. Raises `EngineError` if the engine has stopped working.
    """
    try:
        if record.puzzle is not None:
            return _review(record, record.puzzle, engine)
        if record.position is not None:
            solution = solve_fully(record.position, engine, goal=goal_of(record))
            solved = replace(record, error=None, position=None)
            puzzle = Puzzle(solution.puzzle.board(), solution.puzzle.moves, columns=record.columns)
            return _with_line(solved, puzzle, ["solved", *solution.warnings])
    except (PuzzleError, SearchError) as error:
        return record.failed(error)
    return record


def _review(record: Record, puzzle: Puzzle, engine: Stockfish) -> Record:
    start, goal = puzzle.board(), goal_of(record)
    key = weigh(start, puzzle.moves[0], engine, goal)
    check = _check(puzzle, key, goal, engine)
    is_lone_win = check.verdict == "not_unique" and len(puzzle.moves) == 1
    # Where the solver has a free choice the puzzle is over, unless it is a mate, which runs to the end.
    is_mate = key.mate and puzzle.ending == "mate"
    stands = check.verdict == "wrong" or (check.verdict != "sound" and (check.ply == 0 or is_mate))
    kept = puzzle.moves if is_lone_win else puzzle.moves[: check.ply - 1]
    flags = [_FLAGS[check.verdict]] if stands else []
    if stands and not is_lone_win:
        line = Continuation(puzzle.moves)
    else:
        mate = mate_to_play(key, goal) if len(kept) == 1 else check.last_kept.mate
        line = play_on(start, kept, engine, mate=mate, moves=moves_asked(goal))
    if not line.moves:
        return _flagged(record, ["unverified"])
    relined = puzzle if line.moves == puzzle.moves else _relined(puzzle, line.moves)
    falls_short = ["goal_not_met"] if goal and not reaches(relined, key.best, goal) else []
    point = point_of(start, key, relined, goal)
    if stands and relined is puzzle:
        return _flagged(replace(record, confirmed=check.verdict == "not_unique"), [*flags, *falls_short])
    applies = {
        "line_cut": line.moves[: len(puzzle.moves)] != puzzle.moves,
        "line_extended": relined is not puzzle and len(line.moves) > len(kept),
        "save": point == "save",
    }
    rivals = [] if stands else [*check.warnings, *line.warnings]
    codes = [*flags, *(code for code, holds in applies.items() if holds), *rivals, *falls_short]
    return _with_line(record, relined, codes)


@dataclass(frozen=True)
class _Check:
    """How far a given line holds."""

    ply: int
    """The first of the solver's plies that does not, or else the ply at which the solver would move next."""
    verdict: Verdict
    last_kept: Ranking
    warnings: tuple[str, ...]


def _check(puzzle: Puzzle, key: Ranking, goal: Goal | None, engine: Stockfish) -> _Check:
    """Check the solver's moves in turn. One of several wins passes while the material or goal needs it."""
    start, board, kept, warnings = puzzle.board(), puzzle.board(), key, list[str]()
    wins_material = balances(start, puzzle.moves)[-1] - balance(start, start.turn) >= WORTH_WINNING
    for ply, move in enumerate(puzzle.moves):
        if ply % 2 == 0:
            weighed = weigh(board, move, engine) if ply else key
            verdict = verdict_on(board, weighed)
            is_needed = wins_material and not (key.mate or has_won_material(start, board))
            if verdict == "not_unique" and ply and (is_needed or ply < 2 * moves_asked(goal)):
                warnings += rival_warnings(board, weighed)
            elif verdict != "sound":
                return _Check(ply, verdict, kept, tuple(warnings))
            kept = weighed
        board.push(move)
    return _Check(len(puzzle.moves) + 1, "sound", kept, tuple(warnings))


def _relined(puzzle: Puzzle, line: tuple[chess.Move, ...]) -> Puzzle:
    """The puzzle with another line, and without the success probabilities of the old one."""
    if puzzle.setup is None:
        return Puzzle(puzzle.board(), line, columns=puzzle.columns)
    return Puzzle(chess.Board(puzzle.setup.fen), line, setup_move=puzzle.setup.move, columns=puzzle.columns)


def _flagged(record: Record, codes: list[str]) -> Record:
    return replace(record, warnings=tuple(dict.fromkeys([*record.warnings, *codes])))


def _with_line(record: Record, puzzle: Puzzle, codes: list[str]) -> Record:
    stale = _DISPROVED_BY_A_SOUND_LINE - set(cautions_for(puzzle))
    if puzzle != record.puzzle:
        stale |= _ABOUT_THE_OLD_ENDING
    warnings = tuple(code for code in record.warnings if code not in stale)
    return _flagged(replace(record, puzzle=puzzle, warnings=warnings, confirmed=True), codes)


def weigh(board: chess.Board, move: chess.Move, engine: Stockfish, goal: Goal | None = None) -> Ranking:
    """Rank a legal move against the best of the others. It is `best` even if worse. Raises `EngineError`."""
    mate = forced_mate_length(board, move, PROVABLE)
    if mate == 1:
        return Ranking(Choice(move, Mate(1)), None)
    ranking = rank(board, engine)
    if ranking.best.move != move or (ranking.rival and ranking.lead < GAP + DOUBT):
        ranking = rank(board, engine, SECOND_LOOK)
    choices = [choice for choice in (ranking.best, ranking.rival) if choice]
    own = Choice(move, Mate(mate)) if mate else next((one for one in choices if one.move == move), None)
    own = own or engine.score_move(board, move, effort=SECOND_LOOK)
    if goal and goal.kind == "mate" and not own.score.is_mate():
        own = engine.score_move(board, move, effort=SECOND_LOOK**2)
    return Ranking(own, next((choice for choice in choices if choice.move != move), None))


def verdict_on(board: chess.Board, weighed: Ranking) -> Verdict:
    """Whether the move weighed is the one answer, is clearly worse than another, or is one of several wins.

    It is "unclear" if it is none of these, as in a level position.
    """
    if weighed.rival is None or is_unique(board, weighed):
        return "sound"
    if weighed.best.score >= WINNING:
        return "not_unique"
    behind = winning_chance(weighed.rival.score) - winning_chance(weighed.best.score)
    return "wrong" if behind >= GAP else "unclear"
