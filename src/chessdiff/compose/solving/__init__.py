"""Find the puzzle in a position, or check a given solution, with Stockfish."""

from chessdiff.compose.solving.completion import complete
from chessdiff.compose.solving.mates import gives_mate
from chessdiff.compose.solving.solver import NoPuzzleError, Solution, solve, solve_fully

__all__ = ["NoPuzzleError", "Solution", "complete", "gives_mate", "solve", "solve_fully"]
