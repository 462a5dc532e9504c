"""Write a command's results: where they go, in which format, and with which exit code."""

import os
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from io import TextIOWrapper
from pathlib import Path
from typing import TextIO

from chessdiff._runtime.files import atomic_path
from chessdiff.cli.summary import Summary, tell
from chessdiff.errors import FormatError, SettingError
from chessdiff.formats.writing.tables import UnratedError
from chessdiff.rating.stream import Result, easiest_first
from chessdiff.report.formats import Format, write_as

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
) -> int:
    """Write the results to `output` or standard output, and sum up their faults on standard error.

    Returns the exit code: 0 if no record failed, 1 if some did, 2 if all did. A file appears whole or not
    at all. Before it takes the first result, it raises `SettingError` if the format is unclear or the output
    is one of `inputs` (where ``-`` is standard input), and `FormatError` if the output cannot be written.
    """
    output = None if str(output) == "-" else output
    format = choose_format(format, output, keep_columns)
    protect_inputs(inputs, output)
    summary = Summary()
    try:
        with open_output(output, format) as file:
            results = summary.watch(results)
            write_as(easiest_first(results) if sort else results, file, format, keep_columns=keep_columns)
    except UnratedError as error:
        tell(*summary.lines(), str(error))
    else:
        tell(*summary.lines())
    return 0 if not summary.failed else 1 if summary.rated else 2


def choose_format(format: Format | str | None, output: Path | None, keep_columns: bool) -> Format:
    unnamed = Format.CSV if keep_columns else Format.TABLE
    format = format or (_EXTENSIONS.get(output.suffix.lower()) if output and str(output) != "-" else unnamed)
    if format is None:
        raise SettingError(f"{output} ends in none of {', '.join(_EXTENSIONS)}: give --format")
    if keep_columns and format not in (Format.CSV, Format.JSONL):
        raise SettingError(f"--keep-columns is for csv and jsonl, not {format}")
    return Format(format)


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
    elif output.exists() and not output.is_file():  # a pipe or a device cannot be replaced
        with output.open("w", encoding="utf-8", newline="") as file:
            yield file
    else:
        target = output.resolve()  # a link stays a link
        if not os.access(target.parent, os.W_OK):
            cause = "its folder is read-only" if target.parent.is_dir() else "there is no such folder"
            raise FormatError(f"cannot write {output}: {cause}")
        with atomic_path(target) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
            yield file
