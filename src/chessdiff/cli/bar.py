"""A progress bar on standard error, which leaves nothing behind."""

import sys
from pathlib import Path

from chessdiff.cli.options import Format


class Bar:
    """Shown from now until `close`. Without a `total`, it pulses."""

    def __init__(self, text: str, total: float | None, *, visible: bool = True) -> None:
        from rich.console import Console
        from rich.progress import Progress

        console = Console(stderr=True)
        self._progress = Progress(console=console, transient=True, redirect_stdout=False, disable=not visible)
        self._task = self._progress.add_task(text, total=total)
        self._progress.start()

    def show(self, text: str, done: float) -> None:
        self._progress.update(self._task, description=text, completed=done)

    def close(self) -> None:
        """Take the bar away. A second call does nothing."""
        self._progress.live.stop()


def has_room_for_bar(output: Path | None, format: Format) -> bool:
    """Whether standard error is a terminal, on which no rows will be printed while the work goes on."""
    printing = (output is None or str(output) == "-") and sys.stdout.isatty() and format is not Format.TABLE
    return sys.stderr.isatty() and not printing
