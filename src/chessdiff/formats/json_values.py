"""The values in JSON text, one at a time, so that a long list is never in memory at once."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from chessdiff.formats.columns import PLACEMENT
from chessdiff.formats.names import distinct
from chessdiff.formats.records import MOST_CHARACTERS, TOO_LARGE
from chessdiff.notation import MOST_NESTING

_LIST_OF_PUZZLES = re.compile(
    r'"(?:puzzles|data|items|records|results|rows|problems|positions)"\s*:\s*\[(?=\s*\{)', re.I
)
_STRING = re.compile(r'"(?:[^"\\]|\\.)*"?')
_GAP = re.compile(r"(?:[\s,]+|(?://|#|```).*)*")
_TOO_DEEP = f"past a limit: JSON nests more than {MOST_NESTING} deep"


class BadJson(ValueError):
    """Stands in the stream for a value that cannot be read."""


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Keeps both values of a repeated key, where a plain dict would drop the first."""
    members = dict(pairs)
    if len(members) == len(pairs):
        return members
    return dict(zip(distinct(key for key, _ in pairs), (value for _, value in pairs), strict=True))


# Numbers stay as they were written, since ids may look like them.
_DECODER = json.JSONDecoder(
    object_pairs_hook=_object, parse_float=str, parse_int=str, parse_constant=str, strict=False
)


def is_json_lines(head: str) -> bool:
    """Whether the text has an object on each line. A few of them may be broken."""
    lines = [line.strip() for line in head.split("\n") if line.strip()]
    whole = sum(line.startswith("{") and line.endswith("}") for line in lines)
    return len(lines) > 1 and not head.lstrip().startswith("[") and 2 * whole >= len(lines)


def line_values(lines: Iterable[str]) -> Iterator[tuple[int, Any]]:
    """Each line's number and value. A broken line costs only itself."""
    for number, line in enumerate(lines, 1):
        if len(line) > MOST_CHARACTERS:
            yield number, BadJson(TOO_LARGE)
        else:
            yield from ((number, value) for _, value in _values(_Cursor(iter([line.rstrip()])), False))


def document_values(chunks: Iterator[str]) -> Iterator[tuple[int, Any]]:
    """Each top value and its line. A list there, or an object's list of puzzles, is given item by item."""
    return _values(_Cursor(chunks), True)


class _Cursor:
    """A place in the text, with more than the largest record in memory after it."""

    def __init__(self, chunks: Iterator[str]) -> None:
        self._chunks, self._text, self._at, self.line = chunks, "", 0, 1

    def peek(self) -> str:
        """Skip spaces, commas and comments, and return the next character, or nothing at the end."""
        while True:
            while (
                len(self._text) - self._at <= MOST_CHARACTERS
                and (chunk := next(self._chunks, None)) is not None
            ):
                self._text, self._at = self._text[self._at :] + chunk, 0
            if not self.take(_GAP):
                return self._text[self._at : self._at + 1]

    def take(self, pattern: re.Pattern[str]) -> bool:
        """Move past the pattern, if it is next and not empty."""
        match = pattern.match(self._text, self._at)
        self.skip(count := len(match[0]) if match else 0)
        return count > 0

    def skip(self, count: int = 1) -> None:
        self.line += self._text.count("\n", self._at, self._at + count)
        self._at += count

    def value(self) -> Any:
        self.peek()
        try:
            value, end = _DECODER.raw_decode(self._text, self._at)
        except RecursionError:
            raise BadJson(_TOO_DEEP) from None
        except json.JSONDecodeError as error:
            ran_out = error.msg.startswith("Unterminated") or not self._text[error.pos :].strip()
            reach = len(self._text) if ran_out else error.pos
            if reach - self._at > MOST_CHARACTERS:
                raise BadJson(TOO_LARGE) from None
            raise BadJson(
                "cut off: the JSON is never closed" if ran_out else f"bad JSON: {error.msg}"
            ) from None
        text = self._text[self._at : end]
        self.skip(len(text))
        if len(text) > MOST_CHARACTERS:
            return BadJson(TOO_LARGE)
        return BadJson(_TOO_DEEP) if _is_too_deep(text) else value


def _is_too_deep(text: str) -> bool:
    if text.count("[") + text.count("{") <= MOST_NESTING:
        return False
    depth = 0
    for bracket in re.findall(r"[\[\]{}]", _STRING.sub("", text)):
        if (depth := depth + (1 if bracket in "[{" else -1)) > MOST_NESTING:
            return True
    return False


def _values(cursor: _Cursor, whole_file: bool) -> Iterator[tuple[int, Any]]:
    try:
        while opening := cursor.peek():
            if opening == "[":
                cursor.skip()
                yield from _items(cursor)
            elif opening == "{" and whole_file:
                yield from _members(cursor)
            else:
                yield cursor.line, cursor.value()
    except BadJson as error:
        yield cursor.line, BadJson(f"{error}; nothing after it can be read") if whole_file else error


def _items(cursor: _Cursor) -> Iterator[tuple[int, Any]]:
    while cursor.peek() != "]":
        yield cursor.line, cursor.value()
    cursor.skip()


def _members(cursor: _Cursor) -> Iterator[tuple[int, Any]]:
    """The items of an object's lists of puzzles or, if it has none or has a FEN, the object."""
    line, size, listed, placed = cursor.line, 0, False, False
    pairs: list[tuple[str, Any]] = []
    cursor.skip()
    while cursor.peek() != "}":
        if not placed and cursor.take(_LIST_OF_PUZZLES):
            yield from _other_sets(line, pairs)
            listed, pairs = True, []
            yield from _items(cursor)
            continue
        key = cursor.value()
        if not isinstance(key, str) or cursor.peek() != ":":
            raise BadJson(
                "bad JSON: Expecting ':' delimiter" if cursor.peek() else "cut off: the JSON is never closed"
            )
        cursor.skip()
        if isinstance(value := cursor.value(), BadJson):
            raise value
        pairs.append((key, value))
        placed |= "fen" in key.lower()
        if (size := size + len(key) + len(str(value))) > MOST_CHARACTERS:
            raise BadJson(TOO_LARGE)
    cursor.skip()
    if placed or not listed:
        yield line, _object(pairs)
    else:
        yield from _other_sets(line, pairs)


def _other_sets(line: int, pairs: list[tuple[str, Any]]) -> Iterator[tuple[int, Any]]:
    """The members beside a list of puzzles that hold positions too, and so must not go missing."""
    nested = (value for _, value in pairs if isinstance(value, dict | list))
    return ((line, value) for value in nested if re.search(PLACEMENT, str(value)))
