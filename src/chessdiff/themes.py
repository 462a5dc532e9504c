"""Puzzle themes, under Lichess's names: those that the board decides, and those that a model predicts."""

from collections.abc import Sequence
from itertools import compress

import chess
import numpy as np

from chessdiff.encoding import bitboards as bb
from chessdiff.encoding.bitboards import Mask
from chessdiff.encoding.boards import OURS, THEIRS
from chessdiff.encoding.lines import Lines
from chessdiff.features.motifs import Plies, Rules, named_mates, walled_in

__all__ = ["DECIDED", "PREDICTED", "THEMES"]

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
        ruled_out[theme] = ruled_out.get(theme, False) | impossible
    dropped = {theme: impossible.tolist() for theme, impossible in ruled_out.items()}
    no_mate, themes = (~solutions.mate).tolist(), []
    for n, holds in enumerate(np.stack([decided[theme] for theme in DECIDED], axis=1).tolist()):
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
        self.first = np.flatnonzero(self.plies.first & self.solver)
        self.last = np.flatnonzero(lines.plies_left[lines.at] == 1)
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
        return ((theme, self._any(shown)) for theme, shown in self.plies.moves())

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
        for theme in set(PREDICTED).difference(_IN_A_MATE_IN_ONE):
            yield theme, self.mate & (self.length == 1)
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
        return np.logical_or.reduceat(by_ply & self.solver, self.first)
