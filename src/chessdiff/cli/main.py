"""The ``chessdiff`` command. Each subcommand imports its heavy parts only when it runs."""

import gc
import os
import signal
import sys
from collections.abc import Iterator, Mapping
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager
from importlib import import_module
from io import TextIOWrapper
from typing import Annotated, Any

import typer
from typer.core import TyperGroup
from typer.main import get_command

from chessdiff._version import VERSION
from chessdiff.cli.output import tell
from chessdiff.errors import ChessdiffError

_NAMES = ("rate", "explain", "mine", "generate", "update", "serve", "store", "annotate", "nets")


class _Subcommands(Mapping[str, Any]):
    """Each is the `app` of the module of its name, which is imported only when it is asked for."""

    def __getitem__(self, name: str) -> Any:
        if name not in _NAMES:
            raise KeyError(name)
        return get_command(import_module(f"chessdiff.cli.{name}").app)

    def __iter__(self) -> Iterator[str]:
        return iter(_NAMES)

    def __len__(self) -> int:
        return len(_NAMES)


class _Commands(TyperGroup):
    """Ends every foreseeable failure with one line at most, and no traceback."""

    def __init__(self, **settings: Any) -> None:
        settings["commands"] = _Subcommands()
        super().__init__(**settings)

    def make_context(self, *arguments: Any, **settings: Any) -> Any:
        with _failures_told():  # --help and --version print here
            return super().make_context(*arguments, **settings)

    def invoke(self, ctx: Any) -> Any:
        with _failures_told():
            return super().invoke(ctx)


@contextmanager
def _failures_told() -> Iterator[None]:
    """Turn a failure into its line and its exit code. Its notes follow, such as how to resume."""
    try:
        try:
            yield
        finally:
            _flush()
    except (KeyboardInterrupt, SystemExit, ChessdiffError, OSError, BrokenExecutor) as stop:
        code: Any = 2
        match stop:
            case SystemExit():
                code = stop.code
            case KeyboardInterrupt():
                code = 130
            case BrokenPipeError():  # the reader has gone, as `head` does
                code = 141
            case OSError():
                tell(f"error: {f'{stop.filename}: ' if stop.filename else ''}{stop.strerror or stop}")
            case BrokenExecutor():
                tell("error: a worker was killed, perhaps for want of memory: try fewer --workers")
            case _:
                tell(f"error: {stop}")
        tell(*getattr(stop, "__notes__", ()))
        raise typer.Exit(code) from None


def _flush() -> None:
    try:
        sys.stdout.flush()
    except OSError as error:
        # Python flushes again on its way out, so give it somewhere to.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise OSError(error.errno, error.strerror, "standard output") from None


app = typer.Typer(
    cls=_Commands,
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"chessdiff {VERSION}")
        raise typer.Exit


@app.callback()
def _chessdiff(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """How hard is a chess puzzle for people? Ratings from the position and solution alone."""


def main() -> None:
    """Run the command line, and exit."""
    # Exiting, unlike dying, removes a half-written file and stops the workers.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # A short run is mostly imports, whose objects last to the end: looking for garbage among them is waste.
    gc.set_threshold(50_000)
    try:
        app(prog_name="chessdiff")
    finally:
        gc.freeze()
