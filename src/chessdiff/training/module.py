"""The Lightning module: what the model is trained to do."""

from collections.abc import Callable, Collection, Iterable, Iterator
from copy import deepcopy
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, kl_div

from chessdiff.data.batches import BOUNDED, CHANCES, LABEL_ERROR, RATINGS, SPOILT, TARGETS, THEMES, WEIGHTS
from chessdiff.features.recipe import CHOICES, HUMAN_MOVES
from chessdiff.model.auxiliary import AuxiliaryHeads
from chessdiff.model.choices import choice_loss
from chessdiff.model.embedders import Batch
from chessdiff.model.rater import Prediction, RatingModel
from chessdiff.training.fitting import TrainingModule

_Losses = Iterator[tuple[str, Tensor]]


@dataclass(frozen=True, kw_only=True)
class Objective:
    """The loss on normalised ratings, and the weights of the side losses."""

    rating: Callable[[Tensor, Tensor], Tensor]
    error: float
    themes: float
    chances: float
    opinions: float
    moves: float
    choices: float = 0.0
    doubt: float = 0.0
    retain: float = 0.0
    below_bound: float = 0.25


class RatingModule(TrainingModule):
    """Trains a prepared `RatingModel`."""

    monitor = "validation/mse"

    def __init__(
        self,
        model: RatingModel,
        lessons: AuxiliaryHeads | None,
        objective: Objective,
        optimizer: Callable[[Iterable[Tensor]], torch.optim.Optimizer],
        schedule: Callable[[int, int], float],
        seed: int,
        retained: Collection[str] = (),
    ) -> None:
        """`retained` names heads that have no labels now, and are held to what they say at the start."""
        super().__init__(optimizer, schedule, seed)
        self.model, self.objective, self.retained = model, objective, sorted(retained)
        self.lessons = lessons  # checkpoints know the auxiliary heads by this name
        self._original = [deepcopy(model).eval()] if retained else []  # in a list, so that it is not saved

    def training_step(self, batch: Batch) -> Tensor:
        predicted = self.model(batch)
        misses = predicted.rating.detach() - self.model.normalise(batch[RATINGS])
        self.log("train/mse", misses.square().nanmean() * self.model.spread**2, prog_bar=True, sync_dist=True)
        losses = dict([*self._side_losses(batch, predicted, misses), *self._retention(batch, predicted)])
        rating = self._rating_loss(batch, predicted)
        loss = sum((getattr(self.objective, name) * value for name, value in losses.items()), rating)
        logged = {"loss": loss, "rating": rating, **losses}
        self.log_dict({f"train/{name}": value for name, value in logged.items()}, sync_dist=True)
        return loss

    def errors(self, batch: Batch, index: int) -> Tensor:
        return (self.model.points(self.model(batch).rating) - batch[RATINGS]).square()

    def _rating_loss(self, batch: Batch, predicted: Prediction) -> Tensor:
        targets = self.model.normalise(batch[TARGETS])
        within_bound = batch[BOUNDED] & (predicted.rating < targets)
        weights = batch[WEIGHTS] * targets.isfinite()
        scale = (weights * torch.where(within_bound, self.objective.below_bound, 1)).sqrt()
        return self.objective.rating(predicted.rating * scale, targets.nan_to_num() * scale)

    def _side_losses(self, batch: Batch, predicted: Prediction, misses: Tensor) -> _Losses:
        # The negative log-likelihood of a Gaussian, over the puzzles that have a true rating, or an
        # assumed one with a stated error.
        from_assumed = predicted.rating.detach() - self.model.normalise(batch[TARGETS])
        assumed = from_assumed.square() + (batch[LABEL_ERROR] / self.model.spread).square()
        squares = torch.where(batch[LABEL_ERROR] > 0, assumed, misses.square())
        rated, log_error = squares.isfinite(), predicted.log_error
        likelihood = log_error + squares.nan_to_num() / 2 * (-2 * log_error).exp()
        yield "error", (likelihood * rated).sum() / rated.sum().clamp(min=1)
        yield "themes", _where_known(predicted.themes, batch[THEMES])
        yield "chances", _where_known(predicted.chances, batch[CHANCES])
        if predicted.choices is not None and HUMAN_MOVES in batch:
            yield "choices", choice_loss(predicted.choices, batch[CHOICES], batch[HUMAN_MOVES])
        if predicted.doubt is not None and self.objective.doubt and "doubt" not in self.retained:
            yield "doubt", binary_cross_entropy_with_logits(predicted.doubt, batch[SPOILT].float())
        if self.lessons is not None:
            yield from zip(
                ("opinions", "moves"), self.lessons(batch, predicted.boards, predicted.tokens), strict=True
            )

    def _retention(self, batch: Batch, predicted: Prediction) -> _Losses:
        if self.retained:
            with torch.no_grad():
                original = self._original[0].to(self.device)(batch)
            pairs = [(name, getattr(predicted, name), getattr(original, name)) for name in self.retained]
            losses = [
                kl_div(now, then, reduction="batchmean", log_target=True)
                if name == "choices"
                else binary_cross_entropy_with_logits(now, then.sigmoid())
                for name, now, then in pairs
            ]
            yield "retain", torch.stack(losses).sum()


def _where_known(logits: Tensor, targets: Tensor) -> Tensor:
    """The mean cross-entropy over the targets that are not -1."""
    known = targets >= 0
    total = binary_cross_entropy_with_logits(
        logits, targets.float().clamp(min=0), known.float(), reduction="sum"
    )
    return total / known.sum().clamp(min=1)
