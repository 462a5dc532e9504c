"""Scores and plots. `compare` tells whether one model beats another."""

from chessdiff.evaluation.metrics import Difference, compare

__all__ = ["Difference", "compare"]
