"""Fit puzzles' and players' ratings to attempts, all at once, so that the attempts' order does not matter.

A player solves a puzzle with Elo's chance, and every rating has a normal prior. The posterior is taken as
normal too, and found by Newton's method. Inside, ratings are in units of log-odds.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from chessdiff.attempts.glicko import SCALE, Floats, win_chance

Indices = NDArray[np.intp]

STATED_DEVIATION = 75.0
"""How far off a stated rating may be: about the deviation of a regular solver on Lichess."""
CLASS_DEVIATION = 500.0
"""How far the mean of the players with no stated rating may be from that of the puzzles they tried."""
CLASS_SPREAD = 300.0
"""How far those players are expected to be from their mean, until their attempts say otherwise."""

_SPREAD_WEIGHT = 5  # `CLASS_SPREAD` counts as much as this many well-known players
_MOST_STEPS = 60
_SETTLED = 0.1 / SCALE
_MOST_SOLVER_STEPS = 200
_RESIDUAL = 1e-4  # how far a linear solve reduces its squared residual; Newton's next step mends the rest


class Normal(NamedTuple):
    """Normal distributions of ratings, in rating points."""

    mean: Floats
    deviation: Floats


class Outcomes(NamedTuple):
    """Attempts, one to an element. Players are numbered from 0, with no gap."""

    players: Indices
    puzzles: Indices
    solved: NDArray[np.bool_]
    stated: Floats
    """The player's stated rating at the time. It is NaN in all of a player's attempts or in none."""


class Marginals(NamedTuple):
    """Each rating's own distribution after the attempts, in rating points."""

    mean: Floats
    deviation: Floats
    own_deviation: Floats
    """What would be left of `deviation` if every other rating were known."""


class Posterior(NamedTuple):
    """The ratings after the attempts."""

    puzzles: Marginals
    players: Marginals
    """For a player with stated ratings, how far above them the player is."""
    newcomer: Marginals
    """One more player with no stated rating, in arrays of one element."""


def fit(predictions: Normal, outcomes: Outcomes) -> Posterior:
    """The posterior after `outcomes`, which may be empty, for puzzles with these priors."""
    problem = _Problem(predictions, outcomes)
    means, spread = problem.centres, CLASS_SPREAD / SCALE
    own_variances = np.zeros_like(means)
    for _ in range(_MOST_STEPS):
        matrix, step = problem.newton_step(means, own_variances, spread)
        means, own_variances = means + step, 1 / (matrix.own + matrix.linked)
        spread, before = problem.spread(means, own_variances, spread), spread
        if max(np.abs(step).max(), abs(spread - before)) < _SETTLED:
            break
    variances = np.array([matrix.variances(), own_variances])
    variances[:, -1] += spread**2
    figures = SCALE * np.vstack([means, np.sqrt(variances)])
    return Posterior(*(Marginals(*part) for part in np.split(figures, [len(predictions.mean), -1], axis=1)))


def flattening(variance: Floats | float) -> Floats:
    """By how much a doubt about a lead, in log-odds, shrinks the log-odds of winning (MacKay's form)."""
    return np.asarray(1 / np.sqrt(1 + np.pi / 8 * variance))


@dataclass(frozen=True)
class PrecisionMatrix:
    """A sparse matrix as a graph: each node's `own` precision, and that of the difference along each link."""

    own: Floats
    heads: Indices
    tails: Indices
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
        for _ in range(_MOST_SOLVER_STEPS):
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

    def _groups(self) -> Indices:
        """For each node, the first node that it is connected to by any path."""
        groups = np.arange(len(self.own))
        while not np.array_equal(heads := groups[self.heads], tails := groups[self.tails]):
            np.minimum.at(groups, np.maximum(heads, tails), np.minimum(heads, tails))
            while not np.array_equal(groups, further := groups[groups]):
                groups = further
        return groups


class _Problem:
    """The nodes are the puzzles, then the players, then the mean of the class: those with no stated rating.

    The links are the attempts, then a tie from each member of the class to its mean.
    """

    def __init__(self, predictions: Normal, outcomes: Outcomes) -> None:
        count = len(predictions.mean)
        stated = np.bincount(outcomes.players, ~np.isnan(outcomes.stated)) > 0
        level = np.mean(predictions.mean[outcomes.puzzles] if len(outcomes.puzzles) else predictions.mean)
        self.centres = np.concatenate([predictions.mean, np.where(stated, 0, level), [level]]) / SCALE
        doubts = np.r_[predictions.deviation, np.where(stated, STATED_DEVIATION, np.inf), CLASS_DEVIATION]
        self.precisions = (SCALE / doubts) ** 2
        self.players, self.puzzles = count + outcomes.players, outcomes.puzzles
        self.offsets = np.nan_to_num(outcomes.stated) / SCALE
        self.solved = outcomes.solved.astype(np.float64)
        self.members = count + np.flatnonzero(~stated)
        self.heads = np.concatenate([self.players, self.members])
        self.tails = np.concatenate([self.puzzles, np.full(len(self.members), len(self.centres) - 1)])

    def newton_step(self, means: Floats, variances: Floats, spread: float) -> tuple[PrecisionMatrix, Floats]:
        """The curvature at `means`, and a step from there that does not raise the loss."""
        slopes = flattening(variances[self.players] + variances[self.puzzles])

        def leads(at: Floats) -> Floats:
            return at[self.players] + self.offsets - at[self.puzzles]

        def loss(at: Floats) -> float:
            lead = leads(at)
            misfit = np.sum(np.logaddexp(0, slopes * lead) / slopes - self.solved * lead)
            straying = np.sum(self.precisions * (at - self.centres) ** 2)
            return float(misfit + (straying + np.sum((at[self.members] - at[-1]) ** 2) / spread**2) / 2)

        chances = win_chance(SCALE * slopes * leads(means))
        ties = np.full(len(self.members), spread**-2)
        weights = np.concatenate([slopes * chances * (1 - chances), ties])
        matrix = PrecisionMatrix(self.precisions, self.heads, self.tails, weights)
        pulls = np.concatenate([self.solved - chances, ties * (means[-1] - means[self.members])])
        step = matrix.solve(self.precisions * (self.centres - means) + matrix.at_ends(pulls, -pulls))
        # Within half a unit the curvature cannot change enough for a step to overshoot.
        while np.abs(step).max() > 0.5 and loss(means + step) > loss(means):
            step /= 2
        return matrix, step

    def spread(self, means: Floats, variances: Floats, spread: float) -> float:
        """A better estimate of the class's spread: each member counts as far as attempts have placed them."""
        squares = np.sum((means[self.members] - means[-1]) ** 2)
        placed = np.sum(1 - variances[self.members] / spread**2)
        expected = _SPREAD_WEIGHT * (CLASS_SPREAD / SCALE) ** 2
        return float(np.sqrt((squares + expected) / (placed + _SPREAD_WEIGHT)))
