"""The figures that a model gives for a puzzle. `Rating` adds what can be done with them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import chess

from chessdiff.formats.records import Record
from chessdiff.formats.writing.tables import Row, Scalar
from chessdiff.puzzle import Puzzle


@dataclass(frozen=True)
class Temptation:
    """A wrong move, and Maia-1500's probability of playing it."""

    move: chess.Move
    chance: float


@dataclass(frozen=True)
class RatingFigures:
    """A puzzle's predicted rating on Lichess's puzzle scale, with its 80% range from `low` to `high`."""

    rating: float
    low: float
    high: float
    puzzle: Puzzle
    model: str
    """Each bundle's name and hash, as in ``lite@1a2b3c4d``, joined by ``+``."""
    themes: tuple[str, ...] = ()
    """Lichess's themes: any mate, then the predicted ones, likeliest first, then what the board decides."""
    chances: tuple[float, ...] = ()
    """For each solver move, Maia-1500's probability of it (of any mate, if it mates). Empty if unknown."""
    temptations: tuple[Temptation | None, ...] = ()
    """For each solver move, the likeliest wrong move, if there is one. Empty if the model names none."""
    warnings: tuple[str, ...] = ()
    """Stable codes, explained in `chessdiff.cautions`."""
    rescaled: bool = False
    """Whether a rescaler has moved the three figures off Lichess's scale."""
    chances_estimated: bool = False
    """Whether `chances` and `temptations` are the model's estimate of Maia-1500, which it did not run."""

    def row(
        self,
        record: Record,
        warnings: tuple[str, ...] | None = None,
        extra: Mapping[str, Scalar] | None = None,
    ) -> Row:
        """The output's row for the puzzle's `record`, in whole points. `warnings` replace our own."""
        return Row(
            record,
            rating=round(self.rating),
            low=round(self.low),
            high=round(self.high),
            model=self.model,
            warnings=self.warnings if warnings is None else warnings,
            themes=self.themes,
            chances=tuple(round(chance, 3) for chance in self.chances),
            extra={**(extra or {}), "rescaled": True} if self.rescaled else extra or {},
            temptations=tuple(
                {"move": wrong.move.uci(), "chance": round(wrong.chance, 3)} if wrong else None
                for wrong in self.temptations
            ),
        )

    def to_dict(self) -> dict[str, Any]:
        """A row of ``--format jsonl``, as `json.loads` gives it.

        A rating knows of no file, so `id`, `rule`, `file` and `file_line` are `None`.
        """
        row = self.row(Record("", 0, "", puzzle=self.puzzle)).to_dict()
        return row | {"id": None, "file": None, "file_line": None}
