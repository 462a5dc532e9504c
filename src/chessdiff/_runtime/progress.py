"""The progress bar."""

from contextlib import ExitStack


class Bar(ExitStack):
    """A bar on standard error, in a terminal or a notebook, until closed. With no `total`, it pulses."""

    def __init__(self, text: str, total: float | None = None, *, visible: bool = True) -> None:
        from rich.console import Console
        from rich.progress import Progress

        super().__init__()
        console, self._text, self._done = Console(stderr=True), text, 0.0
        self._progress = Progress(console=console, transient=True, redirect_stdout=False)
        self._task = self._progress.add_task(text, total=total)
        if visible and (console.is_terminal or console.is_jupyter):
            self.enter_context(self._progress)

    def show(self, text: str, done: float) -> None:
        self._progress.update(self._task, description=text, completed=done)

    def advance(self, count: int) -> None:
        """Count so many more, and show the count beside the first text."""
        self._done += count
        self.show(f"{self._text} {self._done:,.0f}", self._done)
