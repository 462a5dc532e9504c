"""A progress bar on standard error, for work that turns out to be long."""

import time
from collections.abc import Generator, Iterable, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path

from chessdiff.cli.bar import Bar
from chessdiff.rating.stream import Result

PATIENCE = 1.0
"""Seconds of work before the bar appears."""

_PLAIN_TEXT = {".csv", ".tsv", ".txt", ".pgn", ".epd", ".fns", ".jsonl", ".ndjson"}


def with_progress(results: Iterable[Result], files: Sequence[str]) -> Generator[Result, None, None]:
    """Yield the results, and show their count; for plain text files, the share of lines done too."""
    results, start, count = iter(results), time.monotonic(), 0
    for result in results:
        yield result
        count += 1
        if time.monotonic() - start >= PATIENCE:
            break
    else:
        return

    starts, total = line_offsets(files)
    with closing(Bar(f"Rated {count:,}", total)) as bar:
        for result in results:
            yield result
            count += 1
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
