"""Tables that are not text: Parquet files and Excel workbooks."""

import os
import warnings
from collections.abc import Iterator
from contextlib import closing, suppress
from typing import IO, Any

from chessdiff.errors import FormatError
from chessdiff.formats.columns import find_layout
from chessdiff.formats.expansion import check_expansion
from chessdiff.formats.names import distinct
from chessdiff.formats.records import MOST_CHARACTERS, TOO_LARGE, Entry
from chessdiff.formats.streams import open_zip
from chessdiff.formats.tables import SAMPLE, NoTable, TableRow, read_table
from chessdiff.formats.unread import describe_zip

_BATCH, _BATCH_BYTES = 2048, 32 << 20
_LARGEST_WORKBOOK = 1 << 30
_LAST_ROW = 1_048_576


def read_parquet(source: str, file: IO[bytes]) -> Iterator[Entry]:
    """An entry for each row, with every cell as text. Raises `FormatError`."""
    line, layout = 0, None
    for names, rows in parquet_batches(file):
        layout = layout or find_layout(names, [cells for cells in rows[:SAMPLE] if cells])
        if layout.fen is None and layout.moves is None:
            raise FormatError("no puzzles found: no column has FEN positions")
        for cells in rows:
            line += 1
            yield layout.entry(source, line, cells) if cells else Entry(source, line, "", error=TOO_LARGE)


def parquet_batches(file: IO[bytes]) -> Iterator[tuple[tuple[str, ...], list[tuple[str, ...]]]]:
    """The columns' names and some rows, as text. A row past the limit is empty. Raises `FormatError`."""
    import pyarrow.parquet

    unpacked = 0
    try:
        size = file.seek(0, os.SEEK_END)
        table = pyarrow.parquet.ParquetFile(file, pre_buffer=False, buffer_size=1 << 16)  # or memory grows
        for batch in table.iter_batches(_batch_rows(file, size, table.metadata), use_threads=False):
            check_expansion(unpacked := unpacked + batch.nbytes, size)
            rows = list(zip(*map(_column_text, batch.columns), strict=True))
            if batch.nbytes > MOST_CHARACTERS:
                rows = [cells if sum(map(len, cells)) <= MOST_CHARACTERS else () for cells in rows]
            yield distinct(batch.schema.names), rows
    except FormatError:
        raise
    except (pyarrow.ArrowException, OSError, ValueError, OverflowError) as error:
        raise FormatError(f"cut off or damaged Parquet file: {error}") from None


def _batch_rows(file: IO[bytes], size: int, metadata: Any) -> int:
    """How many rows are safe to unpack at once. Raises `FormatError` if the whole would be too large.

    pyarrow counts a batch in rows, not bytes, and a file may store a long cell once for all of its rows.
    """
    stated = widest = 0
    for number in range(metadata.num_row_groups):
        group, width = metadata.row_group(number), 0
        for place, column in enumerate(map(group.column, range(group.num_columns))):
            check_expansion(stated := stated + max(column.total_uncompressed_size, column.num_values), size)
            longest = max(metadata.schema.column(place).length, 8)
            repeats = column.physical_type == "BYTE_ARRAY" and "DICTIONARY" in str(column.encodings)
            if repeats and column.total_uncompressed_size > _BATCH_BYTES // _BATCH:
                longest = max(longest, _longest_repeated(file, metadata, number, column.path_in_schema))
            width += longest * column.num_values // max(group.num_rows, 1)
        widest = max(widest, width)
    check_expansion(widest, size)
    return max(1, min(_BATCH, _BATCH_BYTES // (widest + 1)))


def _longest_repeated(file: IO[bytes], metadata: Any, group: int, path: str) -> int:
    """The bytes in the longest text of a column's dictionary, which comes whole with the first value."""
    import numpy as np
    import pyarrow.parquet

    with suppress(pyarrow.ArrowException, OSError):  # damage is reported at its row
        table = pyarrow.parquet.ParquetFile(file, metadata=metadata, read_dictionary=[path])
        for row in table.iter_batches(1, [group], [path], use_threads=False):
            values = row.column(0)
            while values.type.num_fields:
                values = values.field(0) if pyarrow.types.is_struct(values.type) else values.values
            if not pyarrow.types.is_dictionary(values.type):
                break
            if count := len(values.dictionary):
                return int(np.diff(np.frombuffer(values.dictionary.buffers()[1], np.int32, count + 1)).max())
    return 0


def _column_text(column: Any) -> list[str]:
    import pyarrow

    cells = column.to_pylist()
    if pyarrow.types.is_string(column.type) or pyarrow.types.is_large_string(column.type):
        return [cell or "" for cell in cells]
    if pyarrow.types.is_integer(column.type) and not column.null_count:
        return list(map(str, cells))
    return list(map(_text, cells))


def _text(value: object) -> str:
    """A cell as a text table would have it."""
    if value is None or value != value:
        return ""
    if isinstance(value, list):
        return " ".join(map(_text, value))
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def read_workbook(source: str, file: IO[bytes]) -> Iterator[Entry]:
    """An entry for each row of every visible sheet that has positions. Raises `FormatError`."""
    entry = None
    for title, rows in visible_sheets(file):
        with suppress(NoTable):
            for entry in read_table(f"{source}[{title}]" if title else source, rows):
                yield entry
    if entry is None:
        raise FormatError("no puzzles found: no visible sheet has FEN positions")


def visible_sheets(file: IO[bytes]) -> Iterator[tuple[str, Iterator[TableRow]]]:
    """Each sheet's title, if there are several, and its rows. Raises `FormatError`."""
    members = open_zip(file).infolist()
    if not any(member.filename.startswith("xl/") for member in members):
        raise FormatError(describe_zip([member.filename for member in members]))
    if sum(member.file_size for member in members) > _LARGEST_WORKBOOK:
        raise FormatError(f"past a limit: the workbook unpacks to more than {_LARGEST_WORKBOOK >> 30} GiB")
    import openpyxl

    try:
        with warnings.catch_warnings(action="ignore"):  # about styles, which are not read
            workbook = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
    except Exception as error:  # openpyxl lets through whatever its zip and XML readers raise
        raise FormatError(f"cut off or damaged workbook: {error}") from None
    with closing(workbook):
        sheets = [sheet for sheet in workbook.worksheets if sheet.sheet_state == "visible"]
        yield from ((sheet.title if len(sheets) > 1 else "", _sheet_rows(sheet)) for sheet in sheets)


def _sheet_rows(sheet: Any) -> Iterator[TableRow]:
    line = 0
    try:
        sheet.reset_dimensions()  # some programs state them wrongly, which would hide rows
        for line, values in enumerate(sheet.iter_rows(values_only=True), 1):
            cells = [_text(value) for value in values]
            if line > _LAST_ROW:
                yield TableRow(line, [], f"past a limit: a sheet has at most {_LAST_ROW:,} rows")
                return
            large = sum(map(len, cells)) > MOST_CHARACTERS
            yield TableRow(line, [], TOO_LARGE) if large else TableRow(line, cells)
    except Exception as error:  # as in `visible_sheets`
        yield TableRow(line + 1, [], f"cut off or damaged workbook: {error}")
