"""The weighted mean of several models, as one model."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from chessdiff.model.config import configurable
from chessdiff.model.embedders import Batch
from chessdiff.model.rater import Prediction, RatingModel


@configurable
class Ensemble(RatingModel):
    """What a merged bundle holds. A puzzle's vector is its members' vectors, end to end."""

    def __init__(self, models: Sequence[RatingModel], shares: Sequence[float]) -> None:
        nn.Module.__init__(self)
        self._models, self.shares, self._normalise = list(models), list(shares), True
        self.models = nn.ModuleList(models)
        self.themes = models[0].themes if all(one.themes == models[0].themes for one in models) else []
        self.register_buffer("mean", self._mean([model.mean for model in models]))
        self.register_buffer("spread", self._mean([model.spread for model in models]))

    @property
    def members(self) -> list[RatingModel]:
        return [member for model in self._models for member in model.members]

    def forward(self, batch: Batch) -> Prediction:
        each: list[Prediction] = [model(batch) for model in self._models]
        spreads = [model.spread for model in self._models]
        scales = [spread / self._mean(spreads) for spread in spreads]
        choices = [one.choices.exp() for one in each if one.choices is not None]
        doubts = [one.doubt for one in each if one.doubt is not None]
        return each[0]._replace(
            rating=self._mean([one.rating * scale for one, scale in zip(each, scales, strict=True)]),
            log_error=self._mean(
                [one.log_error.exp() * scale for one, scale in zip(each, scales, strict=True)]
            ).log(),
            themes=self._mean([one.themes[:, : len(self.themes)].sigmoid() for one in each]).logit(1e-6),
            chances=self._mean([one.chances.sigmoid() for one in each]).logit(1e-6),
            embedding=torch.cat([one.embedding for one in each if one.embedding is not None], dim=1),
            choices=(self._mean(choices) + 1e-12).log() if len(choices) == len(each) else None,
            doubt=self._mean(doubts) if len(doubts) == len(each) else None,
        )

    def _mean(self, values: Sequence[Tensor]) -> Tensor:
        return torch.stack([share * value for share, value in zip(self.shares, values, strict=True)]).sum(0)
