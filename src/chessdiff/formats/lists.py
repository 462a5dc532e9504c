"""Plain lists, as web pages and handouts have them: a title, a FEN and a solution, each on its own line."""

import re
from collections.abc import Iterable, Iterator

from chessdiff.formats.columns import PLACEMENT, is_moves
from chessdiff.formats.goals import goal_warnings
from chessdiff.formats.records import MOST_CHARACTERS, TOO_LARGE, Entry
from chessdiff.formats.sides import first_move_for, side_in_task
from chessdiff.formats.tables import is_header
from chessdiff.notation import is_move, main_line, plain

_FEN_LINE = re.compile(
    r"(?:\d+[.)] +|(?i:fen|position) *[:=]? *)?"
    rf"({PLACEMENT}/?(?: +[wb](?: +[-\w]{{1,4}}){{0,2}}(?: +[-\d]+){{0,3}})?)"
)
_LABEL = re.compile(r"(?:solution|answer|moves|key|lösung|solución|soluzione|oplossing|решение) *:\s*", re.I)
_NUMBERED = re.compile(r"\d+ ?\.+ ?\S{1,6}[1-8]")


def is_list(head: str) -> bool:
    """Whether most FENs have a line to themselves, and other lines stand between them."""
    lines = [line for line in map(str.strip, plain(head).split("\n")[:200]) if line and line[0] != "#"]
    alone = [place for place, line in enumerate(lines) if _FEN_LINE.fullmatch(line)]
    if 2 * len(alone) <= sum(re.search(PLACEMENT, line) is not None for line in lines):
        return False
    if len(names := re.split("[,;\t|]", lines[0])) > 1 and is_header(names):
        return False  # a table, with FENs in cells of several lines
    below = [line for line in lines[alone[0] :] if not re.search(PLACEMENT, line)]
    return any(map(_is_solution, below)) or 2 * len(below) >= max(len(alone), 2)


def read_list(source: str, lines: Iterable[str]) -> Iterator[Entry]:
    """An entry for each FEN, with the moves below it and the title above it or between the two."""
    title: list[str] = []
    for number, fen, below in _sections(lines):
        if below is None:
            yield Entry(source, number, "", error=TOO_LARGE)
            title = []
            continue
        start, end = _solution(below) if fen else (0, 0)
        if fen:
            moves = " ".join(_LABEL.sub("", text, count=1) for text in below[start:end])
            yield _entry(source, number, fen, moves, [*title, *filter(None, below[:start])])
        for line, text in enumerate(below[end:], number + end + bool(fen)):
            if _is_all_moves(text):  # a record that has lost its position must not go missing
                yield Entry(source, line, "", moves=text)
        title = "\n".join(below[end:]).strip().split("\n\n")[-1].splitlines()


def _sections(lines: Iterable[str]) -> Iterator[tuple[int, str, list[str] | None]]:
    """Each FEN's line, the FEN and the lines up to the next, or `None` for too many. The first has no FEN."""
    start, fen, size = 1, "", 0
    below: list[str] = []
    for number, line in enumerate(lines, 1):
        if match := _FEN_LINE.fullmatch(plain(line).strip()):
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


def _entry(source: str, line: int, fen: str, moves: str, title: list[str]) -> Entry:
    text = " ".join(title)
    return Entry(
        source,
        line,
        text,
        fen,
        moves,
        {"Title": text},
        stated_first_move=first_move_for(side_in_task(text), fen, moves),
        warnings=goal_warnings(*title),
    )
