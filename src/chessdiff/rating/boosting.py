"""Run a bundle of the `boosting` kind: LightGBM's trees over named columns, one row a puzzle.

Stored trees find their columns by name, so a released column never changes its meaning.
"""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import compress
from typing import TYPE_CHECKING, Any, Literal, get_args

import chess
import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from chessdiff.bundle import Bundle
from chessdiff.cautions import cautions_for
from chessdiff.encoding.lines import starts_of
from chessdiff.encoding.position_code import NO_SQUARE, PLIES_SHOWN
from chessdiff.errors import BundleError, SettingError
from chessdiff.features.inputs import (
    BOARDS,
    FACTS,
    HUMAN_MOVES,
    HUMAN_NET,
    HUMAN_OPINION,
    PLIES,
    STOCKFISH,
    Inputs,
    Recipe,
    View,
    by_ply,
    facts_by_ply,
)
from chessdiff.features.manifest import Calibration, NeuralManifest
from chessdiff.features.names import OPINION, SEARCH
from chessdiff.features.search import MOVES
from chessdiff.puzzle import Puzzle
from chessdiff.rating.neural import Graph, temptations_of
from chessdiff.rating.result import Rating
from chessdiff.themes import MOTIFS

if TYPE_CHECKING:
    from lightgbm import Booster

KIND = "boosting"
RATING_TREES, ERROR_TREES, BASE_GRAPH = "rating.txt", "error.txt", "base.onnx"
NET_RATING, BASE_RATING, BASE_ERROR, RATING = "net_rating", "base_rating", "base_error", "rating"
"""The columns that hold models' predictions, in rating points."""

Columns = dict[str, NDArray[Any]]
_Named = Iterator[tuple[str, NDArray[Any]]]

Group = Literal["engine", "hand_made", "net"]
ENGINE, HAND_MADE, NET = GROUPS = get_args(Group)
LAYOUT, THEMES = "layout/1", "motifs/1"

_PLY_NAMES = [f"{'reply' if ply % 2 else 'move'}{ply // 2 + 1}" for ply in range(PLIES_SHOWN)]
_BRIEF_FACTS = ("check", "quiet", "exchange", "in_check", "takes_last_mover", "rival_moves", "lead")
_CATEGORIES = ("square_", "piece_")


def require_lightgbm() -> None:
    """Raise `SettingError`, which says how to install it, unless LightGBM can be imported."""
    try:
        import lightgbm  # noqa: F401
    except ImportError:
        raise SettingError(
            "lightgbm is not installed. Install the boosting extra: pip install 'chessdiff[boosting]'"
        ) from None
    except OSError as error:
        raise SettingError(
            f"lightgbm cannot load: {error}. "
            "It needs OpenMP: `sudo apt install libgomp1` or `brew install libomp`"
        ) from None


class _Manifest(Struct):
    recipe: Recipe
    groups: list[Group]
    nets: list[str]
    folds: list[str]
    base: NeuralManifest | None
    calibration: Calibration

    def __post_init__(self) -> None:
        needed = {name for group in self.groups for name in group_inputs(group, self.nets)}
        if not needed <= set(self.recipe.inputs) or (NET in self.groups and not self.folds):
            raise ValueError("its groups need inputs or folds that it lacks")


class Base:
    """The neural model under a stack."""

    def __init__(self, graph: bytes, model: NeuralManifest, threads: int, device: str = "cpu") -> None:
        self.recipe, self._scale = model.recipe, model.normalisation
        self._graph = Graph(graph, threads, device)

    def columns(self, inputs: Inputs) -> Columns:
        outputs = self._graph(inputs)
        return {
            BASE_RATING: self._scale.mean + self._scale.spread * outputs["rating"],
            BASE_ERROR: self._scale.spread * outputs["error"],
        }


@dataclass(frozen=True)
class Trees:
    """Trees that find their columns by name."""

    booster: Booster
    threads: int
    _owner: int = field(default_factory=os.getpid)

    def __call__(self, columns: Columns) -> NDArray[np.float64]:
        table = matrix(columns, self.booster.feature_name())
        threads = self.threads if os.getpid() == self._owner else 1  # OpenMP's threads hang after a fork
        return np.asarray(self.booster.predict(table, num_threads=threads), float)


def _load_trees(bundle: Bundle, file: str, threads: int) -> Trees:
    require_lightgbm()
    import lightgbm

    try:
        return Trees(lightgbm.Booster(model_str=bundle.read(file).decode()), threads)
    except (lightgbm.basic.LightGBMError, UnicodeError) as error:
        raise BundleError(f"{bundle.folder / file} holds no trees that LightGBM can read: {error}") from None


def ratings_of(trees: Trees, columns: Columns) -> NDArray[np.float64]:
    """In a stack, the trees only correct the base model's rating."""
    return trees(columns) + columns[BASE_RATING] if BASE_RATING in columns else trees(columns)


def fold_ratings(folds: Sequence[Graph], layouts: NDArray[np.uint8]) -> NDArray[np.float32]:
    """The mean of the fold nets' ratings, for any number of puzzles."""
    chunks = np.split(layouts, range(4096, len(layouts), 4096))
    return np.concatenate([np.mean([net({LAYOUT: one})["rating"] for net in folds], 0) for one in chunks])


class BoostingModel:
    """Turns the inputs of its `recipes` into ratings. A stack has a second recipe, its base model's."""

    def __init__(self, bundle: Bundle, threads: int, device: str = "cpu") -> None:
        self.label, self._folder, self._model = bundle.label, bundle.folder, bundle.model(_Manifest)
        self._rating, self._error = (
            _load_trees(bundle, file, threads) for file in (RATING_TREES, ERROR_TREES)
        )
        self._folds = [Graph(bundle.read(file), threads, device) for file in self._model.folds]
        recipe, base = self._model.recipe, self._model.base
        self._base = Base(bundle.read(BASE_GRAPH), base, threads, device) if base else None
        if HUMAN_NET in recipe.nets:
            recipe = recipe.with_inputs([*recipe.inputs, HUMAN_MOVES])
        self.recipes = (recipe, self._base.recipe) if self._base else (recipe,)

    def rate(self, puzzles: Sequence[Puzzle], inputs: Inputs, *base_inputs: Inputs) -> list[Rating]:
        """One rating for each puzzle."""
        columns = self._columns(inputs, *base_inputs)
        needed = {*self._rating.booster.feature_name(), *self._error.booster.feature_name()}
        if missing := needed - {*columns, RATING}:
            raise BundleError(f"{self._folder} needs a column, {min(missing)}, that this chessdiff lacks")
        columns[RATING] = ratings_of(self._rating, columns)
        errors, multiples = self._error(columns).tolist(), self._model.calibration
        starts, results = starts_of(inputs[BOARDS]), []
        for n, (puzzle, rating) in enumerate(zip(puzzles, columns[RATING].tolist(), strict=True)):
            rows = starts[n] + self.recipes[0].view.use_setup_move + np.arange(0, len(puzzle.moves), 2)
            explained = HUMAN_MOVES in inputs and rows[-1] < starts[n] + inputs[BOARDS][n]
            results.append(
                Rating(
                    rating=rating,
                    low=rating + multiples.low * errors[n],
                    high=rating + multiples.high * errors[n],
                    puzzle=puzzle,
                    model=self.label,
                    themes=tuple(compress(MOTIFS, inputs[THEMES][n])) if THEMES in inputs else (),
                    chances=tuple(inputs[HUMAN_OPINION][rows, 0].tolist()) if explained else (),
                    temptations=temptations_of(puzzle, inputs[HUMAN_MOVES][rows]) if explained else (),
                    warnings=cautions_for(puzzle),
                )
            )
        return results

    def _columns(self, inputs: Inputs, *base_inputs: Inputs) -> Columns:
        view, columns = self.recipes[0].view, self._base.columns(*base_inputs) if self._base else {}
        for group in self._model.groups:
            columns |= group_columns(group, inputs, view, self._model.nets)
        if NET in self._model.groups:
            columns[NET_RATING] = fold_ratings(self._folds, columns.pop(LAYOUT))
        return columns


def group_inputs(group: str, nets: Sequence[str]) -> list[str]:
    """The inputs that one of the `GROUPS` is made from."""
    engine = [STOCKFISH, *(f"{kind}/1:{net}" for net in nets for kind in ("opinion", "success"))]
    return {ENGINE: engine, HAND_MADE: [LAYOUT, THEMES, FACTS], NET: [LAYOUT]}[group]


def group_columns(group: str, inputs: Inputs, view: View, nets: Sequence[str]) -> Columns:
    """The columns of one of the `GROUPS`. The net's is the layout, which the fold nets have yet to rate."""
    if group == ENGINE:
        return engine_columns(inputs, view, nets)
    return hand_made_columns(inputs, view) if group == HAND_MADE else {LAYOUT: inputs[LAYOUT]}


def is_categorical(column: str) -> bool:
    """Whether a column's numbers name kinds, and so have no order."""
    return column.startswith(_CATEGORIES)


def matrix(columns: Mapping[str, NDArray[Any]], names: Sequence[str]) -> NDArray[np.float32]:
    """[puzzles, names] Some columns, side by side."""
    return np.array([columns[name] for name in names], np.float32).T


def engine_columns(inputs: Inputs, view: View, nets: Sequence[str]) -> Columns:
    """What each net, the nets on average, and Stockfish make of the moves. A net is named by its place."""
    return dict([*_opinions(inputs, view, nets), *_searches(inputs[STOCKFISH].astype(np.float32))])


def hand_made_columns(inputs: Inputs, view: View) -> Columns:
    """What needs no engine: the length, the themes, the board, and facts of the moves."""
    themes = zip((f"theme_{name}" for name in MOTIFS), inputs[THEMES].T, strict=True)
    facts = facts_by_ply(inputs, view)
    return dict([("moves", (inputs[PLIES] + 1) // 2), *themes, *_board(inputs[LAYOUT]), *_facts(facts)])


def _opinions(inputs: Inputs, view: View, nets: Sequence[str]) -> _Named:
    if not nets:
        return
    opinions = np.stack([by_ply(inputs, f"opinion/1:{net}", view) for net in nets])
    successes = np.log([inputs[f"success/1:{net}"][:, 0] + 1e-30 for net in nets])
    names = [f"net{n + 1}" for n in range(len(nets))]
    mean = opinions.mean(axis=0)
    for net, opinion, success in zip(
        [*names, "nets"], [*opinions, mean], [*successes, successes.mean(0)], strict=True
    ):
        chances = np.nan_to_num(opinion[:, OPINION.index("chance")], nan=1)  # no move to miss
        yield from ((f"{net}_chance_{ply}", chance) for ply, chance in zip(_PLY_NAMES, chances, strict=True))
        yield f"{net}_chance_least", chances[::2].min(axis=0)
        yield f"{net}_chance_replies", chances[1::2].prod(axis=0)
        yield f"{net}_log_success", success
        yield f"{net}_value", opinion[0, OPINION.index("value")]
    yield from ((f"{net}_lead", own - successes.mean(0)) for net, own in zip(names, successes, strict=True))
    for name in "log_rank", "entropy", "rival_chance", "value", *OPINION[OPINION.index("chance_of_checks") :]:
        values = mean[:, OPINION.index(name)]
        yield from ((f"nets_{name}_{_PLY_NAMES[ply]}", values[ply]) for ply in (0, 1, 2, 4))
        yield f"nets_{name}_total", np.nansum(values[::2], axis=0)


def _searches(searches: NDArray[np.float32]) -> _Named:
    for name, values in zip(SEARCH, searches.T, strict=True):
        yield from ((f"stockfish_{name}_move{n + 1}", values[n]) for n in range(MOVES))
        yield f"stockfish_{name}_total", np.nansum(values, axis=0)
    shallow, deep = (searches.T[SEARCH.index(name)] for name in ("score_1", "score_6"))
    yield "stockfish_surprise", deep[0] - shallow[0]


def _board(layout: NDArray[np.uint8]) -> _Named:
    yield from ((f"square_{name}", layout[:, square]) for square, name in enumerate(chess.SQUARE_NAMES))
    moves = layout[:, 64:].T.reshape(PLIES_SHOWN, 2, -1).astype(np.float32)
    moves[moves == NO_SQUARE] = np.nan
    for ply, ends in zip(_PLY_NAMES[::2], moves[::2], strict=True):
        for end, square in zip(("origin", "target"), ends, strict=True):
            yield f"{end}_row_{ply}", square // 8
            yield f"{end}_column_{ply}", square % 8


def _facts(fact: Columns) -> _Named:
    """All facts of the first two moves, a few of every ply, and the totals over the solver's moves."""
    kinds = {kind: chess.piece_name(kind) for kind in chess.PIECE_TYPES}
    moved = sum(kind * fact.pop(f"moves_{name}") for kind, name in kinds.items())
    taken = sum(kind * fact.pop(f"takes_{name}", 0) for kind, name in kinds.items())
    for n, ply in enumerate(_PLY_NAMES):
        yield f"piece_{ply}", np.asarray(moved)[n]
        yield f"takes_{ply}", np.asarray(taken)[n]
        yield from ((f"{name}_{ply}", fact[name][n]) for name in (fact if n in (0, 2) else _BRIEF_FACTS))
    yield from ((f"{name}_total", np.nansum(values[::2], axis=0)) for name, values in fact.items())
