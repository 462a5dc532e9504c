"""Run a bundle of the `neural` kind: one ONNX graph over named inputs."""

from collections.abc import Iterator, Sequence

import chess
import numpy as np
from numpy.typing import NDArray

from chessdiff.bundle import Bundle
from chessdiff.cautions import cautions_for
from chessdiff.encoding.bitboards import Ints
from chessdiff.encoding.packed import spans, starts_of
from chessdiff.errors import BundleError
from chessdiff.features.inputs import BOARDS, Inputs, is_per_board
from chessdiff.features.recipe import HUMAN_MOVES, HUMAN_NET, HUMAN_OPINION, Recipe
from chessdiff.puzzle import Puzzle
from chessdiff.rating.graph import Graph
from chessdiff.rating.result import Rating, Temptation

KIND = "neural"
GRAPH = "model.onnx"

_BOARDS_A_THREAD = 128  # in one run of the graph, so that its activations stay in a core's cache
_BOARDS_ON_A_GPU = 4096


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
        self._group_boards = _BOARDS_A_THREAD * max(threads, 1) if device == "cpu" else _BOARDS_ON_A_GPU

    def rate(self, puzzles: Sequence[Puzzle], inputs: Inputs) -> list[Rating]:
        """One rating for each puzzle."""
        results: dict[int, Rating] = {}
        for group in _by_length(inputs[BOARDS], self._group_boards):
            places = group.tolist()
            ratings = self._rate_group([puzzles[n] for n in places], _part(inputs, group))
            results.update(zip(places, ratings, strict=True))
        return [results[n] for n in range(len(puzzles))]

    def _rate_group(self, puzzles: Sequence[Puzzle], inputs: Inputs) -> Iterator[Rating]:
        outputs = self._graph(inputs)
        ratings = (self.mean + self.spread * outputs["rating"].astype(float)).tolist()
        errors = (self.spread * outputs["error"].astype(float)).tolist()
        themes = outputs["themes"].tolist() if self.themes else None
        chances = inputs[HUMAN_OPINION][:, 0] if HUMAN_OPINION in inputs else outputs.get("chances")
        starts, sizes = starts_of(inputs[BOARDS]).tolist(), inputs[BOARDS].tolist()

        for n, puzzle in enumerate(puzzles):
            # The solver's boards. A model that sees only the first few explains none.
            first = starts[n] + self.recipe.view.use_setup_move
            rows = slice(first, first + len(puzzle.moves), 2)
            seen = rows.stop <= starts[n] + sizes[n]
            yield Rating(
                rating=ratings[n],
                low=ratings[n] + self.low * errors[n],
                high=ratings[n] + self.high * errors[n],
                puzzle=puzzle,
                model=self.label,
                themes=self._themes(themes[n]) if themes else (),
                chances=tuple(chances[rows].tolist()) if seen and chances is not None else (),
                temptations=temptations_of(puzzle, inputs[HUMAN_MOVES][rows])
                if seen and HUMAN_MOVES in inputs
                else (),
                warnings=cautions_for(puzzle),
            )

    def _themes(self, probabilities: list[float]) -> tuple[str, ...]:
        likely = [n for n, probability in enumerate(probabilities) if probability > 0.5]
        return tuple(self.themes[n] for n in sorted(likely, key=lambda n: -probabilities[n]))


def _by_length(sizes: Ints, boards: int) -> list[Ints]:
    """The puzzles' places in groups of about so many boards. Like goes with like, as the graph pads."""
    order = np.argsort(sizes, kind="stable")
    group = starts_of(sizes[order]) // boards
    return np.split(order, np.flatnonzero(np.diff(group)) + 1)


def _part(inputs: Inputs, places: Ints) -> Inputs:
    rows = spans(starts_of(inputs[BOARDS])[places], inputs[BOARDS][places])
    return {name: array[rows if is_per_board(name) else places] for name, array in inputs.items()}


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
