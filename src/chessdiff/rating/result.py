"""What a rater says of a puzzle."""

from __future__ import annotations

from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import chess

from chessdiff.rating.explanation import Explanation, solve_chance, step_of
from chessdiff.rating.figures import RatingFigures, Temptation
from chessdiff.rating.turns import find_tried, turns_of

if TYPE_CHECKING:
    from chessdiff.engines.stockfish import Stockfish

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
        turns = turns_of(self.puzzle)
        chance = None if player is None else solve_chance(self, player)
        steps = [step_of(self, index, turn) for index, turn in enumerate(turns)]
        if engine is None and tried is None:
            return Explanation(self, tuple(steps), player, chance)

        # Only now, as the engine's library is slow to import.
        from chessdiff.engines.stockfish import Stockfish
        from chessdiff.rating.refuting import refute

        attempt = None if tried is None else find_tried(turns, tried)
        with nullcontext(engine) if engine else Stockfish() as engine:
            for index, wrong in enumerate(self.temptations):
                if wrong:
                    [refutation] = refute(turns[index], [wrong.move], engine).values()
                    steps[index] = replace(steps[index], refutation=refutation)
            [own] = refute(attempt[0], [attempt[1]], engine).values() if attempt else [None]
        return Explanation(self, tuple(steps), player, chance, own)

    def _repr_html_(self) -> str:
        """Draw the board in a notebook."""
        return self.explain()._repr_html_()
