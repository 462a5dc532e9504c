"""Lines that are no solution, made from true ones, to teach a model to tell the two apart."""

from dataclasses import replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from chessdiff.encoding import bitboards as bb
from chessdiff.encoding.bitboards import Ints, Mask
from chessdiff.encoding.boards import Moves
from chessdiff.encoding.legal import LegalMoves
from chessdiff.encoding.lines import Lines, Packed, ranks_within, starts_of
from chessdiff.encoding.planes import lc0_planes
from chessdiff.engines.lc0.nets import find_net
from chessdiff.engines.lc0.runtime import EngineNet
from chessdiff.features.calibration import make_recipe
from chessdiff.features.inputs import HUMAN_MOVES, HUMAN_NET
from chessdiff.features.readout import move_probabilities

FAULTS = {
    "random": 0.14,  # every move is drawn at random
    "tempting": 0.16,  # one of the solver's moves is one that tempts people, and the play after it is natural
    "tempting_last": 0.3,  # the last move is one that tempts people
    "forcing_last": 0.16,  # the last move is another check or capture
    "random_last": 0.05,
    "mistyped": 0.11,  # one of the solver's moves goes to a neighbouring square
    "wrong_side": 0.08,  # the first move is taken for the set-up move, so that the defender solves
}
"""Each kind of fault, with its share of the spoilt lines."""


class Maia:
    """Maia-1500, as the model of which moves people play. It is loaded when first asked."""

    def __init__(self, nets: str | None = None) -> None:
        self._folder = nets

    def probabilities(self, packed: Packed, legal: LegalMoves) -> NDArray[np.float64]:
        """Of each of the `legal` moves, which are those after each line's last ply."""
        if not len(legal.board):
            return np.empty(0)
        lines = Lines(packed)
        policy = self._net.run(lc0_planes(lines, np.flatnonzero(lines.plies_left == 0))).policy
        assert policy is not None
        return move_probabilities(legal, policy, legal.board)

    @cached_property
    def _net(self) -> EngineNet:
        scales = make_recipe([HUMAN_MOVES], nets=self._folder).nets[HUMAN_NET].int8
        return EngineNet(find_net(HUMAN_NET, folder=self._folder), int8=scales)


def spoilt(packed: Packed, maia: Maia, rng: np.random.Generator) -> tuple[Ints, Packed]:
    """Each line with one of the `FAULTS`, where it allows that: the places of those lines, and the copies."""
    drawn = rng.choice(list(FAULTS), len(packed), p=list(FAULTS.values()))
    places, copies = [], []
    for fault in FAULTS:
        rows = np.flatnonzero(drawn == fault)
        kept, lines = with_fault(packed[rows], fault, maia, rng)
        places.append(rows[kept])
        copies.append(lines)
    return np.concatenate(places), Packed.joined(copies)


def with_fault(packed: Packed, fault: str, maia: Maia, rng: np.random.Generator) -> tuple[Ints, Packed]:
    """The same for one fault. A line that then ends in mate is left out, as it may be a solution."""
    any_turn = 2 * rng.integers((packed.plies + 1) // 2)
    if fault == "wrong_side":
        lines = _played_on(packed.after(np.ones_like(packed.plies)), packed.plies, maia, rng)
    elif fault == "random":
        lines = _played_on(_with_wrong_move(packed, 0 * any_turn, fault, maia, rng), packed.plies, None, rng)
    elif fault == "tempting":
        lines = _played_on(_with_wrong_move(packed, any_turn, fault, maia, rng), packed.plies, maia, rng)
    elif fault == "mistyped":
        lines = _with_the_rest(_with_wrong_move(packed, any_turn, fault, maia, rng), packed)
    else:
        lines = _with_wrong_move(packed, packed.plies - 1, fault.removesuffix("_last"), maia, rng)
    whole = np.flatnonzero(lines.plies == packed.plies)
    kept = whole[np.unique(LegalMoves.of(lines[whole].final_boards()).board)]
    return kept, lines[kept]


def draw(legal: LegalMoves, weights: NDArray[np.float64] | Mask, rng: np.random.Generator) -> Ints:
    """One move for each board, drawn by weight. A board whose moves all weigh nothing gets none."""
    moves = np.flatnonzero(weights)
    moves = moves[np.lexsort((rng.exponential(size=len(moves)) / weights[moves], legal.board[moves]))]
    return moves.compress(ranks_within(legal.board[moves]) == 0)


def with_moves(packed: Packed, legal: LegalMoves, chosen: Ints) -> Packed:
    """The lines, each with the one of its `legal` moves that is `chosen`, if any is."""
    table, moves = np.zeros((len(packed), 1, 3), np.intp), legal.moves[chosen]
    table[legal.board[chosen], 0] = np.column_stack([moves.origin, moves.target, moves.promotion])
    return packed.extended(table, np.bincount(legal.board[chosen], minlength=len(packed)))


def _with_wrong_move(packed: Packed, ply: Ints, kind: str, maia: Maia, rng: np.random.Generator) -> Packed:
    """Each line up to `ply`, with another move there. A line that has no move of this kind is emptied."""
    before = packed.cut(ply)
    legal = LegalMoves.of(before.final_boards())
    moves, right = legal.moves, _moves_at(packed, ply)[legal.board]
    weights = np.ones(len(legal.board))
    if kind == "tempting":
        weights = maia.probabilities(before, legal) ** 3  # so that it is mostly the likeliest
    elif kind == "forcing":
        weights *= legal.checks | (legal.captured > 0)
    elif kind == "mistyped":
        weights *= (moves.origin == right.origin) & (bb.distance(moves.target, right.target) == 1)
    lines = with_moves(before, legal, draw(legal, weights * ~moves.equals(right), rng))
    return lines.cut(np.where(lines.plies > ply, lines.plies, 0))


def _played_on(packed: Packed, plies: Ints, maia: Maia | None, rng: np.random.Generator) -> Packed:
    """The lines that are not empty, played on towards so many plies: as people would, or else at random."""
    going = np.flatnonzero((packed.plies > 0) & (packed.plies < plies))
    while len(going):
        legal = LegalMoves.of(packed[going].final_boards())
        weights = maia.probabilities(packed[going], legal) ** 3 if maia else np.ones(len(legal.board))
        chosen = draw(legal, weights, rng)
        packed = with_moves(packed, replace(legal, board=going[legal.board]), chosen)
        going = going[legal.board[chosen]]
        going = going[packed.plies[going] < plies[going]]
    return packed


def _with_the_rest(packed: Packed, originals: Packed) -> Packed:
    """The lines that are not empty, with their originals' further moves for as long as those are legal."""
    going = np.flatnonzero((packed.plies > 0) & (packed.plies < originals.plies))
    while len(going):
        legal = LegalMoves.of(packed[going].final_boards())
        wanted = _moves_at(originals[going], packed.plies[going])
        chosen = np.flatnonzero(legal.moves.equals(wanted[legal.board]))
        packed = with_moves(packed, replace(legal, board=going[legal.board]), chosen)
        going = going[legal.board[chosen]]
        going = going[packed.plies[going] < originals.plies[going]]
    return packed


def _moves_at(packed: Packed, ply: Ints) -> Moves:
    return Moves(*packed.moves[starts_of(packed.plies) + ply].T.astype(np.intp))
