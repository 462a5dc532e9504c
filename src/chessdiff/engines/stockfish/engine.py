"""One reusable Stockfish process, whose searches repeat exactly and survive its crashes."""

import glob
import math
import os
import re
import shutil
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Self, TypeVar

import chess
from chess.engine import Cp, Mate, Score

from chessdiff.engines.stockfish.uci import IsEnough, Report, UciProcess, finished_ranking, last_ranking
from chessdiff.errors import EngineError, SearchError, SettingError

DEFAULT_NODES = 40_000
USUAL_FOLDERS = (
    "/usr/games",
    "/usr/local/bin",
    "/opt/homebrew/bin",
    "/snap/bin",
    "~/.local/bin",
    "~/AppData/Local/Microsoft/WinGet/Links",
    "C:/Program Files",
    "~",
    "~/Downloads",
    "~/Desktop",
)
HOW_TO_INSTALL = (
    "Install it with `winget install Stockfish.Stockfish`, or unpack the zip from "
    "https://stockfishchess.org/download in your Downloads folder."
    if sys.platform == "win32"
    else "Install it with `sudo apt install stockfish` or `brew install stockfish`, or from "
    "https://stockfishchess.org/download."
) + " If it is elsewhere, give its folder as --stockfish or CHESSDIFF_STOCKFISH."

# A download unpacks to stockfish/, within a folder named after the archive if Windows does the unpacking.
_PLACES = ("[sS]tockfish*", "[sS]tockfish/stockfish*", "stockfish-*/stockfish/stockfish*")
_PROGRAM = re.compile(r"stockfish(-(windows|macos|linux|ubuntu)[\w-]*)?(\.exe)?", re.IGNORECASE)

_MAX_DEPTH = 30  # a forced mate costs few nodes a ply, and would otherwise be searched to depth 245
_LONG_SEARCH = 16  # times the ordinary one: this goes deeper, where a faster mate may yet be found
_SLOWEST_NODES_PER_SECOND = 10_000
_EARLIEST_STOP = 0.1  # of an ordinary search: the depths before that cost more to read than to search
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


_Answer = TypeVar("_Answer")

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
    """The program or folder named by `path` or `CHESSDIFF_STOCKFISH`; or else on PATH or in a usual folder.

    It may have the name of an official download. Raises `EngineError`, which says how to install it. A named
    program is never replaced by another.
    """
    if named := path or os.environ.get("CHESSDIFF_STOCKFISH"):
        place = Path(named).expanduser().absolute()
        found = _program_in([place]) if place.is_dir() else shutil.which(place) or shutil.which(named)
        problem = (
            f"{str(named)!r} {'holds no Stockfish' if place.is_dir() else 'is not a program'} that can be run"
        )
    else:
        folders = [Path(os.path.expanduser(one)) for one in (*os.get_exec_path(), *USUAL_FOLDERS)]  # noqa: PTH111
        found = shutil.which("stockfish") or _program_in([one for one in folders if one.is_absolute()])
        problem = "none was found"
    if found is None:
        raise EngineError(f"this needs Stockfish, and {problem}. {HOW_TO_INSTALL}")
    return Path(found).absolute()


def _program_in(folders: Sequence[Path]) -> str | None:
    """The Stockfish in the first folder that has one. Of several, the build that runs on any processor."""
    for folder in folders:
        files = [folder / name for place in _PLACES for name in glob.glob(place, root_dir=folder)]  # noqa: PTH207
        for file in sorted(files, key=lambda file: ("universal" not in file.name, len(file.name), file)):
            if _PROGRAM.fullmatch(file.name) and shutil.which(file):
                return str(file)
    return None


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
        engine crashes or hangs it is restarted and asked once more. A second failure raises `SearchError` if
        it can still search other positions, and otherwise `EngineError`, as does an answer that is junk.
        """
        count = min(count, len(among) or board.legal_moves.count())
        if count == 0:
            return []
        scale = self.scale  # measuring it takes searches, which cannot start within this one

        def is_enough(lines: Sequence[str]) -> bool:
            ranking = finished_ranking("".join(lines[-count:]), count) if until else []
            spent = int(ranking[-1]["nodes"] or 0) / self.nodes if ranking else 0
            return bool(until and spent >= _EARLIEST_STOP and until(_choices(board, ranking, scale), spent))

        nodes = max(1, round(self.nodes * effort))
        return _choices(board, self._reports(board, count, nodes, among, is_enough), scale)

    def review(self, boards: Sequence[chess.Board], *, effort: float) -> list[Choice]:
        """The best move in each of a game's positions, which all have one. Raises as `search` does.

        They are searched from the last to the first with the hash kept, so that each search knows what came
        of its position. That is worth several times the nodes.
        """
        nodes = max(1, round(self.nodes * effort))

        def ask() -> list[list[Report]]:
            self._clear(1)
            answers = (self._process.ask(self._go(board, nodes), b"bestmove") for board in reversed(boards))
            return [last_ranking(answer, 1) for answer in answers][::-1]

        rankings = self._retried(ask, nodes * len(boards), "this game") if boards else []
        return [_choices(*pair, self.scale)[0] for pair in zip(boards, rankings, strict=True)]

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
        ask = partial(self._search, self._go(board, nodes, among), count, is_enough)
        return self._retried(ask, nodes, board.fen())

    def _go(self, board: chess.Board, nodes: int, among: Sequence[chess.Move] = ()) -> str:
        depth = f" depth {_MAX_DEPTH}" if nodes < _LONG_SEARCH * self.nodes else ""
        return (
            f"position fen {board.root().fen()}{_listed('moves', board.move_stack)}\n"
            f"go nodes {nodes}{depth}{_listed('searchmoves', among)}"
        )

    def _clear(self, count: int) -> None:
        self._process.ask(f"setoption name MultiPV value {count}\nucinewgame\nisready", b"readyok")

    def _search(self, commands: str, count: int, is_enough: IsEnough | None = None) -> list[Report]:
        self._clear(count)
        return last_ranking(self._process.ask(commands, b"bestmove", is_enough), count)

    def _retried(self, ask: Callable[[], _Answer], nodes: int, where: str) -> _Answer:
        """After two failures, a search of the starting position tells a bad position from a dead engine."""
        for _ in range(2):
            with suppress(OSError), self._process.running(self.timeout + nodes / _SLOWEST_NODES_PER_SECOND):
                return ask()
        try:
            with self._process.running(self.timeout):
                self._search(self._go(chess.Board(), 1), 1)
        except OSError as error:
            cause = error.strerror or error
            raise EngineError(f"{self.path} has stopped working, even after a restart: {cause}") from error
        raise SearchError(f"Stockfish crashed or hung twice in {where}")


def _choices(board: chess.Board, ranking: list[Report], scale: float) -> list[Choice]:
    choices = []
    for report in ranking:
        score = (Mate if report["unit"] == "mate" else Cp)(int(report["score"]))
        line = _legal_line(board, report["line"])
        choices.append(Choice(line[0], classic(score, scale), line))
    return sorted(choices, key=lambda choice: choice.score, reverse=True)


def _legal_line(board: chess.Board, text: str) -> tuple[chess.Move, ...]:
    played = board.copy(stack=False)
    with suppress(ValueError):
        if (line := tuple(map(played.push_uci, text.split()))) and all(line):  # a null move is false
            return line
    raise EngineError(
        f"the engine does not answer as Stockfish does: {text[:40]!r} is illegal in {board.fen()}"
    )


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
