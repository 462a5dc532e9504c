"""Data frames in and out: pandas, polars, Arrow, Hugging Face datasets and lists of dicts.

None of those libraries is imported here, but for Arrow. narwhals speaks to whichever the user has.
"""

import sys
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pyarrow
from numpy.typing import NDArray

from chessdiff._runtime.parallel import batched
from chessdiff.errors import FormatError
from chessdiff.formats.records import distinct, folded
from chessdiff.formats.writing.tables import COLUMNS, Value

_BATCH = 1024  # rows that are Python objects at one time
_TYPES = {
    **dict.fromkeys(("rating", "low", "high", "file_line"), pyarrow.int64()),
    **dict.fromkeys(("warnings", "themes"), pyarrow.list_(pyarrow.string())),
    "chances": pyarrow.list_(pyarrow.float64()),
}
_SCHEMA = pyarrow.schema([(name, _TYPES.get(name, pyarrow.string())) for name in COLUMNS])


def rows_of(frame: Any) -> Iterator[Mapping[str, Any]]:
    """Stream a frame's rows as plain Python values. Raises `FormatError` if it is no frame.

    A pandas index that has a name, such as ``PuzzleId``, counts as a column.
    """
    if _is_dataset(frame):
        return (row for batch in frame.with_format("arrow").iter(_BATCH) for row in batch.to_pylist())
    if nw.dependencies.is_pandas_dataframe(frame):
        named = [name for name in frame.index.names if name is not None and name not in frame.columns]
        frame = frame.reset_index(named) if named else frame
        frame = frame.set_axis(distinct(map(str, frame.columns)), axis="columns")
    table = _wrapped(frame)
    if table is not None:
        return _plain_rows(table)
    if isinstance(frame, str | bytes | Mapping) or not isinstance(frame, Iterable):
        raise FormatError(
            f"a {type(frame).__name__} is no table: give a pandas, polars or Arrow table, one split of a "
            "dataset, or a list of dicts"
        )
    return (_checked(number, row) for number, row in enumerate(frame, 1))


def frame_like(frame: Any, rows: Iterable[dict[str, Value]]) -> Any:
    """Rated rows as the kind of table that `frame` is, with its index if it has one."""
    given = _wrapped(frame, collect=False)
    if given is None and not _is_dataset(frame):
        return [
            {name: list(one) if isinstance(one, tuple) else one for name, one in row.items()} for row in rows
        ]
    parts = [_SCHEMA.empty_table(), *map(_arrow, batched(rows, _BATCH))]
    table = pyarrow.concat_tables(parts, promote_options="default")
    if given is None:
        return type(frame)(table)
    if isinstance(frame, pyarrow.RecordBatch):
        return pyarrow.record_batch(
            [column.combine_chunks() for column in table.columns], schema=table.schema
        )
    if nw.dependencies.is_pandas_dataframe(frame):
        return table.to_pandas().set_axis(frame.index)
    rated = nw.from_arrow(table, backend=given.implementation)
    return (rated.lazy() if isinstance(given, nw.LazyFrame) else rated).to_native()


def numbers_of(values: Any, *names: str) -> NDArray[np.float64]:
    """An array of numbers as it is, or else a frame's columns of these names, in any letter case.

    One name gives [rows] and several [rows, names]. An empty cell is NaN. Raises `FormatError`.
    """
    is_rows = isinstance(values, list | tuple) and any(isinstance(row, Mapping) for row in values[:1])
    try:
        if not (is_rows or _is_dataset(values) or _wrapped(values, collect=False) is not None):
            return np.asarray(values, np.float64)
        rows = ({folded(name): cell for name, cell in row.items()} | dict(row) for row in rows_of(values))
        numbers = np.array([[row[name] for name in names] for row in rows], np.float64).reshape(
            -1, len(names)
        )
    except KeyError as error:
        raise FormatError(f"the table has no column {error}") from None
    except (TypeError, ValueError) as error:
        raise FormatError(f"the {names[0]}s are not all numbers: {error}") from None
    return numbers[:, 0] if len(names) == 1 else numbers


def _is_dataset(frame: object) -> bool:
    return "datasets" in sys.modules and isinstance(frame, getattr(sys.modules["datasets"], "Dataset", ()))


def _wrapped(frame: Any, *, collect: bool = True) -> Any:
    """A narwhals frame, or `None` if this is none of the kinds that it knows."""
    if isinstance(frame, pyarrow.RecordBatch):
        frame = pyarrow.Table.from_batches([frame])
    elif nw.dependencies.is_pandas_dataframe(frame) and not collect:
        frame = frame.iloc[:0, :0]  # only its kind is wanted, and narwhals refuses a name that comes twice
    table = nw.from_native(frame, pass_through=True)
    if isinstance(table, nw.LazyFrame):
        return table.collect() if collect else table
    return table if isinstance(table, nw.DataFrame) else None


def _plain_rows(table: Any) -> Iterator[dict[str, Any]]:
    """Each library has its own empty values, and pandas holds a list as an array."""
    for start in range(0, len(table), _BATCH):
        columns = [
            [
                None if empty else cell.tolist() if isinstance(cell, np.ndarray | np.generic) else cell
                for cell, empty in zip(column.to_list(), column.is_null().to_list(), strict=True)
            ]
            for column in table[start : start + _BATCH].iter_columns()
        ]
        yield from (dict(zip(table.columns, cells, strict=True)) for cells in zip(*columns, strict=True))


def _checked(number: int, row: object) -> Mapping[str, Any]:
    if not isinstance(row, Mapping):
        raise FormatError(f"row {number} is a {type(row).__name__}, not a dict of cells")
    return {str(name): cell.tolist() if isinstance(cell, np.ndarray) else cell for name, cell in row.items()}


def _arrow(rows: list[dict[str, Value]]) -> Any:
    names = dict.fromkeys(name for row in rows for name in row)
    types = dict(zip(_SCHEMA.names, _SCHEMA.types, strict=True))
    return pyarrow.table(
        {name: pyarrow.array([row.get(name) for row in rows], types.get(name)) for name in names}
    )
