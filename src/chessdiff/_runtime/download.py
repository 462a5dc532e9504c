"""Fetch a publisher's file into the user's cache: once, whole or not at all, with a progress bar."""

from collections.abc import Callable
from pathlib import Path
from typing import IO

from rich.console import Console
from rich.progress import BarColumn, DownloadColumn, Progress, TextColumn, TimeRemainingColumn

from chessdiff._runtime.files import atomic_path

_LARGEST = 8 << 30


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
