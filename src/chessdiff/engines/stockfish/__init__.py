"""Stockfish, as a process that can be reused."""

from chessdiff.engines.stockfish.engine import (
    CURRENT_SCALE,
    DEFAULT_NODES,
    HOW_TO_INSTALL,
    Choice,
    Stockfish,
    Until,
    classic,
    find_stockfish,
    winning_chance,
)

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
