"""Run a bundle of the `neural` kind: one ONNX graph over named inputs."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import chess
import numpy as np
from numpy.typing import NDArray

from chessdiff._runtime.sessions import Session
from chessdiff.bundle import Bundle
from chessdiff.cautions import DOUBTFUL, cautions_for
from chessdiff.encoding.bitboards import Ints
from chessdiff.encoding.lines import starts_of
from chessdiff.encoding.pieces import likeliest_wrong
from chessdiff.errors import BundleError, ChessdiffError
from chessdiff.features.inputs import (
    BOARDS,
    CHOICES,
    HUMAN_MOVES,
    HUMAN_NET,
    HUMAN_OPINION,
    PLIES,
    Inputs,
    select,
)
from chessdiff.features.manifest import GRAPH, KIND, NeuralManifest
from chessdiff.puzzle import Puzzle
from chessdiff.rating.result import Rating, Temptation

_BOARDS_A_THREAD = 128  # in one run of the graph, so that its activations stay in a core's cache
_BOARDS_ON_A_GPU = 4096


class GraphError(BundleError):
    """A graph does not load, or does not fit its inputs. The message does not name its bundle."""


class Graph:
    """An ONNX graph over named inputs. Raises `GraphError`."""

    def __init__(self, content: bytes, threads: int, device: str = "cpu") -> None:
        with _onnxruntime():
            self._session = Session(content, threads, device)
        self.outputs = self._session.outputs

    def __call__(self, inputs: Inputs) -> dict[str, NDArray[np.float32]]:
        """Every output, by name."""
        if missing := [name for name in self._session.inputs if name not in inputs]:
            raise GraphError(f"its graph reads {missing[0]}, which its recipe lacks")
        with _onnxruntime():
            return self._session.run({name: inputs[name] for name in self._session.inputs})


@contextmanager
def _onnxruntime() -> Iterator[None]:
    try:
        yield
    except (ChessdiffError, MemoryError):
        raise
    except Exception as error:  # onnxruntime's errors share no narrower base
        raise GraphError(str(error)) from error


class NeuralModel:
    """Turns the inputs of its `recipe` into ratings."""

    def __init__(self, bundle: Bundle, threads: int, device: str = "cpu") -> None:
        if bundle.manifest.kind != KIND:
            raise BundleError(f"{bundle.folder} is of the kind {bundle.manifest.kind!r}, which cannot rate")
        self.label, self.manifest = bundle.label, bundle.model(NeuralManifest)
        self.recipe, self.themes = self.manifest.recipe, self.manifest.themes
        if HUMAN_NET in self.recipe.nets:
            self.recipe = self.recipe.with_inputs([*self.recipe.inputs, HUMAN_OPINION, HUMAN_MOVES])
        self.recipes = (self.recipe,)
        self._graph = Graph(bundle.read(GRAPH), threads, device)
        if missing := {"rating", "error", *["themes"] * bool(self.themes)} - set(self._graph.outputs):
            raise GraphError(f"its graph has no output {min(missing)!r}")
        self._group_boards = _BOARDS_A_THREAD * max(threads, 1) if device == "cpu" else _BOARDS_ON_A_GPU

    def rate(self, puzzles: Sequence[Puzzle], inputs: Inputs) -> list[Rating]:
        """One rating for each puzzle."""
        results: dict[int, Rating] = {}
        if len(puzzles) == 1:
            return list(self._rate_group(puzzles, inputs))
        for group in self._groups(inputs):
            places = group.tolist()
            ratings = self._rate_group([puzzles[n] for n in places], select(inputs, group))
            results.update(zip(places, ratings, strict=True))
        return [results[n] for n in range(len(puzzles))]

    def points(self, inputs: Inputs) -> NDArray[np.float32]:
        """[puzzles] The ratings alone."""
        scale = self.manifest.normalisation
        return scale.mean + scale.spread * self._output(inputs, "rating")

    def embed(self, inputs: Inputs) -> NDArray[np.float32]:
        """[puzzles, width] Raises `BundleError` if the graph does not give them."""
        if "embedding" not in self._graph.outputs:
            raise BundleError(f"{self.label} gives no vectors: {self.manifest.why_no_config}")
        return self._output(inputs, "embedding")

    def _output(self, inputs: Inputs, name: str) -> NDArray[np.float32]:
        groups = self._groups(inputs)
        rows = np.concatenate([self._graph(select(inputs, group))[name] for group in groups])
        return rows[np.argsort(np.concatenate(groups))]

    def _groups(self, inputs: Inputs) -> list[Ints]:
        """The puzzles' places, in groups for one run of the graph. Like goes with like, as the graph pads."""
        order = np.argsort(inputs[BOARDS], kind="stable")
        group = starts_of(inputs[BOARDS][order]) // self._group_boards
        return np.split(order, np.flatnonzero(np.diff(group)) + 1)

    def _rate_group(self, puzzles: Sequence[Puzzle], inputs: Inputs) -> Iterator[Rating]:
        outputs, manifest, scale = self._graph(inputs), self.manifest, self.manifest.normalisation
        ratings = (scale.mean + scale.spread * outputs["rating"].astype(float)).tolist()
        errors = (scale.spread * outputs["error"].astype(float)).tolist()
        if self.themes and outputs["themes"].shape[1:] != (len(self.themes),):
            raise GraphError("its graph and its manifest have different themes")
        themes = self._themes(outputs["themes"]) if self.themes else None
        chances = inputs[HUMAN_OPINION][:, 0] if HUMAN_OPINION in inputs else outputs.get("chances")
        moves = inputs.get(HUMAN_MOVES)
        if moves is None and "choices" in outputs:
            moves = likeliest_wrong(inputs[CHOICES], outputs["choices"])
        doubts = outputs["doubt"].tolist() if "doubt" in outputs else None
        starts, sizes, plies = (
            array.tolist() for array in (starts_of(inputs[BOARDS]), inputs[BOARDS], inputs[PLIES])
        )

        for n, puzzle in enumerate(puzzles):
            # The solver's boards. A model that sees only the first few explains none.
            first = starts[n] + self.recipe.view.use_setup_move
            rows = slice(first, first + len(puzzle.moves), 2)
            seen = rows.stop <= starts[n] + sizes[n]
            played_on = plies[n] > len(puzzle.moves)
            multiples = (played_on and manifest.key_move_calibration) or manifest.calibration
            is_doubted = doubts is not None and multiples.doubt is not None and doubts[n] > multiples.doubt
            doubtful = (DOUBTFUL,) if is_doubted and puzzle.ending != "mate" else ()
            yield Rating(
                rating=ratings[n],
                low=ratings[n] + multiples.low * errors[n],
                high=ratings[n] + multiples.high * errors[n],
                puzzle=puzzle,
                model=self.label,
                themes=themes[n] if themes else (),
                chances=tuple(chances[rows].tolist()) if seen and chances is not None else (),
                temptations=temptations_of(puzzle, moves[rows]) if seen and moves is not None else (),
                warnings=cautions_for(puzzle) + doubtful,
                chances_estimated=HUMAN_OPINION not in inputs and chances is not None,
            )

    def _themes(self, probabilities: NDArray[np.float32]) -> list[tuple[str, ...]]:
        """Each puzzle's likely themes, the likeliest first."""
        orders, counts = np.argsort(-probabilities, kind="stable"), (probabilities > 0.5).sum(axis=1)
        return [
            tuple([self.themes[n] for n in order[:count]])
            for order, count in zip(orders.tolist(), counts.tolist(), strict=True)
        ]


def temptations_of(puzzle: Puzzle, top_moves: NDArray[np.float16]) -> tuple[Temptation | None, ...]:
    """The likeliest wrong move on each of the solver's boards, from their rows of `top_moves/1`."""
    flip, found = 56 if " b " in puzzle.fen else 0, list[Temptation | None]()
    for moves in top_moves.tolist():
        for origin, target, promotion, chance, right in moves:
            if chance and not right:
                move = chess.Move(int(origin) ^ flip, int(target) ^ flip, int(promotion) or None)
                found.append(Temptation(move, chance))
                break
        else:
            found.append(None)
    return tuple(found)
