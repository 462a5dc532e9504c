"""The one reader of tables, whatever they are about: it finds the separator and the header, and cuts rows."""

import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice, zip_longest
from typing import Any, NamedTuple

from chessdiff.errors import ColumnError
from chessdiff.formats.records import MOST_CHARACTERS, TOO_LARGE, distinct, find_names, folded
from chessdiff.formats.streams import Bytes, Source, Text, check_encoding, is_json, read_through
from chessdiff.notation import PLACEMENT, TAG, is_fen, is_move, is_moves, parse_result, quoted, without_link

Cells = Sequence[str]

MOST_COLUMNS = 1000
SAMPLE = 100
"""How many rows are searched for the header, and then sampled for what the columns hold."""
_SEPARATORS = ",\t;|"
_SPACES = " "
"""Stands for a table with no separator, whose cells are what is before, in and after the FEN."""

_FEN = rf"(?<!\S)({PLACEMENT} +\S+ +\S+ +\S+(?: +-(?!\S))*(?: +\d+(?!\S)){{0,2}})"
_WHOLE_FEN = re.compile(rf"""[\s"']*{PLACEMENT}[\w\s\-–]{{0,30}}["'\s]*""")
# Spaces, a Markdown table's rule or fence, or a spreadsheet's row of totals.
_BLANK = re.compile(r"(?:```\w*)?[\s\0:=-]*+|\s*+(?i:(?:grand )?totals?|summe?|average):?(?:\s[\d\s.,%-]*+)?")


class RawRow(NamedTuple):
    """A row's cells in order, before they have names."""

    line: int
    cells: Cells
    error: str | None = None
    unended: bool = False
    """Whether the file stops in this row, with no line end."""


class TableRow(NamedTuple):
    """A row as text, with each cell under its column's name, or the reason why it cannot be read."""

    line: int
    """Where the row starts, from 1. In a workbook or a Parquet file, its number."""
    cells: dict[str, str]
    error: str | None = None
    value: dict[str, Any] | None = None
    """The object itself, for a row from JSON."""
    overflows: bool = False
    """Whether a cell past the header's end is filled."""


@dataclass
class Table:
    """A text table, a Parquet file, or one sheet of a workbook."""

    title: str
    """The sheet's title, if the workbook has several."""
    header: Cells | None
    sample: list[RawRow]
    """The first rows below the header."""
    rest: Iterator[RawRow]


class Subject:
    """What a table is about, which tells its separator and its header: here, by the names that it has."""

    def __init__(self, names: Iterable[str] = ()) -> None:
        self.names = set(map(folded, names))

    def separator(self, lines: list[str]) -> str:
        """The separator of a text table that starts with these lines."""
        return max(
            _SEPARATORS, key=lambda sign: max(map(self.fit, _split_rows(lines[:SAMPLE], sign)), default=())
        )

    def header_place(self, sample: list[RawRow]) -> int | None:
        """Which of the first rows is the header, if any is."""
        return max(range(len(sample)), key=lambda place: self.fit(sample[place]), default=None)

    def is_blank(self, cells: Cells) -> bool:
        """Whether a row is to be passed over: it has only spaces and rules, or it sums up the others."""
        return _BLANK.fullmatch(" ".join(cells)) is not None

    def fit(self, row: RawRow) -> tuple[int, int]:
        """How much a row looks like the header: by its known names, then by its filled cells."""
        named = len(self.names.intersection(folded(cell[:100]) for cell in row.cells))
        return named, 0 if self.names and not named else sum(map(bool, row.cells))


class PuzzleSubject(Subject):
    """A table of puzzles may have no header, or unknown names, so its positions and moves tell instead."""

    def separator(self, lines: list[str]) -> str:
        scores = {separator: _score(_split_rows(lines, separator)) for separator in _SEPARATORS}
        best = max(scores, key=scores.__getitem__)
        return _SPACES if not any(scores[best][:2]) and _score(_split_rows(lines, _SPACES))[1] else best

    def header_place(self, sample: list[RawRow]) -> int | None:
        first = next((i for i, row in enumerate(sample) if has_position(row.cells)), len(sample))
        if headers := [i for i in range(first) if is_header(sample[i].cells) or self.fit(sample[i])[0]]:
            return max(headers, key=lambda i: sum(map(bool, sample[i].cells)))
        if 0 < first < len(sample):
            # Names that are not the usual ones stand over the position and the moves; a title does not.
            above, below = sample[first - 1].cells, sample[first].cells
            over = [name for name, cell in zip(above, below, strict=False) if is_fen(cell) or is_moves(cell)]
            if len(over) > 1 and all(over) and not any("/" in name or is_moves(name) for name in over):
                return first - 1
        return None

    def is_blank(self, cells: Cells) -> bool:
        if cells and cells[0].startswith("#"):  # a comment, or an id such as #12
            return not (has_position(cells) or is_header(cells) or any(map(is_moves, cells)))
        return super().is_blank(cells)


def _score(rows: Iterator[RawRow]) -> tuple[int, int, int, int]:
    """How well a separator sets apart the names, the positions and the moves."""
    named = both = positions = headers = 0
    for row in islice((row for row in rows if any(row.cells)), SAMPLE // 2):
        cells = tuple(row.cells[:SAMPLE])
        if any(_WHOLE_FEN.fullmatch(without_link(cell[:300])) or _is_game(cell) for cell in cells):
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


def has_position(cells: Cells) -> bool:
    return any(is_fen(cell) or '[fen "' in cell.lower() for cell in cells)


def is_header(cells: Cells) -> bool:
    """Whether a row names a column of positions or games."""
    names = tuple(cell[:100] for cell in cells)
    return bool(find_names(names, "FEN") or find_names(names, "PGN")) and not has_position(cells)


def chosen_column(names: Iterable[str], role: str, columns: Mapping[str, str] | None) -> str | None:
    """Which of `names` the user has chosen for a role, in any letter case, or by its number from 1.

    `None` if they chose none. Raises `ColumnError` if there is no such column.
    """
    if not columns or not (given := columns.get(role)):
        return None
    names = list(names)
    found = [name for name in names if name == given.strip()]
    found += [name for name in names if folded(name) == folded(given) != ""]
    found += [name for place, name in enumerate(names, 1) if str(place) == given]
    if not found:
        doubt = f"no column is named {quoted(given)}: there are {quoted(', '.join(names))}"
        raise ColumnError(doubt, role, names)
    return found[0]


def read_rows(
    source: Source, wanted: Iterable[str] = (), *, encoding: str | None = None
) -> Iterator[TableRow]:
    """Stream the rows of a text table, workbook, Parquet, JSON or JSON Lines file, compressed or not.

    The header is the first row with the most `wanted` names, in any spelling. Raises `FormatError` if the
    file cannot be read at all; a fault further on is a row with an error.
    """
    check_encoding(encoding)
    read = partial(_named_rows, subject=Subject(wanted), encoding=encoding)
    return read_through(source, read, lambda line, cause: TableRow(line, {}, cause))


def _named_rows(data: Bytes, subject: Subject, encoding: str | None) -> Iterator[TableRow]:
    content = data if data.is_parquet or data.is_zip else Text.checked(data, encoding)
    if isinstance(content, Text) and is_json(content.head):
        from chessdiff.formats.json.values import json_rows

        yield from (TableRow(*row) for row in json_rows(content, subject.names))
        return
    for table in tables_in(content, subject):
        header = table.header or ()
        if table.title and subject.names and not subject.fit(RawRow(0, header))[0]:
            continue  # a sheet about something else
        names = distinct(header)
        for line, cells, error, _ in chain(table.sample, table.rest):
            if len(cells) > len(names):
                names = distinct(padded(names, len(cells)))
            named = dict(zip_longest(names, cells, fillvalue=""))
            yield TableRow(line, named, error, overflows=any(cells[len(header) :]))


def tables_in(content: Bytes | Text, subject: Subject) -> Iterator[Table]:
    """The table in a text or a Parquet file, or those in a workbook. Raises `FormatError`."""
    if isinstance(content, Text):
        separator = subject.separator(content.head.splitlines(keepends=True))
        yield _table("", _split_rows(content.lines(), separator), subject)
        return
    from chessdiff.formats.tables import binary

    with content.on_disk() as file:
        if content.is_zip:
            for title, sheet in binary.visible_sheets(file):
                yield _table(title, (RawRow(*row) for row in sheet), subject)
        else:
            rows = (RawRow(*row) for row in binary.parquet_rows(file))
            yield Table("", next(rows).cells, list(islice(rows, SAMPLE)), rows)


def _table(title: str, rows: Iterator[RawRow], subject: Subject) -> Table:
    """The rows below the header, without blank ones, nor the header again where files were joined."""
    rows = (row for row in map(_narrowed, rows) if row.error or not subject.is_blank(row.cells))
    sample = list(islice(rows, SAMPLE))
    if (place := subject.header_place(sample)) is None:
        return Table(title, None, sample, rows)
    header = sample[place].cells
    below = [row for row in sample[place + 1 :] if row.cells != header]
    return Table(title, header, below, (row for row in rows if row.cells != header))


def _narrowed(row: RawRow) -> RawRow:
    """The row, cut to the most columns that are read, with an error if that loses a cell."""
    if len(row.cells) <= MOST_COLUMNS:
        return row
    too_wide = any(row.cells[MOST_COLUMNS:])
    error = f"past a limit: the row has more than {MOST_COLUMNS:,} columns" if too_wide else row.error
    return row._replace(cells=row.cells[:MOST_COLUMNS], error=error)


def padded(cells: Cells, width: int) -> Cells:
    """The cells, with empty ones added up to `width`."""
    return [*cells, *[""] * (width - len(cells))]


def _split_rows(lines: Iterable[str], separator: str) -> Iterator[RawRow]:
    """The lines as rows. One `csv.reader` for them all would let a stray quote swallow the rows after it."""
    # The module's own limit is lower than a record's. Raising it harms no other reader.
    csv.field_size_limit(max(csv.field_size_limit(), 4 * MOST_CHARACTERS))
    numbered = enumerate(lines, 1)
    ahead: deque[tuple[int, str]] = deque()
    reader = partial(csv.reader, delimiter=separator, skipinitialspace=True)
    while pending := ahead.popleft() if ahead else next(numbered, None):
        number, line = pending
        if len(line) > MOST_CHARACTERS:
            yield RawRow(number, [], TOO_LARGE)
        elif separator == _SPACES:
            yield RawRow(number, [cell.strip() for cell in re.split(_FEN, line, maxsplit=1)])
        elif '"' not in line:
            yield RawRow(number, line.rstrip("\n").split(separator), None, line[-1] != "\n")
        elif not (cells := next(reader([line.rstrip("\n") + "\n"])))[-1].endswith("\n"):
            yield RawRow(number, cells, None, not line.endswith(("\n", '"')))
        else:
            following = _following(cells, separator, iter(()) if ahead else numbered, ahead)
            unpadded = (re.sub(f'" +(?=[{separator}]|$)', '"', text) for text in chain([line], following))
            try:
                yield RawRow(number, next(reader(unpadded, strict=True)))
                ahead.clear()
            except csv.Error:
                large = sum(len(text) for _, text in ahead) > MOST_CHARACTERS
                cause = TOO_LARGE if large else "cut off: a quote is never closed"
                yield RawRow(number, line.rstrip("\n").split(separator), cause)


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
