"""Move facts: small numbers that describe each ply, the choices around it, and its kind of position."""

from collections.abc import Iterator

import chess
import numpy as np
from numpy.typing import NDArray

from chessdiff.encoding import bitboards as bb
from chessdiff.encoding.bitboards import Bits, Ints, Mask
from chessdiff.encoding.boards import OURS, THEIRS, VALUE, Boards
from chessdiff.encoding.lines import Lines
from chessdiff.encoding.material import exchange_gain

_NAMES = """
    moves_pawn moves_knight moves_bishop moves_rook moves_queen moves_king takes_pawn takes_knight
    takes_bishop takes_rook takes_queen promotes underpromotes castles en_passant distance ranks_forward
    backward sideways diagonal target_rank target_from_edge origin_to_king target_to_king target_to_own_king
    check discovered_check double_check mate quiet exchange sacrifice origin_at_risk origin_attackers
    origin_defenders target_attackers target_defenders newly_attacked newly_attacked_value x_rays_on_king
    x_rays_on_own_king rival_moves reply_moves rival_captures reply_captures rival_winning_captures
    reply_winning_captures rival_checks reply_checks rival_safe_checks reply_safe_checks
    rival_capturing_checks reply_capturing_checks rival_king_moves reply_king_moves best_rival_capture
    best_reply_capture best_rival_exchange best_reply_exchange rivals_to_target rival_checks_by_piece
    other_mates only_reply solver first last plies_left in_check takes_last_mover same_piece is_taken
    moves_again material pawns queens pawn_ending lead final_lead gain_to_come ends_in_mate
"""
FACT_NAMES = tuple(_NAMES.split())
"""The columns of `move_facts`, in order."""
MOVE_FACTS = len(FACT_NAMES)
_KINDS = np.array(chess.PIECE_TYPES)[:, None]

Facts = Iterator[tuple[str, Ints | Mask]]


def named_facts(lines: Lines) -> dict[str, Ints | Mask]:
    """Each fact for every ply. None changes under a left-right mirror, but for ties within an exchange."""
    before, after = lines.before, lines.after
    return dict(
        [*_move(lines, before), *_effect(lines, before, after), *_choices(lines), *_story(lines, before)]
    )


def move_facts(lines: Lines) -> NDArray[np.int8]:
    """[positions, facts], with zeros for the final positions."""
    named = named_facts(lines)
    facts = np.array([named[name] for name in FACT_NAMES], np.intp).T
    return lines.spread(bb.within(facts, 127).astype(np.int8))


def _move(lines: Lines, before: Boards) -> Facts:
    """What moves where."""
    moves, captured = lines.moves, lines.legal.captured[lines.played]
    piece = before.piece_at(moves.origin)
    yield from zip(map("moves_{}".format, chess.PIECE_NAMES[1:]), piece == _KINDS, strict=True)
    yield from zip(map("takes_{}".format, chess.PIECE_NAMES[1:-1]), captured == _KINDS[:-1], strict=True)
    ranks, files = (moves.target >> 3) - (moves.origin >> 3), (moves.target & 7) - (moves.origin & 7)
    yield "promotes", moves.promotion > 0
    yield "underpromotes", (moves.promotion > 0) & (moves.promotion < chess.QUEEN)
    yield "castles", before.castles(moves)
    yield "en_passant", (captured > 0) & ~bb.holds(before.occupied, moves.target)
    yield "distance", bb.distance(moves.origin, moves.target)
    yield "ranks_forward", ranks
    yield "backward", ranks < 0
    yield "sideways", ranks == 0
    yield "diagonal", np.abs(ranks) == np.abs(files)
    yield "target_rank", moves.target >> 3
    yield "target_from_edge", np.minimum(moves.target & 7, ~moves.target & 7)
    yield "origin_to_king", bb.distance(moves.origin, before.king(THEIRS))
    yield "target_to_king", bb.distance(moves.target, before.king(THEIRS))
    yield "target_to_own_king", bb.distance(moves.target, before.king(OURS))


def _effect(lines: Lines, before: Boards, after: Boards) -> Facts:
    """What the move risks and threatens."""
    moves, exchange = lines.moves, lines.legal.exchange[lines.played]
    checkers = bb.flip_ranks(lines.checkers[lines.at + 1])
    yield "check", checkers != 0
    yield "discovered_check", checkers & ~bb.BIT[moves.target] != 0
    yield "double_check", bb.count(checkers) > 1
    yield "mate", lines.mated[lines.at + 1]
    yield "quiet", (checkers == 0) & (lines.legal.captured[lines.played] == 0) & (moves.promotion == 0)
    yield "exchange", bb.within(exchange, 9)
    yield "sacrifice", exchange < 0
    # The mover before and after lie end to end, as do the kings, so that both are worked out together.
    both, mover = Boards.joined(before, after), np.concatenate([moves.origin, moves.target])
    bearers = (both.attackers(mover) & both.bits[OURS : THEIRS + 1]).reshape(2, 2, -1)
    names = "origin_defenders", "target_defenders", "origin_attackers", "target_attackers"
    yield from zip(names, bb.count(bearers).reshape(4, -1), strict=True)
    yield "origin_at_risk", np.minimum(exchange_gain(before, moves.origin, bearers[1, 0]), 9)
    reached, reaches = both.attacks(mover).reshape(2, -1)
    hit = reaches & after.row(THEIRS) & ~reached
    yield "newly_attacked", bb.count(hit)
    yield "newly_attacked_value", _worth(after, hit)
    on_ours, on_theirs = both.x_rayers(np.concatenate([before.king(OURS), before.king(THEIRS)])).reshape(
        2, -1
    )
    yield "x_rays_on_king", bb.count(on_theirs & after.row(OURS))
    yield "x_rays_on_own_king", bb.count(on_ours & before.row(THEIRS))


def _choices(lines: Lines) -> Facts:
    """What else the mover could have played, and what the other side can answer."""
    legal, wrong = lines.legal, ~lines.right
    captures, safe = legal.captured > 0, legal.exchange >= 0
    kinds = {
        "moves": np.ones_like(safe),
        "captures": captures,
        "winning_captures": captures & (legal.exchange > 0),
        "checks": legal.checks,
        "safe_checks": legal.checks & safe,
        "capturing_checks": legal.checks & captures,
        "king_moves": bb.holds(legal.before.row(chess.KING), legal.moves.origin),
    }
    chosen = np.array(list(kinds.values()))
    yield from zip(
        map("rival_{}".format, kinds),
        lines.tallies(chosen & wrong, legal.board, len(lines))[:, lines.at],
        strict=True,
    )
    yield from zip(
        map("reply_{}".format, kinds),
        lines.tallies(chosen, legal.board, len(lines))[:, lines.at + 1],
        strict=True,
    )
    for name, scores in ("capture", VALUE[legal.captured]), ("exchange", np.minimum(legal.exchange, 9)):
        yield f"best_rival_{name}", lines.best(scores * wrong)[lines.at]
        yield f"best_reply_{name}", lines.best(scores)[lines.at + 1]
    same_target = legal.moves.target == lines.spread(lines.moves.target)[legal.board]
    same_piece = legal.moves.origin == lines.spread(lines.moves.origin)[legal.board]
    yield "rivals_to_target", lines.tally(same_target & wrong)[lines.at]
    yield "rival_checks_by_piece", lines.tally(same_piece & legal.checks & wrong)[lines.at]
    yield "other_mates", lines.tally(lines.right)[lines.at] - 1
    yield "only_reply", lines.tally()[lines.at + 1] == 1


def _story(lines: Lines, before: Boards) -> Facts:
    """Where the ply stands in its line, and how the line ends."""
    at, moves = lines.at, lines.moves
    end = at + lines.plies_left[at]
    lead = lines.boards.material(OURS) - lines.boards.material(THEIRS)
    final_lead = np.where(lines.plies_left[at] % 2, -lead[end], lead[end])
    yield "solver", ~lines.black[at]
    yield "first", lines.ply[at] == 0
    yield "last", lines.plies_left[at] == 1
    yield "plies_left", np.minimum(lines.plies_left[at], 12)
    yield "in_check", lines.checkers[at] != 0
    yield "takes_last_mover", moves.target == lines.squares(-1)[1]
    yield "same_piece", moves.origin == lines.squares(-2)[1]
    yield "is_taken", moves.target == lines.squares(1)[1]
    yield "moves_again", moves.target == lines.squares(2)[0]
    yield "material", before.material(OURS)
    yield "pawns", bb.count(before.row(chess.PAWN))
    yield "queens", bb.count(before.row(chess.QUEEN))
    yield "pawn_ending", before.occupied == before.row(chess.PAWN) | before.row(chess.KING)
    yield "lead", bb.within(lead[at], 15)
    yield "final_lead", bb.within(final_lead, 15)
    yield "gain_to_come", bb.within(final_lead - lead[at], 15)
    yield "ends_in_mate", lines.mated[end]


def _worth(boards: Boards, squares: Bits) -> Ints:
    """The material on some squares, kings aside."""
    return Boards(boards.bits & squares).material(THEIRS)


EXPERTS = ("tactical", "strategic", "major_ending", "minor_ending")


def routes(lines: Lines) -> NDArray[np.float16]:
    """[positions, 4] io-chess's fixed routing: how well each expert suits a board, as shares of 1.

    Puzzles are nearly all tactical, so the thresholds are set by Lichess's puzzles and not by games: each
    expert is the first choice for more than a tenth of their boards.
    """
    boards, legal = lines.boards, lines.legal
    pawns = bb.count(boards.row(chess.PAWN))
    pieces = boards.material(OURS) + boards.material(THEIRS) - pawns
    heavy = sum(VALUE[kind] * bb.count(boards.row(kind)) for kind in (chess.ROOK, chess.QUEEN))
    captures = np.bincount(legal.board, VALUE[legal.captured], len(lines))
    checks = lines.tally(legal.checks) + 3 * (lines.checkers != 0)

    ending = _soft(32 - pieces - lines.tally() / 5, 4)
    tactical = _soft(2 * checks + captures - 9.5, 3)
    major = _soft(heavy / np.maximum(pieces, 1) - 0.78, 0.08)
    shares = [(1 - ending) * tactical, (1 - ending) * (1 - tactical), ending * major, ending * (1 - major)]
    return np.stack(shares, axis=1).astype(np.float16)


def _soft(margin: NDArray[np.float64], width: float) -> NDArray[np.float64]:
    """From 0 to 1, and a half where the margin is 0."""
    return np.asarray(0.5 + 0.5 * np.tanh(margin / (2 * width)))
