"""Learn from people's attempts at puzzles, and simulate them."""

from chessdiff.attempts.estimate import Estimate, GlickoStart, glicko_start
from chessdiff.attempts.fit import Attempt
from chessdiff.attempts.tracker import Tracker

__all__ = ["Attempt", "Estimate", "GlickoStart", "Tracker", "glicko_start"]
