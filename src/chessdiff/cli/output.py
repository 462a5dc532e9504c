"""Write a command's results: where they go, in which format, and with which exit code."""

from __future__ import annotations

import os
import stat
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from io import TextIOWrapper
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from chessdiff._runtime.files import atomic_path
from chessdiff.cli.summary import Summary, tell
from chessdiff.errors import FormatError, SettingError
from chessdiff.formats.writing.tables import UnratedError
from chessdiff.rating.stream import Result, easiest_first
from chessdiff.report.formats import Format, write_as

if TYPE_CHECKING:
    from chessdiff.compose.choosing import Selection

_EXTENSIONS = {
    ".csv": Format.CSV,
    ".jsonl": Format.JSONL,
    ".ndjson": Format.JSONL,
    ".pgn": Format.PGN,
    ".html": Format.HTML,
    ".htm": Format.HTML,
    ".txt": Format.TABLE,
}


def write_results(
    results: Iterable[Result],
    format: Format | str | None = None,
    output: Path | None = None,
    inputs: Iterable[str | Path] = (),
    *,
    sort: bool = False,
    keep_columns: bool = False,
    title: str | None = None,
    refute: bool = False,
    stockfish: Path | None = None,
    selection: Selection | None = None,
    did_work: Callable[[], object] = bool,
) -> int:
    """Write the results, or a `selection`, to `output` or standard output, and sum up on standard error.

    Returns the exit code: 0 if no record failed, 1 if some did, and 2 if all did, unless `did_work()` is
    true at the end. A file appears whole or not at all, and not with the code 2. Before it takes the first
    result, it raises `SettingError` if the options do not suit the format or the output is one of `inputs`
    (where ``-`` is standard input), `FormatError` if the output cannot be written, and `EngineError`.
    """
    format = choose_format(format, output, keep_columns)
    if (title is not None or refute) and not format.is_page:
        raise SettingError(
            f"--{'refute' if refute else 'title'} is for html, play and worksheet, not {format}"
        )
    protect_inputs(inputs, output)
    summary, engine = Summary(selection), None
    try:
        with open_output(output, format) as file, ExitStack() as stack:
            if refute:
                from chessdiff.engines.stockfish import Stockfish

                engine = stack.enter_context(Stockfish(stockfish))
            results = easiest_first(summary.watch(results)) if sort else summary.watch(results)
            write_as(results, file, format, title=title, engine=engine, keep_columns=keep_columns)
            if file_to_replace(output) and summary.failed and not (summary.rated or did_work()):
                raise UnratedError(f"nothing was rated, so {output} was not written")
    except UnratedError as error:
        tell(*summary.lines(), str(error))
    else:
        tell(*summary.lines())
    return 0 if not summary.failed else 1 if summary.rated or did_work() else 2


def choose_format(format: Format | str | None, output: Path | None, keep_columns: bool) -> Format:
    """The format asked for, or else the one that the output's name implies. Raises `SettingError`."""
    unnamed = Format.CSV if keep_columns else Format.TABLE
    format = format or (_EXTENSIONS.get(output.suffix.lower()) if output else unnamed)
    if format is None:
        raise SettingError(f"{output} ends in none of {', '.join(_EXTENSIONS)}: give --format")
    if keep_columns and format not in (Format.CSV, Format.JSONL):
        raise SettingError(f"--keep-columns is for csv and jsonl, not {format}")
    return Format(format)


def file_to_replace(output: Path | None) -> Path | None:
    """The file that `output` names, behind any link; `None` for standard output, a pipe or a device."""
    if output is None or (output.exists() and not output.is_file()):
        return None
    return output.resolve()


def protect_inputs(inputs: Iterable[str | Path], output: Path | None) -> None:
    """Refuse to write to an input, under any name, or through the shell's redirection."""
    target = _regular_file(output or sys.stdout)
    for name in inputs:
        source = _regular_file(sys.stdin if str(name) == "-" else Path(name))
        if source and target and os.path.samestat(source, target):
            raise SettingError(f"the output would overwrite the input {output or name}: choose another name")


def _regular_file(place: Path | TextIO) -> os.stat_result | None:
    with suppress(OSError, ValueError):
        status = place.stat() if isinstance(place, Path) else os.fstat(place.fileno())
        if stat.S_ISREG(status.st_mode):
            return status
    return None


@contextmanager
def open_output(output: Path | None, format: Format) -> Iterator[TextIO]:
    """Standard output, or a file that appears whole if the block succeeds. Raises `FormatError`."""
    if output is None:
        if isinstance(sys.stdout, TextIOWrapper) and format is not Format.TABLE:
            sys.stdout.reconfigure(encoding="utf-8", newline="")
        yield sys.stdout
        sys.stdout.flush()
    elif (target := file_to_replace(output)) is None:
        with output.open("w", encoding="utf-8", newline="") as file:
            yield file
    else:
        if not os.access(target.parent, os.W_OK):
            cause = "its folder is read-only" if target.parent.is_dir() else "there is no such folder"
            raise FormatError(f"cannot write {output}: {cause}")
        with atomic_path(target) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
            yield file
