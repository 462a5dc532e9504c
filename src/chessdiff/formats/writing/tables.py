"""Rows as CSV, as JSON Lines, and as one integer a line."""

import csv
import json
import re
from array import array
from collections.abc import Iterable
from itertools import chain
from tempfile import SpooledTemporaryFile
from typing import TextIO

from chessdiff.errors import FormatError
from chessdiff.formats.records import Entry, Record
from chessdiff.formats.writing.rows import Row, Value, visible

_FORMULA = re.compile(r"\s*[=+\-@]|\t")
_NUMBER = re.compile(r"[+-]?\d+([.,]\d+)?([eE][+-]?\d+)?")


class UnratedError(FormatError):
    """A format that has no place for a bad record met one, and wrote nothing."""


def write_csv(rows: Iterable[Row], file: TextIO, *, keep_columns: bool = False) -> None:
    """Write a header and a line for each row, in bounded memory. No cell can run as a formula.

    Without `keep_columns`, the first rated row decides which `extra` names have a column.
    """
    rows = iter(rows)
    names = dict.fromkeys(Row(Record(Entry("", 0, ""))).fields())
    # Rows wait here until the header is known: after the first rated row, or after the last row
    # if the input's columns are kept, since any record may bring a new one.
    with SpooledTemporaryFile(2**20, "w+", encoding="ascii") as waiting:
        for row in rows:
            fields = row.fields(keep_columns=keep_columns)
            names.update(dict.fromkeys(fields))
            waiting.write(json.dumps(fields) + "\n")
            if row.rating is not None and not keep_columns:
                break
        waiting.seek(0)
        writer = csv.DictWriter(file, names, extrasaction="ignore", lineterminator="\n")
        writer.writerow({name: csv_cell(name) for name in names})
        for fields in chain(map(json.loads, waiting), (row.fields() for row in rows)):
            writer.writerow({name: csv_cell(value) for name, value in fields.items()})


def write_jsonl(rows: Iterable[Row], file: TextIO, *, keep_columns: bool = False) -> None:
    """Write one JSON object a line, in ASCII, as the rows arrive."""
    for row in rows:
        file.write(json.dumps(row.to_dict(keep_columns=keep_columns)) + "\n")


def write_ints(rows: Iterable[Row], file: TextIO) -> None:
    """Write one rating a line. Reads every row, then raises `UnratedError` if any has no rating."""
    ratings, whole = array("q"), True
    for row in rows:
        if row.rating is None:
            whole = False
        else:
            ratings.append(row.rating)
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
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text
