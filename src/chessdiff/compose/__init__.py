"""Make puzzles: solve a position, mine games, or generate new ones."""

from chessdiff.compose.generating import generate
from chessdiff.compose.mining import mine
from chessdiff.engines.solving import solve

__all__ = ["generate", "mine", "solve"]
