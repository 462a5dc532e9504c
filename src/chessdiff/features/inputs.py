"""The one way from puzzles to a model's inputs, for the cache and for rating alike.

An input's name carries a version. A released name never changes its meaning.
"""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from chessdiff.encoding.bitboards import Ints
from chessdiff.encoding.facts import move_facts
from chessdiff.encoding.lines import Lines
from chessdiff.encoding.packed import Packed
from chessdiff.encoding.pieces import Tokens
from chessdiff.encoding.planes import lc0_planes
from chessdiff.encoding.position_code import encode_boards
from chessdiff.encoding.routes import routes
from chessdiff.errors import PuzzleError, SettingError
from chessdiff.features.motifs import motifs
from chessdiff.features.placement import layout
from chessdiff.features.recipe import MAIA2, POSITION_CODE, STOCKFISH, NetSpec, Recipe, net_of
from chessdiff.puzzle import Puzzle

if TYPE_CHECKING:
    from chessdiff.engines.lc0.runtime import EngineNet
    from chessdiff.engines.stockfish.shallow import ShallowSearcher
    from chessdiff.features.readout import Readout

log = logging.getLogger(__name__)

Inputs = dict[str, NDArray[Any]]
"""Arrays by name. One that is per board holds the boards of all its puzzles end to end, with no padding."""

BOARDS, PLIES = "boards", "plies"
"""Two arrays that always come too: each puzzle's number of boards, and the length of its solution."""

_PER_BOARD: dict[str, Callable[[_Sources], NDArray[Any]]] = {
    "planes/1": lambda sources: sources.planes,
    "move_facts/1": lambda sources: move_facts(sources.lines)[sources.positions],
    "pieces/1": lambda sources: sources.tokens.features()[sources.positions],
    "relations/1": lambda sources: sources.tokens.relations()[sources.positions],
    "routes/1": lambda sources: routes(sources.lines)[sources.positions],
}
_PER_PUZZLE: dict[str, Callable[[_Sources], NDArray[Any]]] = {
    MAIA2: lambda sources: sources.lines.packed.success,
    STOCKFISH: lambda sources: sources.searches,
    POSITION_CODE: lambda sources: encode_boards(sources.lines.boards[sources.solver_starts]),
    "layout/1": lambda sources: layout(sources.lines),
    "motifs/1": lambda sources: motifs(sources.lines),
}
_FROM_A_NET: dict[str, Callable[[Readout], NDArray[Any]]] = {
    "trunk_flat/1": lambda readout: readout.flat(),
    "trunk_squares/1": lambda readout: readout.squares(),
    "opinion/1": lambda readout: readout.opinion(),
    "top_moves/1": lambda readout: readout.top_moves(),
    "success/1": lambda readout: readout.success(),
}


def is_per_board(name: str) -> bool:
    """Whether an input has a row for each board, and not one for each puzzle."""
    return name.partition(":")[0] not in (BOARDS, PLIES, *_PER_PUZZLE, "success/1")


def check_names(names: Iterable[str]) -> None:
    """Raise `SettingError` for a name that is not an input's."""
    for name in names:
        kind, _, net = name.partition(":")
        if kind not in (_FROM_A_NET if net else [*_PER_BOARD, *_PER_PUZZLE]):
            known = ", ".join([*_PER_BOARD, *_PER_PUZZLE, *(f"{kind}:NET" for kind in _FROM_A_NET)])
            raise SettingError(f"unknown input {name!r}; this version has {known}")


class Featurizer:
    """Computes the inputs of one or more recipes. A net that several of them need runs once."""

    def __init__(
        self,
        *recipes: Recipe,
        nets: str | Path | None = None,
        threads: int = 1,
        download: bool = True,
        device: str = "cpu",
        stockfish: str | Path | None = None,
    ) -> None:
        """Load the recipes' nets and engine. Raises `NetError`, `EngineError` or `SettingError`."""
        self.recipes = recipes
        self._nets: dict[str, EngineNet] = {}
        for recipe in recipes:
            check_names(recipe.inputs)
            for spec in recipe.nets.values():
                if spec.key not in self._nets:
                    self._nets[spec.key] = _load(spec, nets, threads, download, device)
        engines = {recipe.engine for recipe in recipes if STOCKFISH in recipe.inputs}
        self._engine = _start_engine(engines, stockfish) if engines else None

    def __call__(self, puzzles: Sequence[Puzzle]) -> list[Inputs]:
        """Each recipe's inputs. Raises `PuzzleError` if a puzzle lacks something that they need."""
        for recipe in self.recipes:
            for puzzle in puzzles:
                if refusal := recipe.refusal(puzzle):
                    raise PuzzleError(f"{puzzle.fen}: {refusal}")
        choices = {recipe.view.use_setup_move for recipe in self.recipes}
        sources = {use: self._sources(Packed.from_puzzles(puzzles, use_setup_move=use)) for use in choices}
        return [sources[recipe.view.use_setup_move].inputs(recipe) for recipe in self.recipes]

    def from_packed(self, packed: Packed) -> list[Inputs]:
        """The same, for puzzles already packed as the recipes' views ask."""
        sources = self._sources(packed)
        return [sources.inputs(recipe) for recipe in self.recipes]

    def _sources(self, packed: Packed) -> _Sources:
        lines = Lines(packed)
        with_final = any(recipe.view.final_position for recipe in self.recipes)
        return _Sources(
            lines, np.arange(len(lines)) if with_final else lines.at, self._nets, {}, self._engine
        )


def _load(spec: NetSpec, folder: str | Path | None, threads: int, download: bool, device: str) -> EngineNet:
    from chessdiff.engines.lc0.nets import find_net
    from chessdiff.engines.lc0.runtime import EngineNet

    file = find_net(spec.source, folder=folder, download=download, sha256=spec.sha256)
    return EngineNet(file, output=spec.output, int8=spec.int8, threads=threads, device=device)


def _start_engine(expected: set[str | None], path: str | Path | None) -> ShallowSearcher:
    from chessdiff.engines.stockfish.shallow import ShallowSearcher

    engine = ShallowSearcher(path)
    for name in expected - {engine.name, None}:
        log.warning(
            "The model learnt from %s, but %s is %s: ratings will differ", name, engine.path, engine.name
        )
    return engine


@dataclass
class _Sources:
    """What the inputs of one batch share, each part computed when first needed."""

    lines: Lines
    positions: Ints
    nets: dict[str, EngineNet]
    readouts: dict[str, Readout]
    engine: ShallowSearcher | None

    @property
    def solver_starts(self) -> Ints:
        return np.flatnonzero(self.lines.ply == self.lines.packed.black[self.lines.line])

    @cached_property
    def planes(self) -> NDArray[np.uint8]:
        return lc0_planes(self.lines, self.positions)

    @cached_property
    def tokens(self) -> Tokens:
        return Tokens(self.lines)

    @cached_property
    def searches(self) -> NDArray[np.float16]:
        from chessdiff.features.search import searches

        assert self.engine
        return searches(self.lines, self.engine)

    def inputs(self, recipe: Recipe) -> Inputs:
        lines, view = self.lines, recipe.view
        shown = ((lines.plies_left > 0) | view.final_position)[self.positions]
        if view.max_boards is not None:
            shown &= lines.ply[self.positions] < view.max_boards
        inputs: Inputs = {
            BOARDS: np.bincount(lines.line[self.positions][shown]).astype(np.int64),
            PLIES: (lines.packed.plies - lines.packed.black).astype(np.int64),
        }
        for name in recipe.inputs:
            array = self._compute(name, recipe)
            inputs[name] = array[shown] if is_per_board(name) and not shown.all() else array
        return inputs

    def _compute(self, name: str, recipe: Recipe) -> NDArray[Any]:
        if name in _PER_PUZZLE:
            return _PER_PUZZLE[name](self)
        if name in _PER_BOARD:
            return _PER_BOARD[name](self)
        return _FROM_A_NET[name.partition(":")[0]](self._readout(recipe.nets[net_of(name)]))

    def _readout(self, spec: NetSpec) -> Readout:
        from chessdiff.features.readout import Readout

        if spec.key not in self.readouts:
            output = self.nets[spec.key].run(self.planes)
            self.readouts[spec.key] = Readout(self.lines, self.positions, output, spec)
        return self.readouts[spec.key]
