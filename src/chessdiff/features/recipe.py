"""Everything that decides a model's inputs. A bundle's manifest stores it, and the cache is keyed by it."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from chessdiff._runtime.settings import Count, checked
from chessdiff.encoding.bitboards import Ints
from chessdiff.encoding.lines import Packed
from chessdiff.errors import PuzzleError
from chessdiff.features.declaration import lookup
from chessdiff.features.names import NetSpec, digest
from chessdiff.formats.records import find_name
from chessdiff.notation import quoted
from chessdiff.puzzle import Puzzle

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
    free_pieces: bool = False
    """Whether the model has learnt lone plain captures as whole puzzles, so that those are not played on."""

    def shown(self, packed: Packed, whole: Sequence[int] = ()) -> Packed:
        """Puzzles with any plies that this view adds, but for those at the places `whole`."""
        if not self.play_on:
            return packed
        from chessdiff.encoding.continuation import plain_captures, played_on

        return played_on(
            packed, np.flatnonzero(plain_captures(packed)).tolist() if self.free_pieces else whole
        )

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

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Recipe:
        """The inverse of `dataclasses.asdict`. Raises `ValueError`."""
        return checked(cls, data, "recipe")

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
