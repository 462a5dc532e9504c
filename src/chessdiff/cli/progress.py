"""When the commands show a progress bar, and how far through their files they are."""

import sys
import time
from collections.abc import Generator, Iterable, Sequence
from functools import partial
from pathlib import Path

from chessdiff._runtime.progress import Bar
from chessdiff.rating.stream import Result
from chessdiff.report.formats import Format

PATIENCE = 1.0
"""Seconds of work before the bar appears."""

_PLAIN_TEXT = {".csv", ".tsv", ".txt", ".pgn", ".epd", ".fns", ".jsonl", ".ndjson"}


def has_room_for_bar(output: Path | None, format: Format) -> bool:
    """Whether standard error is a terminal, on which no rows will be printed while the work goes on."""
    printing = output is None and sys.stdout.isatty() and format is not Format.TABLE
    return sys.stderr.isatty() and not printing


def with_progress(results: Iterable[Result], files: Sequence[str]) -> Generator[Result, None, None]:
    """Yield the results, and show their count; for plain text files, the share of lines done too."""
    counted, deadline = enumerate(results, 1), time.monotonic() + PATIENCE
    for _, result in counted:
        yield result
        if time.monotonic() >= deadline:
            starts, total = line_offsets(files)
            with Bar("Rating", total) as bar:
                for count, result in counted:
                    yield result
                    entry = result.record.entry
                    bar.show(f"Rated {count:,}", starts.get(entry.source, 0) + entry.line)


def line_offsets(files: Sequence[str]) -> tuple[dict[str, int], int | None]:
    """How many lines come before each file, and in all; no total if that would take decoding a file."""
    starts, total = {}, 0
    for name in files:
        path = Path(name)
        if path.suffix.lower() not in _PLAIN_TEXT or not path.is_file():
            return {}, None
        starts[name] = total
        with path.open("rb") as file:
            total += sum(block.count(b"\n") for block in iter(partial(file.read, 2**20), b""))
    return starts, total or None
