"""Altered copies of training puzzles, which show a model what Lichess's puzzles never do.

Nobody has rated a copy, so its label is assumed from its original's, or comes from Maia or a teacher.
"""

import zlib
from dataclasses import dataclass, replace
from typing import Literal

import chess
import numpy as np
from numpy.typing import NDArray

from chessdiff.data.leakage import position_hashes
from chessdiff.data.spoilt import Maia, draw, spoilt, with_moves
from chessdiff.encoding import bitboards as bb
from chessdiff.encoding.bitboards import BIT, Bits, Ints, Mask
from chessdiff.encoding.boards import CASTLING, EN_PASSANT, OURS, THEIRS, Boards
from chessdiff.encoding.continuation import are_plain_captures, plain_captures
from chessdiff.encoding.legal import LegalMoves
from chessdiff.encoding.lines import Lines, Packed, spans
from chessdiff.features.inputs import View

Kind = Literal["key_moves", "thinned", "bare", "tails", "free_pieces", "ahead", "unfinished", "spoilt"]
NEED_MAIA: tuple[Kind, ...] = ("free_pieces", "spoilt")
"""The kinds that are made with Maia-1500."""

_FEW_PIECES = 7
_SPARSE_MATES = np.array([931, 1082, 1369, np.inf], np.float32)
"""The median ratings of Lichess's mates in one, two and three with so few pieces. Longer ones are rare."""
_FREE_PIECE_ERROR = 365.0
"""The RMS error of `free_piece_ratings`: 320 on mates in one, and 175 in carrying it over to captures."""


@dataclass(frozen=True)
class Copies:
    """One kind of copy, of a share of the puzzles that allow it. Their positions decide which.

    - ``key_moves``: a line cut to its first move. It is assumed to be as hard as the whole line.
    - ``thinned``: a mate without the defender's idle pieces. It is assumed to be no harder than before.
    - ``bare``: a mate without any idle piece or pawn of either side, as in a beginner's drill. With few
      pieces left, it is also assumed to be no harder than Lichess's median mate of that kind. Every mate
      that starts with a quiet move is copied, since drills are mostly of those and Lichess has few.
    - ``ahead``: any line without one idle piece or pawn of the defender's. It is assumed to be no harder.
    - ``tails``: a line without its first two plies. Only a teacher can rate it.
    - ``unfinished``: a line without its last two plies. It has no rating, but is not to be doubted.
    - ``free_pieces``: a lone plain capture, from a line or after a blunder. See `free_piece_ratings`.
    - ``spoilt``: a line that is no solution. It has no rating.
    """

    kind: Kind
    share: float

    def of(self, packed: Packed, view: View, maia: Maia) -> tuple[Ints, Packed]:
        """The places of the puzzles that were copied, and the copies."""
        hashes = position_hashes(packed) >> np.uint64(zlib.crc32(self.kind.encode()) % 40)
        drawn, given = hashes % 4096 < 4096 * self.share, packed.plies - packed.guessed
        if self.kind == "key_moves":
            rows = np.flatnonzero(drawn & (given - packed.black > 1))
            if view.free_pieces:
                rows = rows[~plain_captures(packed[rows].cut(packed.black[rows] + 1))]
            return rows, packed[rows].cut(packed.black[rows] + 1)
        if self.kind in ("tails", "unfinished"):
            rows = np.flatnonzero(drawn & (given - packed.black > 3))
            lines = packed[rows]
            return rows, lines.after(np.full(len(rows), 2)) if self.kind == "tails" else lines.cut(
                lines.plies - 2
            )
        drawn |= (self.kind == "bare") & _starts_quietly(packed)
        rows = np.flatnonzero(drawn & (packed.guessed == 0) & ~packed.black)
        if self.kind in ("thinned", "bare"):
            rows = rows[are_mates(packed[rows])]
            copies = thinned(packed[rows], bare=self.kind == "bare")
            changed = np.flatnonzero((copies.roots != packed.roots[rows]).any(axis=1))
            return rows[changed], copies[changed]
        rng = np.random.default_rng(zlib.crc32(hashes.tobytes()))
        if self.kind == "ahead":
            kept, copies = _ahead(packed[rows], rng)
        else:
            kept, copies = (spoilt if self.kind == "spoilt" else _free_pieces)(packed[rows], maia, rng)
        return rows[kept], copies

    def targets(self, copies: Packed, ratings: NDArray[np.float32]) -> NDArray[np.float32]:
        """The labels that are assumed from the originals' `ratings`. NaN where none can be."""
        if self.kind != "key_moves" and not self.bounded:
            return np.full_like(ratings, np.nan)
        sparse = (self.kind == "bare") & (bb.count(Boards(copies.roots.T).occupied) <= _FEW_PIECES)
        return np.where(
            sparse, np.minimum(ratings, _SPARSE_MATES.take(copies.plies // 2, mode="clip")), ratings
        )

    @property
    def bounded(self) -> bool:
        """Whether the assumed labels are upper bounds."""
        return self.kind in ("thinned", "bare", "ahead")

    @property
    def label_error(self) -> float:
        """How far the labels are taken to be from the truth, if the range is to learn that. Otherwise 0."""
        return _FREE_PIECE_ERROR if self.kind == "free_pieces" else 0.0


def free_piece_ratings(chances: NDArray[np.float32]) -> NDArray[np.float32]:
    """The rating of a lone move that Maia-1500 plays with each probability.

    This is the line that fits Lichess's mates in one, which are its only puzzles of one move.
    """
    chances = chances.clip(0.002, 0.998)
    return np.asarray(1141 - 250 * chances - 49 * np.log(chances / (1 - chances)), np.float32)


def chances_of(lone_moves: Packed, maia: Maia) -> NDArray[np.float32]:
    """Maia-1500's probability of each line's only move."""
    roots = lone_moves.cut(0 * lone_moves.plies)
    legal = LegalMoves.of(roots.final_boards())
    played = legal.moves.equals(Lines(lone_moves).moves[legal.board])
    return maia.probabilities(roots, legal)[played].astype(np.float32)


def _free_pieces(packed: Packed, maia: Maia, rng: np.random.Generator) -> tuple[Ints, Packed]:
    """A line's first move if that is a plain capture. Or else, by lot, its last, or one after a blunder."""
    first, last = packed.cut(np.ones_like(packed.plies)), packed.after(packed.plies - 1)
    from_first = plain_captures(first)
    from_last = ~from_first & plain_captures(last) & (rng.random(len(packed)) < 0.5)
    rest = np.flatnonzero(~from_first & ~from_last)
    blundered, captures = _after_blunders(packed[rest], maia, rng)
    rows = [np.flatnonzero(from_first), np.flatnonzero(from_last), rest[blundered]]
    copies = Packed.joined([first[rows[0]], last[rows[1]], captures])
    kept = np.unique(LegalMoves.of(copies.final_boards()).board)  # a mate in one has a true rating
    return np.concatenate(rows)[kept], copies[kept]


def _after_blunders(packed: Packed, maia: Maia, rng: np.random.Generator) -> tuple[Ints, Packed]:
    """The solver hangs a piece with a wrong move, as a person might, and the other side takes it."""
    roots = packed.cut(0 * packed.plies)
    legal = LegalMoves.of(roots.final_boards())
    replies = LegalMoves.of(legal.after)
    winning = np.flatnonzero(replies.exchange >= 2)
    winning = winning[are_plain_captures(replies.before[winning], replies.moves[winning])]
    hangs = np.isin(np.arange(len(legal.board)), replies.board[winning])
    hangs[Lines(packed.cut(np.ones_like(packed.plies))).moves[legal.board].equals(legal.moves)] = False
    blunders = draw(legal, maia.probabilities(roots, legal) * hangs, rng)
    rows = legal.board[blunders]
    boards = with_moves(roots, legal, blunders)[rows].after(np.ones(len(rows), np.intp))
    winning = winning[np.isin(replies.board[winning], blunders)]
    winning = winning[np.lexsort((-replies.exchange[winning], replies.board[winning]))]
    best = winning[np.unique(replies.board[winning], return_index=True)[1]]
    return rows, with_moves(boards, replace(replies, board=np.searchsorted(blunders, replies.board)), best)


def _ahead(packed: Packed, rng: np.random.Generator) -> tuple[Ints, Packed]:
    """The lines that stay legal, and stay mates, without one defending man that they never touch."""
    boards = Boards(packed.roots.T)
    line, square = bb.members(boards.row(THEIRS) & ~boards.row(chess.KING) & ~_moved(packed))
    order = rng.permutation(len(line))
    rows, first = np.unique(line[order], return_index=True)
    copies = replace(packed[rows], roots=packed.roots[rows] & ~BIT[square[order[first]], None])
    kept = np.flatnonzero(_are_legal(Lines(copies)) & (are_mates(copies) == are_mates(packed[rows])))
    return rows[kept], copies[kept]


def thinned(mates: Packed, *, bare: bool = False) -> Packed:
    """Mating lines without each defending piece that they do not need. `bare` tries every piece and pawn."""
    boards = Boards(mates.roots.T)
    spare = boards.occupied & ~boards.row(chess.KING) & ~_moved(mates)
    if not bare:
        spare &= boards.row(THEIRS) & ~boards.row(chess.PAWN)
    roots = mates.roots.copy()
    for side in THEIRS, OURS:  # our piece may be needed only against one of theirs
        untried = spare & boards.row(side)
        while len(rows := np.flatnonzero(untried)):
            piece = bb.lowest(untried[rows])
            untried[rows] ^= piece
            trial = replace(mates[rows], roots=roots[rows] & ~piece[:, None])
            holds = are_mates(trial)
            roots[rows[holds]] = trial.roots[holds]
    return replace(mates, roots=roots)


def are_mates(packed: Packed) -> Mask:
    """Which lines start from a possible position, are legal, and end in mate."""
    lines = Lines(packed)
    mates: Mask = _are_legal(lines) & lines.mated[lines.plies_left == 0]
    return mates


def _are_legal(lines: Lines) -> Mask:
    packed = lines.packed
    legal = np.bincount(lines.line[lines.legal.board[lines.played]], minlength=len(packed)) == packed.plies
    roots = Boards(packed.roots.T)
    possible = (roots.turned().checkers() == 0) & (bb.count(roots.checkers()) < 2)
    both: Mask = legal & possible
    return both


def _moved(packed: Packed) -> Bits:
    """The squares that a line's moves leave or reach, and those of the pieces that have special rights."""
    ply = spans(np.zeros_like(packed.plies), packed.plies)
    touched = np.bitwise_or.reduce(BIT[packed.moves[:, :2] ^ 56 * (ply[:, None] % 2)], axis=1)
    squares = np.zeros(len(packed), np.uint64)
    np.bitwise_or.at(squares, np.repeat(np.arange(len(packed)), packed.plies), touched)
    roots = Boards(packed.roots.T)
    return squares | roots.row(CASTLING) | roots.row(EN_PASSANT) >> np.uint64(8)


def _starts_quietly(packed: Packed) -> Mask:
    after = packed.cut(np.ones_like(packed.plies)).final_boards()
    same_pieces = bb.count(after.occupied) == bb.count(Boards(packed.roots.T).occupied)
    quiet: Mask = same_pieces & (after.checkers() == 0)
    return quiet
