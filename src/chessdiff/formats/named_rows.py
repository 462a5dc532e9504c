"""The rows of any table, whatever it is about, with each cell under its column's name."""

import json
from collections.abc import Iterable, Iterator
from itertools import chain, islice, zip_longest
from typing import Any, NamedTuple

from chessdiff.errors import FormatError
from chessdiff.formats.binary import parquet_batches, visible_sheets
from chessdiff.formats.delimited import SEPARATORS, split_rows
from chessdiff.formats.json_puzzles import frame_rows, scalar_text
from chessdiff.formats.json_values import BadJson, is_json, json_values
from chessdiff.formats.names import distinct, folded
from chessdiff.formats.records import TOO_LARGE
from chessdiff.formats.streams import Bytes, Source, Text, check_encoding, name_of, open_bytes
from chessdiff.formats.tables import SAMPLE, TableRow, is_empty, narrowed
from chessdiff.formats.unread import refuse_bytes, refuse_text
from chessdiff.notation import quoted


class NamedRow(NamedTuple):
    """A row as text, or the reason why it cannot be read."""

    line: int
    """Where the row starts, from 1. In a workbook or a Parquet file, its number."""
    cells: dict[str, str]
    error: str | None = None
    value: dict[str, Any] | None = None
    """The object itself, for a row from JSON."""
    overflows: bool = False
    """Whether a cell past the header's end is filled."""


def read_named_rows(
    source: Source, wanted: Iterable[str] = (), *, encoding: str | None = None
) -> Iterator[NamedRow]:
    """Stream the rows of a text table, workbook, Parquet, JSON or JSON Lines file, compressed or not.

    The header is the first row with the most `wanted` names, in any spelling. Raises `FormatError` if the
    file cannot be read at all; a fault further on is a row with an error.
    """
    check_encoding(encoding)
    row = None
    try:
        with open_bytes(source) as data:
            for row in _rows(data, set(map(folded, wanted)), encoding):
                yield row
            if data.damage:
                raise FormatError(data.damage)
    except (FormatError, OSError) as error:
        cause = str(getattr(error, "strerror", None) or error)
        if row is None:
            raise FormatError(f"{name_of(source)}: {cause}") from None
        yield NamedRow(row.line + 1, {}, cause)


def _rows(data: Bytes, wanted: set[str], encoding: str | None) -> Iterator[NamedRow]:
    if data.head.startswith(b"PAR1"):
        with data.on_disk() as file:
            rows = ((names, cells) for names, batch in parquet_batches(file) for cells in batch)
            for line, (names, cells) in enumerate(rows, 1):
                yield NamedRow(line, dict(zip(names, cells, strict=False)), None if cells else TOO_LARGE)
    elif data.head.startswith(b"PK\x03\x04"):
        with data.on_disk() as file:
            for title, sheet in visible_sheets(file):
                yield from _below_header(sheet, wanted, needs_name=bool(title and wanted))
    else:
        refuse_bytes(data.head, "")
        text = Text(data, encoding)
        refuse_text(text.head)
        if is_json(text.head):
            for line, value in json_values(text, typed=True):
                yield from _json_rows(line, value, wanted)
        else:
            sample = text.head.splitlines(keepends=True)[:SAMPLE]
            separator = max(SEPARATORS, key=lambda sign: _best_fit(split_rows(sample, sign), wanted))
            yield from _below_header(split_rows(text.lines(), separator), wanted, needs_name=False)


def _fit(row: TableRow, wanted: set[str]) -> tuple[int, int]:
    """How much a row looks like the header: its wanted names or, with none, its filled cells."""
    named = len(wanted.intersection(folded(cell[:100]) for cell in row.cells))
    return named, 0 if wanted and not named else sum(map(bool, row.cells))


def _best_fit(rows: Iterable[TableRow], wanted: set[str]) -> tuple[int, int]:
    return max((_fit(row, wanted) for row in rows), default=(0, 0))


def _below_header(rows: Iterator[TableRow], wanted: set[str], *, needs_name: bool) -> Iterator[NamedRow]:
    rows = (row for row in map(narrowed, rows) if row.error or not is_empty(row.cells))
    sample = list(islice(rows, SAMPLE))
    header = max(sample, key=lambda row: _fit(row, wanted), default=None)
    if header is None or (needs_name and not _fit(header, wanted)[0]):
        return
    names = distinct(header.cells)
    for line, cells, error, _ in chain(sample[sample.index(header) + 1 :], rows):
        if len(cells) > len(names):
            names = distinct([*names, *[""] * (len(cells) - len(names))])
        if cells != header.cells:  # files that were joined
            named = dict(zip_longest(names, cells, fillvalue=""))
            yield NamedRow(line, named, error, overflows=any(cells[len(header.cells) :]))


def _json_rows(line: int, value: Any, wanted: set[str]) -> Iterator[NamedRow]:
    """The rows in a value: an object, a data frame's columns, or lists of objects in a wrapper."""
    if isinstance(value, BadJson):
        yield NamedRow(line, {}, str(value))
        return
    if not isinstance(value, dict):
        yield NamedRow(line, {}, f"not a JSON object: {quoted(str(value))}")
        return
    named = [member for name, member in value.items() if folded(name) in wanted]
    inner: list[Any] | None = None
    if len(named) > 1 and set(map(type, named)) in ({dict}, {list}):
        inner = frame_rows(value, named[0])
    elif wanted and not named and (wrapped := [item for item in value.values() if isinstance(item, list)]):
        inner = list(chain(*wrapped))
    if inner is None:
        yield NamedRow(line, {name: _cell(member) for name, member in value.items()}, None, value)
    for item in inner or ():
        yield from _json_rows(line, item, wanted)


def _cell(member: Any) -> str:
    if isinstance(member, list) and not any(isinstance(item, list | dict) for item in member):
        return " ".join(map(_cell, member))
    if isinstance(member, list | dict):
        return json.dumps(member)
    if member is None or member != member:
        return ""
    return str(member).removesuffix(".0") if isinstance(member, float) else scalar_text(member)
