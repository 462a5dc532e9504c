import numpy as np
import pytest

from chessdiff.errors import SettingError
from chessdiff.evaluation import compare
from chessdiff.evaluation.metrics import Bootstrap


def test_pairing_tells_apart_models_whose_own_intervals_overlap():
    errors = np.random.default_rng(0).normal(0, 200, 2000)
    better, worse = 1500 + 0.99 * errors, 1500 + errors
    assert Bootstrap().interval((0.99 * errors) ** 2)[1] > Bootstrap().interval(errors**2)[0]
    difference = compare(np.full(2000, 1500), better, worse)
    gaps = (0.99**2 - 1) * errors**2
    reach = 1.96 * gaps.std() / 2000**0.5
    assert difference.significant and difference.mse == pytest.approx(gaps.mean())
    assert difference.interval == pytest.approx([gaps.mean() - reach, gaps.mean() + reach], abs=0.15 * reach)


def test_equally_good_models_differ_about_one_time_in_twenty():
    rng = np.random.default_rng(0)
    trials = [compare(np.zeros(200), *rng.normal(0, 200, (2, 200)), resamples=200) for _ in range(400)]
    assert 10 <= sum(trial.significant for trial in trials) <= 36


def test_weights_and_wording():
    difference = compare([0, 0], [10, 100], [20, 0], weights=[3, 1])
    assert str(difference) == "MSE +2,275 (95% interval -300 to +10,000)"
    assert not compare([1, 2], [5, 5], [5, 5]).significant


@pytest.mark.parametrize(
    ("second", "weights", "message"),
    [([1], None, "one length"), ([1, None], None, "index 1"), ([1, 2], [1, 0], "above 0")],
)
def test_mistakes_are_named(second, weights, message):
    with pytest.raises(SettingError, match=message):
        compare([1, 2], [1, 2], second, weights=weights)
