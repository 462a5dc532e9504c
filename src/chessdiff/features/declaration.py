"""What an input is and is computed from, the package's own inputs, and the register for users' own.

A released name never changes its meaning.
"""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from importlib import import_module
from operator import methodcaller
from typing import TYPE_CHECKING, Any, Literal

import chess
import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from chessdiff.encoding import facts, pieces, planes, position_code
from chessdiff.encoding.bitboards import Ints
from chessdiff.encoding.boards import CASTLING, EN_PASSANT, OURS, PIECE_ROWS, THEIRS
from chessdiff.encoding.lines import Lines
from chessdiff.encoding.pieces import Tokens
from chessdiff.encoding.planes import lc0_planes
from chessdiff.errors import SettingError
from chessdiff.features import names
from chessdiff.features.names import NetSpec
from chessdiff.puzzle import SUCCESS_COLUMNS
from chessdiff.themes import MOTIFS, motifs

if TYPE_CHECKING:
    from chessdiff.engines.lc0.runtime import EngineNet
    from chessdiff.engines.stockfish.shallow import ShallowSearcher
    from chessdiff.features.readout import Branches, Readout


@dataclass
class Context:
    """A batch of puzzles, played out. Each part is computed once, when an input first asks for it.

    Every position is as its mover sees it: the mover is White.
    """

    lines: Lines
    positions: Ints
    """The positions of `lines` that a per-board input has a row for."""
    columns: Mapping[str, Sequence[float]] = field(default_factory=dict)
    """Each puzzle's number in the columns of its table that some input names."""
    nets: Mapping[str, EngineNet] = field(default_factory=dict)
    """By `NetSpec.key`."""
    specs: Mapping[str, NetSpec] = field(default_factory=dict)
    """By the names that the recipe at hand gives its nets."""
    engine: ShallowSearcher | None = None
    _readouts: dict[tuple[str, bool], Readout] = field(default_factory=dict, init=False)
    _branches: dict[tuple[str, bool], Branches] = field(default_factory=dict, init=False)

    @cached_property
    def boards(self) -> list[chess.Board]:
        """`positions` as python-chess's boards. They are handy, and far slower than the arrays of `lines`."""
        return [_board(words) for words in self.lines.boards[self.positions].bits.T.tolist()]

    @cached_property
    def starts(self) -> list[chess.Board]:
        """Each puzzle's first board with the solver to move, as python-chess's."""
        return [_board(words) for words in self.lines.boards[self.solver_starts].bits.T.tolist()]

    @property
    def solver_starts(self) -> Ints:
        """Each puzzle's first position with the solver to move."""
        return np.flatnonzero(self.lines.ply == self.lines.packed.black[self.lines.line])

    @cached_property
    def planes(self) -> NDArray[np.uint8]:
        """lc0's input planes for `positions`."""
        return lc0_planes(self.lines, self.positions)

    @cached_property
    def tokens(self) -> Tokens:
        return Tokens(self.lines)

    @cached_property
    def solver_tokens(self) -> Tokens:
        return Tokens(self.lines, solver_only=True)

    @cached_property
    def searches(self) -> NDArray[np.float16]:
        from chessdiff.features.search import searches

        assert self.engine
        return searches(self.lines, self.engine)

    def readout(self, net: str, solver_only: bool = False) -> Readout:
        """A net's pass over `positions`. With `solver_only`, it need not cover the defender's."""
        from chessdiff.features.readout import Readout

        spec = self.specs[net]
        key = spec.key, solver_only and (spec.key, False) not in self._readouts
        if key not in self._readouts:
            rows = ~self.lines.black[self.positions] if key[1] else slice(None)
            output = self.nets[spec.key].run(self.planes[rows])
            self._readouts[key] = Readout(self.lines, self.positions[rows], output, spec)
        return self._readouts[key]

    def branches(self, net: str, main_only: bool = False) -> Branches:
        """Its pass over the boards after the wrong moves that tempt it most."""
        from chessdiff.features.readout import Branches

        key = self.specs[net].key, main_only
        if key not in self._branches:
            self._branches[key] = Branches(self.readout(net), self.nets[key[0]], main_only)
        return self._branches[key]


def _board(words: list[int]) -> chess.Board:
    board = chess.Board.empty()
    for kind, squares in zip(chess.PIECE_TYPES, words[PIECE_ROWS], strict=True):
        for color, side in (chess.WHITE, OURS), (chess.BLACK, THEIRS):
            for square in chess.SquareSet(squares & words[side]):
                board.set_piece_at(square, chess.Piece(kind, color))
    board.castling_rights = words[CASTLING]
    board.ep_square = chess.msb(words[EN_PASSANT]) if words[EN_PASSANT] else None
    return board


MODULES = "CHESSDIFF_INPUTS"
"""The environment variable that lists, between commas, modules that register inputs when imported."""


@dataclass(frozen=True, kw_only=True)
class Input:
    """One array that a model can read. Caches and bundles know it by its name alone."""

    name: str
    """A word and a version, as in ``mobility/1``. Raise the version whenever the numbers change."""
    scope: Literal["board", "puzzle"]
    """What it has a row for: each of `Context.positions`, or each puzzle."""
    dtype: DTypeLike
    compute: Callable[..., ArrayLike]
    """From a batch's `Context`, and the argument if it takes one, to the rows. Workers get it by pickling."""
    columns: Sequence[str] = ()
    """The names along a row's last axis."""
    axes: tuple[int | None, ...] = ()
    """The sizes of a row's axes that come before any columns. `None` is a size that the net decides."""
    argument: Literal["net", "column"] | None = None
    """What follows a colon in its name, as in ``opinion/1:maia-1500``."""

    @property
    def shape(self) -> tuple[int | None, ...]:
        """The shape of a row."""
        return (*self.axes, len(self.columns)) if self.columns else self.axes

    def rows(self, context: Context, argument: str = "") -> NDArray[Any]:
        """Compute it. Raises `SettingError` if the result does not have the declared shape."""
        array = np.asarray(self.compute(context, argument) if argument else self.compute(context), self.dtype)
        wanted = (len(context.positions if self.scope == "board" else context.lines.packed), *self.shape)
        if array.ndim != len(wanted) or any(
            n not in (None, m) for n, m in zip(wanted, array.shape, strict=True)
        ):
            raise SettingError(
                f"the input {self.name} gave an array of shape {array.shape}, but is declared as {wanted}: "
                f"a row for each {self.scope}"
            )
        return array


def _key_move(context: Context) -> NDArray[np.bool_]:
    lines = context.lines
    guessed = lines.packed.guessed[lines.line]
    return np.column_stack([guessed > 0, (guessed > 0) & (lines.plies_left <= guessed)])[context.positions]


def _for_the_solver(read: Callable[[Readout], NDArray[Any]], context: Context, net: str) -> NDArray[Any]:
    """What is `read` from a net's pass, with zeros for the defender's boards."""
    readout, defends = context.readout(net, solver_only=True), context.lines.black
    rows = read(readout)[~defends[readout.positions]]
    placed = np.zeros((len(context.positions), *rows.shape[1:]), rows.dtype)
    placed[~defends[context.positions]] = rows
    return placed


_PIECES = Input(
    name="pieces/1",
    scope="board",
    dtype=np.int8,
    axes=(pieces.TOKENS,),
    columns=pieces.TOKEN_COLUMNS,
    compute=lambda context: context.tokens.features()[context.positions],
)
_RELATIONS = Input(
    name="relations/1",
    scope="board",
    dtype=np.uint8,
    axes=(pieces.TOKENS, pieces.TOKENS),
    compute=lambda context: context.tokens.relations()[context.positions],
)
_SQUARES = Input(
    name="trunk_squares/1",
    argument="net",
    scope="board",
    dtype=np.uint8,
    axes=(len(names.SQUARES), None),
    compute=lambda context, net: context.readout(net).squares(),
)
_OPINION = Input(
    name="opinion/1",
    argument="net",
    scope="board",
    dtype=np.float16,
    columns=names.OPINION,
    compute=lambda context, net: context.readout(net).opinion(),
)
_BRANCH_SQUARES = Input(
    name="branch_squares/1",
    argument="net",
    scope="board",
    dtype=np.uint8,
    axes=(names.BRANCHES, len(names.BRANCH_SQUARES), None),
    compute=lambda context, net: context.branches(net).squares(),
)
_BRANCH_FACTS = Input(
    name="branch_facts/1",
    argument="net",
    scope="board",
    dtype=np.float16,
    axes=(names.BRANCHES,),
    columns=names.BRANCH_FACTS,
    compute=lambda context, net: context.branches(net).facts(),
)
_DECLARED = [
    Input(
        name="planes/1",
        scope="board",
        dtype=np.uint8,
        axes=(planes.PLANES, 8, 8),
        compute=lambda context: context.planes,
    ),
    Input(
        name="maia2_planes/1",
        scope="board",
        dtype=np.uint8,
        axes=(planes.MAIA2_PLANES, 8, 8),
        compute=lambda context: planes.maia2_planes(context.lines.boards[context.positions]),
    ),
    Input(
        name="move_facts/1",
        scope="board",
        dtype=np.int8,
        columns=facts.FACT_NAMES,
        compute=lambda context: facts.move_facts(context.lines)[context.positions],
    ),
    Input(
        name="key_move/1",
        scope="board",
        dtype=np.int8,
        columns=("line_is_played_on", "ply_is_guessed"),
        compute=_key_move,
    ),
    _PIECES,
    _RELATIONS,
    replace(
        _PIECES,
        name="solver_pieces/1",
        compute=lambda context: context.solver_tokens.features()[context.positions],
    ),
    replace(
        _RELATIONS,
        name="solver_relations/1",
        compute=lambda context: context.solver_tokens.relations()[context.positions],
    ),
    Input(
        name="choices/1",
        scope="board",
        dtype=np.uint8,
        axes=(pieces.CHOICES,),
        columns=pieces.CHOICE_COLUMNS,
        compute=lambda context: pieces.choices(context.solver_tokens)[context.positions],
    ),
    Input(
        name="routes/1",
        scope="board",
        dtype=np.float16,
        columns=facts.EXPERTS,
        compute=lambda context: facts.routes(context.lines)[context.positions],
    ),
    Input(
        name="trunk_flat/1",
        argument="net",
        scope="board",
        dtype=np.uint8,
        axes=(None, None),
        compute=lambda context, net: context.readout(net).flat(),
    ),
    _SQUARES,
    _OPINION,
    replace(
        _SQUARES, name="solver_trunk_squares/1", compute=partial(_for_the_solver, methodcaller("squares"))
    ),
    replace(_OPINION, name="solver_opinion/1", compute=partial(_for_the_solver, methodcaller("opinion"))),
    Input(
        name="top_moves/1",
        argument="net",
        scope="board",
        dtype=np.float16,
        axes=(names.TOP_MOVES,),
        columns=names.TOP_MOVE_COLUMNS,
        compute=lambda context, net: context.readout(net).top_moves(),
    ),
    _BRANCH_SQUARES,
    _BRANCH_FACTS,
    replace(
        _BRANCH_SQUARES,
        name="main_branch_squares/1",
        compute=lambda context, net: context.branches(net, main_only=True).squares(),
    ),
    replace(
        _BRANCH_FACTS,
        name="main_branch_facts/1",
        compute=lambda context, net: context.branches(net, main_only=True).facts(),
    ),
    Input(
        name="success/1",
        argument="net",
        scope="puzzle",
        dtype=np.float32,
        columns=("chance_of_every_move",),
        compute=lambda context, net: context.readout(net, solver_only=True).success(),
    ),
    Input(
        name="maia2/1",
        scope="puzzle",
        dtype=np.float32,
        columns=SUCCESS_COLUMNS,
        compute=lambda context: context.lines.packed.success,
    ),
    Input(
        name="column/1",
        argument="column",
        scope="puzzle",
        dtype=np.float32,
        columns=("value",),
        compute=lambda context, column: np.reshape(context.columns[column], (-1, 1)),
    ),
    Input(
        name="stockfish/1",
        scope="puzzle",
        dtype=np.float16,
        axes=(names.SEARCHED_MOVES,),
        columns=names.SEARCH,
        compute=lambda context: context.searches,
    ),
    Input(
        name="position_code/1",
        scope="puzzle",
        dtype=np.uint8,
        axes=(position_code.LENGTH,),
        compute=lambda context: position_code.encode_boards(context.lines.boards[context.solver_starts]),
    ),
    Input(
        name="layout/1",
        scope="puzzle",
        dtype=np.uint8,
        columns=(
            *chess.SQUARE_NAMES,
            *(f"{end}_{ply + 1}" for ply in range(position_code.PLIES_SHOWN) for end in ("origin", "target")),
        ),
        compute=lambda context: position_code.layout(context.lines),
    ),
    Input(
        name="motifs/1",
        scope="puzzle",
        dtype=np.bool_,
        columns=MOTIFS,
        compute=lambda context: motifs(context.lines),
    ),
]
STANDARD = {declaration.name: declaration for declaration in _DECLARED}


_REGISTER: dict[str, Input] = {}


def register(declaration: Input) -> Input:
    """Make an input known to this process, and return it. Raises `SettingError` if it is malformed.

    A user's input replaces an earlier one of its name, as when a notebook's cell is run again.
    """
    if not re.fullmatch(r"\w+/\d+", declaration.name):
        raise SettingError(
            f"an input's name is a word and a version, as in mobility/1, not {declaration.name!r}"
        )
    if declaration.scope not in ("board", "puzzle"):
        raise SettingError(f"the scope of {declaration.name} is board or puzzle, not {declaration.scope!r}")
    if declaration.name in STANDARD:
        raise SettingError(f"{declaration.name} is one of chessdiff's own inputs: choose another name")
    _REGISTER[declaration.name] = declaration
    return declaration


def lookup(name: str) -> Input | None:
    """The declaration of this very name, if there is one."""
    if name not in STANDARD and name not in _REGISTER:
        _import_listed()
    return STANDARD.get(name) or _REGISTER.get(name)


def declaration_of(name: str) -> Input:
    """The declaration behind a name, with its argument if it takes one. Raises `SettingError`."""
    kind, _, argument = name.partition(":")
    found = lookup(kind)
    if found is None or bool(argument) != bool(found.argument):
        known = (f"{one.name}:{one.argument.upper()}" if one.argument else one.name for one in declarations())
        raise SettingError(
            f"unknown input {name!r}. If it is someone's own, first import the module that registers it, or "
            f"name that module in {MODULES}. This version has {', '.join(known)}"
        )
    return found


def declarations() -> list[Input]:
    """Every input that this process knows."""
    return [*STANDARD.values(), *_REGISTER.values()]


def registered(names: Iterable[str]) -> list[Input]:
    """The users' declarations among some inputs, for a worker process to register too."""
    return [one for one in map(declaration_of, names) if one.name in _REGISTER]


def _import_listed() -> None:
    for module in os.environ.get(MODULES, "").replace(",", " ").split():
        try:
            import_module(module)
        except ModuleNotFoundError as error:
            raise SettingError(f"{MODULES} names {module}, but there is no module {error.name}") from None
