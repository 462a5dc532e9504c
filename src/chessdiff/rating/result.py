"""The result for one puzzle, as `rate`, `mine`, `generate` and `update` give it and every writer takes it."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import PurePath
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import chess

from chessdiff.cautions import DOUBTFUL
from chessdiff.errors import PuzzleError
from chessdiff.formats.records import Record, amended
from chessdiff.formats.writing.tables import Scalar, Value
from chessdiff.notation import board_after, parse_moves
from chessdiff.puzzle import Puzzle

if TYPE_CHECKING:
    from chessdiff.engines.stockfish import Stockfish
    from chessdiff.rating.explanation import Explanation

    # `None` only in a failed result. As in typeshed, a type checker allows a test for it and demands none.
    MaybeNone: TypeAlias = Any
else:
    MaybeNone = None

Kind = Literal["missed", "found", "allowed", "unplayed"]

JSON_ONLY = ("temptations", "setup", "chances_estimated")
"""The fields of JSON Lines that CSV lacks."""

_NO_RECORD = Record("", 0, "")
_GAME_DETAILS = ("game", "ply", "player", "last_move", "played", "found", "move_number")


@dataclass(frozen=True)
class Temptation:
    """A wrong move, and Maia-1500's probability of playing it."""

    move: chess.Move
    chance: float


@dataclass(frozen=True, kw_only=True)
class Mined:
    """The game that a puzzle was mined from. Rated again, a puzzle keeps `kind` to `date`, and `link`."""

    game: str | None = None
    ply: int | None = None
    """How many half-moves of the game come before the puzzle."""
    player: str | None = None
    last_move: str | None = None
    """The move that allowed the tactic, in UCI."""
    played: str | None = None
    """The solver's move in the game, in UCI, or `None` if the game ended first."""
    found: bool | None = None
    kind: Kind
    """What the tactic was to the player: ``missed``, ``found``, ``allowed`` or ``unplayed``."""
    point: str | None = None
    """What the line achieves: ``mate``, ``win``, ``free_piece`` or ``save``."""
    follow_up: str | None = None
    """The play after a lone move that shows its point, in UCI, starting with the reply."""
    title: str | None = None
    """The game and the move's number. It gives nothing away."""
    story: str | None = None
    """What became of the tactic, as in ``Morphy found it``."""
    white: str | None = None
    black: str | None = None
    date: str | None = None
    move_number: int | None = None
    link: str | None = None

    def columns(self) -> dict[str, Scalar]:
        """The fields that a row has: all of them, or those that survive being rated again."""
        left_out = _GAME_DETAILS if self.ply is None else ()
        return {name: value for name, value in vars(self).items() if name not in left_out}


@dataclass(frozen=True)
class Generated:
    """How to make a generated puzzle again."""

    generator: str
    """The generator's name and hash."""
    seed: int
    sample: int
    """The sample's number, from 0."""
    variations: int
    """How often it was varied to reach its rating."""


@dataclass(frozen=True, kw_only=True)
class Updated:
    """What attempts have added to a puzzle's predicted rating."""

    attempts: int | None = None
    """How many first attempts the rating rests on."""
    solved: int | None = None
    predicted_rating: int
    predicted_low: int
    predicted_high: int
    glicko_rating: int | None = None
    """With `glicko_deviation`, where a Glicko-2 system should start the puzzle."""
    glicko_deviation: int | None = None
    history: str | None = None
    """The attempts themselves, with the players' names, for the next update."""


@dataclass(frozen=True, eq=False)
class Rating:
    """A puzzle's rating on Lichess's puzzle scale, with its 80% range from `low` to `high`.

    A bad record gives a result too: it has an `error`, and `None` for the figures, the puzzle and the model.
    `Rater.rate` never returns one. Two results are equal if their rows are, which are in whole points.
    """

    rating: float | MaybeNone
    low: float | MaybeNone
    high: float | MaybeNone
    puzzle: Puzzle | MaybeNone
    model: str | MaybeNone
    """Each bundle's name and hash, as in ``lite@1a2b3c4d``, joined by ``+``."""
    themes: tuple[str, ...] = ()
    """Lichess's themes: any mate, then the predicted ones, likeliest first, then what the board decides."""
    chances: tuple[float, ...] = ()
    """For each solver move, Maia-1500's probability of it (of any mate, if it mates). Empty if unknown."""
    temptations: tuple[Temptation | None, ...] = ()
    """For each solver move, the likeliest wrong move, if there is one. Empty if the model names none."""
    warnings: tuple[str, ...] = ()
    """Stable codes, explained in `chessdiff.cautions`: the record's and the puzzle's, each once."""
    rescaled: bool = False
    """Whether a rescaler has moved the three figures off Lichess's scale."""
    chances_estimated: bool = False
    """Whether `chances` and `temptations` are the model's estimate of Maia-1500, which it did not run."""
    record: Record = field(default=_NO_RECORD, repr=False)
    """Where the puzzle was read. It is blank for a puzzle that was given to `Rater.rate`."""
    mined: Mined | None = None
    generated: Generated | None = None
    updated: Updated | None = None
    kept: Mapping[str, Scalar] = field(default_factory=dict, repr=False)
    """The user's own columns in a rated file, which are written out again."""

    @classmethod
    def failed(cls, record: Record) -> Rating:
        """The result for a record that has an `error`."""
        return cls(
            None, None, None, None, None, warnings=tuple(dict.fromkeys(record.warnings)), record=record
        )

    def of_record(self, record: Record) -> Rating:
        """This rating as the result for the record that its puzzle came from."""
        own = (code for code in self.warnings if not (record.confirmed and code == DOUBTFUL))
        warnings = tuple(dict.fromkeys([*record.warnings, *own]))
        return amended(self, record=record.identified(), warnings=warnings)

    def named(self, name: str) -> Rating:
        """The same result under another id."""
        return replace(self, record=self.record.amended(id=name, title="", id_prefix=None))

    @property
    def id(self) -> str:
        """The record's own id, or else `Puzzle.id`. With no record, a ``PuzzleId`` column is its own."""
        if self.record.id or self.puzzle is None:
            return self.record.id
        return self.puzzle.columns.get("PuzzleId") or self.puzzle.id

    @property
    def error(self) -> str | None:
        """Why there is no rating, as in ``line 3: illegal move 'e8e6' in ...``; or else `None`."""
        return self.record.error

    @property
    def title(self) -> str:
        """What people call the puzzle: the game that it was mined from, its own id, or where it stands."""
        record = self.record
        if title := (self.mined and self.mined.title) or self.kept.get("title") or record.title:
            return str(title)
        if self.error or self.id != self.puzzle.id or not record.source:
            return self.id
        if chapter := re.sub(r" \(rated -?\d+\)$", "", record.columns.get("ChapterName", "")):
            return chapter
        return f"{PurePath(record.source).name}, line {record.line}"

    @property
    def follow_up(self) -> tuple[chess.Move, ...]:
        """The moves to show once a mined lone move is solved. Empty if there are none that fit the puzzle."""
        if not (self.mined and self.mined.follow_up and self.puzzle and len(self.puzzle.moves) == 1):
            return ()
        try:
            return tuple(
                parse_moves(board_after(self.puzzle.board(), *self.puzzle.moves), self.mined.follow_up)
            )
        except PuzzleError:
            return ()

    def explain(
        self,
        player: float | None = None,
        *,
        engine: Stockfish | None = None,
        tried: str | chess.Move | None = None,
    ) -> Explanation:
        """Where people go wrong, and the chance that someone with the puzzle rating `player` solves it.

        With `engine`, each tempting move gets its refutation. `tried` is a pupil's own move, or their line
        up to it, in SAN or UCI; it starts Stockfish for this call if there is no `engine`.

        Raises `SettingError` if `player` is not a finite number, or is given for a rescaled rating,
        `PuzzleError` if `tried` cannot be played, and `EngineError`.
        """
        from chessdiff.rating.explanation import explain

        return explain(self, player, engine, tried)

    def fields(self, *, keep_columns: bool = False) -> dict[str, Value]:
        """The row of ``--format csv``, by column. `keep_columns` adds the input's own.

        An input's column whose name is taken, in any letter case, gets the prefix ``input_``.
        """
        record, puzzle = self.record, self.puzzle
        fields: dict[str, Value] = {
            "id": self.id,
            "fen": puzzle.fen if puzzle else None,
            "moves": puzzle.uci if puzzle else None,
            "rating": round(self.rating) if puzzle else None,
            "low": round(self.low) if puzzle else None,
            "high": round(self.high) if puzzle else None,
            "model": self.model,
            "warnings": self.warnings,
            "error": record.error,
            "themes": self.themes,
            "chances": tuple(round(chance, 3) for chance in self.chances),
            "rule": record.rule,
            "file": record.source or None,
            "file_line": record.line or None,
            **self.added_fields(),
        }
        if self.rescaled:
            fields["rescaled"] = True
        if keep_columns:
            taken = {name.casefold() for name in (*fields, *JSON_ONLY)}
            for name, cell in (record.columns or (puzzle.columns if puzzle else {})).items():
                while name.casefold() in taken:
                    name = f"input_{name}"
                taken.add(name.casefold())
                fields[name] = cell
        return fields

    def added_fields(self) -> dict[str, Scalar]:
        """The columns that not every row has: those of `mined`, `generated`, `kept` and `updated`."""
        return {
            **(self.mined.columns() if self.mined else {}),
            **(vars(self.generated) if self.generated else {}),
            **self.kept,
            **(vars(self.updated) if self.updated else {}),
        }

    def to_dict(self, *, keep_columns: bool = False) -> dict[str, Any]:
        """The row of ``--format jsonl``, as `json.loads` gives it."""
        row: dict[str, Any] = {
            name: list(value) if isinstance(value, tuple) else value
            for name, value in self.fields(keep_columns=keep_columns).items()
        }
        setup = self.puzzle and self.puzzle.setup
        row["temptations"] = [
            wrong and {"move": wrong.move.uci(), "chance": round(wrong.chance, 3)}
            for wrong in self.temptations
        ]
        row["setup"] = setup and {"fen": setup.fen, "move": setup.move.uci()}
        row["chances_estimated"] = self.chances_estimated
        return row

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Rating):
            return NotImplemented
        ours, theirs = self.to_dict(), other.to_dict()
        return all(ours.get(name) == theirs.get(name) for name in ours | theirs)

    def __hash__(self) -> int:
        return hash(self.id)

    def _repr_html_(self) -> str | None:
        """Draw the board in a notebook."""
        return None if self.error else self.explain()._repr_html_()
