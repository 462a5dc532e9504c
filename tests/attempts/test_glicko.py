"""Glicko-2 against Glickman's worked example, Lichess's limits, and the simulator built on them."""

import numpy as np
import pytest

from chessdiff.attempts.glicko import Glicko, after_attempt, after_period
from chessdiff.attempts.simulation import Crowd, simulate
from chessdiff.errors import SettingError

TRUTH = np.random.default_rng(0).normal(1550, 490, 2000).clip(400)


def test_glickmans_worked_example():
    after = after_period(Glicko.start(1500, 200, 0.06), [1400, 1550, 1700], [30, 100, 300], [1, 0, 0], 0.5)
    assert after.rating == pytest.approx(1464.06, abs=0.01)  # he rounds on the way
    assert after.deviation == pytest.approx(151.52, abs=0.01)
    assert 0.05999 <= after.volatility < 0.06


def test_an_upset_raises_the_volatility():
    before = Glicko.start(1500, 50, 0.06)
    assert after_period(before, [2200] * 5, [50] * 5, [1] * 5).volatility > 0.0602


def test_an_array_is_rated_as_its_elements_are():
    ratings, players, solved = [900.0, 1500.0, 2400.0], [1500, 1400, 1000], [False, True, True]
    together = after_attempt(Glicko.start(ratings, 200), players, 80, solved)
    for place, attempt in enumerate(zip(ratings, players, solved, strict=True)):
        alone = after_attempt(Glicko.start(attempt[0], 200), attempt[1], 80, attempt[2])
        assert np.allclose([part[place] for part in together], alone)


def test_lichess_limits():
    assert after_attempt(Glicko.start(), 3000, 50, False).rating == 1500 + 700
    assert after_attempt(Glicko.start(450), 450, 50, True).rating == 400
    assert after_attempt(Glicko.start(1500, 45, 0.001), 1500, 50, True).deviation == 45
    assert after_attempt(Glicko.start(), 30_000, 50, True).deviation == 500
    assert after_attempt(Glicko.start(1500, 80, 0.1), 2500, 50, False).volatility == 0.1
    assert after_attempt(Glicko.start(), 1500, 230, True) == Glicko.start()
    assert after_attempt(Glicko.start(), 1500, 229, True).rating < 1500


def test_more_plays_come_nearer_the_truth():
    errors = [np.mean((simulate(TRUTH, plays).rating - TRUTH) ** 2) for plays in (0, 3, 10, 50)]
    assert errors == sorted(errors, reverse=True)
    assert errors[0] == np.mean((1500 - TRUTH) ** 2)
    assert errors[-1] < errors[0] / 10


def test_random_players_leave_hard_puzzles_too_low_and_matched_ones_less_so():
    hard = np.full(500, 2700.0)
    random, matched = simulate(hard, 20), simulate(hard, 20, Crowd(spread=100, matched=True))
    assert random.rating.mean() < 2500 < matched.rating.mean()


def test_much_played_puzzles_settle_at_the_deviation_seen_on_lichess():
    assert 70 < simulate(TRUTH[:50], 150, Crowd(spread=100, matched=True)).deviation.mean() < 85


def test_the_seed_decides():
    assert np.array_equal(simulate(TRUTH, 3, seed=1), simulate(TRUTH, 3, seed=1))
    assert not np.array_equal(simulate(TRUTH, 3, seed=1), simulate(TRUTH, 3, seed=2))


@pytest.mark.parametrize(
    "call", [lambda: simulate([1500], -1), lambda: simulate([np.nan], 1), lambda: Crowd(spread=-1)]
)
def test_senseless_settings_are_refused(call):
    with pytest.raises(SettingError):
        call()
