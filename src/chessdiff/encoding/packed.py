"""Puzzles as a few small arrays: the canonical form that every model input is computed from."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import chess
import numpy as np
from numpy.typing import NDArray

from chessdiff.encoding.bitboards import Bits, Ints, Mask
from chessdiff.encoding.boards import Boards, Moves
from chessdiff.puzzle import SUCCESS_COLUMNS, Puzzle

_UNKNOWN = (np.nan,) * len(SUCCESS_COLUMNS)


def starts_of(counts: Ints) -> Ints:
    """Where each run begins, when runs of these lengths lie end to end."""
    return np.cumsum(counts, dtype=np.intp) - counts


def spans(starts: Ints, counts: Ints) -> Ints:
    """The indices of the given runs, end to end."""
    indices: Ints = np.repeat(starts - starts_of(counts), counts) + np.arange(counts.sum())
    return indices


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
            going = np.flatnonzero(self.plies > ply)
            moves = Moves(*self.moves[first[going] + ply].T.astype(np.intp))
            bits[:, going] = Boards(bits.take(going, axis=1)).play(moves).bits
        return Boards(bits)
