"""Packed puzzles, played out."""

from functools import cache, cached_property
from typing import Any

import chess
import numpy as np
from numpy.typing import NDArray

from chessdiff.encoding import bitboards as bb
from chessdiff.encoding.bitboards import Ints, Mask
from chessdiff.encoding.boards import ROWS, Boards, Moves
from chessdiff.encoding.legal import LegalMoves
from chessdiff.encoding.packed import Packed, spans, starts_of


@cache
def _keep_freed_memory() -> None:
    """glibc keeps freed memory only up to twice the largest block that it has seen freed.

    So show it a large one, never touched, or each batch's arrays go back to the kernel and are faulted in
    again page by page.
    """
    np.empty(30 << 20, np.uint8)


class Lines:
    """Every position of every line, the final ones included, end to end.

    Arrays have one entry for each position, but for `at` and `moves`, which have one for each ply.
    """

    def __init__(self, packed: Packed) -> None:
        _keep_freed_memory()
        self.packed = packed
        sizes = packed.plies + 1
        first = starts_of(sizes)
        self.line: Ints = np.repeat(np.arange(len(packed)), sizes)
        self.ply: Ints = spans(np.zeros_like(sizes), sizes)
        self.plies_left: Ints = packed.plies[self.line] - self.ply
        self.black: Mask = packed.black[self.line] ^ (self.ply % 2 == 1)
        self.at: Ints = np.flatnonzero(self.plies_left)
        """The position that each ply is played from. It leads to the next one."""
        self.moves = Moves(*packed.moves.T.astype(np.intp))

        bits = np.empty((ROWS, len(self.line)), np.uint64)
        self.clock: Ints = np.empty(len(self.line), np.intp)
        bits[:, first], self.clock[first] = packed.roots.T, packed.clock
        for depth in range(packed.plies.max(initial=0)):
            now = np.flatnonzero(self.ply[self.at] == depth)
            at, moves = self.at[now], self.moves[now]
            before = Boards(bits.take(at, axis=1))
            bits[:, at + 1] = before.play(moves).bits
            resets = bb.holds(before.row(chess.PAWN), moves.origin) | bb.holds(before.occupied, moves.target)
            self.clock[at + 1] = np.where(resets, 0, self.clock[at] + 1)
        self.boards = Boards(bits)

    def __len__(self) -> int:
        return len(self.line)

    @cached_property
    def legal(self) -> LegalMoves:
        """The legal moves of every position."""
        return LegalMoves.of(self.boards)

    @cached_property
    def mated(self) -> Mask:
        """Which positions are checkmate."""
        return np.equal(self.tally(), 0) & np.not_equal(self.boards.checkers(), 0)

    @cached_property
    def played(self) -> Ints:
        """Each ply's index among the legal moves."""
        ply = self.spread(np.arange(len(self.at)))[self.legal.board]
        return np.flatnonzero(
            self.legal.moves.equals(self.moves[ply]) & (self.plies_left[self.legal.board] > 0)
        )

    @cached_property
    def right(self) -> Mask:
        """Which legal moves count as the solution: the one played and, if that mates, any other mate."""
        right = self.legal.mates(self.spread(self.mated[self.at + 1])[self.legal.board])
        right[self.played] = True
        return right

    def tally(self, chosen: Mask | None = None) -> Ints:
        """How many legal moves, or how many of the chosen ones, each position has."""
        return np.bincount(
            self.legal.board if chosen is None else self.legal.board[chosen], minlength=len(self)
        )

    def best(self, scores: Ints) -> Ints:
        """Each position's highest score among its legal moves, or 0 if that is higher."""
        best = np.zeros(len(self), scores.dtype)
        np.maximum.at(best, self.legal.board, scores)
        return best

    def spread(self, by_ply: NDArray[Any]) -> NDArray[Any]:
        """An array by ply as one by position, with zeros for the final positions."""
        by_position = np.zeros((len(self), *by_ply.shape[1:]), by_ply.dtype)
        by_position[self.at] = by_ply
        return by_position

    def squares(self, offset: int) -> tuple[Ints, Ints]:
        """Origin and target of the move `offset` plies on, as each ply's mover sees them; -1 if none."""
        exists = (self.ply[self.at] + offset >= 0) & (offset < self.plies_left[self.at])
        moves = self.moves[np.where(exists, np.arange(len(self.at)) + offset, 0)]
        flip = 56 * (offset % 2)
        return np.where(exists, moves.origin ^ flip, -1), np.where(exists, moves.target ^ flip, -1)
