"""The values in JSON text, one at a time, so that a long list is never in memory at once.

`json` decodes each value. ijson would refuse ``NaN`` and a list's last comma, and it knows no line numbers.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

from chessdiff.formats.columns import PLACEMENT
from chessdiff.formats.names import distinct
from chessdiff.formats.records import MOST_CHARACTERS, TOO_LARGE
from chessdiff.formats.streams import Text
from chessdiff.notation import MOST_NESTING

_LIST_OF_RECORDS = re.compile(
    r'"(?:puzzles|data|items|records|results|rows|problems|positions|games|attempts|examples)"\s*:\s*\[(?=\s*\{)',
    re.I,
)
_START = re.compile(r'\s*(?:\{\s*["}]|\[\s*[\[\]{])')
_GAP = re.compile(r"(?:[\s,:]+|(?://|#|```).*)*")
_OPEN_END = re.compile(r'\s*|"(?:[^"\\]|\\.)*+\\?', re.DOTALL)
_TOO_DEEP = f"past a limit: JSON nests more than {MOST_NESTING} deep"


class BadJson(ValueError):
    """Stands in the stream for a value that cannot be read."""


def is_json(head: str, suffix: str = "") -> bool:
    """Whether a text starts as JSON does or, if its file is named so, has any."""
    return _START.match(head) is not None or (suffix in (".json", ".jsonl", ".ndjson") and "{" in head)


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

    def _value(self) -> Any:
        self._peek()
        try:
            value, end = self._decoder.raw_decode(self._text, self._at)
        except RecursionError:
            raise BadJson(_TOO_DEEP) from None
        except json.JSONDecodeError as error:
            ran_out = _OPEN_END.fullmatch(self._text, error.pos)
            cause = "cut off: the JSON is never closed" if ran_out else f"bad JSON: {error.msg}"
            reach = ran_out.end() if ran_out else error.pos
            raise BadJson(TOO_LARGE if reach - self._at > MOST_CHARACTERS else cause) from None
        except ValueError:
            raise BadJson("past a limit: a number has thousands of digits") from None
        if len(text := self._move(end)) > MOST_CHARACTERS:
            return BadJson(TOO_LARGE)
        may_be_deep = text.count("[") + text.count("{") > MOST_NESTING
        return BadJson(_TOO_DEEP) if may_be_deep and _nests_past(MOST_NESTING, value) else value


def _nests_past(depth: int, value: Any) -> bool:
    inner = list(value.values()) if isinstance(value, dict) else value
    return isinstance(inner, list) and (not depth or any(_nests_past(depth - 1, item) for item in inner))


def _other_sets(line: int, pairs: list[tuple[str, Any]]) -> list[tuple[int, Any]]:
    nested = (value for _, value in pairs if isinstance(value, dict | list))
    return [(line, value) for value in nested if re.search(PLACEMENT, str(value))]
