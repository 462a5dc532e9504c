"""Tables that are not text: Parquet files and Excel workbooks."""

import os
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing, suppress
from typing import IO, Any

from chessdiff.errors import FormatError
from chessdiff.formats.columns import find_layout
from chessdiff.formats.expansion import check_expansion
from chessdiff.formats.names import distinct
from chessdiff.formats.records import MOST_CHARACTERS, TOO_LARGE, Entry
from chessdiff.formats.tables import SAMPLE, NoTable, TableRow, read_table

_BATCH, _BATCH_BYTES = 2048, 32 << 20
_LARGEST_WORKBOOK = 1 << 30
_LAST_ROW = 1_048_576


def read_parquet(source: str, file: IO[bytes]) -> Iterator[Entry]:
    """An entry for each row, with every cell as text. Raises `FormatError`."""
    import pyarrow.parquet

    line, layout, unpacked = 0, None, 0
    try:
        size = file.seek(0, os.SEEK_END)
        table = pyarrow.parquet.ParquetFile(file, pre_buffer=False, buffer_size=1 << 16)  # or memory grows
        for batch in table.iter_batches(_batch_rows(file, size, table.metadata), use_threads=False):
            check_expansion(unpacked := unpacked + batch.nbytes, size)
            rows = list(zip(*map(_column_text, batch.columns), strict=True))
            layout = layout or find_layout(distinct(batch.schema.names), rows[:SAMPLE])
            if layout.fen is None and layout.moves is None:
                raise FormatError("no puzzles found: no column has FEN positions")
            large = batch.nbytes > MOST_CHARACTERS
            for cells in rows:
                line += 1
                if large and sum(map(len, cells)) > MOST_CHARACTERS:
                    yield Entry(source, line, "", error=TOO_LARGE)
                else:
                    yield layout.entry(source, line, cells)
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
    with closing(_open_workbook(file)) as workbook:
        sheets = [sheet for sheet in workbook.worksheets if sheet.sheet_state == "visible"]
        for sheet in sheets:
            name = f"{source}[{sheet.title}]" if len(sheets) > 1 else source
            with suppress(NoTable):
                for entry in read_table(name, _sheet_rows(sheet)):
                    yield entry
    if entry is None:
        raise FormatError("no puzzles found: no visible sheet has FEN positions")


def _open_workbook(file: IO[bytes]) -> Any:
    import openpyxl

    try:
        members = zipfile.ZipFile(file).infolist()
        if not any(member.filename.startswith("xl/") for member in members):
            raise FormatError("a zip archive, not an xlsx workbook: unpack it, or save it as xlsx or CSV")
        if any(member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in members):
            raise FormatError("the workbook is not compressed as xlsx is: save it again")  # nor in steps
        unpacked = sum(member.file_size for member in members)  # zipfile gives no more than is stated
        check_expansion(unpacked, file.seek(0, os.SEEK_END))
        if unpacked > _LARGEST_WORKBOOK:
            raise FormatError(
                f"past a limit: the workbook unpacks to more than {_LARGEST_WORKBOOK >> 30} GiB"
            )
        with warnings.catch_warnings(action="ignore"):  # about styles, which are not read
            return openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
    except FormatError:
        raise
    except Exception as error:  # openpyxl lets through whatever its zip and XML readers raise
        raise FormatError(f"cut off or damaged workbook: {error}") from None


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
    except Exception as error:  # as in `_open_workbook`
        yield TableRow(line + 1, [], f"cut off or damaged workbook: {error}")
