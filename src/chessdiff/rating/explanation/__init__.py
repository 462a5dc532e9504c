"""A rating in a coach's words: the solution move by move, and what is wrong with other moves."""

from chessdiff.rating.explanation.reasons import why_it_works
from chessdiff.rating.explanation.steps import Explanation, Step, explain

__all__ = ["Explanation", "Step", "explain", "why_it_works"]
