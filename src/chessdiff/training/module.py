"""The Lightning module: what the model is trained to do."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from chessdiff.data.batches import AIMS, CHANCES, RATINGS, THEMES, WEIGHTS
from chessdiff.model.embedders import Batch
from chessdiff.model.lessons import Lessons
from chessdiff.model.rater import RatingModel
from chessdiff.training.fitting import TrainingModule


@dataclass(frozen=True, kw_only=True)
class Objective:
    """The loss on normalised ratings, and the weights of the side losses."""

    rating: Callable[[Tensor, Tensor], Tensor]
    error: float
    themes: float
    chances: float
    opinions: float
    moves: float


class RatingModule(TrainingModule):
    """Trains a prepared `RatingModel`."""

    monitor = "validation/mse"

    def __init__(
        self,
        model: RatingModel,
        lessons: Lessons | None,
        objective: Objective,
        optimizer: Callable[[Iterable[Tensor]], torch.optim.Optimizer],
        schedule: Callable[[int, int], float],
        seed: int,
    ) -> None:
        super().__init__(optimizer, schedule, seed)
        self.model, self.lessons, self.objective = model, lessons, objective

    def training_step(self, batch: Batch) -> Tensor:
        predicted, actual = self.model(batch), self.model.normalise(batch[RATINGS])
        squared = (predicted.rating.detach() - actual).square()
        surprise = predicted.log_error + squared / 2 * (-2 * predicted.log_error).exp()  # a Gaussian's
        aims, scale = self.model.normalise(batch[AIMS]), batch[WEIGHTS].sqrt()
        self.log("train/mse", squared.mean() * self.model.spread**2, prog_bar=True, sync_dist=True)
        loss: Tensor = (
            self.objective.rating(predicted.rating * scale, aims * scale)
            + self.objective.error * surprise.mean()
            + self.objective.themes * _where_known(predicted.themes, batch[THEMES])
            + self.objective.chances * _where_known(predicted.chances, batch[CHANCES])
        )
        if self.lessons is not None:
            opinions, moves = self.lessons(batch, predicted.boards, predicted.tokens)
            self.log_dict({"train/opinions": opinions, "train/moves": moves}, sync_dist=True)
            loss = loss + self.objective.opinions * opinions + self.objective.moves * moves
        return loss

    def errors(self, batch: Batch, index: int) -> Tensor:
        return (self.model.points(self.model(batch).rating) - batch[RATINGS]).square()


def _where_known(logits: Tensor, targets: Tensor) -> Tensor:
    """The mean cross-entropy over the targets that are not -1."""
    known = targets >= 0
    total = binary_cross_entropy_with_logits(
        logits, targets.float().clamp(min=0), known.float(), reduction="sum"
    )
    return total / known.sum().clamp(min=1)
