"""Puzzles in tables."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import chain, islice, product, takewhile

from chessdiff.errors import FormatError, PuzzleError
from chessdiff.formats.goals import first_move_for, goal_warnings, side_in_task, side_named, variant_error
from chessdiff.formats.letters import readings
from chessdiff.formats.pgn.puzzles import with_game
from chessdiff.formats.records import BLANK, Record, distinct, find_names, folded
from chessdiff.formats.streams import Bytes, Text
from chessdiff.formats.tables.rows import (
    SAMPLE,
    SEPARATORS,
    SPACES,
    Cells,
    RawRow,
    Subject,
    padded,
    split_rows,
    tables_in,
)
from chessdiff.notation import (
    PLACEMENT,
    TAG,
    fen_of,
    is_fen,
    is_move,
    is_moves,
    is_uci_line,
    parse_fen,
    parse_line,
    parse_result,
    quoted,
)
from chessdiff.puzzle import SUCCESS_COLUMNS

_NO_SOLUTION = re.compile(
    "last|prev|played|blunder|mistake|wrong|avoid|setup|opponent|game|square|history|^am$"
)
_NEXT_MOVE = re.compile(r"column\d+|\w*(moves?|ply|solution)\d+")
_OWN_FIELDS = frozenset({"fen", "moves", "rule", "file_line"})
"""The sign of chessdiff's own output, where a kept column may hold the line as it was before."""
_ONLY_LICHESS = {"ratingdeviation", "popularity", "nbplays", "openingtags"}
_LICHESS = (
    "PuzzleId",
    "FEN",
    "Moves",
    "Rating",
    "RatingDeviation",
    "Popularity",
    "NbPlays",
    "Themes",
    "GameUrl",
)
_WHOLE_FEN = re.compile(rf"""[\s"']*{PLACEMENT}[\w\s\-–]{{0,30}}["'\s]*""")
_MOST_CANDIDATES = 8
_ROWS_TO_PLAY = 20


@dataclass(frozen=True)
class Layout:
    """The place of each column that a reader uses."""

    names: tuple[str, ...]
    fen: int | None
    moves: int | None
    more_moves: tuple[int, ...]
    """The nameless or numbered columns after `moves`, for a line that is written one move a cell."""
    id: int | None
    result: int | None
    variant: int | None
    goals: tuple[int, ...]
    side: int | None
    """The column that names the solver, or the side to move."""
    has_side: bool
    """Whether a column has such a name, even if its cells are not understood."""
    is_own: bool
    chances: tuple[int | None, ...] | None
    warnings: tuple[str, ...]

    def record(self, source: str, line: int, cells: Cells, error: str | None = None) -> Record:
        """The record for a row, which has a cell for each name."""
        moves = "" if self.moves is None else cells[self.moves]
        for place in self.more_moves:
            if not is_moves(cells[place]):
                break
            moves = f"{moves} {cells[place]}"
        goal = goal_warnings(*(cells[place] for place in self.goals)) if self.goals else ()
        record = BLANK.amended(
            source=source,
            line=line,
            id="" if self.id is None else cells[self.id].strip(),
            fen="" if self.fen is None else cells[self.fen],
            moves=moves,
            in_table=True,
            columns=dict(zip(self.names, cells, strict=False)),
            result=None if self.result is None else cells[self.result],
            probabilities=self.chances and tuple("" if i is None else cells[i] for i in self.chances),
            warnings=self.warnings + goal,
            error=error
            or (None if self.variant is None else variant_error(cells[self.variant], certain=False)),
        )
        if "[" in moves and TAG.search(moves):
            record = with_game(record)
        return record if self.is_own or not (self.has_side or self.goals) else self._sided(record, cells)

    def _sided(self, record: Record, cells: Cells) -> Record:
        """The record with what its row says of the solver.

        In Lichess's layout the FEN has the opponent to move, so a column that repeats it says nothing.
        """
        solver = None if self.side is None else side_named(cells[self.side])
        if solver is None:
            solver = side_in_task(*(cells[place] for place in self.goals))
        first_move = first_move_for(solver, record.fen, record.moves)
        if first_move == "solver" or (solver is None and self.has_side):
            names = set(map(folded, self.names))
            like_lichess = "moves" in names and is_uci_line(record.moves.strip())
            if names & _ONLY_LICHESS or (like_lichess and "puzzleid" in names):
                return record
            if solver is None or (like_lichess and self.side not in find_names(self.names, "Solver")):
                return record.amended(side_unclear=True)
        return record.amended(stated_first_move=first_move) if first_move else record


def find_layout(names: tuple[str, ...], rows: Sequence[Cells], *, named: bool = True) -> Layout:
    """Place the columns by their names and, where those leave a doubt, by what the first rows hold.

    Raises `FormatError` if two columns give different solutions and nothing says which is meant.
    """
    named_fens = find_names(names, "FEN")
    fens = _holding(is_fen, named_fens, rows) or _holding(is_fen, range(len(names)), rows) or named_fens
    surest = find_names(names, "Moves")
    lines: Sequence[int] = (*surest, *find_names(names, "Line"))
    if _OWN_FIELDS.issubset(names):
        fens, lines = [names.index("fen")], [names.index("moves")]
    elif len(lines) != 1 or not surest:
        lines = _holding(is_moves, lines, rows) or surest[:1]
    guessed = not lines
    if guessed:
        others = [i for i, name in enumerate(names) if not _NO_SOLUTION.search(folded(name))]
        lines = _holding(is_moves, others, rows)
    fen, moves = _first(fens), _first(lines)
    if fen is not None and moves is not None and (len(fens) * len(lines) > 1 or (guessed and named)):
        continued = _continuation(names, rows, fen, moves)
        lines = [i for i in lines if i not in continued]
        pairs = list(product(fens[:_MOST_CANDIDATES], lines[:_MOST_CANDIDATES]))
        playable = _playable(pairs, names, rows, lines if guessed else surest)
        fen, moves = playable[0] if playable else (fen, None if guessed and named else moves)
    if moves is None and not _holding(is_moves, range(len(names)), rows):
        moves = _first(find_names(names, "Line"))  # its first rows are empty
    ids = [i for i in find_names(names, "PuzzleId") if i not in (fen, moves)]
    sides = (*find_names(names, "Solver"), *find_names(names, "Side"))
    return Layout(
        names,
        fen,
        moves,
        () if fen is None or moves is None else _continuation(names, rows, fen, moves),
        _first(ids) if ids or named or 0 in (fen, moves) else 0,
        _first(find_names(names, "Result")),
        _first(find_names(names, "Variant")),
        find_names(names, "Goal"),
        _first([i for i in sides if _names_sides([row[i] for row in rows if row[i].strip()])]),
        bool(sides),
        _OWN_FIELDS.issubset(names),
        _chances(names),
        ("column_guessed",) if guessed and named and moves in lines else (),
    )


@lru_cache(maxsize=64)  # JSON asks for each record
def _chances(names: tuple[str, ...]) -> tuple[int | None, ...] | None:
    places = tuple(_first(find_names(names, name)) for name in SUCCESS_COLUMNS)
    return places if set(places) != {None} else None


def _names_sides(cells: list[str]) -> bool:
    """A few slips aside: a column with ``B`` and ``N`` in it does not mean Black by ``B``."""
    return 5 * sum(side_named(cell) is None for cell in cells) <= len(cells)


def _first(places: Sequence[int]) -> int | None:
    return places[0] if places else None


def _holding(test: Callable[[str], bool], places: Sequence[int], rows: Sequence[Cells]) -> Sequence[int]:
    return [i for i in places if any(test(row[i]) for row in rows)]


def _continuation(names: tuple[str, ...], rows: Sequence[Cells], fen: int, moves: int) -> tuple[int, ...]:
    """The nameless or numbered columns after `moves`, if some row's line legally goes on in the next."""
    after = tuple(takewhile(lambda i: _NEXT_MOVE.fullmatch(folded(names[i])), range(moves + 1, len(names))))
    lines = (row for row in rows if after and is_moves(row[moves + 1]))
    return after if any(_path(row[fen], f"{row[moves]} {row[moves + 1]}") for row in lines) else ()


def _playable(
    pairs: list[tuple[int, int]], names: tuple[str, ...], rows: Sequence[Cells], equals: Sequence[int]
) -> list[tuple[int, int]]:
    """The pairs of a FEN column and a moves column that are legal most often, the one to take first.

    Among the moves columns in `equals`, a name gives no reason to choose, so their lines must agree.
    """
    paths = {pair: [_path(row[pair[0]], row[pair[1]]) for row in rows[:_ROWS_TO_PLAY]] for pair in pairs}
    counts = {pair: sum(map(bool, paths[pair])) for pair in pairs}
    # A few bad rows must not hand the choice to a lesser column.
    best = [pair for pair in pairs if 2 * counts[pair] > max(counts.values())]
    rivals = [pair for pair in best if pair[1] in equals] or [pair for pair in best if pair[1] == best[0][1]]
    rivals.sort(key=lambda pair: -sum(map(len, paths[pair])))
    for rival in rivals[1:]:
        if any(a and b and b[-1] not in a for a, b in zip(paths[rivals[0]], paths[rival], strict=True)):
            one, other = (names[pair[rival[1] != rivals[0][1]]] for pair in (rivals[0], rival))
            raise FormatError(f"ambiguous columns: {quoted(one)} and {quoted(other)} give different puzzles")
    return rivals


def _path(fen: str, moves: str) -> list[str]:
    """The pieces' places after each move, or nothing unless the line is legal in some language's letters."""
    for reading in readings(TAG.sub(" ", moves)):
        with suppress(PuzzleError):
            board, path = parse_line(parse_fen(fen), reading).board, []
            while board.move_stack:
                path.append(fen_of(board).split()[0])
                board.pop()
            return path[::-1]
    return []


def read_table(source: str, content: Bytes | Text) -> Iterator[Record]:
    """A record for each row of a table, or of each visible sheet with positions. Raises `FormatError`."""
    record, cause = None, None
    for table in tables_in(content, _Puzzles()):
        header, body = table.header, table.sample
        if header is None and not any(_has_position(row.cells) for row in body):
            cause = (
                next((row.error for row in body if row.error), "no column has FEN positions")
                if body
                else None
            )
            continue
        width = len(header) if header else max(len(row.cells) for row in body)
        examples = [padded(row.cells, width) for row in body if not row.error]
        layout = find_layout(
            distinct(header or _lichess_names(examples, width)), examples, named=bool(header)
        )
        if (
            body
            and layout.fen is None
            and layout.moves is None
            and isinstance(content, Bytes)
            and content.is_parquet
        ):
            raise FormatError("no puzzles found: no column has FEN positions")
        while not header and body and not (body[0].error or _is_record(layout, padded(body[0].cells, width))):
            del body[0]  # a title
        sheet = f"{source}[{table.title}]" if table.title else source
        for record in _records(sheet, layout, chain(body, table.rest)):
            yield record
    if record is None and isinstance(content, Bytes) and content.is_zip:
        cause = "no visible sheet has FEN positions"
    if record is None and cause:
        raise FormatError(f"no puzzles found: {cause}")


class _Puzzles(Subject):
    """A table of puzzles may have no header, or unknown names, so its positions and moves tell instead."""

    def separator(self, lines: list[str]) -> str:
        scores = {separator: _score(split_rows(lines, separator)) for separator in SEPARATORS}
        best = max(scores, key=scores.__getitem__)
        return SPACES if not any(scores[best][:2]) and _score(split_rows(lines, SPACES))[1] else best

    def header_place(self, sample: list[RawRow]) -> int | None:
        first = next((i for i, row in enumerate(sample) if _has_position(row.cells)), len(sample))
        if headers := [i for i in range(first) if is_header(sample[i].cells)]:
            return max(headers, key=lambda i: sum(map(bool, sample[i].cells)))
        if 0 < first < len(sample):
            # Names that are not the usual ones stand over the position and the moves; a title does not.
            above, below = sample[first - 1].cells, sample[first].cells
            over = [name for name, cell in zip(above, below, strict=False) if is_fen(cell) or is_moves(cell)]
            if len(over) > 1 and all(over) and not any("/" in name or is_moves(name) for name in over):
                return first - 1
        return None

    def is_blank(self, cells: Cells) -> bool:
        if cells and cells[0].startswith("#"):  # a comment, or an id such as #12
            return not (_has_position(cells) or is_header(cells) or any(map(is_moves, cells)))
        return super().is_blank(cells)


def _score(rows: Iterator[RawRow]) -> tuple[int, int, int, int]:
    """How well a separator sets apart the names, the positions and the moves."""
    named = both = positions = headers = 0
    for row in islice((row for row in rows if any(row.cells)), SAMPLE // 2):
        cells = tuple(row.cells[:SAMPLE])
        if any(_WHOLE_FEN.fullmatch(cell[:200]) or _is_game(cell) for cell in cells):
            positions += 1
            both += any(map(is_moves, cells))
        elif is_header(cells):
            headers = len(cells)
            named |= any(find_names(cells, name) for name in ("Moves", "Line")) and len(cells) > 1
    return named, both, positions, headers


def _is_game(cell: str) -> bool:
    """Whether a cell holds a PGN game, and nothing after its last move or result."""
    last = "".join(cell.split()[-1:])
    return TAG.match(cell) is not None and (is_move(last) or parse_result(last) is not None)


def _records(source: str, layout: Layout, rows: Iterator[RawRow]) -> Iterator[Record]:
    width = len(layout.names)
    narrowest: int | None = None
    parities: set[int] = set()
    for line, cells, error, unended in rows:
        if (
            len(cells) > width
            and not error
            and layout.moves is not None
            and is_moves(cells[layout.moves + 1])
        ):
            yield _spilled(source, layout, line, cells)
            continue
        record = layout.record(source, line, cells if len(cells) == width else padded(cells, width), error)
        if len(cells) > width:
            record = replace(
                record, columns=dict(zip(distinct(padded(layout.names, len(cells))), cells, strict=True))
            )
        parity = record.moves.count(" ") % 2
        if unended and not record.error:
            if len(cells) < (narrowest or width - 1):
                record = replace(record, error="cut off: the file ends in the middle of the row")
            elif layout.moves == len(cells) - 1 and parities == {1 - parity} and "#" not in record.moves:
                record = replace(record, warnings=(*record.warnings, "maybe_cut"))
        if narrowest is None or len(cells) < narrowest:
            narrowest = len(cells)
        parities.add(parity)
        yield record


def _spilled(source: str, layout: Layout, line: int, cells: Cells) -> Record:
    """The record for a row whose moves run on into further cells, as their separator is the table's."""
    assert layout.moves is not None
    run = [cells[layout.moves], *takewhile(is_moves, cells[layout.moves + 1 :])]
    joined = [*cells[: layout.moves], " ".join(run), *cells[layout.moves + len(run) :]]
    return layout.record(source, line, padded(joined, len(layout.names)))


def _has_position(cells: Cells) -> bool:
    return any(is_fen(cell) or '[fen "' in cell.lower() for cell in cells)


def _is_record(layout: Layout, cells: Cells) -> bool:
    return _has_position(cells) or (layout.moves is not None and is_moves(cells[layout.moves]))


def is_header(cells: Cells) -> bool:
    """Whether a row names a column of positions or games."""
    names = tuple(cell[:100] for cell in cells)
    return bool(find_names(names, "FEN") or find_names(names, "PGN")) and not _has_position(cells)


def _lichess_names(rows: list[Cells], width: int) -> list[str]:
    """The names of a Lichess layout, as far as rows without a header fit one. The rest are blank."""
    rows = [row for row in rows if width > 2 and is_fen(row[1]) and is_moves(row[2])]
    numbers = 0
    while rows and numbers < min(4, width - 3) and _is_numeric(rows, 3 + numbers):
        numbers += 1
    names = list(_LICHESS[: 4 if numbers else 3]) if rows else []
    if numbers == 4:
        named_family = width == 11 and not any(row[10][:1].isdigit() for row in rows)
        names = [*_LICHESS, *(["OpeningFamily", "OpeningVariation"] if named_family else ["OpeningTags"])]
    return list(padded(names[:width], width))


def _is_numeric(rows: list[Cells], place: int) -> bool:
    return 2 * sum(bool(re.fullmatch(r"\s*-?\d+(\.0*)?\s*", row[place])) for row in rows) > len(rows)
