"""Results as CSV, as JSON Lines, and as one integer a line."""

import csv
import json
import re
from array import array
from collections.abc import Iterable
from itertools import chain
from tempfile import SpooledTemporaryFile
from typing import Any, Protocol, TextIO

from chessdiff.errors import FormatError
from chessdiff.formats.records import Record
from chessdiff.puzzle import Puzzle

Scalar = str | int | float | bool | None
Value = Scalar | tuple[str, ...] | tuple[float, ...]

COLUMNS = (
    *("id", "fen", "moves", "rating", "low", "high", "model", "warnings", "error"),
    *("themes", "chances", "rule", "file", "file_line"),
)
"""The columns that every row has."""

# Control characters, which a terminal obeys; overrides of the writing direction; and halves of a character.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")

_GUARD = re.compile(r"^'(?=\s*[=+\-@]|\t)")
_FORMULA = re.compile(r"\s*[=+\-@]|\t")
_NUMBER = re.compile(r"[+-]?\d+([.,]\d+)?([eE][+-]?\d+)?")


class Writable(Protocol):
    """What the writers need of a `Rating`, which is built on a floor above them."""

    @property
    def record(self) -> Record: ...
    @property
    def puzzle(self) -> Puzzle | None: ...
    @property
    def title(self) -> str: ...
    def fields(self, *, keep_columns: bool = False) -> dict[str, Value]: ...
    def to_dict(self, *, keep_columns: bool = False) -> dict[str, Any]: ...


def visible(text: str) -> str:
    """`text` with its control characters spelled out, as in ``\\x1b``. Tabs and line breaks stay."""
    if text.isprintable():
        return text
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def one_line(text: str) -> str:
    """`visible` text with a space for each tab and line break."""
    return visible(text).replace("\n", " ").replace("\t", " ")


class UnratedError(FormatError):
    """A format that has no place for a bad record met one, and wrote nothing."""


def write_csv(results: Iterable[Writable], file: TextIO, *, keep_columns: bool = False) -> None:
    """Write a header and a line for each row, in bounded memory. No cell can run as a formula.

    Without `keep_columns`, the first rated row decides which further columns there are.
    """
    rows = (result.fields(keep_columns=keep_columns) for result in results)
    names = dict.fromkeys(COLUMNS)
    # Rows wait here until the header is known: after the first rated row, or after the last row
    # if the input's columns are kept, since any record may bring a new one.
    with SpooledTemporaryFile(2**20, "w+", encoding="ascii") as waiting:
        for fields in rows:
            names.update(dict.fromkeys(fields))
            waiting.write(json.dumps(fields) + "\n")
            if fields["rating"] is not None and not keep_columns:
                break
        waiting.seek(0)
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(map(csv_cell, names))
        for fields in chain(map(json.loads, waiting), rows):
            writer.writerow(map(csv_cell, map(fields.get, names)))


def write_jsonl(results: Iterable[Writable], file: TextIO, *, keep_columns: bool = False) -> None:
    """Write one JSON object a line, in ASCII, as the rows arrive."""
    for result in results:
        file.write(json.dumps(result.to_dict(keep_columns=keep_columns)) + "\n")


def write_ints(results: Iterable[Writable], file: TextIO) -> None:
    """Write one rating a line. Reads every row, then raises `UnratedError` if any has no rating."""
    ratings, whole = array("q"), True
    for result in results:
        if isinstance(rating := result.fields()["rating"], int):
            ratings.append(rating)
        else:
            whole = False
    if not whole:
        raise UnratedError("nothing was written: a gap would shift every later line of 'ints'")
    file.writelines(f"{rating}\n" for rating in ratings)


def csv_cell(value: Value) -> str:
    """A value as text that no spreadsheet runs as a formula and no terminal obeys."""
    if value is None:
        return ""
    if isinstance(value, int):
        return str(value)
    text = " ".join(map(str, value)) if isinstance(value, (tuple, list)) else visible(str(value))
    # A spreadsheet takes a cell that starts with an apostrophe as text.
    is_formula = not text[:1].isalnum() and _FORMULA.match(text) and not _NUMBER.fullmatch(text)
    return f"'{text}" if is_formula else text


def unguarded(cell: str) -> str:
    """A cell without the apostrophe that `csv_cell` puts before a formula."""
    return _GUARD.sub("", cell) if cell.startswith("'") else cell
