"""The formats with one position a line and the solver to move: EPD, and Lucas Chess's ``.fns``."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from chessdiff.formats.goals import goal_warnings, variant_error
from chessdiff.formats.records import MOST_CHARACTERS, TOO_LARGE, Entry

_POSITION = re.compile(
    r"\s*((?:(?!(?i:bm|am|pv|id|dm)\s)[^\s;]++\s*){0,4}(?:(?:-+|\d+)(?:\s+|(?=;)|\Z)){0,4})"
)
# EPD allows a string 255 characters. Without that bound, many unclosed quotes would take quadratic time.
_OPERAND = re.compile(r'"(?:[^"\\]|\\.){0,255}+"|"[^"]*"|[;"]|[^\s;"]+')
_NEVER_MOVES = {"bm", "am", "pv", "id", "dm", "ce", "acd", "c0", "c9"}
_MATE_COUNT = re.compile(r"#-?\d+")  # what mate suites give in place of a best move
_RESULT_OR_MATE = ("1-0", "0-1", "1/2", "*", "#")


def read_epd(source: str, lines: Iterable[str]) -> Iterator[Entry]:
    """An entry for each line. The solution is its ``pv``, or else its ``bm``."""
    return _entries(source, lines, _epd_entry, (";",))


def read_fns(source: str, lines: Iterable[str]) -> Iterator[Entry]:
    """An entry for each ``FEN|label|moves`` line. A fourth field, the source game, is left out."""
    return _entries(source, lines, _fns_entry, _RESULT_OR_MATE)


def _entries(
    source: str, lines: Iterable[str], read: Callable[[str, int, str], Entry], endings: tuple[str, ...]
) -> Iterator[Entry]:
    previous = ""
    for number, line in enumerate(lines, 1):
        if len(line) > MOST_CHARACTERS:
            yield Entry(source, number, "", error=TOO_LARGE)
            continue
        for text in map(str.strip, line.split("\0")):  # a C program may have ended its records so
            if not text or text.startswith(("#", ";", "%", "//")):
                continue
            entry = read(source, number, text)
            if not line.endswith("\n") and previous.endswith(endings) and not text.endswith(endings):
                entry = replace(entry, warnings=(*entry.warnings, "maybe_cut"))
            previous = text
            yield entry


def _epd_entry(source: str, number: int, text: str) -> Entry:
    position = _POSITION.match(text)
    assert position is not None  # it may be empty
    fields = position[1].split()
    operations, error = _operations(text[position.end() :])
    clocks = [operations.get("hmvc", "0"), operations.get("fmvn", "1")]
    if len(fields) > 1 and not fields[-1].isdigit() and all(clock.isdigit() for clock in clocks):
        fields += clocks
    return Entry(
        source,
        number,
        operations.get("id", ""),
        " ".join(fields),
        operations.get("pv", ""),
        operations,
        format_first_move="solver",
        best_moves=_MATE_COUNT.sub("", operations.get("bm", "")),
        warnings=goal_warnings(*operations.values()),
        error=error or variant_error(operations.get("variant", ""), certain=True),
    )


def _operations(text: str) -> tuple[dict[str, str], str | None]:
    """Each opcode's operands, and a fault that may have hidden some."""
    operations: dict[str, list[str]] = {}
    operands, error = None, None
    for word in _OPERAND.findall(text):
        if word == '"':
            error = "cut off: a quote is never closed"
        elif word == ";":
            operands = None
        elif operands is None or (word in _NEVER_MOVES and operands):  # the semicolon may be missing
            opcode = word.lower().removesuffix(":")
            if opcode == "pv" and "pv" in operations:
                error = "ambiguous line: the record has more than one pv"
            operands = operations.setdefault(opcode, [])
        else:
            operands.append(re.sub(r'\\(["\\])', r"\1", word[1:-1]) if word[0] == '"' else word)
    return {opcode: " ".join(words).strip() for opcode, words in operations.items()}, error


def _fns_entry(source: str, number: int, text: str) -> Entry:
    fen, label, moves, *_ = (*text.split("|"), "", "")
    title = " ".join(re.sub(r"</?[A-Za-z][^<>]*>", " ", label).split())
    return Entry(
        source,
        number,
        title,
        fen,
        moves,
        {"Label": label},
        format_first_move="solver",
        warnings=goal_warnings(title),
    )
