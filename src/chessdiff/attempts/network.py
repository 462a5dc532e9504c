"""Gaussian beliefs about ratings that are known through their differences, as a sparse graph."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from chessdiff.attempts.glicko import Floats

Places = NDArray[np.intp]

_MOST_STEPS = 200
_RESIDUAL = 1e-4
"""How far a solve reduces its squared residual. Newton's next step mends the rest."""


@dataclass(frozen=True)
class Network:
    """A precision matrix: each node's `own` precision, and that of the difference along each link."""

    own: Floats
    heads: Places
    tails: Places
    weights: Floats

    def at_ends(self, at_head: Floats, at_tail: Floats) -> Floats:
        """For each node, the sum over its links of the value for its end."""
        size = len(self.own)
        return np.add(np.bincount(self.heads, at_head, size), np.bincount(self.tails, at_tail, size))

    @cached_property
    def linked(self) -> Floats:
        """The precision that each node's links would give it if its neighbours were known exactly."""
        return self.at_ends(self.weights, self.weights)

    def solve(self, target: Floats) -> Floats:
        """The vector that the matrix takes to about `target`, by preconditioned conjugate gradients."""
        diagonal = self.own + self.linked
        solution, residual, direction = np.zeros_like(target), target, target / diagonal
        first = size = np.sum(residual * direction)
        for _ in range(_MOST_STEPS):
            if size <= _RESIDUAL * first:
                break
            pulls = self.weights * (direction[self.heads] - direction[self.tails])
            image = self.own * direction + self.at_ends(pulls, -pulls)
            length = size / np.sum(direction * image)
            solution, residual = solution + length * direction, residual - length * image
            size, before = np.sum(residual**2 / diagonal), size
            direction = residual / diagonal + size / before * direction
        return solution

    def variances(self) -> Floats:
        """About the diagonal of the matrix's inverse, in linear time.

        A node is in doubt for itself, and for its neighbours. These may be off each in its own way, or all
        by one shift, which no link can reveal. Whichever of the two gives more doubt is taken.
        """
        alone = 1 / (self.own + self.linked)
        squares = self.weights**2
        separately = 1 / (1 / alone - self.at_ends(squares * alone[self.tails], squares * alone[self.heads]))
        groups = self._groups()
        anchors = np.bincount(groups, self.own)[groups]
        # An anchor holds its group only as firmly as it is linked to it; a node's own links count in `alone`.
        linked = np.maximum(self.linked, 1e-9)
        held = np.bincount(groups, self.own * linked * alone)[groups]
        shift = np.maximum(1 / anchors, 1 / held - 1 / linked)
        return np.maximum(separately, alone + (self.linked * alone) ** 2 * shift)

    def _groups(self) -> Places:
        """For each node, the first node that it is connected to by any path."""
        groups = np.arange(len(self.own))
        while not np.array_equal(heads := groups[self.heads], tails := groups[self.tails]):
            np.minimum.at(groups, np.maximum(heads, tails), np.minimum(heads, tails))
            while not np.array_equal(groups, further := groups[groups]):
                groups = further
        return groups
