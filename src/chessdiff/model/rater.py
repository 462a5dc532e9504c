"""The model: embedders, their mean, a sequence layer, then a regression head."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, cast

import torch
from torch import Tensor, nn

from chessdiff.errors import SettingError
from chessdiff.features.inputs import BOARDS, PLIES
from chessdiff.features.recipe import MAIA2
from chessdiff.model.embedders import Batch, Embedder
from chessdiff.model.layers import Dropout, Standardise
from chessdiff.model.pieces import PieceTrunk

_LENGTHS = 8  # one to eight or more solver moves


class Prediction(NamedTuple):
    """A model's outputs. Ratings and errors are in units of the training ratings' spread."""

    rating: Tensor
    """[puzzles] About the training ratings' mean."""
    log_error: Tensor
    """[puzzles] The log of the rating's expected RMS error."""
    themes: Tensor
    """[puzzles, themes] Logits."""
    chances: Tensor
    """[boards] Logits of the chance that people find each board's move."""
    boards: Tensor
    """[boards, width] Each board's vector, for further heads."""
    tokens: Tensor | None
    """[boards, 20, channels] The tokens of the model's `PieceTrunk`, if it has one."""


class RatingModel(nn.Module):
    """Predicts a puzzle's rating from the inputs that `inputs` names. Call `prepare` before training it."""

    mean: Tensor
    spread: Tensor

    def __init__(
        self,
        embedders: Sequence[Embedder] | Mapping[str, Embedder | None],
        sequence: nn.Module,
        *,
        success: Sequence[str] = (),
        mixer: int | None = None,
        head: int = 256,
        dropout: float = 0.1,
        themes: Sequence[str] = (),
    ) -> None:
        """`success` lists the sources of success probabilities: ``maia2`` for the 22 columns, or nets' names.

        `mixer` is the size of a residual layer after the embedders' mean; the paper has none.
        """
        super().__init__()
        given = embedders.values() if isinstance(embedders, Mapping) else embedders
        self._embedders = [embedder for embedder in given if embedder is not None]
        widths = {embedder.width for embedder in self._embedders}
        if len(widths) != 1:
            raise SettingError(f"a model needs embedders of one width, not of {sorted(widths) or 'none'}")
        [width] = widths
        self.success_inputs = [MAIA2 if source == "maia2" else f"success/1:{source}" for source in success]
        self.themes = list(themes)

        self.embedders = nn.ModuleList(cast(list[nn.Module], self._embedders))
        self.mixer = nn.Sequential(nn.LayerNorm(width), *_mlp(mixer, width)) if mixer else None
        self.sequence = sequence
        self.length = nn.Embedding(_LENGTHS, 16)
        self.success = nn.Sequential(Standardise(0.01), *_mlp(64, 32)) if success else None
        self.hidden = nn.Sequential(*_mlp(head, head, dropout), nn.ReLU())
        self.output = nn.Linear(head, 2 + len(themes))
        self.chance = _mlp(32, 1)
        self.register_buffer("mean", torch.tensor(0.0))
        self.register_buffer("spread", torch.tensor(1.0))

    @property
    def inputs(self) -> list[str]:
        """Every input that the model reads."""
        names = (name for embedder in self._embedders for name in embedder.inputs)
        return list(dict.fromkeys([*names, *self.success_inputs]))

    @property
    def cacheable_inputs(self) -> list[str]:
        """The inputs that are worth storing on disk."""
        names = (name for embedder in self._embedders if embedder.cacheable for name in embedder.inputs)
        return list(dict.fromkeys([*names, *self.success_inputs]))

    @torch.no_grad()
    def prepare(self, batch: Batch, ratings: Tensor) -> None:
        """Size the layers and fit the inputs' scales on a batch, and fit the ratings' scale on `ratings`."""
        self.mean.copy_(ratings.float().mean())
        self.spread.copy_(ratings.float().std().clamp(min=1))
        self(batch)

    def normalise(self, points: Tensor) -> Tensor:
        """Rating points in the units of `Prediction.rating`."""
        return (points - self.mean) / self.spread

    def points(self, rating: Tensor) -> Tensor:
        """`Prediction.rating` in rating points."""
        return rating * self.spread + self.mean

    def forward(self, batch: Batch) -> Prediction:
        vectors, tokens = [], None
        for embedder in self._embedders:
            if isinstance(embedder, PieceTrunk):
                vector, tokens = embedder.read(batch)
            else:
                vector = embedder(batch)
            vectors.append(vector)
        boards = torch.stack(vectors).mean(0)
        if self.mixer is not None:
            boards = boards + self.mixer(boards)
        solver_moves = (batch[PLIES] // 2).clamp(max=_LENGTHS - 1)
        parts = [self.sequence(boards, batch[BOARDS]), self.length(solver_moves)]
        if self.success is not None:
            probabilities = torch.cat([batch[name] for name in self.success_inputs], dim=1)
            parts.append(self.success(torch.cat([probabilities, (probabilities + 1e-6).log()], dim=1)))
        output = self.output(self.hidden(torch.cat(parts, dim=1))).float()
        chances = self.chance(boards)[:, 0].float()
        return Prediction(output[:, 0], output[:, 1] - 0.7, output[:, 2:], chances, boards, tokens)


def _mlp(hidden: int, width: int, dropout: float = 0.0) -> nn.Sequential:
    return nn.Sequential(nn.LazyLinear(hidden), nn.ReLU(), Dropout(dropout), nn.Linear(hidden, width))
