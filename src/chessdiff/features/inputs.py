"""The one way from puzzles to a model's inputs, for the cache and for rating alike.

A `Recipe` is all that decides the inputs: a bundle's manifest stores it, and the cache is keyed by it.
"""

from __future__ import annotations

import logging
import math
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from chessdiff._runtime.settings import Count
from chessdiff.encoding.bitboards import Ints
from chessdiff.encoding.continuation import played_on
from chessdiff.encoding.facts import FACT_NAMES
from chessdiff.encoding.lines import Lines, Packed, spans, starts_of
from chessdiff.encoding.position_code import PLIES_SHOWN
from chessdiff.errors import NetError, PuzzleError
from chessdiff.features.declaration import Context, declaration_of, lookup
from chessdiff.features.names import NetSpec, digest
from chessdiff.formats.records import find_name
from chessdiff.notation import quoted
from chessdiff.puzzle import Puzzle

if TYPE_CHECKING:
    from chessdiff.engines.lc0.runtime import EngineNet
    from chessdiff.engines.stockfish.shallow import ShallowSearcher

log = logging.getLogger(__name__)

MAIA2 = "maia2/1"
"""The input that holds the 22 Maia-2 columns."""
STOCKFISH = "stockfish/1"
"""The input that holds Stockfish's shallow searches."""
POSITION_CODE = "position_code/1"
"""The input that holds the solver's position as 72 tokens."""
CHOICES = "choices/1"
"""The input that lists the solver's moves, for a model to score."""
HUMAN_NET = "maia-1500"
"""The net whose probability of a move is that move's "chance of being found"."""
HUMAN_OPINION, HUMAN_MOVES = f"opinion/1:{HUMAN_NET}", f"top_moves/1:{HUMAN_NET}"
"""The inputs that explanations are read from."""


def net_of(name: str) -> str:
    """The net in an input's name, as in ``opinion/1:maia-1500``, or an empty string."""
    return "" if column_of(name) else name.partition(":")[2]


def column_of(name: str) -> str:
    """The table's column in an input's name, as in ``column/1:Popularity``, or an empty string."""
    kind, _, argument = name.partition(":")
    return argument if argument and (found := lookup(kind)) and found.argument == "column" else ""


def number_in(cells: Mapping[str, str], column: str) -> float:
    """A record's number in a column, however its file spells that. Raises `PuzzleError`."""
    text = cells.get(column if column in cells else find_name(tuple(cells), column) or "", "")
    with suppress(ValueError):
        if math.isfinite(number := float(text)):
            return number
    raise PuzzleError(
        f"the model needs a number in the column {column}" + f", not {quoted(text)}" * bool(text)
    )


def nets_of(names: Iterable[str]) -> list[str]:
    """The nets that some inputs need, once each."""
    return [net for net in dict.fromkeys(map(net_of, names)) if net]


def auxiliary_inputs(nets: Sequence[str]) -> tuple[list[str], list[str]]:
    """The inputs that a model learns to predict from some nets: their opinions, and their top moves."""
    return [f"opinion/1:{net}" for net in nets], [f"top_moves/1:{net}" for net in nets]


@dataclass(frozen=True, kw_only=True)
class View:
    """Which boards of a puzzle a model sees. By default, the one before each ply of the solution."""

    use_setup_move: bool = False
    final_position: bool = False
    max_boards: Count | None = None
    play_on: bool = False
    """Whether a lone key move is followed by the plies that a small search guesses."""
    free_pieces: bool = True
    """Whether a lone plain capture is the whole point. Only to resume a checkpoint of 0.2.0 is it not."""

    def shown(self, packed: Packed) -> Packed:
        """Puzzles with any plies that this view adds."""
        return played_on(packed, free_pieces=self.free_pieces) if self.play_on else packed

    def board_counts(self, packed: Packed) -> Ints:
        """How many boards each of some `shown` lines has."""
        return (packed.plies + self.final_position).clip(0, self.max_boards).astype(np.int64)


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """Named inputs, the boards that they describe, and the nets that they name."""

    inputs: tuple[str, ...]
    view: View = View()
    nets: Mapping[str, NetSpec] = field(default_factory=dict)
    engine: str | None = None
    """Stockfish's name and version, if an input needs it."""

    def __post_init__(self) -> None:
        if missing := set(nets_of(self.inputs)) - set(self.nets):
            raise ValueError(f"the recipe does not describe {', '.join(sorted(missing))}")

    def with_inputs(self, names: Iterable[str]) -> Recipe:
        """The recipe for other inputs from the same boards, with only the nets that they need."""
        inputs = tuple(dict.fromkeys(names))
        nets = {net: self.nets[net] for net in nets_of(inputs)}
        engine = self.engine if STOCKFISH in inputs else None
        return Recipe(inputs=inputs, view=self.view, nets=nets, engine=engine)

    def key(self, name: str) -> str:
        """Changes whenever one input's numbers could."""
        net, view = net_of(name), asdict(self.view)
        source = self.nets[net].key if net else self.engine if name == STOCKFISH else None
        del view["play_on"], view["free_pieces"]  # which change a shard's lines, and so are in its name
        return digest([name.partition(":")[0], view, source])

    @cached_property
    def columns(self) -> list[str]:
        """The columns of a puzzle's table that the inputs read."""
        return [column for column in dict.fromkeys(map(column_of, self.inputs)) if column]

    def refusal(self, puzzle: Puzzle) -> str | None:
        """What the puzzle lacks for these inputs, if anything."""
        if MAIA2 in self.inputs and puzzle.success_probabilities is None:
            return "the model needs the 22 Maia-2 columns, which `chessdiff annotate` adds"
        if self.view.use_setup_move and puzzle.setup is None:
            return "the model needs the opponent's set-up move before the solution"
        try:
            for column in self.columns:
                number_in(puzzle.columns, column)
        except PuzzleError as error:
            return str(error)
        return None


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
        contexts = {
            view: self._context(
                view.shown(Packed.from_puzzles(puzzles, use_setup_move=view.use_setup_move)), columns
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
