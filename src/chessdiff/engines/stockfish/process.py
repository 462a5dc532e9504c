"""One reusable Stockfish process, whose searches repeat exactly and survive its crashes."""

from __future__ import annotations

import math
import os
import re
import shutil
import threading
import weakref
from collections.abc import Sequence
from concurrent.futures import CancelledError, Future
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import chess
import chess.engine
from chess.engine import Cp, Score, SimpleEngine

from chessdiff.errors import EngineError, SettingError

CURRENT_SCALE = 361 / 208
"""Up to version 15, +1.00 was 208 internal units. 15.1 made it the lead that wins half the games: 361."""

DEFAULT_NODES = 40_000
USUAL_FOLDERS = ("/usr/games", "/usr/local/bin", "/opt/homebrew/bin", "/snap/bin", "~/.local/bin")
HOW_TO_INSTALL = (
    "Install it with `sudo apt install stockfish` or `brew install stockfish`, or from "
    "https://stockfishchess.org/download. If it is not on PATH, set CHESSDIFF_STOCKFISH to the program."
)

_MAX_DEPTH = 30  # a forced mate costs few nodes a ply, and would otherwise be searched to depth 245
_SLOWEST_NODES_PER_SECOND = 10_000
_FAILURES = (chess.engine.EngineError, OSError, CancelledError)  # a TimeoutError is an OSError


@dataclass(frozen=True)
class Choice:
    """A move and its score for the side that plays it, in the classic centipawns of Stockfish 15."""

    move: chess.Move
    score: Score


def winning_chance(score: Score) -> float:
    """Lichess's measure of a score: −1 is lost, 0 level and 1 won."""
    centipawns = score.score()
    if centipawns is None:
        return 1.0 if score > Cp(0) else -1.0
    return math.tanh(0.00368208 * centipawns / 2)


def centipawn_scale(name: str) -> float:
    """What turns the centipawns of the engine with this UCI name into classic ones."""
    version = re.match(r"Stockfish (\d\d?)(?:\.(\d+))?\b", name)
    return 1.0 if version and (int(version[1]), int(version[2] or 0)) < (15, 1) else CURRENT_SCALE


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
    """A running engine, for one thread at a time. Use it in a `with` block, or call `close`.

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
        self._process: SimpleEngine | None = None
        self.name = self._running().id.get("name", self.path.name)
        self.scale = centipawn_scale(self.name)

    def search(
        self, board: chess.Board, *, count: int = 1, effort: float = 1, among: Sequence[chess.Move] = ()
    ) -> list[Choice]:
        """The best `count` moves, best first, after `effort` ordinary searches' worth of nodes.

        `among` limits the moves tried. If the engine crashes or hangs it is restarted and asked once
        more; a second failure raises `EngineError`, and the next search starts afresh.
        """
        count = min(count, len(among) or board.legal_moves.count())
        if count == 0:
            return []
        nodes = max(1, round(self.nodes * effort))
        with suppress(*_FAILURES):
            return self._search(board, count, nodes, among)
        try:
            return self._search(board, count, nodes, among)
        except _FAILURES as error:
            raise EngineError(f"Stockfish crashed or hung twice in {board.fen()}") from error

    def close(self) -> None:
        """End the process and wait for it. A later search starts another."""
        if self._process is not None:
            self._process = None
            self._stop()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_process": None, "_stop": None}

    def _running(self) -> SimpleEngine:
        if self._process is None:
            try:
                self._process = _start(self.path, self.timeout)
            except _FAILURES as error:
                cause = str(error) or "it gave no answer"
                raise EngineError(f"{self.path} did not start as a chess engine: {cause}") from error
            self._stop = weakref.finalize(self, _stop, self._process)
        return self._process

    def _search(
        self, board: chess.Board, count: int, nodes: int, among: Sequence[chess.Move]
    ) -> list[Choice]:
        process = self._running()
        watchdog = threading.Timer(self.timeout + nodes / _SLOWEST_NODES_PER_SECOND, process.close)
        watchdog.daemon = True
        watchdog.start()
        try:
            reports = process.analysis(
                board,
                chess.engine.Limit(nodes=nodes, depth=_MAX_DEPTH),
                multipv=count,
                game=object(),  # a new game clears the hash
                info=chess.engine.INFO_SCORE | chess.engine.INFO_PV,
                root_moves=among or None,
            )
            return self._last_ranking(list(reports), count)
        except BaseException:
            self.close()
            raise
        finally:
            watchdog.cancel()

    def _last_ranking(self, reports: list[chess.engine.InfoDict], count: int) -> list[Choice]:
        """The last ranking of `count` moves, passing over the mere bounds that a cut-off search leaves."""
        rankings: list[list[chess.engine.InfoDict]] = []
        for report in reports:
            if "score" in report and report.get("pv"):
                if report.get("multipv", 1) == 1 or not rankings:
                    rankings.append([])
                rankings[-1].append(report)
        if not rankings:
            raise chess.engine.EngineError("no score")
        exact = [
            ranking
            for ranking in rankings
            if len(ranking) == count and not any("lowerbound" in r or "upperbound" in r for r in ranking)
        ]
        last = (exact or rankings)[-1]
        choices = [Choice(report["pv"][0], classic(report["score"].relative, self.scale)) for report in last]
        return sorted(choices, key=lambda choice: choice.score, reverse=True)


def _start(path: Path, timeout: float) -> SimpleEngine:
    """Start the process from a daemon thread, so that python-chess's own thread is a daemon too.

    Otherwise an engine that nobody closed, as in a pool's worker, would keep Python from exiting.
    It has its own process group, so that Ctrl-C reaches only its owner, and does not look like a crash.
    """
    started: Future[SimpleEngine] = Future()

    def start() -> None:
        try:
            started.set_result(SimpleEngine.popen_uci(str(path), timeout=timeout, setpgrp=True))
        except Exception as error:
            started.set_exception(error)

    threading.Thread(target=start, daemon=True).start()
    return started.result()


def _stop(process: SimpleEngine) -> None:
    process.close()
    with suppress(TimeoutError):
        process.returncode.result(timeout=5)
