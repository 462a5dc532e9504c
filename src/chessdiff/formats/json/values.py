"""The values in JSON text, one at a time, so that a long list is never in memory at once.

`json` decodes each value. ijson would refuse ``NaN`` and a list's last comma, and it knows no line numbers.
"""

import json
import re
from collections.abc import Iterator
from itertools import chain, zip_longest
from typing import Any

from chessdiff.formats.records import MOST_CHARACTERS, TOO_LARGE, cell_text, distinct, folded
from chessdiff.formats.streams import Text
from chessdiff.notation import MOST_NESTING, PLACEMENT, quoted

_Row = tuple[int, dict[str, str], str | None, dict[str, Any] | None]
"""A row's line, its cells, its fault, and the object itself."""

_LIST_OF_RECORDS = re.compile(
    r'"(?:puzzles|data|items|records|results|rows|problems|positions|games|attempts|examples)"\s*:\s*\[(?=\s*\{)',
    re.I,
)
_GAP = re.compile(r"(?:[\s,:]+|(?://|#|```).*)*")
_LAST_COMMA = re.compile(r",\s*[\]}]")
_OPEN_END = re.compile(r'\s*|"(?:[^"\\]|\\.)*+\\?', re.DOTALL)
TOO_DEEP = f"past a limit: JSON nests more than {MOST_NESTING} deep"


class BadJson(ValueError):
    """Stands in the stream for a value that cannot be read."""


def json_values(text: Text, *, typed: bool = False) -> Iterator[tuple[int, Any]]:
    """Each top value and its line. A list there, or an object's list of records, is given item by item.

    Where most lines hold an object each, a broken line costs only itself. Unless `typed`, numbers are the
    text that was written, since ids may look like them.
    """
    number = None if typed else str
    decoder = json.JSONDecoder(
        object_pairs_hook=_object, parse_float=number, parse_int=number, parse_constant=number, strict=False
    )
    lines = [line.strip() for line in text.head.split("\n") if line.strip()]
    whole = sum(line.startswith("{") and line.endswith("}") for line in lines)
    if len(lines) < 2 or lines[0].startswith("[") or 2 * whole < len(lines):
        yield from _Cursor(decoder, text.chunks(), 1).values(whole_file=True)
    else:
        for place, line in enumerate(text.lines(), 1):
            yield from _Cursor(decoder, iter([line.rstrip()]), place).values(whole_file=False)


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Keeps both values of a repeated key, where a plain dict would drop the first."""
    if len(members := dict(pairs)) == len(pairs):
        return members
    return dict(zip(distinct(key for key, _ in pairs), (value for _, value in pairs), strict=True))


class _Cursor:
    """A place in the text, with more than the largest record in memory after it."""

    def __init__(self, decoder: json.JSONDecoder, chunks: Iterator[str], line: int) -> None:
        self._decoder = decoder
        self._chunks, self._text, self._at, self._line = chunks, "", 0, line

    def values(self, whole_file: bool) -> Iterator[tuple[int, Any]]:
        try:
            while opening := self._peek():
                if opening == "[":
                    yield from self._items(self._at + 1)
                elif opening == "{" and whole_file:
                    yield from self._members()
                else:
                    yield self._line, self._value()
        except BadJson as error:
            yield self._line, BadJson(f"{error}; nothing after it can be read") if whole_file else error

    def _items(self, start: int) -> Iterator[tuple[int, Any]]:
        self._move(start)
        while self._peek() != "]":
            yield self._line, self._value()
        self._move(self._at + 1)

    def _members(self) -> Iterator[tuple[int, Any]]:
        """The object or else its lists' items, with the other members that hold positions too."""
        line, size, listed, placed = self._line, 0, False, False
        pairs: list[tuple[str, Any]] = []
        self._move(self._at + 1)
        while self._peek() != "}":
            if not placed and (records := _LIST_OF_RECORDS.match(self._text, self._at)):
                yield from _other_sets(line, pairs)
                listed, pairs = True, []
                yield from self._items(records.end())
                continue
            key, value = self._value(), self._value()
            if isinstance(value, BadJson) or not isinstance(key, str):
                raise value if isinstance(value, BadJson) else BadJson("bad JSON: a key must be in quotes")
            pairs.append((key, value))
            placed |= "fen" in key.lower()
            if (size := size + len(key) + len(str(value))) > MOST_CHARACTERS:
                raise BadJson(TOO_LARGE)
        self._move(self._at + 1)
        yield from _other_sets(line, pairs) if listed and not placed else [(line, _object(pairs))]

    def _peek(self) -> str:
        """Skip spaces, separators and comments, and return the next character, or nothing at the end."""
        while True:
            while len(self._text) - self._at <= MOST_CHARACTERS and (chunk := next(self._chunks, "")):
                self._text, self._at = self._text[self._at :] + chunk, 0
            if not (gap := _GAP.match(self._text, self._at)) or not self._move(gap.end()):
                return self._text[self._at : self._at + 1]

    def _move(self, to: int) -> str:
        """Move on, and return the text that was passed."""
        passed, self._at = self._text[self._at : to], to
        self._line += passed.count("\n")
        return passed

    def _value(self, commas_to_spare: int = 20) -> Any:
        self._peek()
        try:
            value, end = self._decoder.raw_decode(self._text, self._at)
        except RecursionError:
            raise BadJson(TOO_DEEP) from None
        except json.JSONDecodeError as error:
            comma = self._text.rfind(",", self._at, error.pos + 1)
            last = _LAST_COMMA.match(self._text, comma) if comma > 0 and commas_to_spare else None
            if last and last.end() > error.pos:
                self._text = f"{self._text[:comma]} {self._text[comma + 1 :]}"
                return self._value(commas_to_spare - 1)
            ran_out = _OPEN_END.fullmatch(self._text, error.pos)
            cause = "cut off: the JSON is never closed" if ran_out else f"bad JSON: {error.msg}"
            reach = ran_out.end() if ran_out else error.pos
            raise BadJson(TOO_LARGE if reach - self._at > MOST_CHARACTERS else cause) from None
        except ValueError:
            raise BadJson("past a limit: a number has thousands of digits") from None
        if len(text := self._move(end)) > MOST_CHARACTERS:
            return BadJson(TOO_LARGE)
        may_be_deep = text.count("[") + text.count("{") > MOST_NESTING
        return BadJson(TOO_DEEP) if may_be_deep and nests_too_deep(value) else value


def nests_too_deep(value: Any, depth: int = MOST_NESTING) -> bool:
    """Whether a value has lists or objects within one another past the limit."""
    inner = list(value.values()) if isinstance(value, dict) else value
    return isinstance(inner, list) and (not depth or any(nests_too_deep(item, depth - 1) for item in inner))


def _other_sets(line: int, pairs: list[tuple[str, Any]]) -> list[tuple[int, Any]]:
    nested = (value for _, value in pairs if isinstance(value, dict | list))
    return [(line, value) for value in nested if re.search(PLACEMENT, str(value))]


def json_rows(text: Text, wanted: set[str]) -> Iterator[_Row]:
    """The rows of a table in JSON: objects, a data frame's columns, or lists of objects in a wrapper."""
    for line, value in json_values(text, typed=True):
        yield from _rows(line, value, wanted)


def _rows(line: int, value: Any, wanted: set[str]) -> Iterator[_Row]:
    if not isinstance(value, dict):
        cause = str(value) if isinstance(value, BadJson) else f"not a JSON object: {quoted(str(value))}"
        yield line, {}, cause, None
        return
    named = [member for name, member in value.items() if folded(name) in wanted]
    inner: list[Any] | None = None
    if len(named) > 1 and set(map(type, named)) in ({dict}, {list}):
        inner = frame_rows(value, named[0])
    elif wanted and not named and (wrapped := [item for item in value.values() if isinstance(item, list)]):
        inner = list(chain(*wrapped))
    if inner is None:
        yield line, {name: _cell(member) for name, member in value.items()}, None, value
    for item in inner or ():
        yield from _rows(line, item, wanted)


def _cell(member: Any) -> str:
    items = member if isinstance(member, list) else [member]
    if any(isinstance(item, list | dict) for item in items):
        return json.dumps(member)
    return " ".join(map(scalar_text, items))


def scalar_text(scalar: object) -> str:
    """A scalar as a table's cell, with JSON's spelling of true and false."""
    return str(scalar).lower() if isinstance(scalar, bool) else cell_text(scalar)


def frame_rows(frame: dict[str, Any], column: dict[str, Any] | list[Any]) -> list[dict[str, Any]]:
    """The rows of a data frame that was saved column by column, each in the shape of `column`."""
    columns: dict[str, Any] = {
        name: cells for name, cells in frame.items() if isinstance(cells, type(column))
    }
    if isinstance(column, list):
        return [dict(zip(columns, row, strict=True)) for row in zip_longest(*columns.values())]
    return [{name: cells.get(row) for name, cells in columns.items()} for row in column]
