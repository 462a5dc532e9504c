"""Puzzle themes, under Lichess's names: the rules for those that the board decides, and the predicted ones.

The rules come near Lichess's tags without being them. The input ``motifs/1`` uses them too, so a rule named
in `MOTIFS` must not change.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import compress
from typing import cast

import chess
import numpy as np
from numpy.typing import NDArray

from chessdiff.encoding import bitboards as bb
from chessdiff.encoding.bitboards import BIT, Bits, Ints, Mask
from chessdiff.encoding.boards import OURS, THEIRS, VALUE, Boards
from chessdiff.encoding.lines import Lines
from chessdiff.encoding.material import exchange_gain

__all__ = ["DECIDED", "PREDICTED", "THEMES"]

MOTIFS = (
    "fork",
    "pin",
    "skewer",
    "discoveredAttack",
    "doubleCheck",
    "hangingPiece",
    "trappedPiece",
    "capturingDefender",
    "deflection",
    "attraction",
    "sacrifice",
    "quietMove",
    "advancedPawn",
    "promotion",
    "mate",
    "backRankMate",
    "smotheredMate",
    "pawnEndgame",
    "knightEndgame",
    "bishopEndgame",
    "rookEndgame",
    "queenEndgame",
)
"""The columns of `motifs`."""

Rules = Iterator[tuple[str, Mask]]

_LEFT_OF = np.array([sum(chess.BB_FILES[: square & 7]) for square in chess.SQUARES], np.uint64)


def motifs(lines: Lines) -> NDArray[np.bool_]:
    """[puzzles, 22] Whether any of the solver's moves shows each motif."""
    plies = Plies(lines)
    found = dict([*plies.attacks(), *plies.lures(), *plies.moves(), *plies.mates(), *plies.endings()])
    solver = ~lines.black[lines.at]
    line, puzzles = lines.line[lines.at], len(lines.packed)
    return np.stack([np.bincount(line, found[name] & solver, puzzles) > 0 for name in MOTIFS], axis=1)


class Plies:
    """Every ply of some lines, as its mover sees it. Each rule gives a truth value for each ply."""

    def __init__(self, lines: Lines) -> None:
        self.lines, at = lines, lines.at
        self.origin, self.target = lines.moves.origin, lines.moves.target
        self.before, self.after = lines.before, lines.after
        self.piece, self.captured = self.after.piece_at(self.target), self.before.captured(lines.moves)
        self.checkers = bb.flip_ranks(lines.checkers[at + 1])
        self.first = lines.ply[at] < 2
        self.goes_on = lines.plies_left[at] > 2
        self.reply_origin, self.reply_target = lines.squares(1)
        self.next_origin, self.next_target = lines.squares(2)

    @cached_property
    def later(self) -> Boards:
        """The position at the mover's next turn."""
        return self.lines.boards[self.lines.at + 2 * self.goes_on]

    @cached_property
    def next_takes(self) -> Mask:
        return self.goes_on & bb.holds(self.later.row(THEIRS), self.next_target)

    def attacks(self) -> Rules:
        before, after, target = self.before, self.after, self.target
        hit = after.attacks(target) & after.row(THEIRS) & ~after.row(chess.PAWN)
        ply, square = bb.members(hit)
        victims = after[ply]
        loose = victims.attackers(square) & victims.row(THEIRS) == 0
        prizes = np.bincount(
            ply, loose | (VALUE[victims.piece_at(square)] > VALUE[self.piece[ply]]), len(hit)
        )
        safe = exchange_gain(after, target) == 0
        yield "fork", self.goes_on & (prizes > 1) & safe & (self.piece != chess.KING)
        yield "pin", self._pinned(after) & (after.attackers(target) | after.attacks(target)) != 0

        follows_through = self.next_takes & (self.next_origin == target)
        was_in_front = bb.holds(after.attacks(target), self.reply_origin)
        was_behind = ~bb.holds(after.attacks(target), self.next_target) & (
            self.next_target != self.reply_target
        )
        yield "skewer", follows_through & was_in_front & was_behind
        opened = after.attacks(self.next_origin) & ~before.attacks(self.next_origin)
        uncovered = self.next_takes & (self.next_origin != target) & bb.holds(opened, self.next_target)
        yield "discoveredAttack", (self.checkers & ~BIT[target] != 0) | uncovered

        undefended = before.attackers(target) & before.row(THEIRS) == 0
        yield "hangingPiece", self.first & (self.captured > chess.PAWN) & undefended & ~self._sacrificed()
        hunted = np.where(self.reply_target == self.next_target, self.reply_origin, self.next_target)
        yield "trappedPiece", self.next_takes & (self.checkers == 0) & self._trapped(hunted)

    def lures(self) -> Rules:
        before, target = self.before, self.target
        elsewhere = self.next_takes & (self.next_target != target) & (self.next_target != self.reply_target)
        unguarded = self.later.attackers(self.next_target) & self.later.row(THEIRS) == 0
        guarded = bb.holds(before.attacks(target), self.next_target)
        yield "capturingDefender", elsewhere & (self.captured > 0) & guarded & unguarded
        left_post = bb.holds(self.after.attacks(self.reply_origin), self.next_target)
        forced = (self.reply_target == target) | (self.checkers != 0)
        yield "deflection", elsewhere & forced & left_post & unguarded
        lured = self.goes_on & (self.reply_target == target) & (self.later.piece_at(target) >= chess.ROOK)
        then = self.lines.boards[self.lines.at + np.where(self.goes_on, 3, 1)].turned()
        yield (
            "attraction",
            lured & (self.next_target != target) & bb.holds(then.attacks(self.next_target), target),
        )
        yield "sacrifice", self._sacrificed()
        calm = (self.checkers == 0) & (before.checkers() == 0) & (self.captured == 0)
        calm &= self.after.attacks(target) & self.after.row(THEIRS) == 0
        advanced = bb.holds(before.row(chess.PAWN), self.origin) & (target >= chess.A6)
        yield "quietMove", self.goes_on & calm & ~advanced & (self.piece != chess.KING)

    def moves(self) -> Rules:
        before, target, moves, takes = self.before, self.target, self.lines.moves, self.captured > 0
        yield "doubleCheck", bb.count(self.checkers) > 1
        yield "promotion", moves.promotion > 0
        yield "underPromotion", (moves.promotion > 0) & (moves.promotion < chess.QUEEN)
        yield "enPassant", takes & ~bb.holds(before.occupied, target)
        yield "castling", before.castles(moves)
        yield "attackingF2F7", takes & (before.king(THEIRS) == chess.E8) & (target == chess.F7)
        yield "advancedPawn", bb.holds(before.row(chess.PAWN), self.origin) & (target >= chess.A7)

    def mates(self) -> Rules:
        after, mate = self.after, self.lines.mated[self.lines.at + 1]
        king = after.king(THEIRS)
        exits, last_rank = bb.KING_ATTACKS[king] & ~after.row(THEIRS), np.uint64(chess.BB_RANK_8)
        yield "mate", mate
        along_the_rank = (king >= chess.A8) & (self.checkers & last_rank != 0)
        yield "backRankMate", mate & along_the_rank & (exits & ~last_rank == 0)
        yield "smotheredMate", mate & (exits == 0) & (self.checkers & after.row(chess.KNIGHT) != 0)

    def endings(self) -> Rules:
        before = self.before
        pieces = before.occupied & ~(before.row(chess.PAWN) | before.row(chess.KING))
        yield "pawnEndgame", self.first & (pieces == 0)
        for kind in range(chess.KNIGHT, chess.KING):
            yield (
                f"{chess.piece_name(kind)}Endgame",
                self.first & (pieces != 0) & (pieces == before.row(kind)),
            )

    def _sacrificed(self) -> Mask:
        """Whether the mover's next move leaves them two pawns worse off than the solution began."""
        lines = self.lines
        lead = lines.boards.material(OURS) - lines.boards.material(THEIRS)
        start = lines.at - lines.ply[lines.at] + lines.packed.black[lines.line[lines.at]]
        then = -lead[lines.at + np.where(self.goes_on, 3, 1)]
        worse: Mask = self.goes_on & (then <= lead[start] - 2)
        return worse

    def _trapped(self, square: Ints) -> Mask:
        """Whether their piece on each square is lost where it stands, and by every move that it has."""
        legal, at, after = self.lines.legal, self.lines.at, self.after
        hunted = np.full(len(self.lines), -1)
        hunted[at + 1] = square ^ 56
        tried = bb.where(legal.moves.origin == hunted[legal.board])
        lost = exchange_gain(legal.after[tried], legal.moves.target[tried] ^ 56)
        saved = lost <= VALUE[legal.before[tried].captured(legal.moves[tried])]
        escapes = np.bincount(legal.board[tried], saved, len(self.lines))[at + 1]
        piece = bb.holds(after.row(THEIRS) & ~after.row(chess.PAWN) & ~self._pinned(after), square)
        trapped: Mask = piece & (exchange_gain(after, square) > 0) & (escapes == 0)
        return trapped

    @staticmethod
    def _pinned(boards: Boards) -> Bits:
        """Their pieces that shield their king from one of ours."""
        king = boards.king(THEIRS)
        ply, pinner = bb.members(boards.x_rayers(king) & boards.row(OURS))
        king, occupied = king[ply], boards.occupied[ply]
        straight = bb.holds(bb.rook_attacks(king, np.zeros_like(occupied)), pinner)
        between = np.where(
            straight,
            bb.rook_attacks(king, occupied) & bb.rook_attacks(pinner, occupied),
            bb.bishop_attacks(king, occupied) & bb.bishop_attacks(pinner, occupied),
        )
        pinned = np.zeros(len(boards), np.uint64)
        np.bitwise_or.at(pinned, ply, between)
        return pinned & boards.row(THEIRS)


def named_mates(mates: Boards) -> Iterator[tuple[str, Mask]]:
    """Which patterns each board shows, if we have just mated their king. Otherwise it means nothing.

    - Anastasia's: a rook or queen mates along a side file, with the king's own piece beside it and a knight
      three files away on its rank.
    - Arabian: a rook mates beside a cornered king, guarded by a knight on the corner's diagonal.
    - Hook: a rook mates beside the king, guarded by a knight that is beside it too, which a pawn guards.
    - Boden's, double bishop: only bishops attack the king's field, from both sides of its file or from one.
    - Dovetail: a queen mates diagonally beside a king off the edge, whose own pieces block the two exits.
    """
    king = mates.king(THEIRS)
    pawns, knights, bishops, rooks, queens = mates.bits[chess.PAWN : chess.KING] & mates.row(OURS)
    checkers = mates.attackers(king) & mates.row(OURS)
    checker, around = bb.square_of(bb.lowest(checkers)) % 64, bb.KING_ATTACKS[king]
    at_the_side, at_the_end = (king & 7) % 7 == 0, (king >> 3) % 7 == 0
    files, ranks = np.abs((checker & 7) - (king & 7)), np.abs((checker >> 3) - (king >> 3))

    inward = np.where(king & 7, -1, 1)
    along_the_side = at_the_side & (files == 0) & bb.holds(rooks | queens, checker)
    boxed_in = bb.holds(mates.row(THEIRS), king + inward) & bb.holds(knights, (king + 3 * inward) % 64)
    yield "anastasiaMate", along_the_side & boxed_in

    close_rook = bb.holds(rooks & around, checker)
    guards = bb.KNIGHT_ATTACKS[checker] & knights
    diagonal = bb.bishop_attacks(king, np.zeros_like(around))
    yield "arabianMate", close_rook & at_the_side & at_the_end & (guards & diagonal != 0)
    yield "hookMate", close_rook & (guards & around & _pawn_attacks(pawns) != 0)

    # Our pieces that bear on the king or on a square beside it.
    board, square = bb.members(around)
    bearers = mates[board].attackers(square) & mates.row(OURS)[board]
    hunters = checkers | _union(bearers, board, len(mates))
    two_bishops = (hunters & ~bishops == 0) & (bb.count(bishops) > 1)
    crossing = bb.count(bishops & _LEFT_OF[king]) == 1
    yield "bodenMate", two_bishops & crossing
    yield "doubleBishopMate", two_bishops & ~crossing

    close_queen = bb.holds(queens & around, checker) & (files == ranks)
    helped = np.bincount(board, (square != checker[board]) & (bearers & ~checkers[board] != 0), len(mates))
    tail = around & mates.row(THEIRS) == around & bb.KNIGHT_ATTACKS[checker]
    yield "dovetailMate", close_queen & tail & ~at_the_side & ~at_the_end & (helped == 0)


def walled_in(mates: Boards) -> Mask:
    """Whether none of our pieces bears on the seventh-rank squares beside their king."""
    board, square = bb.members(bb.KING_ATTACKS[mates.king(THEIRS)] & np.uint64(chess.BB_RANK_7))
    attacked = mates[board].attackers(square) & mates.row(OURS)[board] != 0
    return np.equal(np.bincount(board, attacked, len(mates)), 0)


def _pawn_attacks(pawns: Bits) -> Bits:
    left, right = pawns & ~np.uint64(chess.BB_FILE_A), pawns & ~np.uint64(chess.BB_FILE_H)
    return cast(Bits, left << np.uint64(7) | right << np.uint64(9))


def _union(words: Bits, board: Ints, boards: int) -> Bits:
    union = np.zeros(boards, np.uint64)
    np.bitwise_or.at(union, board, words)
    return union


_MATES = (
    *(f"mateIn{moves}" for moves in range(1, 6)),
    "anastasiaMate",
    "arabianMate",
    "backRankMate",
    "bodenMate",
    "doubleBishopMate",
    "dovetailMate",
    "hookMate",
    "smotheredMate",
)
_MOVES = (
    "doubleCheck",
    "underPromotion",
    "promotion",
    "enPassant",
    "castling",
    "attackingF2F7",
    "advancedPawn",
)
_ENDINGS = (
    "pawnEndgame",
    "knightEndgame",
    "bishopEndgame",
    "rookEndgame",
    "queenEndgame",
    "queenRookEndgame",
)

DECIDED = (*_MATES, *_MOVES, *_ENDINGS, "mate")
"""The themes that the position and the line decide, whatever the model. ``mateIn5`` is five moves or more."""

PREDICTED = (
    "attraction",
    "capturingDefender",
    "clearance",
    "defensiveMove",
    "deflection",
    "discoveredAttack",
    "exposedKing",
    "fork",
    "hangingPiece",
    "interference",
    "intermezzo",
    "kingsideAttack",
    "pin",
    "queensideAttack",
    "quietMove",
    "sacrifice",
    "skewer",
    "trappedPiece",
    "xRayAttack",
    "zugzwang",
)
"""The themes that the shipped models predict. A model of your own may have others."""

THEMES = tuple(sorted(DECIDED + PREDICTED))
"""Every theme that a shipped model's ratings can have."""

_IN_A_MATE_IN_ONE = ("discoveredAttack", "hangingPiece", "kingsideAttack", "pin", "queensideAttack")
_BY_A_SLIDER = ("clearance", "discoveredAttack", "pin", "skewer", "xRayAttack")
_BY_A_CAPTURE = ("capturingDefender", "interference", "intermezzo", "skewer", "trappedPiece", "xRayAttack")


def themes_of(lines: Lines, predicted: Sequence[Sequence[str]]) -> list[tuple[str, ...]]:
    """Each line's themes: its mates, then the predicted ones that the board allows, then the other facts."""
    solutions = _Solutions(lines)
    decided = dict([*solutions.mates(), *solutions.moves(), *solutions.endings()])
    ruled_out = dict.fromkeys(DECIDED, np.ones(len(predicted), bool))
    for theme, impossible in solutions.impossible():
        ruled_out[theme] = ruled_out[theme] | impossible if theme in ruled_out else impossible
    dropped = {theme: impossible.tolist() for theme, impossible in ruled_out.items()}
    no_mate, themes = (~solutions.mate).tolist(), []
    for n, holds in enumerate(np.array([decided[theme] for theme in DECIDED]).T.tolist()):
        allowed = [
            theme
            for theme in predicted[n]
            if not (dropped[theme][n] if theme in dropped else no_mate[n] and theme.endswith("Mate"))
        ]
        facts = compress(DECIDED[len(_MATES) :], holds[len(_MATES) :])
        themes.append((*compress(_MATES, holds), *allowed, *facts))
    return themes


class _Solutions:
    """What the rules of `Plies` say of whole solutions. Each gives a truth value for each line."""

    def __init__(self, lines: Lines) -> None:
        self.lines, self.plies = lines, Plies(lines)
        self.solver = ~lines.black[lines.at]
        self.first = bb.where(self.plies.first & self.solver)
        self.last = bb.where(lines.plies_left[lines.at] == 1)
        self.length = (self.last - self.first) // 2 + 1
        """In the solver's moves."""
        self.mate = lines.mated[lines.at[self.last] + 1]

    def mates(self) -> Rules:
        yield "mate", self.mate
        if not self.mate.any():  # spares most single puzzles the work
            yield from dict.fromkeys(_MATES, self.mate).items()
            return
        for moves in range(1, 6):
            yield f"mateIn{moves}", self.mate & (np.minimum(self.length, 5) == moves)
        finishes, final = dict(self.plies.mates()), self.plies.after[self.last]
        yield "smotheredMate", finishes["smotheredMate"][self.last]
        yield "backRankMate", finishes["backRankMate"][self.last] & walled_in(final)
        for theme, shown in named_mates(final):
            yield theme, self.mate & shown

    def moves(self) -> Rules:
        themes, shown = zip(*self.plies.moves(), strict=True)
        return zip(themes, self._any(np.array(shown)), strict=True)

    def endings(self) -> Rules:
        """An ending with pieces must outlast the first move, which may take the last of them."""
        before, after = self.plies.before[self.first], self.plies.after[self.first]
        kinds, kinds_after = (boards.bits[chess.KNIGHT : chess.KING] != 0 for boards in (before, after))
        lasts = (kinds == kinds_after).all(axis=0)
        for theme, shown in self.plies.endings():
            yield theme, shown[self.first] & (lasts | (theme == "pawnEndgame"))
        knights, bishops, rooks, _ = kinds
        one_queen = (bb.count(before.row(chess.QUEEN)) == 1) & (bb.count(after.row(chess.QUEEN)) == 1)
        yield "queenRookEndgame", lasts & one_queen & rooks & ~knights & ~bishops

    def impossible(self) -> Rules:
        """Predicted themes that lack what they need. A lone key move may show them in moves to come."""
        plies, start = self.plies, self.plies.before[self.first]
        yield from dict.fromkeys(
            set(PREDICTED) - set(_IN_A_MATE_IN_ONE), self.mate & (self.length == 1)
        ).items()
        sliders = np.bitwise_or.reduce(plies.after.bits[chess.BISHOP : chess.KING]) & plies.after.row(OURS)
        yield from dict.fromkeys(_BY_A_SLIDER, ~self._any(sliders != 0)).items()
        played_out = self.length > 1
        yield from dict.fromkeys(_BY_A_CAPTURE, played_out & ~self._any(plies.captured > 0)).items()
        yield "quietMove", played_out & ~self._any((plies.captured == 0) & (plies.checkers == 0))
        yield "defensiveMove", self.mate
        yield "hangingPiece", plies.captured[self.first] <= chess.PAWN
        yield "trappedPiece", start.row(THEIRS) & ~(start.row(chess.PAWN) | start.row(chess.KING)) == 0
        on_the_kingside = start.king(THEIRS) & 7 > 3
        yield "kingsideAttack", ~on_the_kingside
        yield "queensideAttack", on_the_kingside

    def _any(self, by_ply: Mask) -> Mask:
        """Whether it holds for any of the solver's moves."""
        return np.logical_or.reduceat(by_ply & self.solver, self.first, axis=-1)
