"""What the inputs of one batch are computed from."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import chess
import numpy as np
from numpy.typing import NDArray

from chessdiff.encoding.bitboards import Ints
from chessdiff.encoding.boards import CASTLING, EN_PASSANT, OURS, PIECE_ROWS, THEIRS
from chessdiff.encoding.lines import Lines
from chessdiff.encoding.pieces import Tokens
from chessdiff.encoding.planes import lc0_planes
from chessdiff.features.names import NetSpec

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
    _readouts: dict[str, Readout] = field(default_factory=dict, init=False)
    _branches: dict[str, Branches] = field(default_factory=dict, init=False)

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

    def readout(self, net: str) -> Readout:
        """A net's pass over `positions`."""
        from chessdiff.features.readout import Readout

        spec = self.specs[net]
        if spec.key not in self._readouts:
            output = self.nets[spec.key].run(self.planes)
            self._readouts[spec.key] = Readout(self.lines, self.positions, output, spec)
        return self._readouts[spec.key]

    def branches(self, net: str) -> Branches:
        """Its pass over the boards after the wrong moves that tempt it most."""
        from chessdiff.features.readout import Branches

        key = self.specs[net].key
        if key not in self._branches:
            self._branches[key] = Branches(self.readout(net), self.nets[key])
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
