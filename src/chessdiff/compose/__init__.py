"""Make puzzles: solve a position, mine games, or generate new ones."""

from chessdiff.compose.generator.generating import generate
from chessdiff.compose.mining import mine
from chessdiff.compose.solving import solve

__all__ = ["generate", "mine", "solve"]
