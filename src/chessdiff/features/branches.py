"""Branches: the boards after the most tempting wrong moves. A puzzle is hard when those look fine."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from chessdiff.encoding.bitboards import Ints, Mask
from chessdiff.encoding.boards import OURS, THEIRS, VALUE
from chessdiff.encoding.legal import LegalMoves
from chessdiff.encoding.lines import Lines
from chessdiff.encoding.packed import ranks_within
from chessdiff.encoding.planes import lc0_planes
from chessdiff.engines.lc0.runtime import EngineNet
from chessdiff.features.names import BRANCH_FACTS, BRANCHES
from chessdiff.features.readout import Readout, move_probabilities, to_bytes

_TEMPTING = 0.04  # the probability that any but the likeliest wrong move needs


class Branches:
    """A net's pass over each branch, with the line so far as its history."""

    def __init__(self, readout: Readout, net: EngineNet) -> None:
        lines, legal = readout.lines, readout.lines.legal
        wrong = readout.wrong_moves[~lines.black[legal.board[readout.wrong_moves]]]
        rank = ranks_within(legal.board[wrong])
        kept = (rank == 0) | ((rank < BRANCHES) & (readout.probability[wrong] >= _TEMPTING))
        self._readout, self._wrong, self._rank = readout, wrong[kept], rank[kept]
        self._position, self._moves = legal.board[self._wrong], legal.moves[self._wrong]

        before = lines.packed[lines.line[self._position]].cut(lines.ply[self._position])
        move = np.column_stack([self._moves.origin, self._moves.target, self._moves.promotion])
        branches = Lines(before.extended(move[:, None], np.ones(len(move), np.intp)))
        final = np.flatnonzero(branches.plies_left == 0)
        self._output = net.run(lc0_planes(branches, final))
        self._boards = branches.boards[final]
        self._replies = LegalMoves.of(self._boards)
        assert self._output.policy is not None
        self._probability = move_probabilities(self._replies, self._output.policy, self._replies.board)
        ranked = np.lexsort((-self._probability, self._replies.board))
        self._likeliest = ranked[ranks_within(self._replies.board[ranked]) == 0]

    def squares(self) -> NDArray[np.uint8]:
        """[boards, 3, 3, channels] The last block at the move's target, at the reply's, and on average."""
        trunk, spec = self._output.trunk, self._readout.spec
        chosen = np.column_stack([self._moves.target ^ 56] * 2)
        chosen[self._replies.board[self._likeliest], 1] = self._replies.moves.target[self._likeliest]
        read = to_bytes(trunk[np.arange(len(trunk))[:, None], chosen], spec.square_range)
        return self._by_board(np.hstack([read, to_bytes(trunk.mean(axis=1), spec.mean_range)[:, None]]))

    def facts(self) -> NDArray[np.float16]:
        """[boards, 3, facts] What the wrong move does, and how the defender is likely to answer it."""
        lines, replies, wrong = self._readout.lines, self._replies, self._wrong
        legal, chance, count = lines.legal, self._readout.probability[wrong], len(wrong)
        exchange = np.clip(replies.exchange, -9, 9)
        best = np.zeros(count, np.intp)
        np.maximum.at(best, replies.board, exchange)
        likeliest = np.zeros(len(replies.board), bool)
        likeliest[self._likeliest] = True

        def expected(values: Mask | Ints | NDArray[np.float64]) -> NDArray[np.float64]:
            return np.bincount(replies.board, self._probability * values, count).astype(float)

        facts = {
            "chance": chance,
            "log_chance": np.log(chance + 1e-3),
            "takes": VALUE[legal.captured[wrong]],
            "exchange": np.clip(legal.exchange[wrong], -9, 9),
            "check": legal.checks[wrong],
            "same_piece": self._moves.origin == lines.spread(lines.moves.origin)[self._position],
            "same_target": self._moves.target == lines.spread(lines.moves.target)[self._position],
            "lead": np.clip(self._boards.material(THEIRS) - self._boards.material(OURS), -15, 15),
            "value": np.zeros(count) if self._output.value is None else -self._output.value,
            "replies": np.bincount(replies.board, minlength=count),
            "reply_chance": expected(likeliest),
            "reply_entropy": expected(-np.log(self._probability + 1e-5)),
            "chance_of_checks": expected(replies.checks),
            "chance_of_captures": expected(replies.captured > 0),
            "chance_of_recapture": expected(replies.moves.target == (self._moves.target ^ 56)[replies.board]),
            "chance_of_mate": expected(replies.mates(replies.checks)),
            "expected_exchange": expected(exchange),
            "best_exchange": best,
        }
        return self._by_board(np.column_stack([facts[name] for name in BRANCH_FACTS]).astype(np.float16))

    def _by_board(self, rows: NDArray[Any]) -> NDArray[Any]:
        table = np.zeros((len(self._readout.lines), BRANCHES, *rows.shape[1:]), rows.dtype)
        table[self._position, self._rank] = rows
        return table[self._readout.positions]
