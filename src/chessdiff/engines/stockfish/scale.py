"""What one version's centipawns are worth in another's. Every threshold here is in Stockfish 15's."""

import re
from collections.abc import Callable

CURRENT_SCALE = 361 / 208
"""Up to version 15, +1.00 was 208 internal units. 15.1 made it the lead that wins half the games: 361."""

REFERENCE_NODES = 4_000

# Positions from three classic games, each with a pawn or a piece taken off, and their classic centipawns by
# Stockfish 15.1 at that many nodes. They span the scores on which a puzzle is accepted or turned down.
_REFERENCE = {
    "rn1qkbnr/ppp2ppp/8/4p3/2B1P3/5Q2/PPP2PPP/R1B1K2R b KQkq -": 616,
    "r3kb1r/p2nqppp/5n2/1B2p1B1/4P3/1Q6/P1P2PPP/2KR3R b kq -": 463,
    "4kb1r/p2B1ppp/4qn2/4p3/4P3/1Q6/PPP2PPP/2KR4 b k -": 592,
    "rnbqkb1r/pp2pppp/2p2n2/8/3PN3/3Q4/P1P2PPP/R1B1KBNR b KQkq -": 243,
    "rnb1kb1r/pp3ppp/2p2n2/q3P3/4N3/3Q4/PPPB1PPP/R3KB1R b KQkq -": 443,
    "rnb1kb1r/pp3ppp/2p2n2/4q3/8/3Q4/PPPB1PPP/2KR1BNR b kq -": 633,
    "rnbqkb1r/pppp1p1p/6p1/4P2n/5p2/5N2/PPP1B1PP/RNBQK2R b KQkq -": 392,
    "rnbq1rk1/ppp2pbp/3p2p1/7n/3P1p2/2N5/PPP1B1PP/R1BQNRK1 b - -": 227,
    "rnbq1rk1/ppp2pbp/6p1/4p3/3P1p2/2N5/PPP3PP/R1BQNRK1 b - -": 656,
    "r1b2rk1/ppp2pbp/2n5/4P2p/5B2/8/1PP3PP/R2NNRK1 b - -": 413,
    "r4rk1/ppp2pbp/2n5/4Pb1p/5B2/4N3/PPP3P1/R3NRK1 b - -": 288,
    "r3r1k1/ppN2p1p/2n3b1/4b1Np/5B2/8/PPP3P1/R4RK1 b - -": 311,
    "2r1r1k1/pp3p1p/6b1/6Np/3n4/2P3B1/PP4P1/R4RK1 b - -": 604,
    "4r1k1/pp3p1p/3B2b1/8/3P3p/8/PPr3PP/R4RK1 b - -": 359,
    "6k1/pp3p1p/3B2b1/8/3P3p/8/PPr3rP/4RR1K b - -": 333,
    "8/pp2R2p/3B1kb1/5p2/3P3p/8/PPr3rP/5R1K b - -": 472,
}


def centipawn_scale(name: str) -> float:
    """What turns the centipawns of the engine with this UCI name into classic ones, by its version alone."""
    version = _version(name)
    return 1.0 if version and version < (15, 1) else CURRENT_SCALE


def measured_scale(name: str, centipawns: Callable[[str], int | None]) -> float:
    """The same, but measured for any version after 15.1, as each of those has a pawn of its own.

    `centipawns` is the engine's own score of a FEN after `REFERENCE_NODES`, or `None` for a mate.
    """
    version = _version(name)
    if version and version <= (15, 1):
        return centipawn_scale(name)
    pairs = [(known, own) for fen, known in _REFERENCE.items() if (own := centipawns(fen)) and own > 0]
    return sum(known for known, _ in pairs) / sum(own for _, own in pairs) if pairs else CURRENT_SCALE


def _version(name: str) -> tuple[int, int] | None:
    match = re.match(r"Stockfish (\d\d?)(?:\.(\d+))?\b", name)
    return (int(match[1]), int(match[2] or 0)) if match else None
