"""Rows of cells as entries, whatever kind of file they came from."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice, takewhile
from typing import NamedTuple

from chessdiff.errors import FormatError
from chessdiff.formats.columns import Cells, Layout, find_layout, is_fen, is_moves
from chessdiff.formats.names import distinct, find_names
from chessdiff.formats.records import Entry

MOST_COLUMNS = 1000
SAMPLE = 100
"""How many rows are searched for the header, and then sampled for the layout."""
_LICHESS = [
    "PuzzleId",
    "FEN",
    "Moves",
    "Rating",
    "RatingDeviation",
    "Popularity",
    "NbPlays",
    "Themes",
    "GameUrl",
]
_EMPTY = re.compile(r"[\s\0:=-]*|```\w*")  # with a Markdown table's rule and fence


class TableRow(NamedTuple):
    line: int
    cells: Cells
    error: str | None = None
    unended: bool = False
    """Whether the file stops in this row, with no line end."""


class NoTable(FormatError):
    """The rows have no column of positions."""


def read_table(source: str, rows: Iterator[TableRow]) -> Iterator[Entry]:
    """An entry for each row, past any title, header and empty rows. Raises `FormatError`."""
    rows = (row for row in map(narrowed, rows) if row.error or not _is_blank(row.cells))
    sample = list(islice(rows, SAMPLE))
    header, body = _split_header(sample)
    if header is None and not any(_has_position(row.cells) for row in body):
        cause = next((row.error for row in sample if row.error), "no column has FEN positions")
        raise NoTable(f"no puzzles found: {cause}" if sample else "there are no puzzles in it")
    width = len(header) if header else max(len(row.cells) for row in body)
    examples = [_padded(row.cells, width) for row in body if not row.error]
    layout = find_layout(distinct(header or _lichess_names(examples, width)), examples, named=bool(header))
    if not header:
        while body and not (body[0].error or _is_record(layout, _padded(body[0].cells, width))):
            del body[0]
    yield from _entries(source, layout, header, chain(body, rows))


def _entries(source: str, layout: Layout, header: Cells | None, rows: Iterator[TableRow]) -> Iterator[Entry]:
    width = len(layout.names)
    narrowest: int | None = None
    parities: set[int] = set()
    for line, cells, error, unended in rows:
        if cells == header:  # files that were joined
            continue
        if (
            len(cells) > width
            and not error
            and layout.moves is not None
            and is_moves(cells[layout.moves + 1])
        ):
            yield _spilled(source, layout, line, cells)
            continue
        entry = layout.entry(source, line, cells if len(cells) == width else _padded(cells, width), error)
        if len(cells) > width:
            entry = replace(
                entry, columns=dict(zip(distinct(_padded(layout.names, len(cells))), cells, strict=True))
            )
        parity = entry.moves.count(" ") % 2
        if unended and not entry.error:
            if len(cells) < (narrowest or width - 1):
                entry = replace(entry, error="cut off: the file ends in the middle of the row")
            elif layout.moves == len(cells) - 1 and parities == {1 - parity} and "#" not in entry.moves:
                entry = replace(entry, warnings=(*entry.warnings, "maybe_cut"))
        if narrowest is None or len(cells) < narrowest:
            narrowest = len(cells)
        parities.add(parity)
        yield entry


def _spilled(source: str, layout: Layout, line: int, cells: Cells) -> Entry:
    """The entry for a row whose moves run on into further cells, as their separator is the table's."""
    assert layout.moves is not None
    run = [cells[layout.moves], *takewhile(is_moves, cells[layout.moves + 1 :])]
    joined = [*cells[: layout.moves], " ".join(run), *cells[layout.moves + len(run) :]]
    return layout.entry(source, line, _padded(joined, len(layout.names)))


def narrowed(row: TableRow) -> TableRow:
    """The row, cut to the most columns that are read, with an error if that loses a cell."""
    if len(row.cells) <= MOST_COLUMNS:
        return row
    too_wide = any(row.cells[MOST_COLUMNS:])
    error = f"past a limit: the row has more than {MOST_COLUMNS:,} columns" if too_wide else row.error
    return row._replace(cells=row.cells[:MOST_COLUMNS], error=error)


def _is_blank(cells: Cells) -> bool:
    """Whether a row is empty or a comment."""
    if cells and cells[0].startswith("#"):
        return not (_has_position(cells) or is_header(cells) or any(map(is_moves, cells)))
    return is_empty(cells)


def is_empty(cells: Cells) -> bool:
    """Whether a row has nothing in it but spaces and rules."""
    return all(map(_EMPTY.fullmatch, cells))


def _has_position(cells: Cells) -> bool:
    return any(is_fen(cell) or '[fen "' in cell.lower() for cell in cells)


def _is_record(layout: Layout, cells: Cells) -> bool:
    return _has_position(cells) or (layout.moves is not None and is_moves(cells[layout.moves]))


def is_header(cells: Cells) -> bool:
    """Whether a row names a column of positions or games."""
    names = tuple(cell[:100] for cell in cells)
    return bool(find_names(names, "FEN") or find_names(names, "PGN")) and not _has_position(cells)


def _split_header(sample: list[TableRow]) -> tuple[Cells | None, list[TableRow]]:
    """The header, if there is one above the first position, and the rows below it."""
    first = next((i for i, row in enumerate(sample) if _has_position(row.cells)), len(sample))
    headers = [i for i in range(first) if is_header(sample[i].cells)]
    if headers:
        place = max(headers, key=lambda i: sum(map(bool, sample[i].cells)))
        return sample[place].cells, sample[place + 1 :]
    if 0 < first < len(sample):
        # Names that are not the usual ones stand over the position and the moves; a title does not.
        above, below = sample[first - 1].cells, sample[first].cells
        over = [name for name, cell in zip(above, below, strict=False) if is_fen(cell) or is_moves(cell)]
        if len(over) > 1 and all(over) and not any("/" in name or is_moves(name) for name in over):
            return above, sample[first:]
    return None, sample


def _lichess_names(rows: list[Cells], width: int) -> list[str]:
    """The names of a Lichess layout, as far as rows without a header fit one. The rest are blank."""
    rows = [row for row in rows if width > 2 and is_fen(row[1]) and is_moves(row[2])]
    numbers = 0
    while rows and numbers < min(4, width - 3) and _is_numeric(rows, 3 + numbers):
        numbers += 1
    names = _LICHESS[: 4 if numbers else 3] if rows else []
    if numbers == 4:
        named_family = width == 11 and not any(row[10][:1].isdigit() for row in rows)
        names = [*_LICHESS, *(["OpeningFamily", "OpeningVariation"] if named_family else ["OpeningTags"])]
    return list(_padded(names[:width], width))


def _is_numeric(rows: list[Cells], place: int) -> bool:
    return 2 * sum(bool(re.fullmatch(r"\s*-?\d+(\.0*)?\s*", row[place])) for row in rows) > len(rows)


def _padded(cells: Cells, width: int) -> Cells:
    return [*cells, *[""] * (width - len(cells))]
