"""Make puzzles: solve a position, mine games, or generate new ones."""

from chessdiff.compose.choosing import choose
from chessdiff.compose.generator.generating import generate
from chessdiff.compose.mining.miner import mine
from chessdiff.compose.mining.summary import PlayerSummary, summarize
from chessdiff.compose.solving.solver import Solution, solve, solve_fully

__all__ = ["PlayerSummary", "Solution", "choose", "generate", "mine", "solve", "solve_fully", "summarize"]
