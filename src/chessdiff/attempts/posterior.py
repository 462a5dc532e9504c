"""Fit puzzles' and players' ratings to attempts, all at once, so that the attempts' order does not matter.

A player solves a puzzle with Elo's chance, and every rating has a normal prior. A player's rating drifts from
week to week. The posterior is taken as normal too, and found by Newton's method. Inside, ratings are in units
of log-odds.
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
WEEKLY_DRIFT = 40.0
"""How far a player's rating may move in a week, as the standard deviation of a random walk."""

_LONGEST_GAP = 104  # weeks, after which a player's rating is in no further doubt
_SPREAD_WEIGHT = 5  # `CLASS_SPREAD` counts as much as this many well-known players
_MOST_STEPS = 60
_SETTLED = 0.1 / SCALE
_MOST_SOLVER_STEPS = 200
_RESIDUAL = 1e-2  # how far a linear solve reduces its squared residual; Newton's next step mends the rest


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
    weeks: Floats | None = None
    """The number of the week. Within one week, a player has one rating."""


class Marginals(NamedTuple):
    """Each rating's own distribution after the attempts, in rating points."""

    mean: Floats
    deviation: Floats
    own_deviation: Floats
    """What would be left of `deviation` if every other rating were known."""


class Posterior(NamedTuple):
    """The ratings after the attempts."""

    puzzles: Marginals
    periods: Marginals
    """Each player in each of their periods, in that order. With stated ratings, how far above them."""
    period_of: Indices
    """Each attempt's place in `periods`."""
    newcomer: Marginals
    """One more player with no stated rating, in arrays of one element."""


def fit(predictions: Normal, outcomes: Outcomes) -> Posterior:
    """The posterior after `outcomes`, which may be empty, for puzzles with these priors."""
    problem = _Problem(predictions, outcomes)
    means, spread = problem.centres, CLASS_SPREAD / SCALE
    own_variances = np.zeros_like(means)
    for _ in range(_MOST_STEPS):
        matrix, step = problem.newton_step(means, own_variances, spread)
        means, own_variances = means + step, problem.own_variances(matrix)
        spread, before = problem.spread(means, own_variances, spread), spread
        if max(np.abs(step).max(), abs(spread - before)) < _SETTLED:
            break
    variances = np.array([problem.variances(matrix), own_variances])
    variances[:, -1] += spread**2
    figures = SCALE * np.vstack([means, np.sqrt(variances)])
    parts = np.split(figures, [len(predictions.mean), -1], axis=1)
    puzzles, periods, newcomer = (Marginals(*part) for part in parts)
    return Posterior(puzzles, periods, problem.periods.of_attempts, newcomer)


def drift_variance(weeks: Floats | float) -> Floats:
    """How far a player's rating may move in so many weeks, as a variance in rating points."""
    return np.asarray(WEEKLY_DRIFT**2 * np.minimum(weeks, _LONGEST_GAP))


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

    @cached_property
    def diagonal(self) -> Floats:
        return self.own + self.linked

    def solve(self, target: Floats) -> Floats:
        """The vector that the matrix takes to about `target`, by preconditioned conjugate gradients."""
        diagonal = self.diagonal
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
        alone = 1 / self.diagonal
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


class Periods:
    """The weeks in which each player made attempts, numbered by player and then by week."""

    def __init__(self, players: Indices, weeks: Floats) -> None:
        calendar, ranks = np.unique(weeks, return_inverse=True)
        keys, self.of_attempts = np.unique(players * len(calendar) + ranks, return_inverse=True)
        self.players, self.weeks = keys // len(calendar), calendar[keys % len(calendar)]
        self.is_first = np.diff(self.players, prepend=-1) > 0
        self.drifts = drift_variance(np.diff(self.weeks, prepend=0)) / SCALE**2
        """The variance of the change since the player's period before, where there is one."""

    @cached_property
    def _layers(self) -> list[Indices]:
        """Every player's second period, then every player's third, and so on."""
        depths = np.arange(len(self.players)) - np.flatnonzero(self.is_first)[self.players]
        return np.split(np.argsort(depths, kind="stable"), np.cumsum(np.bincount(depths)))[1:-1]

    def variances(self, precisions: Floats) -> Floats:
        """Each period's variance, from what each period alone tells: a Kalman filter, run both ways."""
        earlier, later = np.zeros_like(precisions), np.zeros_like(precisions)
        for layer in self._layers:
            known = earlier[layer - 1] + precisions[layer - 1]
            earlier[layer] = known / (1 + known * self.drifts[layer])
        for layer in reversed(self._layers):
            known = later[layer] + precisions[layer]
            later[layer - 1] = known / (1 + known * self.drifts[layer])
        return np.asarray(1 / (earlier + precisions + later))


class _Problem:
    """The posterior as a graph.

    The nodes are the puzzles, the players' periods, and the mean of the class: the players with no stated
    rating. The links are the attempts, a tie from each member's first period to the class's mean, and the
    drift from each period to the player's next.
    """

    def __init__(self, predictions: Normal, outcomes: Outcomes) -> None:
        count = self.count = len(predictions.mean)
        weeks = np.zeros(len(outcomes.players)) if outcomes.weeks is None else outcomes.weeks
        periods = self.periods = Periods(outcomes.players, weeks)
        stated = np.bincount(periods.of_attempts, ~np.isnan(outcomes.stated)) > 0
        level = np.mean(predictions.mean[outcomes.puzzles] if len(outcomes.puzzles) else predictions.mean)
        self.centres = np.concatenate([predictions.mean, np.where(stated, 0, level), [level]]) / SCALE
        players_doubts = np.where(stated & periods.is_first, STATED_DEVIATION, np.inf)
        self.precisions = (SCALE / np.r_[predictions.deviation, players_doubts, CLASS_DEVIATION]) ** 2
        self.players, self.puzzles = count + periods.of_attempts, outcomes.puzzles
        self.offsets = np.nan_to_num(outcomes.stated) / SCALE
        self.solved = outcomes.solved.astype(np.float64)
        self.members = count + np.flatnonzero(~stated & periods.is_first)
        self.drifts = periods.drifts[~periods.is_first]
        later = count + np.flatnonzero(~periods.is_first)
        self.heads = np.concatenate([self.players, self.members, later])
        self.tails = np.r_[self.puzzles, np.full(len(self.members), len(self.centres) - 1), later - 1]

    def newton_step(self, means: Floats, variances: Floats, spread: float) -> tuple[PrecisionMatrix, Floats]:
        """The curvature at `means`, and a step from there that does not raise the loss."""
        slopes = flattening(variances[self.players] + variances[self.puzzles])
        ties = np.concatenate([np.full(len(self.members), spread**-2), 1 / self.drifts])

        def leads(at: Floats) -> Floats:
            return at[self.players] + self.offsets - at[self.puzzles]

        def gaps(at: Floats) -> Floats:
            return np.asarray(at[self.tails[len(self.solved) :]] - at[self.heads[len(self.solved) :]])

        def loss(at: Floats) -> float:
            lead = leads(at)
            misfit = np.sum(np.logaddexp(0, slopes * lead) / slopes - self.solved * lead)
            straying = np.sum(self.precisions * (at - self.centres) ** 2)
            return float(misfit + (straying + np.sum(ties * gaps(at) ** 2)) / 2)

        chances = win_chance(SCALE * slopes * leads(means))
        weights = np.concatenate([slopes * chances * (1 - chances), ties])
        matrix = PrecisionMatrix(self.precisions, self.heads, self.tails, weights)
        pulls = np.concatenate([self.solved - chances, ties * gaps(means)])
        step = matrix.solve(self.precisions * (self.centres - means) + matrix.at_ends(pulls, -pulls))
        # Within half a unit the curvature cannot change enough for a step to overshoot.
        while np.abs(step).max() > 0.5 and loss(means + step) > loss(means):
            step /= 2
        return matrix, step

    def own_variances(self, matrix: PrecisionMatrix) -> Floats:
        """Each node's variance if every other puzzle, player and the class's mean were known."""
        precisions = self._without_drift(matrix).diagonal
        periods = self.periods.variances(precisions[self.count : -1])
        return np.concatenate([1 / precisions[: self.count], periods, 1 / precisions[-1:]])

    def variances(self, matrix: PrecisionMatrix) -> Floats:
        """About each node's variance: that with players who never change, and what their drift adds."""
        steady, players = self._without_drift(matrix), self.periods.players
        nodes = np.r_[: self.count, self.count + players, self.count + players.max(initial=-1) + 1]
        own = np.bincount(nodes, steady.own).astype(np.float64)
        variances = PrecisionMatrix(own, nodes[steady.heads], nodes[steady.tails], steady.weights).variances()
        # A link tells a period less by as much as its other end is in doubt.
        told = steady.weights * (1 - steady.weights / steady.diagonal[steady.tails])
        precisions = (steady.own + np.bincount(steady.heads, told, len(nodes)))[self.count : -1]
        added = self.periods.variances(precisions) - 1 / np.bincount(players, precisions)[players]
        return np.asarray(variances[nodes] + np.pad(added, (self.count, 1)))

    def _without_drift(self, matrix: PrecisionMatrix) -> PrecisionMatrix:
        end = len(self.solved) + len(self.members)
        return PrecisionMatrix(matrix.own, self.heads[:end], self.tails[:end], matrix.weights[:end])

    def spread(self, means: Floats, variances: Floats, spread: float) -> float:
        """A better estimate of the class's spread: each member counts as far as attempts have placed them."""
        squares = np.sum((means[self.members] - means[-1]) ** 2)
        placed = np.sum(1 - variances[self.members] / spread**2)
        expected = _SPREAD_WEIGHT * (CLASS_SPREAD / SCALE) ** 2
        return float(np.sqrt((squares + expected) / (placed + _SPREAD_WEIGHT)))
