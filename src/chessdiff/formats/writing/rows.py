"""One line of output: a record, and what was predicted of it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from chessdiff.formats.records import Record

Scalar = str | int | float | bool | None
Value = Scalar | tuple[str, ...] | tuple[float, ...]

# Control characters, which a terminal obeys; overrides of the writing direction; and halves of a character.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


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
        entry, puzzle = self.record.entry, self.record.puzzle
        fields: dict[str, Value] = {
            "id": entry.id,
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
            "file": entry.source,
            "file_line": entry.line,
            **self.extra,
        }
        if keep_columns:
            taken = {name.casefold() for name in (*fields, "temptations", "setup")}
            for name, cell in entry.columns.items():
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
