"""Text tables: CSV, TSV and their kin, with the separator found from the first lines."""

import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, islice

from chessdiff.formats.columns import PLACEMENT, is_fen, is_moves
from chessdiff.formats.names import find_names
from chessdiff.formats.pgn_games import TAG
from chessdiff.formats.records import MOST_CHARACTERS, TOO_LARGE
from chessdiff.formats.tables import SAMPLE, TableRow, is_header
from chessdiff.notation import is_move, parse_result

SEPARATORS = ",\t;|"
_SPACES = " "
"""Stands for a table with no separator, whose cells are what is before, in and after the FEN."""
_FEN = re.compile(rf"(?<!\S)({PLACEMENT} +\S+ +\S+ +\S+(?: +-(?!\S))*(?: +\d+(?!\S)){{0,2}})")
_WHOLE_FEN = re.compile(rf"""[\s"']*{PLACEMENT}[\w\s\-–]{{0,30}}["'\s]*""")


def read_rows(head: str, lines: Iterable[str]) -> Iterator[TableRow]:
    """The rows of a text table that starts with `head`."""
    sample = head.splitlines(keepends=True)
    scores = {separator: _score(split_rows(sample, separator)) for separator in SEPARATORS}
    best = max(scores, key=scores.__getitem__)
    if not any(scores[best][:2]) and _score(split_rows(sample, _SPACES))[1]:
        best = _SPACES
    return split_rows(lines, best)


def _score(rows: Iterator[TableRow]) -> tuple[int, int, int, int]:
    """How well a separator sets apart the names, the positions and the moves."""
    named = both = positions = headers = 0
    for row in islice((row for row in rows if any(row.cells)), SAMPLE // 2):
        cells = tuple(row.cells[:SAMPLE])
        if any(_WHOLE_FEN.fullmatch(cell[:200]) or _is_game(cell) for cell in cells):
            positions += 1
            both += any(map(is_moves, cells))
        elif is_header(cells):
            headers = len(cells)
            named |= any(find_names(cells, name) for name in ("Moves", "Line")) and len(cells) > 1
    return named, both, positions, headers


def _is_game(cell: str) -> bool:
    """Whether a cell holds a PGN game, and nothing after its last move or result."""
    last = "".join(cell.split()[-1:])
    return TAG.match(cell) is not None and (is_move(last) or parse_result(last) is not None)


def split_rows(lines: Iterable[str], separator: str) -> Iterator[TableRow]:
    """The lines as rows. One `csv.reader` for them all would let a stray quote swallow the rows after it."""
    # The module's own limit is lower than a record's. Raising it harms no other reader.
    csv.field_size_limit(max(csv.field_size_limit(), 4 * MOST_CHARACTERS))
    numbered = enumerate(lines, 1)
    ahead: deque[tuple[int, str]] = deque()
    reader = partial(csv.reader, delimiter=separator, skipinitialspace=True)
    while pending := ahead.popleft() if ahead else next(numbered, None):
        number, line = pending
        if len(line) > MOST_CHARACTERS:
            yield TableRow(number, [], TOO_LARGE)
        elif separator == _SPACES:
            yield TableRow(number, [cell.strip() for cell in _FEN.split(line, maxsplit=1)])
        elif '"' not in line:
            yield TableRow(number, line.rstrip("\n").split(separator), None, line[-1] != "\n")
        elif not (cells := next(reader([line.rstrip("\n") + "\n"])))[-1].endswith("\n"):
            yield TableRow(number, cells, None, not line.endswith(("\n", '"')))
        else:
            following = _following(cells, separator, iter(()) if ahead else numbered, ahead)
            unpadded = (re.sub(f'" +(?=[{separator}]|$)', '"', text) for text in chain([line], following))
            try:
                yield TableRow(number, next(reader(unpadded, strict=True)))
                ahead.clear()
            except csv.Error:
                large = sum(len(text) for _, text in ahead) > MOST_CHARACTERS
                cause = TOO_LARGE if large else "cut off: a quote is never closed"
                yield TableRow(number, line.rstrip("\n").split(separator), cause)


def _following(
    cells: list[str], separator: str, numbered: Iterator[tuple[int, str]], ahead: deque[tuple[int, str]]
) -> Iterator[str]:
    """The lines that an open cell may take, noted in `ahead`: none that is plainly the next puzzle's row."""
    size, place = 0, next((i for i, cell in enumerate(cells[:-1]) if is_fen(cell)), None)
    for number, line in numbered:
        ahead.append((number, line))
        inside = line.partition('"')[0].split(separator)
        placed = place is not None and len(inside) > place and is_fen(inside[place])
        if (placed and any(map(is_moves, inside))) or (size := size + len(line)) > MOST_CHARACTERS:
            return
        yield line
