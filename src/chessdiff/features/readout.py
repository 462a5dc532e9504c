"""What is kept of an engine net's pass over a puzzle's boards, and over those after tempting wrong moves."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from chessdiff.encoding.bitboards import Ints, Mask
from chessdiff.encoding.boards import OURS, THEIRS, VALUE, Boards
from chessdiff.encoding.legal import LegalMoves
from chessdiff.encoding.lines import Lines, ranks_within
from chessdiff.encoding.planes import lc0_planes
from chessdiff.encoding.policy import policy_index
from chessdiff.engines.lc0.runtime import EngineNet, NetOutput
from chessdiff.errors import NetError
from chessdiff.features.names import BRANCH_FACTS, BRANCHES, OPINION, SQUARES, TOP_MOVES, NetSpec

_FLOOR = 1e-5  # keeps the log of a hopeless move finite


class Readout:
    """One net's output for the given positions of some lines."""

    def __init__(self, lines: Lines, positions: Ints, output: NetOutput, spec: NetSpec) -> None:
        self.lines, self.positions, self.output, self.spec = lines, positions, output, spec

    def flat(self) -> NDArray[np.uint8]:
        """[boards, 64, channels] The whole last block."""
        return to_bytes(self.output.trunk, self.spec.square_range)

    def squares(self) -> NDArray[np.uint8]:
        """[boards, 6, channels] The last block at the squares that matter, and its mean over the board.

        A final position is read at the squares of the move that led to it. Without a rival move, the
        solution's move stands in.
        """
        lines, trunk = self.lines, self.output.trunk
        if trunk.shape[1] != 64:
            raise NetError(f"{self.spec.source}: its output {self.spec.output!r} has no squares to read")
        move = lines.spread(np.stack([lines.moves.origin, lines.moves.target], axis=1))
        final = np.flatnonzero(lines.plies_left == 0)
        move[final] = move[final - 1] ^ 56
        rival = move.copy()
        rivals = lines.legal.moves[self._rivals]
        rival[lines.legal.board[self._rivals]] = np.stack([rivals.origin, rivals.target], axis=1)
        chosen = np.column_stack([move, lines.boards.king(THEIRS), rival])[self.positions]
        read = to_bytes(trunk[np.arange(len(trunk))[:, None], chosen], self.spec.square_range)
        return np.insert(
            read, SQUARES.index("mean"), to_bytes(trunk.mean(axis=1), self.spec.mean_range), axis=1
        )

    def opinion(self) -> NDArray[np.float16]:
        """[boards, 12] What the net makes of the solution's move and its rivals, and of the position."""
        lines, legal, probability = self.lines, self.lines.legal, self.probability
        chance = self._total(lines.right)
        rival = np.zeros(len(lines))
        rival[legal.board[self._rivals]] = probability[self._rivals]
        columns = [
            chance,
            np.log(chance + _FLOOR) * (lines.plies_left > 0),
            np.log1p(lines.tally(~lines.right & (probability > chance[legal.board]))),
            np.bincount(legal.board, -probability * np.log(probability + _FLOOR), len(lines)),
            rival,
            np.log(rival + 1e-3),
            np.zeros(len(lines)),
            self._total(legal.checks),
            self._total(legal.captured > 0),
            self._total(legal.moves.origin == lines.spread(lines.moves.origin)[legal.board]),
            self._total(legal.moves.target == lines.spread(lines.moves.target)[legal.board]),
            self._total(legal.exchange < 0),
        ]
        opinion = np.stack(columns, axis=1)[self.positions]
        if self.output.value is not None:
            opinion[:, OPINION.index("value")] = self.output.value
        return opinion.astype(np.float16)

    def top_moves(self) -> NDArray[np.float16]:
        """[boards, 8, 5] The likeliest moves: origin, target, promotion, probability, and 1 if right."""
        lines, legal = self.lines, self.lines.legal
        rank = ranks_within(legal.board)
        top, rank = self._ranked[rank < TOP_MOVES], rank[rank < TOP_MOVES]
        moves = legal.moves[top]
        table = np.zeros((len(lines), TOP_MOVES, 5), np.float16)
        table[legal.board[top], rank] = np.stack(
            [moves.origin, moves.target, moves.promotion, self.probability[top], lines.right[top]], axis=1
        )
        return table[self.positions]

    def success(self) -> NDArray[np.float32]:
        """[puzzles, 1] The probability that the net plays every one of the solver's moves."""
        lines = self.lines
        solver = lines.at[~lines.black[lines.at]]
        logs = np.log(self._total(lines.right)[solver] + _FLOOR)
        return np.exp(np.bincount(lines.line[solver], logs)).astype(np.float32)[:, None]

    def _total(self, chosen: Mask) -> NDArray[np.float64]:
        return np.bincount(self.lines.legal.board, self.probability * chosen, len(self.lines)).astype(float)

    @cached_property
    def probability(self) -> NDArray[np.float64]:
        """Of each legal move. A final position has no move to find, so its moves get 0."""
        if self.output.policy is None:
            raise NetError(f"{self.spec.source} has no policy output, so it gives no move probabilities")
        lines, legal = self.lines, self.lines.legal
        row = np.zeros(len(lines), np.intp)
        row[self.positions] = np.arange(len(self.positions))
        probability = move_probabilities(legal, self.output.policy, row[legal.board])
        return np.where(lines.plies_left[legal.board] > 0, probability, 0)

    @cached_property
    def _ranked(self) -> Ints:
        """The legal moves, likeliest first within each position."""
        return np.lexsort((-self.probability, self.lines.legal.board))

    @cached_property
    def wrong_moves(self) -> Ints:
        """The wrong ones among the legal moves, likeliest first within each position."""
        return self._ranked[(~self.lines.right & (self.probability > 0))[self._ranked]]

    @cached_property
    def _rivals(self) -> Ints:
        """The likeliest wrong move of each ply that has one."""
        return self.wrong_moves.compress(ranks_within(self.lines.legal.board[self.wrong_moves]) == 0)


def move_probabilities(legal: LegalMoves, policy: NDArray[np.float32], rows: Ints) -> NDArray[np.float64]:
    """Each legal move's probability on its board. `rows` has each move's row of the `policy`'s logits."""
    moves = legal.moves
    index = policy_index(moves.origin, moves.target, moves.promotion, legal.before.castles(moves))
    weight: NDArray[np.float64] = np.exp(policy[rows, index].astype(np.float64))
    return weight / np.bincount(legal.board, weight)[legal.board]


def to_bytes(values: NDArray[np.float32], extremes: list[list[float]]) -> NDArray[np.uint8]:
    """Activations as bytes, with each channel's `extremes` at 0 and 255."""
    low, high = np.array(extremes, np.float32)
    scaled = values - low
    scaled *= 255 / (high - low)
    return np.asarray(np.rint(scaled, out=scaled).clip(0, 255, out=scaled), np.uint8)


_BOARDS_REPLAYED = 100_000
_TEMPTING, _MAIN = (0, 0.04), (0.04, 0.08)
"""For any branch, and a main one: the probability that the likeliest wrong move needs, and the next ones."""


class Branches:
    """A net's pass over the board after each tempting wrong move. A puzzle is hard when those look fine."""

    def __init__(self, readout: Readout, net: EngineNet, main_only: bool = False) -> None:
        lines, legal = readout.lines, readout.lines.legal
        wrong = readout.wrong_moves[~lines.black[legal.board[readout.wrong_moves]]]
        rank = ranks_within(legal.board[wrong])
        least = np.where(rank == 0, *(_MAIN if main_only else _TEMPTING))
        kept = (rank < BRANCHES) & (readout.probability[wrong] >= least)
        self._readout, self._wrong, self._rank = readout, wrong[kept], rank[kept]
        self._position, self._moves = legal.board[self._wrong], legal.moves[self._wrong]

        # Each branch replays its line from the start, so those of a very long line go a few at a time.
        group = np.cumsum(lines.ply[self._position] + 2) // _BOARDS_REPLAYED
        parts = np.split(np.arange(len(group)), np.flatnonzero(np.diff(group)) + 1)
        planes, bits = zip(*map(self._played, parts), strict=True)
        self._output, self._boards = net.run(np.concatenate(planes)), Boards(np.concatenate(bits, axis=1))
        self._replies = LegalMoves.of(self._boards)
        assert self._output.policy is not None
        self._probability = move_probabilities(self._replies, self._output.policy, self._replies.board)
        ranked = np.lexsort((-self._probability, self._replies.board))
        self._likeliest = ranked[ranks_within(self._replies.board[ranked]) == 0]

    def _played(self, some: Ints) -> tuple[NDArray[np.uint8], NDArray[np.uint64]]:
        """lc0's planes, and the bitboards, after some of the wrong moves."""
        lines, position, moves = self._readout.lines, self._position[some], self._moves[some]
        before = lines.packed[lines.line[position]].cut(lines.ply[position])
        move = np.column_stack([moves.origin, moves.target, moves.promotion])
        branches = Lines(before.extended(move[:, None], np.ones(len(move), np.intp)))
        final = np.flatnonzero(branches.plies_left == 0)
        return lc0_planes(branches, final), branches.boards[final].bits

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
