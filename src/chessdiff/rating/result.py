"""What a rater says of a puzzle."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import chess

from chessdiff.rating.figures import RatingFigures, Temptation

if TYPE_CHECKING:
    from chessdiff.engines.stockfish import Stockfish
    from chessdiff.rating.explanation import Explanation

__all__ = ["Rating", "Temptation"]


@dataclass(frozen=True)
class Rating(RatingFigures):
    """A puzzle's predicted rating on Lichess's puzzle scale, with its 80% range from `low` to `high`."""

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

    def _repr_html_(self) -> str:
        """Draw the board in a notebook."""
        return self.explain()._repr_html_()
