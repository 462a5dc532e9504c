"""A model's predictions for labelled puzzles, as a training run writes them."""

import csv
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from chessdiff._runtime.files import atomic_path
from chessdiff.data.batches import Batches
from chessdiff.model.embedders import Batch
from chessdiff.model.rater import RatingModel

VALIDATION, KEY_MOVES, TRAIN = "validation.csv", "validation-key-moves.csv", "train.csv"
_LEAST_DOUBT = -2.0  # a logit: a few validation puzzles must not set the limit among the true lines


@dataclass(frozen=True)
class Predictions:
    """Ratings and expected errors, in rating points, beside the true ratings."""

    ratings: NDArray[np.float64]
    errors: NDArray[np.float64]
    actual: NDArray[np.float64]
    doubts: NDArray[np.float64] | None = None
    """The logits that each line is no solution, from a model that has that head."""

    @classmethod
    @torch.no_grad()
    def of(
        cls, model: RatingModel, batches: Iterable[Batch], actual: NDArray[np.floating[Any]]
    ) -> "Predictions":
        """Run a model that is on the CPU over some batches."""
        model.eval()
        each = ((one.rating, one.log_error, one.doubt) for one in map(model, batches))
        outputs = torch.cat([torch.stack([one for one in heads if one is not None], dim=1) for heads in each])
        ratings, errors = model.points(outputs[:, 0]), model.spread * outputs[:, 1].exp()
        doubts = outputs[:, 2].double().numpy() if outputs.shape[1] > 2 else None
        return cls(ratings.double().numpy(), errors.double().numpy(), actual.astype(float), doubts)

    @classmethod
    def written(cls, model: RatingModel, batches: Batches, target: Path) -> "Predictions":
        """The same for unshuffled batches of the cache, also written to a file."""
        predictions = cls.of(model, batches, batches.ratings)
        predictions.write(target, batches.ids)
        return predictions

    @property
    def mse(self) -> float:
        return float(np.mean((self.ratings - self.actual) ** 2))

    def calibration(self, doubted: float = 0.003) -> dict[str, float]:
        """The multiples of the expected error that leave a tenth of the true ratings below, and above.

        With `doubts`, also the limit that at most the share `doubted` of these true lines exceed.
        """
        low, high = np.quantile((self.actual - self.ratings) / self.errors, [0.1, 0.9]).tolist()
        calibration = {"low": min(low, 0.0), "high": max(high, 0.0)}
        if self.doubts is not None:
            calibration["doubt"] = max(float(np.quantile(self.doubts, 1 - doubted)), _LEAST_DOUBT)
        return calibration

    def write(self, target: Path, ids: Iterable[str]) -> None:
        with atomic_path(target) as path, path.open("w", newline="", encoding="utf-8") as file:
            writer = csv.writer(file)
            writer.writerow(["id", "actual", "rating", "expected_error"])
            writer.writerows(zip(ids, self.actual, self.ratings.round(2), self.errors.round(2), strict=True))
