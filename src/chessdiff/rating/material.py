"""What a line of play wins or loses, once its captures are over."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import chess

VALUES = {chess.PAWN: 1, chess.KNIGHT: 3, chess.BISHOP: 3, chess.ROOK: 5, chess.QUEEN: 9}
_CALM = 3  # plies with no capture, promotion or check: enough for a fork to be cashed in
_CALM_WITH_CHECKS = 6
_COUNTS = ["a", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"]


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
        """The heart of a gain, as in ``the queen``, without the small change."""
        if self.lost and self.lost[0] >= self.won[0]:
            return "material"
        return (
            self.spoils
            if self.spoils == "the exchange" or self.won[0] == chess.PAWN
            else _names(self.won[:1])
        )


def settle(board: chess.Board, line: Sequence[chess.Move]) -> Trade | None:
    """The trade for the side to move, at the line's first calm after a reply. `None` if none comes."""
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
    trades = [_trade(boards[0], boards[ply], ply) for ply in range(first, calm + 1)]
    final = trades[-1].balance
    # Stop once most of the result stands: the even swaps and the pawns that follow are beside the point.
    return next(
        trade
        for trade in trades
        if min(final, 0.7 * final) <= trade.balance <= max(final, 0.7 * final)
        and not is_recapture(line, trade.plies)
    )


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


def _trade(start: chess.Board, end: chess.Board, plies: int) -> Trade:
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
        else f"{_COUNTS[count - 1]} {chess.piece_name(piece)}{'s' * (count > 1)}"
        for piece, count in Counter(pieces).items()
    )
    return f"{', '.join(names)} and {last}" if names else last
