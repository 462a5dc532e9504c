"""Stockfish, as a process that can be reused."""

from chessdiff.engines.stockfish.process import (
    DEFAULT_NODES,
    HOW_TO_INSTALL,
    USUAL_FOLDERS,
    Choice,
    Stockfish,
    classic,
    find_stockfish,
    winning_chance,
)
from chessdiff.engines.stockfish.scale import CURRENT_SCALE, centipawn_scale

__all__ = [
    "CURRENT_SCALE",
    "DEFAULT_NODES",
    "HOW_TO_INSTALL",
    "USUAL_FOLDERS",
    "Choice",
    "Stockfish",
    "centipawn_scale",
    "classic",
    "find_stockfish",
    "winning_chance",
]
