"""Run a bundle of the `neural` kind: one ONNX graph over named inputs."""

from collections.abc import Sequence

import chess
import numpy as np
from numpy.typing import NDArray

from chessdiff.bundle import Bundle
from chessdiff.cautions import cautions_for
from chessdiff.encoding.packed import starts_of
from chessdiff.errors import BundleError
from chessdiff.features.inputs import BOARDS, Inputs
from chessdiff.features.recipe import HUMAN_MOVES, HUMAN_NET, HUMAN_OPINION, Recipe
from chessdiff.puzzle import Puzzle
from chessdiff.rating.graph import Graph
from chessdiff.rating.result import Rating, Temptation

KIND = "neural"
GRAPH = "model.onnx"


class NeuralModel:
    """Turns the inputs of its `recipe` into ratings."""

    def __init__(self, bundle: Bundle, threads: int, device: str = "cpu") -> None:
        if bundle.manifest.kind != KIND:
            raise BundleError(f"{bundle.folder} is of the kind {bundle.manifest.kind!r}, which cannot rate")
        self.label = bundle.label
        try:
            model = bundle.manifest.model
            self.recipe = Recipe.from_json(model["recipe"])
            self.mean, self.spread = (float(model["normalisation"][key]) for key in ("mean", "spread"))
            self.low, self.high = (float(model["calibration"][key]) for key in ("low", "high"))
            self.themes: list[str] = list(model["themes"])
        except (KeyError, TypeError, ValueError) as error:
            raise BundleError(f"the manifest in {bundle.folder} is damaged: {error!r}") from None
        if HUMAN_NET in self.recipe.nets:
            self.recipe = self.recipe.with_inputs([*self.recipe.inputs, HUMAN_OPINION, HUMAN_MOVES])
        self._graph = Graph(bundle.read(GRAPH), threads, device)

    def rate(self, puzzles: Sequence[Puzzle], inputs: Inputs) -> list[Rating]:
        """One rating for each puzzle."""
        outputs = self._graph(inputs)
        ratings = (self.mean + self.spread * outputs["rating"].astype(float)).tolist()
        errors = (self.spread * outputs["error"].astype(float)).tolist()
        chances = inputs[HUMAN_OPINION][:, 0] if HUMAN_OPINION in inputs else outputs.get("chances")
        starts = starts_of(inputs[BOARDS])

        results = []
        for n, puzzle in enumerate(puzzles):
            # The solver's boards. A model that sees only the first few explains none.
            rows = starts[n] + self.recipe.view.use_setup_move + np.arange(0, len(puzzle.moves), 2)
            seen = rows[-1] < starts[n] + inputs[BOARDS][n]
            results.append(
                Rating(
                    rating=ratings[n],
                    low=ratings[n] + self.low * errors[n],
                    high=ratings[n] + self.high * errors[n],
                    puzzle=puzzle,
                    model=self.label,
                    themes=self._themes(outputs["themes"][n]) if self.themes else (),
                    chances=tuple(chances[rows].tolist()) if seen and chances is not None else (),
                    temptations=temptations_of(puzzle, inputs[HUMAN_MOVES][rows])
                    if seen and HUMAN_MOVES in inputs
                    else (),
                    warnings=cautions_for(puzzle),
                )
            )
        return results

    def _themes(self, probabilities: NDArray[np.float32]) -> tuple[str, ...]:
        likely = np.flatnonzero(probabilities > 0.5)
        return tuple(self.themes[n] for n in sorted(likely, key=lambda n: -probabilities[n]))


def temptations_of(puzzle: Puzzle, top_moves: NDArray[np.float16]) -> tuple[Temptation | None, ...]:
    """The likeliest wrong move on each of the solver's boards, from their rows of `top_moves/1`."""
    flip = 56 if " b " in puzzle.fen else 0
    return tuple(
        next(
            (
                Temptation(chess.Move(int(origin) ^ flip, int(target) ^ flip, int(promotion) or None), chance)
                for origin, target, promotion, chance, right in moves
                if chance and not right
            ),
            None,
        )
        for moves in top_moves.tolist()
    )
