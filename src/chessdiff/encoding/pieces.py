"""What the project's own trunk reads: a board as tokens, and the moves that a solver chooses among.

There is one token for the move's target square and one for each piece, the most relevant first.
"""

from collections.abc import Iterator

import chess
import numpy as np
from numpy.typing import NDArray

from chessdiff.encoding import bitboards as bb
from chessdiff.encoding.bitboards import BIT, SQUARES, Ints, Mask
from chessdiff.encoding.boards import OURS, THEIRS, Boards
from chessdiff.encoding.lines import Lines, ranks_within
from chessdiff.encoding.material import exchange_gain

TOKENS = 20
"""A fuller board loses the pawns furthest from the action."""
TOKEN_COLUMNS = (
    *(f"{side}_{piece}" for side in ("our", "their") for piece in chess.PIECE_NAMES[1:]),
    "queenside",
    *(f"{line}_{n + 1}" for line in ("file", "rank") for n in range(8)),
    *("target", "mover", "gone_after"),
    *(
        f"{measure}_from_{landmark}"
        for landmark in ("their_king", "our_king", "target")
        for measure in ("file_offset", "files", "rank_offset", "steps")
    ),
    "passed_pawn",
    *(f"{fact}_{time}" for time in ("before", "after") for fact in ("attackers", "defenders", "at_risk")),
    *(f"{ply}_{end}" for ply in ("last_move", "reply", "next_move") for end in ("origin", "target")),
    *("moves", "safe_moves", "checks", "safe_checks", "captures", "safe_captures", "winning_moves"),
)
TOKEN_FEATURES = len(TOKEN_COLUMNS)
RELATIONS = 8
TARGET, MOVER, THEIR_KING = 0, 1, 2
"""The first three tokens."""
QUEENSIDE = TOKEN_COLUMNS.index("queenside")
FILES, RANKS = (slice(first, first + 8) for first in map(TOKEN_COLUMNS.index, ("file_1", "rank_1")))
"""The features that place a token: whether files count from h to a, then its file and rank as one-hots."""

_DISTANCE = bb.DISTANCE.astype(np.int8)
_ONE_HOT = np.arange(13)[:, None]
_NEAR = np.zeros((65, 65), np.uint8)  # two of the relations, by squares from -1, which is no token's
_NEAR[1:, 1:] = 64 * (_DISTANCE == 1) + 128 * (SQUARES[:, None] & 7 == SQUARES & 7)


class Tokens:
    """The tokens of every ply, or of the solver's. Arrays are flat, with an entry for each token present."""

    def __init__(self, lines: Lines, *, solver_only: bool = False) -> None:
        plies = bb.where(~lines.black[lines.at]) if solver_only else np.arange(len(lines.at))
        self.lines = lines
        self.at, self.grid = lines.at[plies], _choose_squares(lines, plies)
        self.present = bb.where(self.grid.reshape(-1) >= 0)
        self.ply, self.place = plies[self.present // TOKENS], self.present % TOKENS
        self.square = self.grid.reshape(-1)[self.present]
        self.before = lines.boards[lines.at[self.ply]]
        self.after = lines.after[self.ply]
        # After the move, the target token is the piece that moved. Its old token and its victim's are gone.
        self.stays = bb.holds(self.after.occupied, self.square) & (
            (self.place == TARGET) | (self.square != lines.moves.target[self.ply])
        )
        # Before and after the move lie end to end, so that both are worked out together.
        self.both, self.twice = Boards.joined(self.before, self.after), np.concatenate([self.square] * 2)
        self.attackers = self.both.attackers(self.twice)

    def features(self) -> NDArray[np.int8]:
        """[positions, 20, 64], with zeros for absent tokens and for positions that have none."""
        columns = np.empty((TOKEN_FEATURES, len(self.square)), np.int8)
        done = 0
        for values in self._columns():  # each is one column, or a block of them
            count = len(values) if values.ndim == 2 else 1
            columns[done : done + count], done = values, done + count
        features = np.zeros((len(self.lines), TOKENS, TOKEN_FEATURES), np.int8)
        features[self.lines.at[self.ply], self.place] = columns.T
        return features

    def relations(self) -> NDArray[np.uint8]:
        """[positions, 20, 20]: eight bits on how the column's token stands to the row's.

        From the lowest: it attacks the row's square, before and after the move, or through one piece;
        the same three the other way round; it is a neighbour; it is on the same file.
        """
        x_rayers = np.bitwise_or.reduce(self.both.x_rayers(self.twice).reshape(2, -1))
        squares = np.zeros((3, self.grid.size), np.uint64)
        squares[:, self.present] = *self.attackers.reshape(2, -1), x_rayers
        columns = BIT[self.grid] * (self.grid >= 0)
        before, after, through = (
            (rows & columns[:, None]).astype(bool).view(np.uint8)
            for rows in squares.reshape(3, -1, TOKENS, 1)
        )
        towards = before + 2 * after + 4 * through
        near = _NEAR.take(65 * self.grid[:, :, None] + self.grid[:, None] + 66)
        relations = np.zeros((len(self.lines), TOKENS, TOKENS), np.uint8)
        relations[self.at] = towards + 8 * towards.transpose(0, 2, 1) + near
        return relations

    def _columns(self) -> Iterator[Ints | Mask]:
        square, before, after, target = self.square, self.before, self.after, self.place == TARGET
        piece = np.where(target, after.piece_at(square), before.piece_at(square))
        ours = target | bb.holds(before.row(OURS), square)
        yield (piece + 6 * ~ours) * (piece > 0) == _ONE_HOT[1:13]
        # Files count towards their king's wing, so a board and its left-right mirror differ in one flag.
        their_king = before.king(THEIRS)
        queenside = their_king & 7 < 4
        file = square & 7 ^ 7 * queenside
        yield queenside
        yield file == _ONE_HOT[:8]
        yield square >> 3 == _ONE_HOT[:8]
        yield from (target, self.place == MOVER, ~self.stays)

        landmarks = np.array([their_king, before.king(OURS), self.lines.moves.target[self.ply]])
        files_apart = file - (landmarks & 7 ^ 7 * queenside)
        measures = [
            files_apart,
            np.abs(files_apart),
            (square >> 3) - (landmarks >> 3),
            _DISTANCE[square, landmarks],
        ]
        yield np.array(measures).swapaxes(0, 1).reshape(len(measures) * len(landmarks), -1)
        span = np.where(ours, bb.OUR_PAWN_SPAN[square], bb.THEIR_PAWN_SPAN[square])
        enemies = np.where(ours, before.row(THEIRS), before.row(OURS))
        yield (piece == chess.PAWN) & (span & enemies & before.row(chess.PAWN) == 0)

        friends = np.where(np.concatenate([ours, ours]), self.both.row(OURS), self.both.row(THEIRS))
        enemies = self.attackers & ~friends
        gain = exchange_gain(self.both, self.twice, enemies * np.concatenate([~target, self.stays]))
        threats = np.array([bb.count(enemies), bb.count(self.attackers & friends), np.minimum(gain, 9)])
        yield from (threats[:, : len(square)], threats[:, len(square) :])

        yield square == _story(self.lines).take(self.ply, axis=1)
        yield self._options(ours, target)

    def _options(self, ours: Mask, target: Mask) -> Ints:
        """What each piece can do at its side's next turn, other than the solution's move now."""
        lines, legal = self.lines, self.lines.legal
        piece_of_move = legal.board * 64 + legal.moves.origin
        at = lines.at[self.ply]
        piece = np.where(ours, at * 64 + self.square, (at + 1) * 64 + (self.square ^ 56))
        safe, checks, captures = legal.exchange >= 0, legal.checks, legal.captured > 0
        kinds = np.array(
            [safe | True, safe, checks, checks & safe, captures, captures & safe, legal.exchange > 1]
        )
        # Each position has a place for each square's piece. Our own count leaves out the solution.
        token = np.full((2, len(lines) * 64), len(piece))
        token[ours.view(np.uint8)[~target], piece[~target]] = bb.where(~target)
        counts = lines.tallies(kinds, token[0, piece_of_move], len(piece) + 1)
        counts += lines.tallies(kinds & ~lines.right, token[1, piece_of_move], len(piece) + 1)
        return counts[:, :-1]


def _story(lines: Lines) -> Ints:
    """[6, plies] The origins and targets of the last move, the reply and the next move; -1 for none."""
    return np.concatenate([lines.squares(offset) for offset in (-1, 1, 2)])


def _choose_squares(lines: Lines, plies: Ints) -> Ints:
    """[plies, 20]: the target, the mover, their king, then other pieces by relevance; -1 for no token."""
    boards, moves = lines.boards[lines.at[plies]], lines.moves[plies]
    rows, their_king = np.arange(len(boards)), boards.king(THEIRS)
    from_action = np.minimum(_DISTANCE[moves.target], _DISTANCE[their_king])
    order = from_action + 8 * bb.unpack(boards.row(chess.PAWN)).view(np.int8)
    story = _story(lines).take(plies, axis=1)
    order[(story >= 0).nonzero()[1], story[story >= 0]] = 0
    order[rows, boards.king(OURS)] = -1
    order[rows, their_king] = -2
    order[rows, moves.origin] = -3
    empty = bb.unpack(~boards.occupied).view(np.bool_)
    order[empty] = 127
    squares = np.argsort(order, axis=1, kind="stable")[:, : TOKENS - 1]
    return np.column_stack([moves.target, np.where(np.take_along_axis(empty, squares, 1), -1, squares)])


CHOICES = 40
"""A board with more legal moves loses the quiet ones that give most away."""
CHOICE_COLUMNS = ("origin", "target", "promotion", "right", "mover", "victim", "square", "step", "kind")
"""`mover` and `victim` are tokens, or 0 for none. `square` and `step` count files as the tokens do. `kind`
joins what moves, whether it checks, and its exchange value, and is 0 in a row that holds no move."""
STEPS, KINDS = 15 * 15, 1 + 7 * 2 * 7
_EXCHANGE_CLASS = np.array([0, 0, 1, 1, 2, 3, 4, 5, 5, 6, 6])  # from −5 pawns or less to 5 or more


def choices(tokens: Tokens) -> NDArray[np.uint8]:
    """[positions, 40, 9] The right moves first. The defender's boards and the final ones hold zeros."""
    lines, legal = tokens.lines, tokens.lines.legal
    own = bb.where(((lines.plies_left > 0) & ~lines.black)[legal.board])
    exchange = bb.within(legal.exchange[own], 5)
    interest = exchange + 8 * (legal.checks | (legal.captured > 0))[own] + 32 * lines.right[own]
    order = np.argsort(legal.board[own] * 64 - interest, kind="stable")
    rank = ranks_within(legal.board[own])
    order, rank = order[rank < CHOICES], rank[rank < CHOICES]
    chosen = own[order]
    board, moves = legal.board[chosen], legal.moves[chosen]

    token_on = np.zeros((len(lines), 65), np.uint8)  # an absent token's square is -1
    token_on[tokens.at[:, None], tokens.grid[:, 1:]] = np.arange(1, TOKENS)
    flip = (7 * (lines.boards.king(THEIRS) & 7 < 4))[board]
    origin, target = moves.origin ^ flip, moves.target ^ flip
    step = ((target >> 3) - (origin >> 3) + 7) * 15 + (target & 7) - (origin & 7) + 7
    piece = np.where(moves.promotion == 5, 0, legal.before.piece_at(legal.moves.origin)[chosen])
    kind = 1 + (piece * 2 + legal.checks[chosen]) * 7 + _EXCHANGE_CLASS[exchange[order] + 5]
    mover, victim = token_on[board, moves.origin], token_on[board, moves.target]
    table = np.zeros((len(lines), CHOICES, len(CHOICE_COLUMNS)), np.uint8)
    table[board, rank] = np.column_stack(
        [moves.origin, moves.target, moves.promotion, lines.right[chosen], mover, victim, target, step, kind]
    )
    return table


def likeliest_wrong(table: NDArray[np.uint8], chances: NDArray[np.float32]) -> NDArray[np.float16]:
    """[boards, 1, 5] Each board's wrong move with the best of the `chances`, laid out as in `top_moves/1`."""
    right, kind = (table[:, :, CHOICE_COLUMNS.index(name)] for name in ("right", "kind"))
    chances = chances * ((right == 0) & (kind > 0))
    boards, best = np.arange(len(table)), chances.argmax(axis=1)
    moves = np.column_stack([table[boards, best, :3], chances[boards, best], np.zeros(len(table))])
    return moves.astype(np.float16)[:, None]
