"""An engine's process, spoken to over bare pipes, and the rankings of moves in what it prints.

Python-chess's protocol would cost more than a short search does, and its event loop is noisy on Ctrl-C.
"""

import re
import subprocess
import threading
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from chessdiff.errors import EngineError

_NAME = re.compile(r"^id name (.*\S)", re.MULTILINE)
_LONGEST_LINE = 8_192  # bytes; a line of Stockfish's holds at most 246 moves
_MOST_LINES = 20_000  # in one answer

IsEnough = Callable[[Sequence[str]], bool]
"""Given the lines that the engine has printed so far, whether to stop it."""

Report = dict[str, str]
"""One move's ``rank``, ``unit``, ``score``, ``bound`` and ``line``, with the ``depth`` and ``nodes``."""

_REPORT = re.compile(
    r"^info (?:depth (?P<depth>\d+) )?(?:.*?multipv (?P<rank>\d+) )?.*?"
    r"score (?P<unit>cp|mate) (?P<score>-?\d{1,9})\b(?P<bound> lowerbound| upperbound)?"
    r"(?:.*? nodes (?P<nodes>\d{1,18}))?.*? pv (?P<line>.*)",
    re.MULTILINE,
)


class UciProcess:
    """A program that is started when it is needed, and ends when this object is closed or dropped.

    Threads take turns at it. A pickled copy starts a process of its own.
    """

    def __init__(self, path: Path, hash_megabytes: int) -> None:
        self._path, self._hash_megabytes = path, hash_megabytes
        self._lock = threading.RLock()
        self._process: subprocess.Popen[bytes] | None = None
        self._greeting = ""

    def start(self, timeout: float) -> str:
        """Start the engine, and return its name. Raises `EngineError`."""
        try:
            with self.running(timeout):
                named = _NAME.search(self._greeting)
        except OSError as error:
            raise EngineError(f"{self._path} did not start as a chess engine: {error}") from error
        return named[1] if named else self._path.name

    @contextmanager
    def running(self, timeout: float) -> Iterator[None]:
        """Have the engine running for this thread alone. Raises `OSError` if it crashes.

        It is killed if the block takes `timeout` seconds, and dropped if the block fails.
        """
        with self._lock:
            is_new = self._process is None
            if self._process is None:
                self._process = _start(self._path)
                self._stop = weakref.finalize(self, _stop, self._process)
            watchdog = threading.Timer(timeout, self._process.kill)
            watchdog.daemon = True
            try:
                watchdog.start()
                if is_new:
                    self._greeting = self.ask("uci", b"uciok")
                    self.ask(f"setoption name Hash value {self._hash_megabytes}\nisready", b"readyok")
                yield
            except BaseException:
                self.close()
                raise
            finally:
                watchdog.cancel()

    def ask(self, commands: str, last: bytes, is_enough: IsEnough | None = None) -> str:
        """While `running`, the engine's answer up to the line that begins with `last`, or that is enough.

        Raises `OSError` if it ends before that, and `EngineError` if it has no end.
        """
        assert self._process and self._process.stdin and self._process.stdout
        self._process.stdin.write(f"{commands}\n".encode())
        self._process.stdin.flush()
        lines: list[str] = []
        while line := self._process.stdout.readline(_LONGEST_LINE):
            if len(line) == _LONGEST_LINE or len(lines) == _MOST_LINES:
                raise EngineError(f"{self._path} does not answer as Stockfish does: its output has no end")
            if line.startswith(last):
                return "".join(lines)
            lines.append(line.decode(errors="replace"))
            if is_enough and is_enough(lines):
                self.ask("stop", last)
                return "".join(lines)
        raise OSError("it gave no answer")

    def close(self) -> None:
        """End the process and wait for it. It is started again when it is needed."""
        with self._lock:
            if self._process is not None:
                self._process = None
                self._stop()

    def __reduce__(self) -> tuple[type["UciProcess"], tuple[Path, int]]:
        return UciProcess, (self._path, self._hash_megabytes)


def _start(path: Path) -> subprocess.Popen[bytes]:
    """In a process group of its own, so that Ctrl-C reaches only its owner and does not look like a crash."""
    return subprocess.Popen(
        [path],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
    )


def _stop(process: subprocess.Popen[bytes]) -> None:
    process.kill()
    with suppress(OSError):  # a command may be left in the broken pipe's buffer
        process.__exit__(None, None, None)
    process.wait()


def last_ranking(answer: str, count: int) -> list[Report]:
    """The last ranking of `count` moves, passing over the mere bounds that a cut-off search leaves."""
    if not (rankings := _rankings(answer)):
        raise OSError("it gave no score")
    return ([ranking for ranking in rankings if _is_exact(ranking, count)] or rankings)[-1][:count]


def finished_ranking(answer: str, count: int) -> list[Report]:
    """The ranking that the answer ends on, if it ends a depth. Others are printed as the clock has it."""
    *_, ranking = [], *_rankings(answer)
    is_finished = _is_exact(ranking, count) and len({report["depth"] for report in ranking}) == 1
    return ranking if is_finished else []


def _rankings(answer: str) -> list[list[Report]]:
    rankings: list[list[Report]] = []
    for report in _REPORT.finditer(answer):
        if report["rank"] in (None, "1") or not rankings:
            rankings.append([])
        rankings[-1].append(report.groupdict())
    return rankings


def _is_exact(ranking: list[Report], count: int) -> bool:
    return len(ranking) == count and not any(report["bound"] for report in ranking)
