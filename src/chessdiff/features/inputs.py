"""The one way from puzzles to a model's inputs, for the cache and for rating alike."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from chessdiff.encoding.bitboards import Ints
from chessdiff.encoding.facts import FACT_NAMES
from chessdiff.encoding.lines import Lines, Packed, spans, starts_of
from chessdiff.encoding.position_code import PLIES_SHOWN
from chessdiff.errors import NetError, PuzzleError
from chessdiff.features.context import Context
from chessdiff.features.declaration import declaration_of
from chessdiff.features.names import NetSpec
from chessdiff.features.recipe import STOCKFISH, Recipe, View, number_in
from chessdiff.puzzle import Puzzle

if TYPE_CHECKING:
    from chessdiff.engines.lc0.runtime import EngineNet
    from chessdiff.engines.stockfish.shallow import ShallowSearcher

log = logging.getLogger(__name__)

Inputs = dict[str, NDArray[Any]]
"""Arrays by name. One that is per board holds the boards of all its puzzles end to end, with no padding."""

BOARDS, PLIES = "boards", "plies"
"""Two arrays that always come too: each puzzle's number of boards, and the length of its solution."""


def is_per_board(name: str) -> bool:
    """Whether an input has a row for each board, and not one for each puzzle."""
    return name not in (BOARDS, PLIES) and declaration_of(name).scope == "board"


def check_names(names: Iterable[str]) -> None:
    """Raise `SettingError` for a name that is not an input's."""
    for name in names:
        declaration_of(name)


def select(inputs: Inputs, puzzles: Ints) -> Inputs:
    """The inputs of some of the puzzles."""
    rows = spans(starts_of(inputs[BOARDS])[puzzles], inputs[BOARDS][puzzles])
    return {
        name: array.take(rows if is_per_board(name) else puzzles, axis=0) for name, array in inputs.items()
    }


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
        return [inputs for inputs, _ in self.with_lines(puzzles)]

    def with_lines(self, puzzles: Sequence[Puzzle]) -> list[tuple[Inputs, Lines]]:
        """The same, each with the lines that it was computed from."""
        for recipe in self.recipes:
            for puzzle in puzzles:
                if refusal := recipe.refusal(puzzle):
                    raise PuzzleError(f"{puzzle.fen}: {refusal}")
        names = {name for recipe in self.recipes for name in recipe.columns}
        columns = {name: [number_in(puzzle.columns, name) for puzzle in puzzles] for name in names}
        views = [_of_lines(recipe.view) for recipe in self.recipes]
        whole = [n for n, puzzle in enumerate(puzzles) if puzzle.is_whole]
        contexts = {
            view: self._context(
                view.shown(Packed.from_puzzles(puzzles, use_setup_move=view.use_setup_move), whole), columns
            )
            for view in set(views)
        }
        return [
            (_inputs(recipe, contexts[view]), contexts[view].lines)
            for recipe, view in zip(self.recipes, views, strict=True)
        ]

    def from_packed(
        self, packed: Packed, columns: Mapping[str, Sequence[float]] | None = None
    ) -> list[Inputs]:
        """The same, for puzzles already packed and `View.shown` as the recipes ask, and their `columns`."""
        context = self._context(packed, columns or {})
        return [_inputs(recipe, context) for recipe in self.recipes]

    def _context(self, packed: Packed, columns: Mapping[str, Sequence[float]]) -> Context:
        lines = Lines(packed)
        with_final = any(recipe.view.final_position for recipe in self.recipes)
        positions = np.arange(len(lines)) if with_final else lines.at
        return Context(lines, positions, columns, self._nets, engine=self._engine)


def _of_lines(view: View) -> View:
    """The part of a view that decides the lines."""
    return View(use_setup_move=view.use_setup_move, play_on=view.play_on, free_pieces=view.free_pieces)


def _inputs(recipe: Recipe, context: Context) -> Inputs:
    lines, context.specs = context.lines, recipe.nets
    counts = recipe.view.board_counts(lines.packed)
    shown = (lines.ply < counts[lines.line])[context.positions]
    inputs: Inputs = {BOARDS: counts, PLIES: (lines.packed.plies - lines.packed.black).astype(np.int64)}
    for name in recipe.inputs:
        array = declaration_of(name).rows(context, name.partition(":")[2])
        inputs[name] = array[shown] if is_per_board(name) and not shown.all() else array
    return inputs


def _load(spec: NetSpec, folder: str | Path | None, threads: int, download: bool, device: str) -> EngineNet:
    from chessdiff.engines.lc0.nets import find_net
    from chessdiff.engines.lc0.runtime import EngineNet

    file = find_net(spec.source, folder=folder, download=download, sha256=spec.sha256)
    net = EngineNet(file, output=spec.output, int8=spec.int8, threads=threads, device=device)
    if {len(ends) for ends in spec.square_range + spec.mean_range} != {net.channels}:
        raise NetError(f"{file.path} has {net.channels} channels, but its recipe has ranges for others")
    return net


def _start_engine(expected: set[str | None], path: str | Path | None) -> ShallowSearcher:
    from chessdiff.engines.stockfish.shallow import ShallowSearcher

    engine = ShallowSearcher(path)
    for name in expected - {engine.name, None}:
        log.warning(
            "The model learnt from %s, but %s is %s: ratings will differ", name, engine.path, engine.name
        )
    return engine


FACTS = "move_facts/1"


def by_ply(inputs: Inputs, name: str, view: View, missing: float = np.nan) -> NDArray[np.float32]:
    """[9, width, puzzles] An input with a row for each board, at the solution's first plies."""
    ply = np.arange(PLIES_SHOWN)[:, None]
    board = ply + view.use_setup_move
    exists = (ply < inputs[PLIES]) & (board < inputs[BOARDS])
    rows = inputs[name][np.where(exists, starts_of(inputs[BOARDS]) + board, 0)].astype(np.float32)
    rows[~exists] = missing
    return rows.transpose(0, 2, 1)


def facts_by_ply(inputs: Inputs, view: View, missing: float = np.nan) -> dict[str, NDArray[np.float32]]:
    """Each of the move facts by its name, as [9, puzzles]."""
    return dict(zip(FACT_NAMES, by_ply(inputs, FACTS, view, missing).transpose(1, 0, 2), strict=True))
