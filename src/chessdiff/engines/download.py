"""Fetch a publisher's file into the user's cache: once, whole or not at all, with a progress bar."""

from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import IO

from rich.console import Console
from rich.progress import BarColumn, DownloadColumn, Progress, TextColumn, TimeRemainingColumn

from chessdiff.errors import FormatError
from chessdiff.files import atomic_path, user_cache
from chessdiff.formats.streams import open_bytes

PUZZLE_DATABASE_URL = "https://database.lichess.org/lichess_db_puzzle.csv.zst"
_LARGEST = 8 << 30
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
_SKIPPABLE_MAGIC = b"\x2a\x4d\x18"  # bytes 1 to 3 of the frame with which parallel zstd starts a file


def fetch_puzzle_database(url: str = PUZZLE_DATABASE_URL) -> Path:
    """Lichess's puzzle database in the user's cache, downloaded unless it is there already.

    It changes every month, so it has no pinned hash; delete the file to get a newer one. Raises FormatError.
    """
    path = user_cache() / "lichess_db_puzzle.csv.zst"
    try:
        if not path.is_file():
            fetch(url, path, check=_check_zstd)
    except (OSError, FormatError) as error:
        raise FormatError(
            f"cannot download the puzzle database: {error}. Get {url} yourself, and give its path"
        ) from error
    return path


def fetch(url: str, target: Path, *, check: Callable[[Path], None], limit: int = _LARGEST) -> None:
    """Download `url` as `target`, which appears only once the whole file has passed `check`.

    Raises OSError if the network or the disk fails or over `limit` bytes arrive, and what `check` raises.
    """
    import pooch

    target.parent.mkdir(parents=True, exist_ok=True)
    console = Console(stderr=True)
    console.print(f"Downloading {url} to {target}", markup=False, highlight=False, soft_wrap=True)
    columns = TextColumn(target.name, markup=False), BarColumn(), DownloadColumn(), TimeRemainingColumn()
    progress = Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
    with atomic_path(target) as scratch, progress:
        download = pooch.HTTPDownloader(progressbar=_Bar(progress), chunk_size=2**16, timeout=30)
        with scratch.open("wb") as file:
            download(url, _Limited(file, limit), None)
        check(scratch)


class _Limited:
    """A file that takes only so much, since a server can send without end, or compress what it sends."""

    def __init__(self, file: IO[bytes], limit: int) -> None:
        self._file, self._limit = file, limit
        self.flush = file.flush

    def write(self, data: bytes) -> None:
        if self._file.tell() + len(data) > self._limit:
            raise OSError(f"more than {self._limit:,} bytes arrived")
        self._file.write(data)


class _Bar:
    """A rich progress bar with the few parts of tqdm's interface that pooch calls."""

    def __init__(self, progress: Progress) -> None:
        self.total = 0
        self._progress = progress
        self._task = progress.add_task("", total=None)

    def update(self, size: int) -> None:
        self._progress.update(self._task, advance=size, total=self.total or None)

    def reset(self) -> None:
        self._progress.reset(self._task)

    def close(self) -> None:
        self._progress.stop_task(self._task)


def _check_zstd(path: Path) -> None:
    with path.open("rb") as file:
        start = file.read(4)
    if start != _ZSTD_MAGIC and start[1:] != _SKIPPABLE_MAGIC:
        raise FormatError("what arrived is not a zstd file")
    with open_bytes(path) as data:  # a server that states no length can break off unnoticed
        deque(data, maxlen=0)
    if data.damage:
        raise FormatError(data.damage)
