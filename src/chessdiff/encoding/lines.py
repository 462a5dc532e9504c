"""Puzzles as arrays: `Packed` is the form that every input is computed from, and `Lines` plays it out."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cache, cached_property
from typing import Any

import chess
import numpy as np
from numpy.typing import NDArray

from chessdiff.encoding import bitboards as bb
from chessdiff.encoding.bitboards import Bits, Ints, Mask
from chessdiff.encoding.boards import ROWS, Boards, Moves
from chessdiff.encoding.legal import LegalMoves
from chessdiff.puzzle import SUCCESS_COLUMNS, Puzzle

_UNKNOWN = (np.nan,) * len(SUCCESS_COLUMNS)
_NEARBY = 2  # plies
_OFFSETS = np.arange(-_NEARBY, _NEARBY + 1)[:, None]
_FLIPS = 56 * (_OFFSETS % 2)


def starts_of(counts: Ints) -> Ints:
    """Where each run begins, when runs of these lengths lie end to end."""
    starts: Ints = counts.cumsum(dtype=np.intp) - counts
    return starts


def spans(starts: Ints, counts: Ints) -> Ints:
    """The indices of the given runs, end to end."""
    indices: Ints = (starts - starts_of(counts)).repeat(counts)
    return indices + np.arange(len(indices))


def ranks_within(groups: Ints) -> Ints:
    """Each entry's place, from 0, among those of its group. `groups` is sorted."""
    ranks: Ints = np.arange(len(groups)) - starts_of(np.bincount(groups))[groups]
    return ranks


@dataclass(frozen=True)
class Packed:
    """Lines of play, with every position and move as its mover sees it."""

    roots: Bits
    """[lines, 10] The first position."""
    black: Mask
    """[lines] Whether Black moves first. White solves, so in a puzzle this marks a set-up move."""
    clock: Ints
    """[lines] The first position's halfmove clock."""
    plies: Ints
    """[lines] How many moves each line has."""
    moves: NDArray[np.uint8]
    """[moves, 3] Origin, target and promotion."""
    success: NDArray[np.float32]
    """[lines, 22] Maia-2's success probabilities, or NaN."""
    guessed: Ints
    """[lines] How many of its last plies were added to a lone key move."""

    @classmethod
    def from_lines(cls, lines: Sequence[tuple[str, Sequence[chess.Move]]]) -> Packed:
        """Pack full FENs and the legal moves played from them, keeping colours and clocks as they are."""
        fens = [fen for fen, _ in lines]
        black = np.array([" b " in fen for fen in fens], bool)
        plies = np.array([len(moves) for _, moves in lines], np.intp)
        squares = [(m.from_square, m.to_square, m.promotion or 0) for _, moves in lines for m in moves]
        moves = np.array(squares, np.uint8).reshape(-1, 3)
        moves[spans(black.astype(np.intp), plies) % 2 == 1, :2] ^= 56
        return cls(
            roots=np.ascontiguousarray(Boards.from_fens(fens).bits.T),
            black=black,
            clock=np.array([min(int(fen.split()[4]), 255) for fen in fens], np.intp),
            plies=plies,
            moves=moves,
            success=np.full((len(lines), len(_UNKNOWN)), np.nan, np.float32),
            guessed=np.zeros(len(lines), np.intp),
        )

    @classmethod
    def from_puzzles(cls, puzzles: Sequence[Puzzle], *, use_setup_move: bool = False) -> Packed:
        """Pack canonical puzzles: White solves, the clock is zero, and there is no earlier history."""
        setups = [puzzle.setup if use_setup_move else None for puzzle in puzzles]
        lines = [
            (setup.fen, (setup.move, *puzzle.moves)) if setup else (puzzle.fen, puzzle.moves)
            for puzzle, setup in zip(puzzles, setups, strict=True)
        ]
        success = [puzzle.success_probabilities or _UNKNOWN for puzzle in puzzles]
        return replace(
            cls.from_lines(lines),
            black=np.array([setup is not None for setup in setups], bool),
            clock=np.zeros(len(puzzles), np.intp),
            success=np.array(success, np.float32).reshape(-1, len(_UNKNOWN)),
        )

    @classmethod
    def joined(cls, parts: Sequence[Packed]) -> Packed:
        """Several packs as one."""
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    def arrays(self) -> dict[str, NDArray[Any]]:
        """The fields by name, as the constructor takes them."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def __len__(self) -> int:
        return len(self.plies)

    def __getitem__(self, index: Ints) -> Packed:
        by_line = {name: array[index] for name, array in self.arrays().items() if name != "moves"}
        return Packed(**by_line, moves=self.moves[spans(starts_of(self.plies)[index], self.plies[index])])

    def cut(self, plies: Ints) -> Packed:
        """Only the first so many plies of each line."""
        guessed = np.maximum(self.guessed - (self.plies - plies), 0)
        return replace(
            self, plies=plies, moves=self.moves[spans(starts_of(self.plies), plies)], guessed=guessed
        )

    def after(self, plies: Ints) -> Packed:
        """Each line without its first so many plies, as a puzzle for the side that is then to move."""
        roots = np.ascontiguousarray(self.cut(plies).final_boards().bits.T)
        moves = self.moves[spans(starts_of(self.plies) + plies, self.plies - plies)]
        return replace(self, roots=roots, plies=self.plies - plies, moves=moves)

    def extended(self, moves: Ints, counts: Ints) -> Packed:
        """Each line with the first `counts` of its further `moves`, which are [lines, most, 3]."""
        added = moves[np.arange(moves.shape[1]) < counts[:, None]].astype(np.uint8)
        ends = np.repeat(np.cumsum(self.plies), counts)
        return replace(self, plies=self.plies + counts, moves=np.insert(self.moves, ends, added, axis=0))

    def final_boards(self) -> Boards:
        """The position after each line's last move."""
        bits, first = self.roots.T.copy(), starts_of(self.plies)
        for ply in range(self.plies.max(initial=0)):
            going = bb.where(self.plies > ply)
            moves = Moves(*self.moves[first[going] + ply].T.astype(np.intp))
            bits[:, going] = Boards(bits.take(going, axis=1)).play(moves).bits
        return Boards(bits)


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
        self.at: Ints = bb.where(self.plies_left)
        """The position that each ply is played from. It leads to the next one."""
        self.moves = Moves(*packed.moves.T.astype(np.intp))

        bits = np.empty((ROWS, len(self.line)), np.uint64)
        bits[:, first] = packed.roots.T
        depths = self.ply[self.at]
        for depth in range(packed.plies.max(initial=0)):
            now = bb.where(depths == depth)
            at = self.at[now]
            bits[:, at + 1] = Boards(bits.take(at, axis=1)).play(self.moves[now]).bits
        self.boards = Boards(bits)

    def __len__(self) -> int:
        return len(self.line)

    @cached_property
    def before(self) -> Boards:
        """The position before each ply."""
        return self.boards[self.at]

    @cached_property
    def after(self) -> Boards:
        """The position after each ply, still as its mover sees it."""
        return self.boards[self.at + 1].turned()

    @cached_property
    def clock(self) -> Ints:
        """Each position's halfmove clock."""
        before, moves, index = self.before, self.moves, np.arange(len(self))
        resets = bb.holds(before.row(chess.PAWN), moves.origin) | bb.holds(before.occupied, moves.target)
        is_fresh = self.ply == 0
        is_fresh[self.at + 1] = resets
        since = np.maximum.accumulate(index * is_fresh)
        clock: Ints = index - since + self.packed.clock[self.line] * (self.ply[since] == 0)
        return clock

    @property
    def checkers(self) -> Bits:
        """The pieces that give check in each position."""
        return self.boards.checkers()

    @cached_property
    def legal(self) -> LegalMoves:
        """The legal moves of every position."""
        return LegalMoves.of(self.boards)

    @cached_property
    def mated(self) -> Mask:
        """Which positions are checkmate."""
        return np.equal(self.tally(), 0) & np.not_equal(self.checkers, 0)

    @cached_property
    def played(self) -> Ints:
        """Each ply's index among the legal moves."""
        ply = self.spread(np.arange(len(self.at)))[self.legal.board]
        return bb.where(self.legal.moves.equals(self.moves[ply]) & (self.plies_left[self.legal.board] > 0))

    @cached_property
    def right(self) -> Mask:
        """Which legal moves count as the solution: the one played and, if that mates, any other mate."""
        others = self.spread(self.mated[self.at + 1])[self.legal.board]
        others[self.played] = False
        right = self.legal.mates(others)
        right[self.played] = True
        return right

    def tally(self, chosen: Mask | None = None) -> Ints:
        """How many legal moves, or how many of the chosen ones, each position has."""
        return np.bincount(
            self.legal.board if chosen is None else self.legal.board[chosen], minlength=len(self)
        )

    def tallies(self, kinds: Mask, groups: Ints, count: int) -> Ints:
        """[kinds, count] How many legal moves of each of up to eight kinds fall in each of some groups.

        A word's bytes count them all at once, so a group may have at most 255 moves, as a position does.
        """
        flags, totals = np.zeros((len(groups), 8), bool), np.zeros(count, np.uint64)
        flags[:, : len(kinds)] = kinds.T
        np.add.at(totals, groups, flags.view(np.uint64)[:, 0])
        return totals.view(np.uint8).reshape(count, 8).T[: len(kinds)].astype(np.intp)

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

    def squares(self, offset: int) -> Ints:
        """[2, plies] Origin and target of the move 1 or 2 plies on or back, as each ply's mover sees them.

        They are -1 if there is no such move.
        """
        return self._nearby[:, offset + _NEARBY]

    @cached_property
    def _nearby(self) -> Ints:
        exists = (self.ply[self.at] + _OFFSETS >= 0) & (self.plies_left[self.at] > _OFFSETS)
        squares = np.array([self.moves.origin, self.moves.target])
        squares = squares.take(np.arange(len(self.at)) + _OFFSETS, axis=1, mode="clip")
        return np.where(exists, squares ^ _FLIPS, -1)
