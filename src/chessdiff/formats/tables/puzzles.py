"""Puzzles in tables: which columns hold the position, the solution and the rest, and each row's record."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain, product, takewhile
from typing import Any, NamedTuple

from chessdiff.errors import ColumnError, FormatError, PuzzleError
from chessdiff.formats.goals import first_move_for, goal_warnings, side_in_task, side_named, variant_error
from chessdiff.formats.letters import readings
from chessdiff.formats.pgn.puzzles import with_game
from chessdiff.formats.records import BLANK, Record, distinct, find_names, folded, spellings
from chessdiff.formats.streams import Bytes, Text
from chessdiff.formats.tables.rows import (
    Cells,
    PuzzleSubject,
    RawRow,
    chosen_column,
    has_position,
    padded,
    tables_in,
)
from chessdiff.notation import (
    TAG,
    is_fen,
    is_moves,
    is_uci_line,
    main_line,
    parse_fen,
    parse_line,
    quoted,
    without_link,
)
from chessdiff.puzzle import SUCCESS_COLUMNS

Row = Mapping[Any, str]
"""A row's cells by name. ``row.get(None, "")`` is the empty cell of a column that the table lacks."""

# What a name says of a column of moves. It is matched in lower case, without punctuation or a notation.
_NOTATION = re.compile(r"^(uci|san|lan)(?=\D)|(uci|san|lan|algebraic|notation|list|text|string)?\d*$")
_SOLUTION = re.compile(
    r".*(solutions?|lösung|loesung|solución|solucion|solução|soluzione|oplossing|решение)(moves?|line|key|pgn)?"
    r"|.*(best|correct|right|expected|target|winning|key|gold|truth|optimal)(moves?|line|answer|continuation)"
    r"|best|correct|expected|target|key|gold|groundtruth|bm|pv|puzzlemoves"
)
_LINE = re.compile("moves|züge|(main)?line|continuation")
_NO_SOLUTION = re.compile(
    "last|prev|played|blunder|mistake|wrong|incorrect|avoid|setup|opponent|game|square|history|second|predict"
    "|output|response|^(am|from|to)$"
)
_NEXT_MOVE = re.compile(r"column\d+|\w*(moves?|ply|solution)\d+")

_OWN_FIELDS = frozenset({"fen", "moves", "rule", "file_line"})
"""The sign of chessdiff's own output, where a kept column may hold the line as it was before."""
_LICHESS = "PuzzleId FEN Moves Rating RatingDeviation Popularity NbPlays Themes GameUrl".split()  # noqa: SIM905
_ONLY_LICHESS = {"ratingdeviation", "popularity", "nbplays", "openingtags"}
_MOST_CANDIDATES = 8
_ROWS_TO_PLAY = 20


class _Choice(NamedTuple):
    """One way to read a row's puzzle, as the names of its columns."""

    fen: str | None
    moves: str | None
    setup: str | None = None
    """The opponent's move, if the position comes before it."""
    more_moves: tuple[str, ...] = ()
    """The nameless or numbered columns after `moves`, for a line that is written one move a cell."""


class Layout:
    """The role of each column: by the user's choice, else by its name and by what the first rows hold.

    Raises `ColumnError` if two columns give different puzzles and nothing says which is meant.
    """

    def __init__(
        self, names: tuple[str, ...], rows: Sequence[Row], columns: Mapping[str, str], *, named: bool = True
    ) -> None:
        self.names, self._rows = names, rows
        self._chosen = {role: chosen_column(names, role, columns) for role in columns}
        self._is_own = _OWN_FIELDS.issubset(names) and not {"fen", "moves"} & set(columns)
        solvers, turns = self._named("Solver", "solver"), self._named("Side", "side")
        self._has_side = bool(solvers or turns)
        self._solver, self._turn = (next(filter(self._names_sides, one), None) for one in (solvers, turns))
        self._rights = _first(self._named("Castling")), _first(self._named("EnPassant"))
        self._result, self._variant = _first(self._named("Result")), _first(self._named("Variant"))
        self._goals = self._named("Goal")
        self._chances = [_first(self._named(name)) for name in SUCCESS_COLUMNS]
        self._has_chances = any(self._chances)

        self._choices = self._puzzle_columns(named)
        self.fen, self.moves, *_ = self._choices[0]
        first_column = [] if named or "id" in columns else names[:1]
        ids = self._named("PuzzleId", "id") or first_column
        self._id = _first(name for name in ids if name not in (self.fen, self.moves))
        is_guess = named and self.moves and "moves" not in columns and not _is_named_for_moves(self.moves)
        self._warnings = ("column_guessed",) if is_guess else ()
        known = set(map(folded, names))
        self._is_lichess, self._has_puzzle_id = bool(known & _ONLY_LICHESS), "puzzleid" in known
        self._has_lichess_moves = not named or _stem(self.moves or "") == "moves"

    def record(self, source: str, line: int, row: Row, error: str | None = None) -> Record:
        """The record for a row. A cell that it lacks counts as empty."""
        choice = self._choices[0]
        if len(self._choices) > 1:
            choice = next((one for one in self._choices if row.get(one.moves, "").strip()), choice)
            doubt = self._doubt({one: self._path(one, row) for one in self._choices})
            error = error or (str(doubt) if doubt else None)
        fen, moves = self._puzzle_text(choice, row)
        is_uci = self._has_lichess_moves and is_uci_line(moves.strip())
        is_lichess = self._is_lichess or (is_uci and self._has_puzzle_id)
        goal = goal_warnings(*(row.get(name, "") for name in self._goals)) if self._goals else ()
        record = BLANK.amended(
            source=source,
            line=line,
            id=row.get(self._id, "").strip(),
            fen=fen,
            moves=moves,
            in_table=True,
            like_lichess="layout" if is_lichess else "moves" if is_uci else None,
            columns=row,
            result=row.get(self._result),
            probabilities=tuple(row.get(name, "") for name in self._chances) if self._has_chances else None,
            warnings=self._warnings + goal,
            error=error or (self._variant and variant_error(row.get(self._variant, ""), certain=False)),
        )
        if "[" in moves and TAG.search(moves):
            record = with_game(record)
        if choice.setup and row.get(choice.setup, "").strip():
            return record.amended(format_first_move="opponent")
        return record if self._is_own or not (self._has_side or self._goals) else self._with_side(record)

    def _with_side(self, record: Record) -> Record:
        """The record with what its row says of the solver.

        In Lichess's layout the FEN has the opponent to move, so a column that repeats it says nothing.
        """
        row: Row = record.columns
        solver = side_named(row.get(self._solver or self._turn, ""))
        if solver is None:
            solver = side_in_task(*(row.get(name, "") for name in self._goals))
        first_move = first_move_for(solver, record.fen, record.moves)
        if first_move and self._chosen.get("solver"):
            return record.amended(format_first_move=first_move)
        if first_move == "solver" or (solver is None and self._has_side):
            if record.like_lichess == "layout":
                return record
            if solver is None or (record.like_lichess and not self._solver):
                return record.amended(side_unclear=True)
        return record.amended(stated_first_move=first_move) if first_move else record

    def _puzzle_text(self, choice: _Choice, row: Row) -> tuple[str, str]:
        """A row's FEN and moves, each put together if it is spread over several columns."""
        fen, moves = without_link(row.get(choice.fen, "")), row.get(choice.moves, "")
        if self._turn and len(fen.split()) == 1 and "_" not in fen:
            turn = side_named(row.get(self._turn, ""))
            castling, passant = (row.get(name, "").strip() or ("-" if name else "") for name in self._rights)
            fen = fen if turn is None else f"{fen} {'w' if turn else 'b'} {castling} {passant}"
        if choice.more_moves:
            moves = " ".join([moves, *takewhile(is_moves, (row.get(name, "") for name in choice.more_moves))])
        if choice.setup:
            with suppress(PuzzleError):  # it is reported when the record is checked
                moves = " ".join([*main_line(row.get(choice.setup, "")), *main_line(moves)])
        return fen, moves

    def _puzzle_columns(self, named: bool) -> list[_Choice]:
        """The ways to read the puzzle that agree in the first rows, the one with the longest lines first."""
        if self._is_own:
            return [_Choice("fen", "moves")]
        is_annotated = self.names[:3] == tuple(_LICHESS[:3]) and all(self._chances)
        if is_annotated and not {"fen", "moves", "setup"} & set(self._chosen):
            return [_Choice("FEN", "Moves")]  # its other columns are the input's, as they were before reading
        fens: Sequence[str | None] = self._named("FEN", "fen")
        if "fen" not in self._chosen:
            fens = self._holding(is_fen, fens) or self._holding(is_fen, self.names) or fens[:1]
        likely, unlikely = self._moves_columns()
        fen, moves = _first(fens), _first([*likely, *unlikely])
        if fen is None:
            return [_Choice(None, moves)]
        more = self._continuation(fen, moves) if moves else ()
        setups: list[str | None] = [*self._named("Setup", "setup")]
        if not self._chosen.get("setup"):
            setups = [None, *self._holding(is_moves, setups)]
        lines: list[str | None] = [name for name in (*likely, *unlikely) if name not in more]
        choices = [
            _Choice(*names, more if names[1] == moves else ())
            for names in product(
                fens[:_MOST_CANDIDATES], lines[:_MOST_CANDIDATES] or [None], setups[:3] if moves else [None]
            )
            if names[2] is None or names[2] != names[1]
        ] or [_Choice(fen, moves)]
        is_guess = named and moves and not (likely or _is_named_for_moves(moves))
        if len(choices) == 1 and not is_guess:
            return choices
        return self._playable(choices, likely) or [_Choice(fen, None) if is_guess else choices[0]]

    def _moves_columns(self) -> tuple[list[str], list[str]]:
        """The columns that may hold the solution: those whose names say so or say line, and the others."""
        if "moves" in self._chosen:
            return self._named("Moves", "moves"), []
        names = [name for name in self.names if not _NO_SOLUTION.search(folded(name))]
        solutions = [name for name in names if _SOLUTION.fullmatch(_stem(name))]
        lines = self._holding(is_moves, [name for name in names if _LINE.fullmatch(_stem(name))])
        if found := self._holding(is_moves, solutions):
            # Beside a solution, a column of lone moves is what somebody played, whatever it is called.
            lines = self._holding(
                lambda cell: is_moves(cell) and len(main_line(TAG.sub(" ", cell))) > 1, lines
            )
        elif not lines:
            found = [name for name in solutions if not self._holding(str.strip, [name])][:1]
        named = [name for name in names if _is_named_for_moves(name)]
        if found or lines:
            return [*found, *lines], [n for n in self._holding(is_moves, named) if n not in (*found, *lines)]
        if self._named("Moves") and not self._holding(is_moves, named):
            return self._named("Moves")[:1], []  # each row's error says what is wrong with it
        others = self._holding(is_moves, [*named, *(name for name in names if name not in named)])
        return [], others or self._named("Line")[:1]

    def _playable(self, choices: list[_Choice], likely: list[str]) -> list[_Choice]:
        """The choices that are legal most often. Raises `ColumnError` unless they agree."""
        rows = self._rows[:_ROWS_TO_PLAY]
        paths = {one: [self._path(one, row) for row in rows] for one in choices}
        counts = {one: sum(map(bool, paths[one])) for one in choices}
        # Neither a few bad rows nor many empty ones may hand the choice to a lesser column.
        filled = {name: sum(bool(row.get(name, "").strip()) for row in rows) for name in likely}
        most = max(counts.values())
        legal = [one for one in choices if 2 * counts[one] > min(most, filled.get(one.moves or "", most))]
        legal = [one for one in legal if not (one.setup and one._replace(setup=None) in legal)]
        best = [one for one in legal if one.moves in likely]
        if legal and not best and likely and _SOLUTION.fullmatch(_stem(likely[0])):
            names = [likely[0], str(legal[0].moves)]
            doubt = f"ambiguous columns: {quoted(names[0])} has no legal moves, but {quoted(names[1])} has"
            raise ColumnError(doubt, "moves", names)
        best = sorted(
            best or legal, key=lambda one: (-sum(map(len, paths[one])), "san" in folded(one.moves or ""))
        )
        for row_paths in zip(*(paths[one] for one in best), strict=True):
            if error := self._doubt(dict(zip(best, row_paths, strict=True))):
                raise error
        # One line in two notations need not be compared on every row.
        stems = [one._replace(moves=_stem(re.sub(r"\d", "n", one.moves or ""))) for one in best]
        return [one for place, one in enumerate(best) if stems[place] not in stems[:place]]

    @staticmethod
    def _doubt(paths: dict[_Choice, list[str]]) -> ColumnError | None:
        """The doubt, if a row's legal readings are not all parts of one line."""
        longest = max(paths, key=lambda one: len(paths[one]))
        for other, path in paths.items():
            if path and path[-1] not in paths[longest]:
                role = next(
                    role
                    for role in ("moves", "fen", "setup")
                    if getattr(other, role) != getattr(longest, role)
                )
                names = list(dict.fromkeys(getattr(one, role) for one in (longest, other, *paths)))
                both = " and ".join(quoted(str(name)) for name in names[:2])
                doubt = f"ambiguous columns: {both} give different puzzles"
                return ColumnError(doubt, role, filter(None, names))
        return None

    def _path(self, choice: _Choice, row: Row) -> list[str]:
        """The board before and after each move, or nothing unless the line is legal in some language."""
        fen, moves = self._puzzle_text(choice, row)
        for reading in readings(TAG.sub(" ", moves)) if moves.strip() or not choice.moves else ():
            with suppress(PuzzleError):
                board = parse_line(parse_fen(fen), reading).board
                path = [board.board_fen()]
                while board.move_stack:
                    board.pop()
                    path.append(board.board_fen())
                return path[::-1]
        return []

    def _continuation(self, fen: str, moves: str) -> tuple[str, ...]:
        """The nameless or numbered columns after `moves`, if some row's line legally goes on in the next."""
        later = self.names[self.names.index(moves) + 1 :]
        after = tuple(takewhile(lambda name: _NEXT_MOVE.fullmatch(folded(name)), later))
        rows = (row for row in self._rows if after and is_moves(row.get(after[0], "")))
        return after if any(self._path(_Choice(fen, moves, None, after[:1]), row) for row in rows) else ()

    def _named(self, lichess_name: str, role: str = "") -> list[str]:
        """The user's choice for a role, or else the columns with one of its names, likeliest first."""
        if role in self._chosen:
            return list(filter(None, [self._chosen[role]]))
        return [self.names[place] for place in find_names(self.names, lichess_name)]

    def _holding(self, test: Callable[[str], object], names: Iterable[str | None]) -> list[str]:
        return [name for name in names if name and any(test(row.get(name, "")) for row in self._rows)]

    def _names_sides(self, name: str) -> bool:
        """A few slips aside: a column with ``B`` and ``N`` in it does not mean Black by ``B``."""
        cells = [cell for row in self._rows if (cell := row.get(name, "").strip())]
        return 5 * sum(side_named(cell) is None for cell in cells) <= len(cells)


def _first(names: Iterable[str | None]) -> str | None:
    return next(iter(names), None)


def _stem(name: str) -> str:
    """A name without its notation or number: ``bestmove`` for ``Best_Move_UCI``."""
    return _NOTATION.sub("", folded(name))


def _is_named_for_moves(name: str) -> bool:
    stem = _stem(name)
    return bool(_SOLUTION.fullmatch(stem) or _LINE.fullmatch(stem)) or bool(
        {stem, folded(name)} & {*spellings("Line")}
    )


def read_table(source: str, content: Bytes | Text, columns: Mapping[str, str]) -> Iterator[Record]:
    """A record for each row of a table, or of each visible sheet with positions. Raises `FormatError`."""
    record, cause = None, None
    chosen = [name for name in columns.values() if folded(name) and not name.isdecimal()]
    for table in tables_in(content, PuzzleSubject(chosen)):
        header, body = table.header, table.sample
        width = len(header) if header else max((len(row.cells) for row in body), default=0)
        examples = [padded(row.cells, width) for row in body if not row.error]
        names = distinct(header or _lichess_names(examples, width))
        is_about_puzzles = header and any(find_names(names, name) for name in ("FEN", "PGN", "Moves"))
        if not (is_about_puzzles or any(has_position(row.cells) for row in body)):
            cause = next((row.error for row in body if row.error), body and "no column has FEN positions")
            continue
        rows = [dict(zip(names, cells, strict=False)) for cells in examples]
        layout = Layout(names, rows, columns, named=bool(header))
        while not header and body and _is_title(layout, body[0]):
            del body[0]
        sheet = f"{source}[{table.title}]" if table.title else source
        for record in _records(sheet, layout, chain(body, table.rest)):
            yield record
    if record is None and isinstance(content, Bytes) and content.is_zip:
        cause = "no visible sheet has FEN positions"
    if record is None and cause:
        raise FormatError(f"no puzzles found: {cause}")


def _is_title(layout: Layout, row: RawRow) -> bool:
    cells: Row = dict(zip(layout.names, row.cells, strict=False))
    return not (row.error or has_position(row.cells) or is_moves(cells.get(layout.moves, "")))


def _records(source: str, layout: Layout, rows: Iterator[RawRow]) -> Iterator[Record]:
    width = len(layout.names)
    place = layout.names.index(layout.moves) if layout.moves else -1
    narrowest: int | None = None
    parities: set[int] = set()
    for line, cells, error, unended in rows:
        if len(cells) > width and not error and layout.moves and is_moves(cells[place + 1]):
            # The moves run on into further cells, as their separator is the table's.
            run = [cells[place], *takewhile(is_moves, cells[place + 1 :])]
            cells = padded([*cells[:place], " ".join(run), *cells[place + len(run) :]], width)[:width]
        names = layout.names if len(cells) <= width else distinct(padded(layout.names, len(cells)))
        row = dict(zip(names, cells if len(cells) >= width else padded(cells, width), strict=False))
        record = layout.record(source, line, row, error)
        parity = record.moves.count(" ") % 2
        if unended and not record.error:
            if len(cells) < (narrowest or width - 1):
                record = record.amended(error="cut off: the file ends in the middle of the row")
            elif place == len(cells) - 1 and parities == {1 - parity} and "#" not in record.moves:
                record = record.amended(warnings=(*record.warnings, "maybe_cut"))
        if narrowest is None or len(cells) < narrowest:
            narrowest = len(cells)
        parities.add(parity)
        yield record


def _lichess_names(rows: list[Cells], width: int) -> list[str]:
    """The names of a Lichess layout, as far as rows without a header fit one. The rest are blank."""
    rows = [row for row in rows if width > 2 and is_fen(row[1]) and is_moves(row[2])]
    numbers = 0
    while rows and numbers < min(4, width - 3) and _is_numeric(rows, 3 + numbers):
        numbers += 1
    names = _LICHESS[: 4 if numbers else 3] if rows else []
    if numbers == 4:
        named_family = width == 11 and not any(row[10][:1].isdigit() for row in rows)
        names = [*_LICHESS, *(["OpeningFamily", "OpeningVariation"] if named_family else ["OpeningTags"])]
    return list(padded(names[:width], width))


def _is_numeric(rows: list[Cells], place: int) -> bool:
    return 2 * sum(bool(re.fullmatch(r"\s*-?\d+(\.0*)?\s*", row[place])) for row in rows) > len(rows)
