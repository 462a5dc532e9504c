"""Stockfish, as a process that can be reused."""

from chessdiff.engines.stockfish.process import (
    DEFAULT_NODES,
    HOW_TO_INSTALL,
    Choice,
    Stockfish,
    Until,
    classic,
    find_stockfish,
    winning_chance,
)
from chessdiff.engines.stockfish.scale import CURRENT_SCALE

__all__ = [
    "CURRENT_SCALE",
    "DEFAULT_NODES",
    "HOW_TO_INSTALL",
    "Choice",
    "Stockfish",
    "Until",
    "classic",
    "find_stockfish",
    "winning_chance",
]
