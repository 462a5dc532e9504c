"""Counting material, in pawns: on one board, over a line of play, and in the exchanges on a square."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import chess
import numpy as np

from chessdiff.encoding import bitboards as bb
from chessdiff.encoding.bitboards import Bits, Ints
from chessdiff.encoding.boards import OURS, PIECE_ROWS, THEIRS, VALUE, Boards

VALUES = {piece: int(VALUE[piece]) for piece in range(chess.PAWN, chess.KING)}
"""The values of `Boards`, for python-chess's boards. A king has none."""

_CALM = 3  # plies with no capture, promotion or check: enough for a fork to be cashed in
_CALM_WITH_CHECKS = 6
_COUNTS = ["a", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"]

WORTH_WINNING = 2
"""The least gain that is the point of a tactic: a rook for a minor piece, or a piece for a pawn."""


def balance(board: chess.Board, side: chess.Color) -> int:
    """How much more material `side` has than its opponent."""
    return sum(
        value * (board.pieces_mask(piece, side).bit_count() - board.pieces_mask(piece, not side).bit_count())
        for piece, value in VALUES.items()
    )


def is_ahead(board: chess.Board) -> bool:
    """Whether the side to move has more material. Lichess sets no puzzle for such a side."""
    return balance(board, board.turn) > 0


def balances(board: chess.Board, line: Sequence[chess.Move]) -> list[int]:
    """The mover's balance after each of its moves in `line` and the reply, if the line has one."""
    side, board = board.turn, board.copy(stack=False)
    found = []
    for ply, move in enumerate(line, 1):
        board.push(move)
        if ply % 2 == 0 or ply == len(line):
            found.append(balance(board, side))
    return found or [balance(board, side)]


def takes_free_piece(board: chess.Board, move: chess.Move) -> bool:
    """Whether a move takes a piece, not a pawn, that nothing defends or that is worth more than the taker."""
    prize, taker = board.piece_type_at(move.to_square), board.piece_type_at(move.from_square)
    if prize is None or prize == chess.PAWN or taker is None:
        return False
    after = board.copy(stack=False)
    after.push(move)
    defended = any(after.generate_legal_moves(to_mask=chess.BB_SQUARES[move.to_square]))
    return not defended or VALUES[prize] - VALUES[taker] >= WORTH_WINNING


def exchange_gain(boards: Boards, square: Ints, attackers: Bits | None = None) -> Ints:
    """Static exchange evaluation: what the other side wins, in pawns, by taking the piece on each square.

    It is 0 where they do better not to take. Pins are ignored. A caller that knows the pieces that can take
    gives them as `attackers`.
    """
    takers = np.where(bb.holds(boards.row(OURS), square), boards.row(THEIRS), boards.row(OURS))
    attackers = boards.attackers(square) & takers if attackers is None else attackers
    gain = np.zeros(len(boards), np.intp)
    if len(live := bb.where(attackers)):
        boards, square = boards[live], square[live]
        gain[live] = _gain_by(
            attackers[live], boards, square, VALUE[boards.piece_at(square)], boards.occupied, takers[live]
        )
    return gain


def _gain_by(
    attackers: Bits, boards: Boards, square: Ints, prize: Ints, occupied: Bits, takers: Bits
) -> Ints:
    """The same where each square has `attackers`: the cheapest takes, and the other side may answer."""
    by_type = boards.bits[PIECE_ROWS] & attackers
    cheapest = by_type.astype(bool).argmax(axis=0)
    occupied = occupied ^ bb.lowest(by_type[cheapest, np.arange(len(square))])
    answers = boards.attackers(square, occupied) & ~takers
    if len(live := bb.where(answers)):
        prize[live] -= _gain_by(
            answers[live],
            boards[live],
            square[live],
            VALUE[1:][cheapest[live]],
            occupied[live],
            ~takers[live],
        )
    return np.maximum(prize, 0)


@dataclass(frozen=True)
class Trade:
    """The pieces that a side lost and won, dearest first, less those that were swapped evenly."""

    lost: tuple[chess.PieceType, ...] = ()
    won: tuple[chess.PieceType, ...] = ()
    plies: int = 0
    """How much of the line it takes to show this."""
    promoted: bool = False
    """Whether the side that comes out ahead has kept a newly promoted piece."""

    @property
    def balance(self) -> int:
        """The gain in pawns, which is negative for a loss."""
        return sum(VALUES[piece] for piece in self.won) - sum(VALUES[piece] for piece in self.lost)

    @property
    def spoils(self) -> str:
        """What the side that comes out ahead has got, as in ``the queen for a rook``."""
        more, less = (self.won, self.lost) if self.balance > 0 else (self.lost, self.won)
        if more == (chess.ROOK,) and less in ((chess.KNIGHT,), (chess.BISHOP,)):
            return "the exchange"
        return f"{_names(more)} for {_names(less)}" if less else _names(more)

    @property
    def prize(self) -> str:
        """The chief piece won, as in ``the queen``, without the lesser ones."""
        if self.lost and self.lost[0] >= self.won[0]:
            return "material"
        return (
            self.spoils
            if self.spoils == "the exchange" or self.won[0] == chess.PAWN
            else _names(self.won[:1])
        )


def settle(board: chess.Board, line: Sequence[chess.Move]) -> Trade | None:
    """What the side to move has won and lost once the line turns quiet, or `None` if it never does."""
    boards, takes, checks = [board.copy(stack=False)], [], []
    boards[0].promoted = chess.BB_EMPTY
    for move in line:
        takes.append(boards[-1].is_capture(move) or bool(move.promotion))
        checks.append(boards[-1].gives_check(move))
        boards.append(boards[-1].copy(stack=False))
        boards[-1].push(move)

    def is_calm(ply: int) -> bool:
        if ply + _CALM <= len(line) and not any(takes[ply : ply + _CALM] + checks[ply : ply + _CALM]):
            return True
        seen = ply + _CALM_WITH_CHECKS <= len(line) or boards[-1].is_game_over()
        return seen and not any(takes[ply : ply + _CALM_WITH_CHECKS])

    first = min(2, len(line))
    if (calm := next(filter(is_calm, range(first, len(line) + 1)), None)) is None:
        return None
    trades = [trade_between(boards[0], boards[ply], ply) for ply in range(first, calm + 1)]
    final = trades[-1].balance
    # Stop once most of the result stands: the even swaps and the pawns that follow are beside the point.
    return next(
        trade
        for trade in trades
        if min(final, 0.7 * final) <= trade.balance <= max(final, 0.7 * final)
        and not is_recapture(line, trade.plies)
    )


def best_exchange(board: chess.Board, squares: chess.Bitboard = chess.BB_ALL) -> list[chess.Move]:
    """The run of legal captures on one of `squares` that gains most for the side to move, if any gains."""
    best: list[chess.Move] = []
    most = balance(board, board.turn)
    for capture in board.generate_legal_captures(to_mask=squares):
        after = board.copy(stack=False)
        after.push(capture)
        answer = best_exchange(after, chess.BB_SQUARES[capture.to_square])
        for move in answer:
            after.push(move)
        if (lead := balance(after, board.turn)) > most:
            best, most = [capture, *answer], lead
    return best


def is_recapture(line: Sequence[chess.Move], ply: int) -> bool:
    """Whether the line has a move at `ply`, from 0, that takes the piece that has just moved."""
    return 0 < ply < len(line) and line[ply].to_square == line[ply - 1].to_square


def throws_away(board: chess.Board, line: Sequence[chess.Move]) -> bool:
    """Whether the side to move, after its first move, gives up a piece that was not pinned or hunted down."""
    board = board.copy(stack=False)
    for ply, move in enumerate(line):
        if ply and ply % 2 == 0 and is_recapture(line, ply + 1) and not is_recapture(line, ply):
            worth = _value(board, move.from_square)
            attackers = board.attackers(not board.turn, move.from_square)
            hunted = any(_value(board, square) <= worth for square in attackers)
            pinned = board.is_check() or board.is_pinned(board.turn, move.from_square)
            if worth > _value(board, move.to_square) + 1 and not hunted and not pinned:
                return True
        board.push(move)
    return False


def _value(board: chess.Board, square: chess.Square) -> int:
    return VALUES.get(board.piece_type_at(square) or chess.KING, 0)


def trade_between(start: chess.Board, end: chess.Board, plies: int = 0) -> Trade:
    """What the side to move on `start` has won and lost by `end`."""
    us, them = start.turn, not start.turn
    lost: list[chess.PieceType] = []
    won: list[chess.PieceType] = []
    for piece in reversed(VALUES):
        change = len(end.pieces(piece, us)) - len(start.pieces(piece, us))
        change -= len(end.pieces(piece, them)) - len(start.pieces(piece, them))
        (won if change > 0 else lost).extend([piece] * abs(change))
    for ours, theirs in ((chess.KNIGHT, chess.BISHOP), (chess.BISHOP, chess.KNIGHT)):
        while ours in lost and theirs in won:
            lost.remove(ours)
            won.remove(theirs)
    ahead = us if Trade(tuple(lost), tuple(won)).balance > 0 else them
    return Trade(tuple(lost), tuple(won), plies, bool(end.promoted & end.occupied_co[ahead]))


def _names(pieces: Sequence[chess.PieceType]) -> str:
    *names, last = (
        "the queen"
        if (piece, count) == (chess.QUEEN, 1)
        else f"{_COUNTS[count - 1]} {chess.piece_name(piece)}{'s' if count > 1 else ''}"
        for piece, count in Counter(pieces).items()
    )
    return f"{', '.join(names)} and {last}" if names else last
