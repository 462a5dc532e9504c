"""Text tables: CSV, TSV and their kin, with the separator found from the first lines."""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import islice

from chessdiff.formats.columns import PLACEMENT, is_fen, is_moves
from chessdiff.formats.names import find_names
from chessdiff.formats.records import MOST_CHARACTERS, TOO_LARGE
from chessdiff.formats.tables import SAMPLE, TableRow, is_header

_SEPARATORS = ",\t;|"
_SPACES = " "
"""Stands for a table with no separator, whose cells are what is before, in and after the FEN."""
_FEN = re.compile(rf"(?<!\S)({PLACEMENT} +\S+ +\S+ +\S+(?: +\d+(?!\S)){{0,2}})")
_WHOLE_FEN = re.compile(rf"""[\s"']*{PLACEMENT}[\w\s\-–]{{0,30}}["'\s]*""")


def read_rows(head: str, lines: Iterable[str]) -> Iterator[TableRow]:
    """The rows of a text table that starts with `head`."""
    # The module's own limit is lower than a record's. Raising it harms no other reader.
    csv.field_size_limit(max(csv.field_size_limit(), 4 * MOST_CHARACTERS))
    sample = head.splitlines(keepends=True)
    scores = {separator: _score(_rows(sample, separator)) for separator in _SEPARATORS}
    best = max(scores, key=scores.__getitem__)
    if not any(scores[best][:2]) and _score(_rows(sample, _SPACES))[1]:
        best = _SPACES
    return _rows(lines, best)


def _score(rows: Iterator[TableRow]) -> tuple[int, int, int, int]:
    """How well a separator sets apart the names, the positions and the moves."""
    named = both = positions = headers = 0
    for row in islice((row for row in rows if any(row.cells)), SAMPLE // 2):
        cells = tuple(row.cells[:SAMPLE])
        if any(_WHOLE_FEN.fullmatch(cell[:200]) for cell in cells):
            positions += 1
            both += any(map(is_moves, cells))
        elif is_header(cells):
            headers = len(cells)
            named |= any(find_names(cells, name) for name in ("Moves", "Line")) and len(cells) > 1
    return named, both, positions, headers


def _rows(lines: Iterable[str], separator: str) -> Iterator[TableRow]:
    numbered = enumerate(lines, 1)
    pending = next(numbered, None)
    while pending:
        (number, line), pending = pending, None
        if len(line) > MOST_CHARACTERS:
            yield TableRow(number, [], TOO_LARGE)
        elif separator == _SPACES:
            yield TableRow(number, [cell.strip() for cell in _FEN.split(line, maxsplit=1)])
        elif '"' not in line:
            yield TableRow(number, line.rstrip("\n").split(separator), None, line[-1] != "\n")
        else:
            row, pending = _quoted_row(number, line, numbered, separator)
            yield row
        pending = pending or next(numbered, None)


def _quoted_row(
    number: int, first: str, numbered: Iterator[tuple[int, str]], separator: str
) -> tuple[TableRow, tuple[int, str] | None]:
    """A row that may span lines, and the line after it if that had to be read.

    A stray quote would swallow the rest of the file, so an open cell ends at a line that is plainly a row.
    """
    error, following, last = None, None, first

    def has_fen(line: str) -> bool:
        return any(map(is_fen, line.split(separator)))

    def lines() -> Iterator[str]:
        nonlocal error, following, last
        yield first
        error, size, placed = "cut off: a quote is never closed", len(first), has_fen(first)
        for following in numbered:
            last = following[1]
            if (placed or '"' not in last) and has_fen(last):
                return
            following = None
            if (size := size + len(last)) > MOST_CHARACTERS:
                error = TOO_LARGE
                return
            unclosed, error = error, None
            yield last
            error = unclosed

    cells = next(csv.reader(lines(), delimiter=separator, skipinitialspace=True), [])
    if error:
        return TableRow(number, first.rstrip("\n").split(separator), error), following
    return TableRow(number, cells, None, not last.endswith(("\n", '"'))), None
