"""A record of a file, and the names that its columns go by."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import KW_ONLY, dataclass, field
from functools import lru_cache
from itertools import islice
from typing import Literal, TypeVar

from chessdiff.puzzle import FirstMove, Puzzle

MOST_CHARACTERS = 1_000_000
"""The size of the largest record, in any format."""
MOST_WATCHED_IDS = 50_000
"""How many ids are watched for repeats. More would make memory grow with a database."""
TOO_LARGE = f"past a limit: the record has more than {MOST_CHARACTERS:,} characters"

_SPELLINGS = {
    "PuzzleId": "puzzleid id uid problemid name puzzlename title label puzzle problem no nr number",
    "FEN": "fen puzzlefen startfen startingfen initialfen fenstring epd position startposition "
    "startingposition board stellung",
    "Moves": "moves solution solutionmoves solutionuci movesuci ucimoves solutionsan movessan sanmoves "
    "puzzlemoves puzzlesolution solutionline correctmoves solutions fullsolution lösung loesung züge "
    "solución solucion solução soluzione oplossing решение",
    "Line": "line pv mainline bestline uci san movetext movelist continuation answer pgn bestmoves bestmove "
    "bm keymove key move",
    "Setup": "setupmove setup opponentmove opponentsmove lastmove previousmove prevmove premove intromove "
    "blundermove blunder",
    "Castling": "castling castlingrights castle",
    "EnPassant": "enpassant enpassantsquare ep epsquare",
    "Rating": "rating puzzlerating lichessrating elo puzzleelo glicko",
    "RatingDeviation": "ratingdeviation puzzleratingdeviation deviation ratingdev rd",
    "NbPlays": "nbplays plays numplays nplays playcount numberofplays attempts",
    "Themes": "themes puzzlethemes theme tags motifs",
    "Goal": "goal task stipulation objective instruction instructions description prompt title",
    "GameUrl": "gameurl url",
    "Solver": "solver solvercolor solvercolour solverside solveas puzzlewinner playercolor playercolour "
    "playerside playas usercolor yourcolor youplay",
    "Side": "sidetomove sidetoplay side tomove toplay turn whosemove whomoves color colour colortomove "
    "colourtomove activecolor playertomove stm amzug trait",
}


_Frozen = TypeVar("_Frozen")


def amended(original: _Frozen, /, **changes: object) -> _Frozen:
    """What `dataclasses.replace` gives, several times as fast, for work that is done on every row."""
    copy = object.__new__(type(original))
    vars(copy).update(vars(original), **changes)
    return copy


@dataclass(frozen=True)
class Mark:
    """ChessBase's training mark, which stands where the puzzle starts."""

    plies: int
    """How many of the main line's come before it."""
    answers: tuple[str, ...]
    """The moves that it asks for, as two squares each."""


@dataclass(frozen=True)
class Record:
    """One record of a file: its text as read and, once `check_entry` has had it, a puzzle or an error.

    An unchecked record, or entry, is cheap to read and to pickle, and can be checked without its file.
    """

    source: str
    line: int
    """Where the record starts, from 1. In a workbook or a Parquet file, its row."""
    id: str
    """Its own, or else its puzzle's `Puzzle.id`. Until it has a puzzle, its `title` stands in for that."""
    fen: str = ""
    moves: str = ""
    """As written, but in English piece letters. The line may start with the opponent's move."""
    columns: Mapping[str, str] = field(default_factory=dict)
    """A row's cells under the file's own names, in order; or a PGN's tags, or a JSON object's scalars."""
    pgn: str | None = None
    """The game's whole text, if the record came from a PGN file."""

    _: KW_ONLY
    title: str = ""
    """A name for people, as in ``week-3``, if its id is made from its puzzle."""
    id_prefix: str | None = None
    """If its id is made from its puzzle, what comes before that: nothing, or a name that others share."""
    puzzle: Puzzle | None = None
    error: str | None = None
    """The fault. In a checked record it follows the line: ``line 3: illegal move 'e8e6' in ...``."""
    warnings: tuple[str, ...] = ()
    """Stable codes, explained in `chessdiff.cautions`, but for those that `cautions_for` gives."""
    rule: str | None = None
    """Which rule decided who solves: flag, mark, format, mate, stated, odd_length, habit, result or table."""
    confirmed: bool = False
    """Whether Stockfish has found the line sound, which outweighs a model's doubt."""
    position: str | None = None
    """The checked FEN, if the only fault is that the record has no moves."""

    # What a reader found that bears on who solves.
    first_move: FirstMove | None = None
    """Who moves first, by the user's word."""
    format_first_move: FirstMove | None = None
    """Who moves first, by the format's convention."""
    stated_first_move: FirstMove | None = None
    """Who moves first, by the side that the record names as its solver."""
    usual_first_move: FirstMove | None = None
    """Who moves first in the rest of the file. Set only where the line itself may not tell."""
    side_unclear: bool = False
    """Whether a column for the side is there, but does not settle who solves."""
    mark: Mark | None = None
    in_table: bool = False
    like_lichess: Literal["layout", "moves"] | None = None
    """Whether its table has Lichess's layout, or at least moves that are named and written as there."""
    result: str | None = None

    # What only some formats have.
    game: str | None = None
    """The moves that lead from the start position to the puzzle, in place of `fen`."""
    setup: tuple[str, str] | None = None
    """The FEN before the opponent's last move, and that move, as our JSON Lines keep them. Only for show."""
    best_moves: str | None = None
    """An EPD record's ``bm``. With it set, `moves` is a ``pv``, which may be empty or cut off."""
    probabilities: tuple[str, ...] | None = None
    """The cells of the 22 success probabilities."""
    comment: str = ""
    """What a game says before the puzzle's first move."""
    language: str | None = None
    """The language of the file's piece letters, if `moves` had to be put into English ones."""

    @property
    def cause(self) -> str | None:
        """The error without its line."""
        return self.error and self.error.removeprefix(f"line {self.line}: ")

    @property
    def fingerprint(self) -> str:
        """All that decides what `check_entry` makes of an entry. Stored caches are named by this text."""
        rules = (
            self.first_move,
            self.format_first_move,
            self.usual_first_move,
            not self.in_table,
            self.result,
        )
        more: tuple[object, ...] = (*rules, self.game, self.best_moves, self.probabilities, self.error)
        if self.stated_first_move or self.side_unclear or self.mark:
            more += (self.stated_first_move, self.side_unclear, self.mark)
        return f"{self.fen}|{self.moves}\n{more!r}" if any(more) else f"{self.fen}|{self.moves}"

    amended = amended

    def without_id(self, title: str, *, prefix: str = "") -> "Record":
        """The record under this title, to get its id from its puzzle."""
        return self.amended(id=title, title=title, id_prefix=prefix).identified()

    def identified(self) -> "Record":
        """The record with the id that its puzzle gives, unless it has one of its own."""
        if self.id_prefix is None or self.puzzle is None:
            return self
        return self.amended(id=self.id_prefix + self.puzzle.id)

    def failed(self, cause: object) -> "Record":
        """The record with this error, after its line, and no puzzle."""
        return self.amended(puzzle=None, error=f"line {self.line}: {cause}")

    def column(self, name: str) -> str | None:
        """A cell by its Lichess name, however the file spells it; `None` if absent or empty."""
        cell = self.columns.get(name)
        if cell is None and (spelling := find_name(tuple(self.columns), name)) is not None:
            cell = self.columns[spelling]
        return (cell and cell.strip()) or None


BLANK = object.__new__(Record)
"""The quick way to a new record is ``BLANK.amended(source=..., line=..., id=..., columns=...)``: the other
fields' defaults stay on the class."""


def size_of(record: Record) -> int:
    """About how many characters a record holds."""
    cells = sum(len(name) + len(cell) for name, cell in record.columns.items())
    return len(record.pgn or "") + len(record.fen) + len(record.moves) + cells


def first_records(records: Iterator[Record], most: int, characters: int) -> Iterator[Record]:
    """A sample that can be held in memory: the next `most` records, or fewer once they pass `characters`."""
    for record in islice(records, most):
        yield record
        if (characters := characters - size_of(record)) < 0:
            return


@lru_cache(maxsize=4096)
def folded(name: str) -> str:
    """A name without its letter case, spaces and punctuation."""
    return re.sub(r"[\W_]", "", name.lower())


def spellings(name: str) -> list[str]:
    """The folded names for a Lichess column, likeliest first. ``Line`` has lesser names for moves."""
    return _SPELLINGS.get(name, folded(name)).split()


@lru_cache(maxsize=1024)
def find_names(names: tuple[str, ...], wanted: str) -> tuple[int, ...]:
    """Where `wanted` stands among `names` under any spelling, likeliest first."""
    given = [folded(re.sub(r" \(\d+\)\Z", "", name)) for name in names]  # as `distinct` numbers a repeat
    return tuple(i for spelling in spellings(wanted) for i, name in enumerate(given) if name == spelling)


def find_name(names: tuple[str, ...], wanted: str) -> str | None:
    """The likeliest of `names` to mean `wanted`."""
    found = find_names(names, wanted)
    return names[found[0]] if found else None


def distinct(names: Iterable[str]) -> tuple[str, ...]:
    """Names with blanks filled in, as in ``column 3``, and repeats numbered, as in ``Note (2)``."""
    counts: dict[str, int] = {}
    for place, given in enumerate(names, 1):
        name = stem = given.strip() or f"column {place}"
        while name in counts:
            counts[stem] += 1
            name = f"{stem} ({counts[stem]})"
        counts[name] = 1
    return tuple(counts)


def cell_text(value: object) -> str:
    """A value from JSON, a workbook or a Parquet file, as a text table would have it."""
    if value is None or value != value:
        return ""
    if isinstance(value, list):
        return " ".join(map(cell_text, value))
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    text = str(value).removesuffix(".0") if isinstance(value, float) else str(value)
    return text if text.isascii() else text.encode(errors="replace").decode()  # JSON can spell half a letter
