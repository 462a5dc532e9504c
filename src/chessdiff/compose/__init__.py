"""Make puzzles: solve a position, mine games, or generate new ones."""

from typing import TYPE_CHECKING

from chessdiff._runtime.exports import lazy_exports

if TYPE_CHECKING:
    from chessdiff.compose.choosing import Selection, choose
    from chessdiff.compose.generator.evaluation.comparison import Comparison
    from chessdiff.compose.generator.evaluation.comparison import compare as compare_positions
    from chessdiff.compose.generator.evaluation.comparison import to_markdown as comparison_table
    from chessdiff.compose.generator.evaluation.measures import copies, divergence, faults_of
    from chessdiff.compose.generator.evaluation.plots import figures as comparison_figures
    from chessdiff.compose.generator.evaluation.sources import random_codes, real_positions, sampled_codes
    from chessdiff.compose.generator.generating import generate
    from chessdiff.compose.generator.sampling import Sampler
    from chessdiff.compose.generator.yields import Yield
    from chessdiff.compose.mining.miner import mine
    from chessdiff.compose.mining.summary import PlayerSummary, summarize
    from chessdiff.compose.solving.mates import gives_mate
    from chessdiff.compose.solving.solver import NoPuzzleError, Solution, solve, solve_fully
else:
    __getattr__, __dir__ = lazy_exports(__name__)

__all__ = [
    "Comparison",
    "NoPuzzleError",
    "PlayerSummary",
    "Sampler",
    "Selection",
    "Solution",
    "Yield",
    "choose",
    "compare_positions",
    "comparison_figures",
    "comparison_table",
    "copies",
    "divergence",
    "faults_of",
    "generate",
    "gives_mate",
    "mine",
    "random_codes",
    "real_positions",
    "sampled_codes",
    "solve",
    "solve_fully",
    "summarize",
]
