"""One reusable Stockfish process, whose searches repeat exactly and survive its crashes."""

import math
import os
import re
import shutil
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Self

import chess
from chess.engine import Cp, Mate, Score

from chessdiff.engines.stockfish.uci import IsEnough, Report, UciProcess, finished_ranking, last_ranking
from chessdiff.errors import EngineError, SettingError

DEFAULT_NODES = 40_000
USUAL_FOLDERS = ("/usr/games", "/usr/local/bin", "/opt/homebrew/bin", "/snap/bin", "~/.local/bin")
HOW_TO_INSTALL = (
    "Install it with `sudo apt install stockfish` or `brew install stockfish`, or from "
    "https://stockfishchess.org/download. If it is not on PATH, set CHESSDIFF_STOCKFISH to the program."
)

_MAX_DEPTH = 30  # a forced mate costs few nodes a ply, and would otherwise be searched to depth 245
_LONG_SEARCH = 16  # times the ordinary one: this goes deeper, where a faster mate may yet be found
_SLOWEST_NODES_PER_SECOND = 10_000
_NODES_PER_MEGABYTE = 10_000  # the hash is cleared for every search, so it is no larger than it need be

CURRENT_SCALE = 361 / 208
"""Up to version 15, +1.00 was 208 internal units. 15.1 made it the lead that wins half the games: 361."""

REFERENCE_NODES = 4_000

# Positions from three classic games, each with a pawn or a piece taken off, and their classic centipawns by
# Stockfish 15.1 at that many nodes. They span the scores on which a puzzle is accepted or turned down.
_REFERENCE = {
    "rn1qkbnr/ppp2ppp/8/4p3/2B1P3/5Q2/PPP2PPP/R1B1K2R b KQkq -": 616,
    "r3kb1r/p2nqppp/5n2/1B2p1B1/4P3/1Q6/P1P2PPP/2KR3R b kq -": 463,
    "4kb1r/p2B1ppp/4qn2/4p3/4P3/1Q6/PPP2PPP/2KR4 b k -": 592,
    "rnbqkb1r/pp2pppp/2p2n2/8/3PN3/3Q4/P1P2PPP/R1B1KBNR b KQkq -": 243,
    "rnb1kb1r/pp3ppp/2p2n2/q3P3/4N3/3Q4/PPPB1PPP/R3KB1R b KQkq -": 443,
    "rnb1kb1r/pp3ppp/2p2n2/4q3/8/3Q4/PPPB1PPP/2KR1BNR b kq -": 633,
    "rnbqkb1r/pppp1p1p/6p1/4P2n/5p2/5N2/PPP1B1PP/RNBQK2R b KQkq -": 392,
    "rnbq1rk1/ppp2pbp/3p2p1/7n/3P1p2/2N5/PPP1B1PP/R1BQNRK1 b - -": 227,
    "rnbq1rk1/ppp2pbp/6p1/4p3/3P1p2/2N5/PPP3PP/R1BQNRK1 b - -": 656,
    "r1b2rk1/ppp2pbp/2n5/4P2p/5B2/8/1PP3PP/R2NNRK1 b - -": 413,
    "r4rk1/ppp2pbp/2n5/4Pb1p/5B2/4N3/PPP3P1/R3NRK1 b - -": 288,
    "r3r1k1/ppN2p1p/2n3b1/4b1Np/5B2/8/PPP3P1/R4RK1 b - -": 311,
    "2r1r1k1/pp3p1p/6b1/6Np/3n4/2P3B1/PP4P1/R4RK1 b - -": 604,
    "4r1k1/pp3p1p/3B2b1/8/3P3p/8/PPr3PP/R4RK1 b - -": 359,
    "6k1/pp3p1p/3B2b1/8/3P3p/8/PPr3rP/4RR1K b - -": 333,
    "8/pp2R2p/3B1kb1/5p2/3P3p/8/PPr3rP/5R1K b - -": 472,
}


@dataclass(frozen=True)
class Choice:
    """A move and its score for the side that plays it, in the classic centipawns of Stockfish 15."""

    move: chess.Move
    score: Score
    line: tuple[chess.Move, ...] = field(default=(), compare=False)
    """The play that the engine expects, starting with `move`. Its later moves are less sure."""


Until = Callable[[list[Choice], float], bool]
"""Given the best moves so far and the effort spent, whether a search has seen enough."""


def winning_chance(score: Score) -> float:
    """Lichess's measure of a score: −1 is lost, 0 level and 1 won."""
    centipawns = score.score()
    if centipawns is None:
        return 1.0 if score > Cp(0) else -1.0
    return math.tanh(0.00368208 * centipawns / 2)


def classic(score: Score, scale: float) -> Score:
    """A score in classic centipawns. A mate stays as it is."""
    centipawns = score.score()
    return score if centipawns is None else Cp(round(centipawns * scale))


def find_stockfish(path: str | Path | None = None) -> Path:
    """The program named by `path` or `CHESSDIFF_STOCKFISH`, or else the one on PATH or in a usual folder.

    Raises `EngineError`, which says how to install it. A named program is never replaced by another.
    """
    if named := path or os.environ.get("CHESSDIFF_STOCKFISH"):
        found = shutil.which(Path(named).expanduser().absolute()) or shutil.which(named)
        problem = f"{str(named)!r} is not a program that can be run"
    else:
        usual = os.pathsep.join(map(os.path.expanduser, USUAL_FOLDERS))
        found = shutil.which("stockfish") or shutil.which("stockfish", path=usual)
        problem = "none was found"
    if found is None:
        raise EngineError(f"this needs Stockfish, and {problem}. {HOW_TO_INSTALL}")
    return Path(found).absolute()


class Stockfish:
    """A running engine, which threads may share. Use it in a `with` block, or call `close`.

    A search is a function of its arguments and the engine's version alone: it runs on one thread, from
    an empty hash, to a node limit. A pickled copy starts a process of its own.
    """

    def __init__(
        self, path: str | Path | None = None, nodes: int = DEFAULT_NODES, timeout: float = 20.0
    ) -> None:
        """Start the engine that `find_stockfish` finds. Raises `EngineError` or `SettingError`.

        `nodes` is the size of an ordinary search. One that is `timeout` seconds late has hung.
        """
        if nodes < 1:
            raise SettingError(f"nodes must be at least 1, not {nodes}")
        self.path = find_stockfish(path)
        self.nodes = nodes
        self.timeout = timeout
        self._process = UciProcess(self.path, hash_megabytes=min(max(nodes // _NODES_PER_MEGABYTE, 1), 256))
        self.name = self._process.start(timeout)

    @cached_property
    def scale(self) -> float:
        """What turns this engine's centipawns into classic ones. Raises `EngineError`."""

        def centipawns(fen: str) -> int | None:
            report = self._reports(chess.Board(fen), 1, REFERENCE_NODES, ())[0]
            return int(report["score"]) if report["unit"] == "cp" else None

        return measured_scale(self.name, centipawns)

    def search(
        self,
        board: chess.Board,
        *,
        count: int = 1,
        effort: float = 1,
        among: Sequence[chess.Move] = (),
        until: Until | None = None,
    ) -> list[Choice]:
        """The best `count` moves, best first, after `effort` ordinary searches' worth of nodes.

        `among` limits the moves tried. `until` is asked after each depth, and must not use the engine. If the
        engine crashes or hangs it is restarted and asked once more; a second failure raises `EngineError`,
        and the next search starts afresh.
        """
        count = min(count, len(among) or board.legal_moves.count())
        if count == 0:
            return []
        scale = self.scale  # measuring it takes searches, which cannot start within this one

        def is_enough(lines: Sequence[str]) -> bool:
            ranking = finished_ranking("".join(lines[-count:]), count) if until else []
            return bool(
                until and ranking and until(_choices(ranking, scale), int(ranking[-1]["nodes"]) / self.nodes)
            )

        nodes = max(1, round(self.nodes * effort))
        return _choices(self._reports(board, count, nodes, among, is_enough), scale)

    def score_move(self, board: chess.Board, move: chess.Move, *, effort: float = 1) -> Choice:
        """One legal move's score for the side that plays it, and its line. Raises `EngineError`."""
        return self.search(board, effort=effort, among=[move])[0]

    def describe(self, score: Score) -> str:
        """A score in words or pawns, as this engine shows it: ``mate in 2``, ``mated in 3`` or ``+1.4``."""
        if (moves := score.mate()) is not None:
            return f"mate in {moves}" if score > Cp(0) else f"mated in {-moves}"
        return f"{score.score(mate_score=0) / self.scale / 100:+.1f}"

    def close(self) -> None:
        """End the process and wait for it. A later search starts another."""
        self._process.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _reports(
        self,
        board: chess.Board,
        count: int,
        nodes: int,
        among: Sequence[chess.Move],
        is_enough: IsEnough | None = None,
    ) -> list[Report]:
        depth = f" depth {_MAX_DEPTH}" if nodes < _LONG_SEARCH * self.nodes else ""
        commands = (
            f"position fen {board.root().fen()}{_listed('moves', board.move_stack)}\n"
            f"go nodes {nodes}{depth}{_listed('searchmoves', among)}"
        )
        with suppress(OSError):
            return self._search(commands, count, nodes, is_enough)
        try:
            return self._search(commands, count, nodes, is_enough)
        except OSError as error:
            raise EngineError(f"Stockfish crashed or hung twice in {board.fen()}") from error

    def _search(self, commands: str, count: int, nodes: int, is_enough: IsEnough | None) -> list[Report]:
        with self._process.running(self.timeout + nodes / _SLOWEST_NODES_PER_SECOND):
            self._process.ask(f"setoption name MultiPV value {count}\nucinewgame\nisready", b"readyok")
            return last_ranking(self._process.ask(commands, b"bestmove", is_enough), count)


def _choices(ranking: list[Report], scale: float) -> list[Choice]:
    choices = []
    for report in ranking:
        score = (Mate if report["unit"] == "mate" else Cp)(int(report["score"]))
        line = tuple(map(chess.Move.from_uci, report["line"].split()))
        choices.append(Choice(line[0], classic(score, scale), line))
    return sorted(choices, key=lambda choice: choice.score, reverse=True)


def _listed(keyword: str, moves: Sequence[chess.Move]) -> str:
    return f" {keyword} {' '.join(move.uci() for move in moves)}" if moves else ""


def centipawn_scale(name: str) -> float:
    """What turns the centipawns of the engine with this UCI name into classic ones, by its version alone."""
    version = _version(name)
    return 1.0 if version and version < (15, 1) else CURRENT_SCALE


def measured_scale(name: str, centipawns: Callable[[str], int | None]) -> float:
    """The same, but measured for any version after 15.1, as each of those has a pawn of its own.

    `centipawns` is the engine's own score of a FEN after `REFERENCE_NODES`, or `None` for a mate.
    """
    version = _version(name)
    if version and version <= (15, 1):
        return centipawn_scale(name)
    pairs = [(known, own) for fen, known in _REFERENCE.items() if (own := centipawns(fen)) and own > 0]
    return sum(known for known, _ in pairs) / sum(own for _, own in pairs) if pairs else CURRENT_SCALE


def _version(name: str) -> tuple[int, int] | None:
    match = re.match(r"Stockfish (\d\d?)(?:\.(\d+))?\b", name)
    return (int(match[1]), int(match[2] or 0)) if match else None
