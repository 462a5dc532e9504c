import numpy as np
import pytest

from chessdiff.attempts.simulation import Crowd, simulate
from chessdiff.errors import SettingError
from chessdiff.evaluation.rescaling import fit_to_labels, fit_to_percentiles, fit_to_simulation, fit_to_target
from chessdiff.rating.rescaler import Rescaler, Side

RATINGS = np.random.default_rng(0).gamma(9, 160, 2000)
GRID = np.linspace(700, 2600, 20)


def test_a_lopsided_curve_is_recovered_from_noisy_labels():
    truth = Rescaler(RATINGS.mean(), 1650, lower=Side(0.6, 300), upper=Side(1.8, 150))
    labels = truth(RATINGS) + np.random.default_rng(1).normal(0, 60, len(RATINGS))
    assert fit_to_labels(RATINGS, labels)(GRID) == pytest.approx(truth(GRID), abs=15)


def test_ratings_on_the_right_scale_are_left_alone():
    assert fit_to_labels(RATINGS, RATINGS)(GRID) == pytest.approx(GRID, abs=2)


def test_order_is_kept_even_if_the_labels_run_backwards():
    assert (np.diff(fit_to_labels(RATINGS, 3000 - RATINGS)(GRID)) > 0).all()


@pytest.mark.parametrize("knee", [0.2, 2, 100])
def test_a_target_is_met_exactly(knee):
    rescaled = fit_to_target(RATINGS, 1650, 300, knee)(RATINGS)
    assert (rescaled.mean(), rescaled.std()) == pytest.approx((1650, 300))


def test_a_nearer_knee_draws_the_tails_in():
    near, far = (np.ptp(fit_to_target(RATINGS, 1650, 300, knee)(RATINGS)) for knee in (0.5, 50))
    assert near < 0.8 * far


@pytest.mark.parametrize(
    ("ratings", "spread", "message"),
    [(RATINGS[:5], 300, "at least 20"), (np.full(50, 1500.0), 300, "all equal"), (RATINGS, 0, "positive")],
)
def test_what_cannot_be_fitted_is_refused(ratings, spread, message):
    with pytest.raises(SettingError, match=message):
        fit_to_target(ratings, 1650, spread)


def test_two_knees_bend_the_sides_differently_and_still_meet_the_target():
    curve = fit_to_target(RATINGS, 1650, 300, knee=(50, 0.5))
    assert (curve(RATINGS).mean(), curve(RATINGS).std()) == pytest.approx((1650, 300))
    below, above = np.diff(curve(curve.centre + np.array([-700, 0, 700])))
    assert below > 1.8 * above


def test_percentiles_are_met_with_a_slope_for_each_side():
    curve = fit_to_percentiles(RATINGS, (900, 1650, 1900))
    assert np.percentile(curve(RATINGS), [10, 50, 90]) == pytest.approx([900, 1650, 1900], abs=0.5)
    assert curve.lower.slope > 2 * curve.upper.slope
    with pytest.raises(SettingError, match="so many are equal"):
        fit_to_percentiles(np.maximum(RATINGS, 1600), (900, 1650, 1900))


def test_a_simulated_rescaler_predicts_another_simulation_as_well_as_one_fitted_to_it():
    truth = np.random.default_rng(5).normal(RATINGS, 200)
    crowd = Crowd(mean=1900, spread=200)
    thin = simulate(truth, 5, crowd, seed=9).rating
    simulated = fit_to_simulation(RATINGS[:, None] + [0, -256, 256], 5, crowd)
    errors = [
        np.mean((one - thin) ** 2)
        for one in (simulated(RATINGS), fit_to_labels(RATINGS, thin)(RATINGS), RATINGS)
    ]
    assert errors[0] < 1.01 * errors[1] < 0.9 * errors[2]
