"""Many tiny Stockfish searches, with what each depth thought."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from chessdiff.engines.stockfish.engine import centipawn_scale, find_stockfish
from chessdiff.engines.stockfish.uci import UciProcess
from chessdiff.errors import EngineError

_REPORT = re.compile(
    r"^info depth (\d+) .*?score (cp|mate) (-?\d{1,9}) .*?nodes (\d{1,18}) .*? pv ((?:[a-h][1-8]){2}[qrbn]?)",
    re.MULTILINE,
)


class Report(NamedTuple):
    """What a search thinks once it has finished one depth. The score is for the side to move."""

    depth: int
    centipawns: int
    """Classic ones, or 0 if there is a mate."""
    mate: int
    """In so many moves, negative if the mover is mated, or 0."""
    nodes: int
    move: str


class ShallowSearcher:
    """A running Stockfish, which threads may share. It ends when this object is dropped or closed."""

    def __init__(self, path: str | Path | None = None, timeout: float = 60.0) -> None:
        """Start the engine that `find_stockfish` finds. Raises `EngineError`."""
        self.path, self.timeout = find_stockfish(path), timeout
        self._process = UciProcess(self.path, hash_megabytes=1)  # quick to clear
        self.name = self._process.start(timeout)
        self._scale = centipawn_scale(self.name)

    def search(self, games: Sequence[Sequence[tuple[str, int]]]) -> list[list[Report]]:
        """The reports for each FEN and depth, end to end. Each game's searches begin with an empty hash.

        Every position needs a legal move. After a crash or a hang the engine is restarted and asked once
        more; a second failure raises `EngineError`.
        """
        done: list[list[list[Report]]] = []
        failed_at = -1
        while len(done) < len(games):
            try:
                with self._process.running(self.timeout):
                    for game in games[len(done) : len(done) + 64]:
                        self._process.ask("ucinewgame\nisready", b"readyok")
                        done.append([self._search(fen, depth) for fen, depth in game])
            except OSError as error:
                if failed_at == len(done):
                    fen = games[failed_at][0][0]
                    raise EngineError(f"Stockfish crashed or hung twice in {fen}") from error
                failed_at = len(done)
        return [reports for game in done for reports in game]

    def close(self) -> None:
        """End the process and wait for it. A later search starts another."""
        self._process.close()

    def _search(self, fen: str, depth: int) -> list[Report]:
        found = _REPORT.findall(self._process.ask(f"position fen {fen}\ngo depth {depth}", b"bestmove"))
        if not found:
            raise OSError("it gave no score")
        return [
            Report(int(depth), 0, int(score), int(nodes), move)
            if unit == "mate"
            else Report(int(depth), round(int(score) * self._scale), 0, int(nodes), move)
            for depth, unit, score, nodes, move in found
        ]
