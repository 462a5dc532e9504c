"""Which of a table's columns hold the position, the moves and the rest."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import product, takewhile

from chessdiff.errors import FormatError, PuzzleError
from chessdiff.formats.goals import goal_warnings, variant_error
from chessdiff.formats.letters import readings
from chessdiff.formats.names import find_names, folded
from chessdiff.formats.pgn import with_game
from chessdiff.formats.pgn_games import TAG
from chessdiff.formats.records import BLANK, Entry
from chessdiff.formats.sides import first_move_for, side_in_task, side_named
from chessdiff.notation import fen_of, is_move, is_uci_line, main_line, parse_fen, parse_line, plain, quoted
from chessdiff.puzzle import SUCCESS_COLUMNS

Cells = Sequence[str]

PLACEMENT = r"[pnbrqkPNBRQK1-8]{1,8}(?:/[pnbrqkPNBRQK1-8]{1,9}){4,8}"
"""A FEN's first field, loosely, so that a damaged one is still known for what it is."""
_FEN_START = re.compile(rf"""[\s"']{{0,8}}{PLACEMENT}""")
_NO_SOLUTION = re.compile(
    "last|prev|played|blunder|mistake|wrong|avoid|setup|opponent|game|square|history|^am$"
)
_NEXT_MOVE = re.compile(r"column\d+|\w*(moves?|ply|solution)\d+")
_OWN_FIELDS = frozenset({"fen", "moves", "rule", "file_line"})
"""The sign of chessdiff's own output, where a kept column may hold the line as it was before."""
_ONLY_LICHESS = {"ratingdeviation", "popularity", "nbplays", "openingtags"}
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

    def entry(self, source: str, line: int, cells: Cells, error: str | None = None) -> Entry:
        """The entry for a row, which has a cell for each name."""
        moves = "" if self.moves is None else cells[self.moves]
        for place in self.more_moves:
            if not is_moves(cells[place]):
                break
            moves = f"{moves} {cells[place]}"
        goal = goal_warnings(*(cells[place] for place in self.goals)) if self.goals else ()
        entry = BLANK.amended(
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
            entry = with_game(entry)
        return entry if self.is_own or not (self.has_side or self.goals) else self._sided(entry, cells)

    def _sided(self, entry: Entry, cells: Cells) -> Entry:
        """The entry with what its row says of the solver.

        In Lichess's layout the FEN has the opponent to move, so a column that repeats it says nothing.
        """
        solver = None if self.side is None else side_named(cells[self.side])
        if solver is None:
            solver = side_in_task(*(cells[place] for place in self.goals))
        first_move = first_move_for(solver, entry.fen, entry.moves)
        if first_move == "solver" or (solver is None and self.has_side):
            names = set(map(folded, self.names))
            like_lichess = "moves" in names and is_uci_line(entry.moves.strip())
            if names & _ONLY_LICHESS or (like_lichess and "puzzleid" in names):
                return entry
            if solver is None or (like_lichess and self.side not in find_names(self.names, "Solver")):
                return entry.amended(side_unclear=True)
        return entry.amended(stated_first_move=first_move) if first_move else entry


def is_fen(cell: str) -> bool:
    """Whether a cell starts like a FEN."""
    return _FEN_START.match(plain(cell[:200])) is not None


def is_moves(cell: str) -> bool:
    """Whether a cell starts like a line of moves, or is a PGN game."""
    with suppress(PuzzleError):
        return bool(TAG.match(cell.lstrip())) or any(map(is_move, main_line(cell)[:1]))
    return False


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
