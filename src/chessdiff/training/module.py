"""The Lightning modules: what a model is trained to do, and the phases in which routed experts learn it."""

from collections.abc import Callable, Collection, Iterable, Iterator
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, kl_div

from chessdiff._runtime.settings import Positive
from chessdiff.data.batches import BOUNDED, CHANCES, LABEL_ERROR, RATINGS, SPOILT, TARGETS, THEMES, WEIGHTS
from chessdiff.errors import SettingError
from chessdiff.features.inputs import CHOICES, HUMAN_MOVES
from chessdiff.model.embedders import Batch
from chessdiff.model.heads import AuxiliaryHeads, choice_loss
from chessdiff.model.pieces import PieceTrunk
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
        auxiliary: AuxiliaryHeads | None,
        objective: Objective,
        optimizer: Callable[[Iterable[Tensor]], torch.optim.Optimizer],
        schedule: Callable[[int, int], float],
        seed: int,
        retained: Collection[str] = (),
    ) -> None:
        """`retained` names heads that have no labels now, and are held to what they say at the start."""
        super().__init__(optimizer, schedule, seed)
        self.model, self.objective, self.retained = model, objective, sorted(retained)
        self.lessons = auxiliary  # checkpoints know the auxiliary heads by this name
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


SHARED, SPECIALISING, JOINT = range(3)
"""The phases. Each is also the number of experts that a board is routed to."""


@dataclass(frozen=True, kw_only=True)
class Curriculum:
    """io-chess's curriculum: each phase's share of the steps, and of the peak learning rate."""

    shares: tuple[Positive, Positive, Positive]
    rates: tuple[Positive, Positive, Positive]

    def phase(self, step: int, steps: int) -> tuple[int, range]:
        """A step's phase, and all the steps of that phase."""
        edges = [round(steps * share / sum(self.shares)) for share in accumulate([0, *self.shares])]
        phase = sum(step >= edge for edge in edges[1:3])
        return phase, range(edges[phase], edges[phase + 1])

    def rate(self, schedule: Callable[[int, int], float], step: int, steps: int) -> float:
        """A schedule that starts afresh in each phase."""
        phase, span = self.phase(step, steps)
        return self.rates[phase] * schedule(step - span.start, len(span))


class CurriculumModule(RatingModule):
    """Trains one shared body; then its copies alone, each on its own boards; then all, with two a board."""

    uses_every_weight = False

    def __init__(self, curriculum: Curriculum, *rest: Any) -> None:
        super().__init__(*rest)
        self.curriculum, self.schedule = curriculum, partial(curriculum.rate, self.schedule)
        trunks = (module for module in self.model.modules() if isinstance(module, PieceTrunk))
        self._trunks = [trunk for trunk in trunks if len(trunk.bodies) > 1]
        if not self._trunks:
            raise SettingError("the curriculum needs a trunk with experts=true; or set curriculum=null")

    def on_train_batch_start(self, batch: Any, batch_idx: int) -> None:
        super().on_train_batch_start(batch, batch_idx)
        # A run that is resumed with more epochs does not go back to an earlier phase.
        phase = max(self.curriculum.phase(self.global_step, self.steps)[0], int(self._trunks[0].routed))
        self.requires_grad_(phase != SPECIALISING)
        for trunk in self._trunks:
            trunk.bodies.requires_grad_(True)
            if phase != SHARED:
                trunk.route(phase)
