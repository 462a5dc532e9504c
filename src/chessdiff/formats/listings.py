"""Positions listed in plain text: EPD, Lucas Chess's ``.fns``, and lists as handouts have them."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from chessdiff.formats.goals import first_move_for, goal_warnings, side_in_task, variant_error
from chessdiff.formats.records import MOST_CHARACTERS, TOO_LARGE, Record
from chessdiff.formats.tables.rows import is_header
from chessdiff.notation import FEN_LINE, PLACEMENT, is_move, is_moves, main_line, plain

_POSITION = re.compile(
    r"\s*((?:(?!(?i:bm|am|pv|id|dm)\s)[^\s;]++\s*){0,4}(?:(?:-+|\d+)(?:\s+|(?=;)|\Z)){0,4})"
)
# EPD allows a string 255 characters. Without that bound, many unclosed quotes would take quadratic time.
_OPERAND = re.compile(r'"(?:[^"\\]|\\.){0,255}+"|"[^"]*"|[;"]|[^\s;"]+')
_NEVER_MOVES = {"bm", "am", "pv", "id", "dm", "ce", "acd", "c0", "c9"}
_MATE_COUNT = re.compile(r"#-?\d+")  # what mate suites give in place of a best move
_NUL_AS_END = re.compile(rf"(?<!\0)\0++(?=\s*+(?:{PLACEMENT}|\Z))")  # as a C program may end its records
_RESULT_OR_MATE = ("1-0", "0-1", "1/2", "*", "#")


def read_epd(source: str, lines: Iterable[str]) -> Iterator[Record]:
    """A record for each line. The solution is its ``pv``, or else its ``bm``."""
    return _line_records(source, lines, _epd_record, (";",))


def read_fns(source: str, lines: Iterable[str]) -> Iterator[Record]:
    """A record for each ``FEN|label|moves`` line. A fourth field, the source game, is left out."""
    return _line_records(source, lines, _fns_record, _RESULT_OR_MATE)


def _line_records(
    source: str, lines: Iterable[str], read: Callable[[str, int, str], Record], endings: tuple[str, ...]
) -> Iterator[Record]:
    previous = ""
    for number, line in enumerate(lines, 1):
        if len(line) > MOST_CHARACTERS:
            yield Record(source, number, "", error=TOO_LARGE)
            continue
        for text in map(str.strip, _NUL_AS_END.split(line)):
            if not text or text.startswith(("#", ";", "%", "//")):
                continue
            record = read(source, number, text)
            if not line.endswith("\n") and previous.endswith(endings) and not text.endswith(endings):
                record = replace(record, warnings=(*record.warnings, "maybe_cut"))
            previous = text
            yield record


def _epd_record(source: str, number: int, text: str) -> Record:
    position = _POSITION.match(text)
    assert position is not None  # it may be empty
    fields = position[1].split()
    operations, error = _operations(text[position.end() :])
    clocks = [operations.get("hmvc", "0"), operations.get("fmvn", "1")]
    if len(fields) > 1 and not fields[-1].isdigit() and all(clock.isdigit() for clock in clocks):
        fields += clocks
    return Record(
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


def _fns_record(source: str, number: int, text: str) -> Record:
    fen, label, moves, *_ = (*text.split("|"), "", "")
    title = " ".join(re.sub(r"</?[A-Za-z][^<>]*>", " ", label).split())
    return Record(
        source,
        number,
        title,
        fen,
        moves,
        {"Label": label},
        format_first_move="solver",
        warnings=goal_warnings(title),
    )


_LABEL = re.compile(r"(?:solution|answer|moves|key|lösung|solución|soluzione|oplossing|решение) *:\s*", re.I)
_NUMBERED = re.compile(r"\d+ ?\.+ ?\S{1,6}[1-8]")


def is_list(head: str) -> bool:
    """Whether most FENs have a line to themselves, and other lines stand between them."""
    lines = [line for line in map(str.strip, plain(head).split("\n")[:200]) if line and line[0] != "#"]
    alone = [place for place, line in enumerate(lines) if FEN_LINE.fullmatch(line)]
    if 2 * len(alone) <= sum(re.search(PLACEMENT, line) is not None for line in lines):
        return False
    if len(names := re.split("[,;\t|]", lines[0])) > 1 and is_header(names):
        return False  # a table, with FENs in cells of several lines
    below = [line for line in lines[alone[0] :] if not re.search(PLACEMENT, line)]
    return any(map(_is_solution, below)) or 2 * len(below) >= max(len(alone), 2)


def read_list(source: str, lines: Iterable[str]) -> Iterator[Record]:
    """A record for each FEN, with the moves below it and the title above it or between the two."""
    title: list[str] = []
    for number, fen, below in _sections(lines):
        if below is None:
            yield Record(source, number, "", error=TOO_LARGE)
            title = []
            continue
        start, end = _solution(below) if fen else (0, 0)
        if fen:
            moves = " ".join(_LABEL.sub("", text, count=1) for text in below[start:end])
            yield _list_record(source, number, fen, moves, [*title, *filter(None, below[:start])])
        for line, text in enumerate(below[end:], number + end + bool(fen)):
            if _is_all_moves(text):  # a record that has lost its position must not go missing
                yield Record(source, line, "", moves=text)
        title = "\n".join(below[end:]).strip().split("\n\n")[-1].splitlines()


def _sections(lines: Iterable[str]) -> Iterator[tuple[int, str, list[str] | None]]:
    """Each FEN's line, the FEN and the lines up to the next, or `None` for too many. The first has no FEN."""
    start, fen, size = 1, "", 0
    below: list[str] = []
    for number, line in enumerate(lines, 1):
        if match := FEN_LINE.fullmatch(plain(line).strip()):
            yield start, fen, below if size <= MOST_CHARACTERS else None
            start, fen, below, size = number, match[1], [], 0
        elif (size := size + len(line)) <= MOST_CHARACTERS:
            below.append(line.strip())
    yield start, fen, below if size <= MOST_CHARACTERS else None


def _solution(below: list[str]) -> tuple[int, int]:
    """Where the solution starts and ends: from the first line of moves to the last in its paragraph."""
    places = [place for place, text in enumerate(below) if _is_solution(text)]
    if not places:
        return 0, 0
    gap = [*below, ""].index("", places[0])
    return places[0], max(place for place in places if place < gap) + 1


def _is_solution(text: str) -> bool:
    """A line with a slip in it is still a solution, so that it gets an error and is not taken for a title."""
    text = plain(text)
    return bool(_LABEL.match(text) or _NUMBERED.match(text)) or any(map(is_moves, (text, *text.split()[:1])))


def _is_all_moves(text: str) -> bool:
    return not text.startswith("[") and is_moves(text) and all(map(is_move, main_line(text)))


def _list_record(source: str, line: int, fen: str, moves: str, title: list[str]) -> Record:
    text = " ".join(title)
    return Record(
        source,
        line,
        text,
        fen,
        moves,
        {"Title": text},
        stated_first_move=first_move_for(side_in_task(text), fen, moves),
        warnings=goal_warnings(*title),
    )
