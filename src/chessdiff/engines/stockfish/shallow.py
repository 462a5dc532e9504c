"""Many tiny Stockfish searches, over bare pipes: python-chess's protocol would cost more than they do."""

import re
import subprocess
import threading
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from chessdiff.engines.stockfish.process import centipawn_scale, find_stockfish
from chessdiff.errors import EngineError

_NAME = re.compile(r"^id name (.*\S)", re.MULTILINE)
_REPORT = re.compile(
    r"^info depth (\d+) .*?score (cp|mate) (-?\d+) .*?nodes (\d+) .*? pv (\w+)", re.MULTILINE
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
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        try:
            with self._watched():
                named = _NAME.search(self._greeting)
        except OSError as error:
            raise EngineError(f"{self.path} did not start as a chess engine: {error}") from error
        self.name: str = named[1] if named else self.path.name
        self._scale = centipawn_scale(self.name)

    def search(self, games: Sequence[Sequence[tuple[str, int]]]) -> list[list[Report]]:
        """The reports for each FEN and depth, end to end. Each game's searches begin with an empty hash.

        Every position needs a legal move. After a crash or a hang the engine is restarted and asked once
        more; a second failure raises `EngineError`.
        """
        done: list[list[list[Report]]] = []
        failed_at = -1
        with self._lock:
            while len(done) < len(games):
                try:
                    with self._watched():
                        for game in games[len(done) : len(done) + 64]:
                            self._ask("ucinewgame\nisready", b"readyok")
                            done.append([self._search(fen, depth) for fen, depth in game])
                except OSError as error:
                    if failed_at == len(done):
                        fen = games[failed_at][0][0]
                        raise EngineError(f"Stockfish crashed or hung twice in {fen}") from error
                    failed_at = len(done)
        return [reports for game in done for reports in game]

    def close(self) -> None:
        """End the process and wait for it. A later search starts another."""
        if self._process is not None:
            self._process = None
            self._stop()

    @contextmanager
    def _watched(self) -> Iterator[None]:
        """Have the engine running, kill it if the block takes too long, and drop it if the block fails."""
        fresh = self._process is None
        if self._process is None:
            pipe = subprocess.PIPE
            self._process = subprocess.Popen([self.path], stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL)
            self._stop = weakref.finalize(self, _stop, self._process)
        watchdog = threading.Timer(self.timeout, self._process.kill)
        watchdog.start()
        try:
            if fresh:
                self._greeting = self._ask("uci", b"uciok")
                self._ask("setoption name Hash value 1\nisready", b"readyok")  # quick to clear
            yield
        except BaseException:
            self.close()
            raise
        finally:
            watchdog.cancel()

    def _search(self, fen: str, depth: int) -> list[Report]:
        found = _REPORT.findall(self._ask(f"position fen {fen}\ngo depth {depth}", b"bestmove"))
        if not found:
            raise OSError("it gave no score")
        return [
            Report(int(depth), 0, int(score), int(nodes), move)
            if unit == "mate"
            else Report(int(depth), round(int(score) * self._scale), 0, int(nodes), move)
            for depth, unit, score, nodes, move in found
        ]

    def _ask(self, commands: str, last: bytes) -> str:
        """The engine's answer, up to the line that begins with `last`."""
        assert self._process and self._process.stdin and self._process.stdout
        self._process.stdin.write(f"{commands}\n".encode())
        self._process.stdin.flush()
        lines: list[bytes] = []
        for line in self._process.stdout:
            if line.startswith(last):
                return b"".join(lines).decode(errors="replace")
            lines.append(line)
        raise OSError("it gave no answer")


def _stop(process: subprocess.Popen[bytes]) -> None:
    process.kill()
    with suppress(OSError):  # a command may be left in the broken pipe's buffer
        process.__exit__(None, None, None)
    process.wait()
