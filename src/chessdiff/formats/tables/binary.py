"""Tables that are not text: Parquet files and Excel workbooks."""

import os
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from itertools import count
from typing import IO, Any

from chessdiff.errors import FormatError
from chessdiff.formats.records import MOST_CHARACTERS, TOO_LARGE, cell_text
from chessdiff.formats.streams import check_expansion, open_zip

_Row = tuple[int, Sequence[str], str | None]
"""A row's number, its cells, and its fault."""

_BATCH, _BATCH_BYTES = 2048, 32 << 20
_LARGEST_WORKBOOK = 1 << 30
_LAST_ROW = 1_048_576
_ZIP_MEMBERS = {
    r"word/document\.xml": "a Word document: save it as plain text",
    r"content\.xml": "an OpenDocument file: save it as xlsx or CSV",
    r"Index/Document\.iwa": "a Numbers or Pages file: export it as xlsx or CSV",
    r"collection\.anki2.*": "an Anki deck: export it as Notes in Plain Text, without HTML",
    r"(?i).*\.pgn": "a zip archive of PGN: unpack it if it holds puzzles; "
    "chessdiff mine finds puzzles in whole games, zipped or not",
}


def parquet_rows(file: IO[bytes]) -> Iterator[_Row]:
    """The columns' names as row 0, and then the rows, with every cell as text. Raises `FormatError`."""
    import pyarrow.parquet

    unpacked, lines = 0, count(1)
    try:
        size = file.seek(0, os.SEEK_END)
        table = pyarrow.parquet.ParquetFile(file, pre_buffer=False, buffer_size=1 << 16)  # or memory grows
        yield 0, table.schema_arrow.names, None
        for batch in table.iter_batches(_batch_rows(file, size, table.metadata), use_threads=False):
            check_expansion(unpacked := unpacked + batch.nbytes, size)
            is_small = batch.nbytes <= MOST_CHARACTERS
            for cells in zip(*map(_column_text, batch.columns), strict=True):
                yield (next(lines), cells, None) if is_small else _limited(next(lines), cells)
    except FormatError:
        raise
    except (pyarrow.ArrowException, OSError, ValueError, OverflowError) as error:
        raise FormatError(f"cut off or damaged Parquet file: {error}") from None


def _limited(line: int, cells: Sequence[str]) -> _Row:
    return (line, cells, None) if sum(map(len, cells)) <= MOST_CHARACTERS else (line, [], TOO_LARGE)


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
            if size := len(values.dictionary):
                return int(np.diff(np.frombuffer(values.dictionary.buffers()[1], np.int32, size + 1)).max())
    return 0


def _column_text(column: Any) -> list[str]:
    import pyarrow

    cells = column.to_pylist()
    if pyarrow.types.is_string(column.type) or pyarrow.types.is_large_string(column.type):
        return [cell or "" for cell in cells]
    if pyarrow.types.is_integer(column.type) and not column.null_count:
        return list(map(str, cells))
    return list(map(cell_text, cells))


def visible_sheets(file: IO[bytes]) -> Iterator[tuple[str, Iterator[_Row]]]:
    """Each sheet's title, if there are several, and its rows. Raises `FormatError`."""
    members = open_zip(file).infolist()
    if not any(member.filename.startswith("xl/") for member in members):
        kinds = (
            kind for name, kind in _ZIP_MEMBERS.items() for one in members if re.fullmatch(name, one.filename)
        )
        raise FormatError(next(kinds, "a zip archive, not an xlsx workbook: unpack it first"))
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


def _sheet_rows(sheet: Any) -> Iterator[_Row]:
    line = 0
    try:
        sheet.reset_dimensions()  # some programs state them wrongly, which would hide rows
        for line, values in enumerate(sheet.iter_rows(values_only=True), 1):
            if line > _LAST_ROW:
                yield line, [], f"past a limit: a sheet has at most {_LAST_ROW:,} rows"
                return
            yield _limited(line, [cell_text(value) for value in values])
    except Exception as error:  # as in `visible_sheets`
        yield line + 1, [], f"cut off or damaged workbook: {error}"
