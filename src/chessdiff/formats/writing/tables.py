"""Rows as CSV, as JSON Lines, and as one integer a line."""

import csv
import json
import re
from array import array
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import chain
from tempfile import SpooledTemporaryFile
from typing import Any, TextIO

from chessdiff.errors import FormatError
from chessdiff.formats.records import Record

Scalar = str | int | float | bool | None
Value = Scalar | tuple[str, ...] | tuple[float, ...]

# Control characters, which a terminal obeys; overrides of the writing direction; and halves of a character.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")

_FORMULA = re.compile(r"\s*[=+\-@]|\t")
_NUMBER = re.compile(r"[+-]?\d+([.,]\d+)?([eE][+-]?\d+)?")


@dataclass(frozen=True)
class Row:
    """A record and its rounded rating. A bad record has none of the predicted fields."""

    record: Record
    rating: int | None = None
    low: int | None = None
    high: int | None = None
    model: str | None = None
    warnings: tuple[str, ...] = ()
    themes: tuple[str, ...] = ()
    chances: tuple[float, ...] = ()
    extra: Mapping[str, Scalar] = field(default_factory=dict)
    temptations: tuple[Mapping[str, Scalar] | None, ...] = ()
    """For each solver move, the likeliest wrong `move` in UCI and its `chance`, or `None`."""

    def to_dict(self, *, keep_columns: bool = False) -> dict[str, Any]:
        """The row of JSON Lines, in lists and dicts: the `fields`, the tempting moves and the set-up move."""
        fields = self.fields(keep_columns=keep_columns)
        row: dict[str, Any] = {
            name: list(value) if isinstance(value, tuple) else value for name, value in fields.items()
        }
        setup = self.record.puzzle.setup if self.record.puzzle else None
        row["temptations"] = [wrong and dict(wrong) for wrong in self.temptations]
        row["setup"] = setup and {"fen": setup.fen, "move": setup.move.uci()}
        return row

    def fields(self, *, keep_columns: bool = False) -> dict[str, Value]:
        """The output's fields by name: the fixed ones, then `extra`, then perhaps the input's own columns.

        A kept column whose name is taken, in any letter case, gets the prefix ``input_``.
        """
        record, puzzle = self.record, self.record.puzzle
        fields: dict[str, Value] = {
            "id": record.id,
            "fen": puzzle.fen if puzzle else None,
            "moves": puzzle.uci if puzzle else None,
            "rating": self.rating,
            "low": self.low,
            "high": self.high,
            "model": self.model,
            "warnings": self.warnings,
            "error": self.record.error,
            "themes": self.themes,
            "chances": self.chances,
            "rule": self.record.rule,
            "file": record.source,
            "file_line": record.line,
            **self.extra,
        }
        if keep_columns:
            taken = {name.casefold() for name in (*fields, "temptations", "setup")}
            for name, cell in record.columns.items():
                while name.casefold() in taken:
                    name = f"input_{name}"
                taken.add(name.casefold())
                fields[name] = cell
        return fields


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


def write_csv(rows: Iterable[Row], file: TextIO, *, keep_columns: bool = False) -> None:
    """Write a header and a line for each row, in bounded memory. No cell can run as a formula.

    Without `keep_columns`, the first rated row decides which `extra` names have a column.
    """
    rows = iter(rows)
    names = dict.fromkeys(Row(Record("", 0, "")).fields())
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
