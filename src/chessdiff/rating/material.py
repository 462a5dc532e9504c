"""What a line of play wins or loses, once its captures are over."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import chess

_VALUES = {chess.PAWN: 1, chess.KNIGHT: 3, chess.BISHOP: 3, chess.ROOK: 5, chess.QUEEN: 9}
_CALM = 3  # plies with no capture, check or promotion: enough for a fork to be cashed in
_COUNTS = ["a", "two", "three", "four", "five", "six", "seven", "eight"]


@dataclass(frozen=True)
class Trade:
    """The pieces that a side lost and won, dearest first, less those that were swapped evenly."""

    lost: tuple[chess.PieceType, ...]
    won: tuple[chess.PieceType, ...]
    plies: int
    """How much of the line it takes to show this."""
    promoted: bool = False
    """Whether the side that comes out ahead promoted a pawn."""

    @property
    def balance(self) -> int:
        """The gain in pawns, which is negative for a loss."""
        return sum(map(_VALUES.__getitem__, self.won)) - sum(map(_VALUES.__getitem__, self.lost))

    def __str__(self) -> str:
        """An uneven trade in words, as in ``loses the queen for a rook``."""
        verb, more, less = (
            ("wins", self.won, self.lost) if self.balance > 0 else ("loses", self.lost, self.won)
        )
        if self.promoted:
            return "promotes a pawn" if self.balance > 0 else "lets a pawn promote"
        if more == (chess.ROOK,) and less in ((chess.KNIGHT,), (chess.BISHOP,)):
            return f"{verb} the exchange"
        return f"{verb} {_names(more)} for {_names(less)}" if less else f"{verb} {_names(more)}"


def settle(board: chess.Board, line: Sequence[chess.Move]) -> Trade | None:
    """The trade for the side to move, at the line's first calm after a reply. `None` if none comes."""
    boards, forcing = [board.copy(stack=False)], []
    for move in line:
        forcing.append(boards[-1].is_capture(move) or boards[-1].gives_check(move) or bool(move.promotion))
        boards.append(boards[-1].copy(stack=False))
        boards[-1].push(move)
    if line and boards[-1].is_game_over():
        forcing += [False] * _CALM
    first = min(2, len(line))
    calms = (n for n in range(first, len(forcing) - _CALM + 1) if not any(forcing[n : n + _CALM]))
    if (calm := next(calms, None)) is None:
        return None
    trades = [_trade(boards[0], boards[n], line[:n]) for n in range(first, calm + 1)]
    # Even swaps at the end add nothing, so stop at the first point that has the result and no recapture.
    return next(
        trade
        for trade in trades
        if trade.balance == trades[-1].balance
        and (trade.plies == calm or line[trade.plies].to_square != line[trade.plies - 1].to_square)
    )


def _trade(start: chess.Board, end: chess.Board, line: Sequence[chess.Move]) -> Trade:
    us, them = start.turn, not start.turn
    lost: list[chess.PieceType] = []
    won: list[chess.PieceType] = []
    for piece in reversed(_VALUES):
        change = len(end.pieces(piece, us)) - len(start.pieces(piece, us))
        change -= len(end.pieces(piece, them)) - len(start.pieces(piece, them))
        (won if change > 0 else lost).extend([piece] * abs(change))
    for ours, theirs in ((chess.KNIGHT, chess.BISHOP), (chess.BISHOP, chess.KNIGHT)):
        while ours in lost and theirs in won:
            lost.remove(ours)
            won.remove(theirs)
    ahead = Trade(tuple(lost), tuple(won), len(line)).balance > 0
    promoted = any(move.promotion for move in line[0 if ahead else 1 :: 2])
    return Trade(tuple(lost), tuple(won), len(line), promoted)


def _names(pieces: Sequence[chess.PieceType]) -> str:
    *names, last = (
        "the queen"
        if (piece, count) == (chess.QUEEN, 1)
        else f"{_COUNTS[count - 1]} {chess.piece_name(piece)}{'s' * (count > 1)}"
        for piece, count in Counter(pieces).items()
    )
    return f"{', '.join(names)} and {last}" if names else last
