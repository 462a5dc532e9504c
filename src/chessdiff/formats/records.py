"""A file's record, before and after it is checked."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice

from chessdiff.formats.names import find_name
from chessdiff.puzzle import FirstMove, Puzzle

MOST_CHARACTERS = 1_000_000
"""The size of the largest record, in any format."""
TOO_LARGE = f"past a limit: the record has more than {MOST_CHARACTERS:,} characters"


@dataclass(frozen=True)
class Mark:
    """ChessBase's training mark, which stands where the puzzle starts."""

    plies: int
    """How many of the main line's come before it."""
    answers: tuple[str, ...]
    """The moves that it asks for, as two squares each."""


@dataclass(frozen=True)
class Entry:
    """One record as text. Cheap to read and to pickle, and `check_entry` needs nothing else."""

    source: str
    line: int
    """Where the record starts, from 1. In a workbook or a Parquet file, its row."""
    id: str
    fen: str = ""
    moves: str = ""
    columns: Mapping[str, str] = field(default_factory=dict)
    """A row's cells under the file's own names, in order; or a PGN's tags, or a JSON object's scalars."""
    pgn: str | None = None
    """The game's whole text, if the record came from a PGN file."""

    first_move: FirstMove | None = None
    """Who moves first, by the user's word."""
    format_first_move: FirstMove | None = None
    """Who moves first, by the format's convention."""
    stated_first_move: FirstMove | None = None
    """Who moves first, by the side that the record names as its solver."""
    side_unclear: bool = False
    """Whether a column for the side is there, but does not settle who solves."""
    mark: Mark | None = None
    habit: FirstMove | None = None
    """Who moves first in the rest of the file. Set only where the line itself may not tell."""
    in_table: bool = False
    result: str | None = None

    game: str | None = None
    """The moves that lead from the start position to the puzzle, in place of `fen`."""
    setup: tuple[str, str] | None = None
    """The FEN before the opponent's last move, and that move, as our JSON Lines keep them. Only for show."""
    best_moves: str | None = None
    """An EPD record's ``bm``. With it set, `moves` is a ``pv``, which may be empty or cut off."""
    probabilities: tuple[str, ...] | None = None
    """The cells of the 22 success probabilities."""
    warnings: tuple[str, ...] = ()
    error: str | None = None
    """A fault that the reader found."""
    comment: str = ""
    """What a game says before the puzzle's first move."""
    language: str | None = None
    """The language of the file's piece letters, if `moves` had to be put into English ones."""

    @property
    def fingerprint(self) -> str:
        """Everything that decides what `check_entry` makes of this entry, and nothing of where it stands."""
        rules = (self.first_move, self.format_first_move, self.habit, not self.in_table, self.result)
        more = (*rules, self.game, self.best_moves, self.probabilities, self.error)
        if self.stated_first_move or self.side_unclear or self.mark:  # caches are keyed by the short forms
            return (
                f"{self.fen}|{self.moves}\n{(*more, self.stated_first_move, self.side_unclear, self.mark)!r}"
            )
        return f"{self.fen}|{self.moves}\n{more!r}" if any(more) else f"{self.fen}|{self.moves}"

    def amended(self, **changes: object) -> "Entry":
        """What `dataclasses.replace` gives, several times as fast, for work that is done on every row."""
        entry = object.__new__(Entry)
        vars(entry).update(vars(self), **changes)
        return entry

    def column(self, name: str) -> str | None:
        """A cell by its Lichess name, however the file spells it; `None` if absent or empty."""
        cell = self.columns.get(name)
        if cell is None and (spelling := find_name(tuple(self.columns), name)) is not None:
            cell = self.columns[spelling]
        return (cell and cell.strip()) or None


BLANK = object.__new__(Entry)
"""The quick way to a new entry is ``BLANK.amended(source=..., line=..., id=..., columns=...)``: the other
fields' defaults stay on the class."""


@dataclass(frozen=True)
class Record:
    """A checked entry: it has a puzzle or an error, never both."""

    entry: Entry
    puzzle: Puzzle | None = None
    error: str | None = None
    """The cause, after the line: ``line 3: illegal move 'e8e6' in ...``."""
    warnings: tuple[str, ...] = ()
    """Stable codes, explained in `chessdiff.cautions`, but for those that `cautions_for` gives."""
    rule: str | None = None
    """Which rule decided who solves: flag, mark, format, mate, stated, odd_length, habit, result or table."""
    position: str | None = None
    """The checked FEN, if the only fault is that the record has no moves."""


def size_of(entry: Entry) -> int:
    """About how many characters an entry holds."""
    cells = sum(len(name) + len(cell) for name, cell in entry.columns.items())
    return len(entry.pgn or "") + len(entry.fen) + len(entry.moves) + cells


def first_entries(entries: Iterator[Entry], most: int, characters: int) -> Iterator[Entry]:
    """A sample that can be held in memory: the next `most` entries, or fewer once they pass `characters`."""
    for entry in islice(entries, most):
        yield entry
        if (characters := characters - size_of(entry)) < 0:
            return
