"""Fit LightGBM's trees: one set for the rating, and a small one for its error."""

from dataclasses import dataclass
from typing import Any

import lightgbm
import numpy as np
from numpy.typing import NDArray

from chessdiff.boosting.settings import BoostingSettings
from chessdiff.errors import SettingError
from chessdiff.rating.boosting import BASE_RATING, RATING, Columns, Trees, is_categorical, matrix, ratings_of
from chessdiff.training.predictions import Predictions

_ERROR_PARAMETERS = {
    "objective": "gamma",  # always positive
    "learning_rate": 0.05,
    "num_leaves": 6,
    "max_bin": 31,
    "min_data_in_leaf": 100,
    "feature_fraction": 0.3,
}
_ERROR_ROUNDS = 100


@dataclass(frozen=True)
class Table:
    """Columns, and each puzzle's rating and weight."""

    columns: Columns
    ratings: NDArray[np.floating[Any]]
    weights: NDArray[np.floating[Any]]


@dataclass(frozen=True)
class Fit:
    """The trees, what they say of the validation puzzles, and the range in multiples of the error."""

    rating: lightgbm.Booster
    error: lightgbm.Booster
    validation: Predictions
    calibration: dict[str, float]


def fit_trees(train: Table, validation: Table, settings: BoostingSettings, seed: int, threads: int) -> Fit:
    """Boost until the weighted validation error stops falling. Raises `SettingError`."""
    common = {
        "seed": seed,
        "num_threads": threads,
        "verbosity": -1,
        "deterministic": True,
        "force_col_wise": True,
    }
    learnt = _dataset(train)
    try:
        rating = lightgbm.train(
            {**common, "objective": "regression", "metric": "l2", **settings.lightgbm},
            learnt,
            settings.rounds,
            valid_sets=[_dataset(validation, learnt)],
            callbacks=[lightgbm.early_stopping(settings.patience, verbose=False)],
        )
    except (lightgbm.basic.LightGBMError, TypeError, ValueError) as error:
        raise SettingError(f"boosting.lightgbm: {str(error).strip()}") from None
    ratings = ratings_of(Trees(rating, threads), validation.columns)

    # The trees know their training puzzles too well. So their errors are learnt on one half of the
    # validation puzzles, and the range is calibrated on the other.
    misses, columns = validation.ratings - ratings, validation.columns | {RATING: ratings}
    names = [name for name in columns if not is_categorical(name)]
    half = lightgbm.Dataset(matrix(columns, names)[::2], np.abs(misses[::2]) + 1, feature_name=names)
    error_trees = lightgbm.train(common | _ERROR_PARAMETERS, half, _ERROR_ROUNDS)
    errors = Trees(error_trees, threads)(columns)
    multiples, weights = (misses / errors)[1::2], validation.weights[1::2]
    low, high = np.quantile(multiples, [0.1, 0.9], weights=weights, method="inverted_cdf").tolist()
    predictions = Predictions(ratings, errors, validation.ratings.astype(float))
    return Fit(rating, error_trees, predictions, {"low": min(low, 0.0), "high": max(high, 0.0)})


def _dataset(table: Table, bins_from: lightgbm.Dataset | None = None) -> lightgbm.Dataset:
    names = list(table.columns)
    return lightgbm.Dataset(
        matrix(table.columns, names),
        table.ratings,
        reference=bins_from,
        weight=table.weights,
        init_score=table.columns.get(BASE_RATING),
        feature_name=names,
        categorical_feature=[name for name in names if is_categorical(name)],
    )
