"""What one move of a solution does, in clauses such as ``forks the king and the rook on a8``.

Every clause is a fact of the board. Of the many such facts, these are those that the rest of the line uses,
or that would win something. A square is where a piece stands once the move is made.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import chess
from chess import BB_SQUARES, Move, Square, square_name

from chessdiff.encoding.material import VALUES, WORTH_WINNING, best_exchange, trade_between
from chessdiff.notation import board_after
from chessdiff.rating.explanation.turns import SolutionTurn

_KING_VALUE = 100
_MOST_FORKED = 3


class _Lineup(NamedTuple):
    """Two of the defender's pieces, one behind the other on a line of the solver's bishop, rook or queen."""

    attacker: Square
    front: Square
    back: Square


class SolverMove:
    """A solver's move, with the board `before` it, `after` it, and `later`, at the solver's next turn."""

    def __init__(self, turn: SolutionTurn) -> None:
        self.move, *self.rest = turn.rest
        self.before, self.after, self.later = turn.board, turn.after(self.move), turn.after(*turn.rest[:2])
        self.us, self.them = turn.board.turn, not turn.board.turn
        self.square, self.san = self.move.to_square, turn.board.san(self.move)
        self.king = chess.lsb(self.after.pieces_mask(chess.KING, self.them))
        self.leads_to_mate = turn.after(*turn.rest).is_checkmate()
        # At the line's end both are null moves, which are false.
        self.reply, self.follow_up = self.rest[:2] or (Move.null(), Move.null())
        self.is_taken = bool(self.reply) and self.reply.to_square == self.square
        self.takes_back_next = bool(self.reply) and self.follow_up.to_square == self.reply.to_square

    def capture(self, *, with_motifs: bool) -> str | None:
        """What the move takes or gives up. Beside a motif, a pawn is not worth the words."""
        before, square = self.before, self.square
        if before.is_en_passant(self.move):
            return "takes a pawn en passant"
        mover, prize = kind_on(before, self.move.from_square), before.piece_type_at(square)
        cost = value_on(before, self.move.from_square) - value_on(before, square)
        is_sacrifice = self.is_taken and not self.takes_back_next and cost >= WORTH_WINNING
        if not prize:
            return f"sacrifices the {mover}" if is_sacrifice else None
        taken = piece_on(before, square)
        if self._guards_next_target(before, square):
            removal = f"{taken}, which guarded {self._next_target(before)}"
            return f"sacrifices the {mover} to remove {removal}" if is_sacrifice else f"removes {removal}"
        if is_sacrifice:
            return f"sacrifices the {mover} for {taken}"
        if prize == chess.PAWN and with_motifs:
            return None
        is_pinner = self.move.from_square in before.pin(self.them, square)
        if prize != chess.PAWN and before.is_pinned(self.them, square) and not (is_pinner and self.is_taken):
            return taken.replace("the", "takes the pinned")
        if self.is_taken and mover == chess.piece_name(prize) and not self.move.promotion:
            return f"trades {mover}s on {square_name(square)}"
        if not before.move_stack and not self.after.is_attacked_by(self.them, square):
            return taken.replace("the", "takes the undefended")
        return f"takes {taken}"

    def motifs(self) -> Iterator[str]:
        """The tactics in the move, the weightiest first."""
        for motif in self._fork, self._discoveries, self._pins_and_skewers, self._lures, self._threats:
            yield from motif()

    def plain_effects(self) -> Iterator[str]:
        """What is left to say of a move with no motif, the most telling first."""
        before, after, reply, follow_up = self.before, self.after, self.reply, self.follow_up
        is_in_the_way = self.move.from_square in _path(follow_up) and follow_up.from_square != self.square
        if follow_up and is_in_the_way and not self.takes_back_next:
            yield f"clears the way for {self.later.san(follow_up)}"
        if reply and after.is_check() and after.legal_moves.count() == 1:
            yield f"forces {after.san(reply)}"
        if (self.is_taken and not self._costs_the_taker()) or not (reply or self._is_safe()):
            return
        if reply and after.is_check() and reply.from_square == self.king:
            yield f"drives the king to {square_name(reply.to_square)}"
        for target in self._targets(self.square):
            if target != self.king and (self._is_won(target) or self._is_threatened(target, self.square)):
                yield f"attacks {piece_on(after, target)}"
        if before.is_capture(self.move) or self.move.promotion:
            return
        if after.piece_type_at(self.square) == chess.PAWN and _is_passed(after, self.square):
            yield "pushes a passed pawn"
        if after.piece_type_at(self.square) == chess.KING and _has_opposition(after, self.square, self.king):
            yield "takes the opposition"
        if reply and after.is_check() and not after.is_capture(reply):
            yield f"draws {piece_on(after, reply.from_square)} to {square_name(reply.to_square)} to block"
        if before.is_check():
            yield (
                "gets out of check" if after.piece_type_at(self.square) == chess.KING else "blocks the check"
            )

    def helpless_defenders(self) -> Iterator[str]:
        """Pieces that would take something, or block a mate, but for a pin to their king."""
        after = self.after
        for _, front, back in _lineups(after, self.us):
            if back != self.king:
                continue
            pinned = f"{piece_on(after, front)} is pinned and cannot"
            for square in (after.attacks(front) - after.pin(self.them, front)) & after.occupied_co[self.us]:
                is_loose = not after.is_attacked_by(self.us, square)
                would_gain = is_loose or value_on(after, square) > value_on(after, front)
                if after.is_check():
                    matters = [square] == list(after.checkers())
                else:
                    matters = would_gain and (square == self.square or value_on(after, square) > 1)
                if matters and after.piece_type_at(square) != chess.KING:
                    yield f"{pinned} take on {square_name(square)}"
            if after.is_checkmate() and len(checkers := after.checkers()) == 1:
                between = chess.between(checkers.pop(), self.king)
                if any(after.generate_pseudo_legal_moves(BB_SQUARES[front], between)):
                    yield f"{pinned} block"

    def _fork(self) -> Iterator[str]:
        if targets := self._forked:
            yield f"forks {listed([piece_on(self.after, target) for target in targets[:_MOST_FORKED]])}"

    @cached_property
    def _forked(self) -> list[Square]:
        """What the move forks. A defended pawn does not count, nor does any pawn on the way to mate."""
        targets = []
        for target in self._targets(self.square):
            is_loose = not self.after.is_attacked_by(self.them, target) and not self.leads_to_mate
            is_lost = self._is_taken_next(target) and (is_loose or value_on(self.after, target) > 1)
            if target == self.king or is_lost or self._is_threatened(target, self.square):
                targets.append(target)
        if self.is_taken:  # it is still a fork if the only way out is to give up a dearer piece
            works = self._costs_the_taker()
        else:
            works = any(map(self._is_won, targets)) or (self._is_safe() and not self.leads_to_mate)
        return targets if len(targets) > 1 and works else []

    def _discoveries(self) -> Iterator[str]:
        before, after = self.before, self.after
        attacks = []
        for attacker in _sliders(after, self.us) & before.occupied_co[self.us]:
            for target in set(self._targets(attacker)).difference(before.attacks(attacker)):
                if target == self.king:
                    check = f"a discovered check from {piece_on(after, attacker)}"
                    yield (
                        f"gives double check, with {check}" if len(after.checkers()) > 1 else f"gives {check}"
                    )
                elif self._is_taken_next(target) or (
                    self._is_threatened(target, attacker) and not self.leads_to_mate
                ):
                    attacks.append((self._is_won(target), value_on(after, target), attacker, target))
        if attacks:
            *_, attacker, target = max(attacks)
            yield f"uncovers an attack by {piece_on(after, attacker)} on {piece_on(after, target)}"

    def _pins_and_skewers(self) -> Iterator[str]:
        """Those that the moved piece makes, and its attack on a piece that another one pins."""
        after, follow_up = self.after, self.follow_up
        old = {lineup[1:] for lineup in _lineups(self.before, self.us)}
        told = set()
        for attacker, front, back in sorted(
            _lineups(after, self.us), key=lambda one: one.attacker != self.square
        ):
            first, second = piece_on(after, front), piece_on(after, back)
            steps_aside = bool(self.reply) and self.reply.from_square == front
            wins_back = steps_aside and (follow_up.from_square, follow_up.to_square) == (attacker, back)
            if front in told or front not in self._targets(self.square):
                continue
            if value_on(after, front) >= value_on(after, back):
                is_check_at_end = not self.rest and front == self.king and self._is_threatened(back, attacker)
                if attacker == self.square and (wins_back or (is_check_at_end and self._is_safe())):
                    yield f"skewers {first} and {second} behind it"
            elif wins_back or self._is_telling_pin(attacker, front, back):
                if attacker != self.square:
                    told.add(front)
                    yield f"attacks {first}, which is pinned to {second}"
                elif (front, back) not in old:
                    told.add(front)
                    yield f"pins {first} to {second}"

    def _is_telling_pin(self, attacker: Square, front: Square, back: Square) -> bool:
        is_piece = self.after.piece_type_at(front) != chess.PAWN
        if back == self.king:
            return self._is_won(front) or (is_piece and not self.is_taken and not self.after.is_check())
        return is_piece and self._is_threatened(back, attacker) and self._is_won(front)

    def _lures(self) -> Iterator[str]:
        """A reply that is made to leave a square where it was needed, or to go where it does harm."""
        after, later, reply, follow_up = self.after, self.later, self.reply, self.follow_up
        if not reply or self.takes_back_next:
            return
        lured = piece_on(after, reply.from_square)
        leaves = follow_up.to_square not in later.attacks(reply.to_square)
        if leaves and self._guards_next_target(after, reply.from_square):
            if self.is_taken:
                yield f"lures {lured} away from guarding {self._next_target(after)}"
            elif after.is_check() and after.color_at(follow_up.to_square) == self.them and not self._forked:
                yield f"drives {lured} away from guarding {self._next_target(after)}"
        elif self.is_taken:
            then, square = board_after(later, follow_up), square_name(self.square)
            is_dear = value_on(after, reply.from_square) >= VALUES[chess.ROOK]
            is_hunted = reply.from_square == self.king or (is_dear and self._is_won(reply.from_square))
            if is_hunted and then.is_attacked_by(self.us, self.square):
                yield f"lures {lured} to {square}, to set up {later.san(follow_up)}"
            elif reply.from_square in _path(follow_up):
                yield f"lures {lured} out of the way of {later.san(follow_up)}"
            elif then.is_checkmate() and _would_escape(then, self.square):
                yield f"lures {lured} to {square}, where it shuts its own king in"

    def _threats(self) -> Iterator[str]:
        """What the solver could do with a second move: mate, or take a piece that has nowhere to go."""
        after = self.after
        if after.is_check():
            return
        passed = board_after(after, Move.null())
        checks = filter(passed.gives_check, passed.legal_moves)
        if mates := [move for move in checks if board_after(passed, move).is_checkmate()]:
            mate = self.follow_up if self.follow_up in mates else mates[0]
            yield f"{'still ' if self._was_threatened(mate) else ''}threatens {passed.san(mate)}"
        for square in chess.SquareSet(after.occupied_co[self.them] & ~after.pawns & ~after.kings):
            is_hunted = self._is_won(square) or (not self.rest and square in self._targets(self.square))
            if is_hunted and _is_trapped(after, passed, square):
                yield f"traps {piece_on(after, square)}"

    def _was_threatened(self, mate: Move) -> bool:
        """Whether the solver's move before this one made the same threat."""
        if not self.before.move_stack:
            return False
        board = self.before.copy()
        board.pop()
        if board.is_check():
            return False
        board.push(Move.null())
        return board.is_legal(mate) and board_after(board, mate).is_checkmate()

    def _targets(self, attacker: Square) -> list[Square]:
        """What one of the solver's pieces attacks and is free to take, dearest first."""
        reach = self.after.attacks(attacker) & (self.after.pin(self.us, attacker) | BB_SQUARES[self.king])
        return sorted(reach & self.after.occupied_co[self.them], key=lambda one: -value_on(self.after, one))

    def _is_threatened(self, target: Square, attacker: Square) -> bool:
        """Whether a piece, not a pawn, is dearer than its attacker or undefended."""
        board = self.after
        is_loose = not board.is_attacked_by(self.them, target)
        is_piece = board.piece_type_at(target) != chess.PAWN
        return is_piece and (is_loose or value_on(board, target) > value_on(board, attacker))

    def _is_safe(self) -> bool:
        """Whether the defender gains nothing by taking the piece that has moved."""
        return not best_exchange(self.after, BB_SQUARES[self.square])

    def _costs_the_taker(self) -> bool:
        """Whether the piece that takes the moved one is dearer, and is taken in turn for material."""
        is_dearer = value_on(self.after, self.reply.from_square) > value_on(self.after, self.square)
        return is_dearer and self.takes_back_next and not self.leads_to_mate

    def _is_won(self, square: Square) -> bool:
        """Whether the line goes on to take the defender's piece on that square, wherever it has gone."""
        for reply, move in zip(self.rest[::2], self.rest[1::2], strict=True):
            square = reply.to_square if reply.from_square == square else square
            if move.to_square == square:
                return True
        return False

    def _is_taken_next(self, square: Square) -> bool:
        """Whether the solver's next move takes the piece where it stands."""
        return bool(self.reply) and self.reply.from_square != square and self.follow_up.to_square == square

    def _guards_next_target(self, board: chess.Board, guard: Square) -> bool:
        """Whether a piece guards the square on which the next move takes or mates, and none does by then."""
        follow_up = self.follow_up
        if not follow_up or self.takes_back_next or follow_up.to_square not in board.attacks(guard):
            return False
        then = board_after(self.later, follow_up)
        pays = self.later.is_capture(follow_up) or bool(follow_up.promotion) or then.is_checkmate()
        return pays and not any(then.generate_legal_captures(to_mask=BB_SQUARES[follow_up.to_square]))

    def _next_target(self, board: chess.Board) -> str:
        """The square of the solver's next move, or the defender's piece that stays on it."""
        square = self.follow_up.to_square
        stays = board.color_at(square) == self.them and self.reply.from_square != square
        return piece_on(board, square) if stays else square_name(square)


def value_on(board: chess.Board, square: Square) -> int:
    """The worth in pawns of what stands on a square."""
    piece = board.piece_type_at(square)
    return VALUES.get(piece, _KING_VALUE) if piece else 0


def kind_on(board: chess.Board, square: Square) -> str:
    """The name of the piece that stands on a square, as in ``rook``."""
    piece = board.piece_type_at(square)
    assert piece
    return chess.piece_name(piece)


def piece_on(board: chess.Board, square: Square) -> str:
    """As in ``the rook on a8``. A king needs no square."""
    kind = kind_on(board, square)
    return "the king" if kind == "king" else f"the {kind} on {square_name(square)}"


def listed(parts: Sequence[str]) -> str:
    """``a, b and c``, with a comma before the last where a part has one or an "and" of its own."""
    if len(parts) < 2:
        return "".join(parts)
    joint = ", and " if any(" and " in part or "," in part for part in parts) else " and "
    return f"{', '.join(parts[:-1])}{joint}{parts[-1]}"


def _path(move: Move) -> chess.SquareSet:
    return chess.SquareSet.between(move.from_square, move.to_square) | BB_SQUARES[move.to_square]


def _would_escape(mate: chess.Board, square: Square) -> bool:
    """Whether a mated king could step to a square, if it were empty."""
    board = mate.copy(stack=False)
    return bool(board.remove_piece_at(square)) and any(
        board.generate_legal_moves(board.kings, BB_SQUARES[square])
    )


def _sliders(board: chess.Board, color: chess.Color) -> chess.SquareSet:
    return chess.SquareSet((board.bishops | board.rooks | board.queens) & board.occupied_co[color])


def _lineups(board: chess.Board, us: chess.Color) -> list[_Lineup]:
    theirs = board.occupied_co[not us]
    return [
        _Lineup(attacker, front, back)
        for attacker in _sliders(board, us)
        for front in board.attacks(attacker) & theirs
        for back in chess.SquareSet(chess.ray(attacker, front) & theirs)
        if chess.between(attacker, back) & board.occupied == BB_SQUARES[front]
    ]


def _is_trapped(board: chess.Board, passed: chess.Board, square: Square) -> bool:
    """Whether a piece is lost where it stands, and wherever it goes. On `passed` its owner has not moved."""
    if board.is_pinned(board.turn, square) or not best_exchange(passed, BB_SQUARES[square]):
        return False
    for move in board.generate_legal_moves(from_mask=BB_SQUARES[square]):
        moved = board_after(board, move)
        exchange = best_exchange(moved, BB_SQUARES[move.to_square])
        if trade_between(board, board_after(moved, *exchange)).balance >= 0:
            return False
    return True


def _is_passed(board: chess.Board, pawn: Square) -> bool:
    """Whether no enemy pawn stands ahead of a pawn, on its file or the two beside it."""
    us = board.color_at(pawn)
    forward = 1 if us == chess.WHITE else -1
    return not any(
        abs(chess.square_file(other) - chess.square_file(pawn)) <= 1
        and (chess.square_rank(other) - chess.square_rank(pawn)) * forward > 0
        for other in board.pieces(chess.PAWN, not us)
    )


def _has_opposition(board: chess.Board, ours: Square, theirs: Square) -> bool:
    """Whether, in a pawn ending, the kings face each other across one empty square of a file or rank."""
    faces = chess.square_distance(ours, theirs) == chess.square_manhattan_distance(ours, theirs) == 2
    is_open = not chess.between(ours, theirs) & board.occupied
    return faces and is_open and board.occupied == board.kings | board.pawns
