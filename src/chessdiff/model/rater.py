"""The model: embedders, their mean, a sequence layer, then a regression head. It loads from a bundle."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import reduce
from pathlib import Path
from typing import NamedTuple, cast

import safetensors.torch
import torch
from torch import Tensor, nn

from chessdiff.bundle import Bundle
from chessdiff.errors import BundleError, SettingError
from chessdiff.features.inputs import BOARDS, MAIA2, PLIES, Recipe, check_names, is_per_board
from chessdiff.features.manifest import KIND, WEIGHTS, NeuralManifest
from chessdiff.model.config import Config, build, configurable
from chessdiff.model.embedders import Batch, Embedder, reading_of
from chessdiff.model.layers import Dropout, Standardise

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
    """[boards] Logits of Maia-1500's probability of each board's move."""
    boards: Tensor
    """[boards, width] Each board's vector, for further heads."""
    tokens: Tensor | None
    """[boards, tokens, channels] From the first embedder that has tokens, if any does."""
    embedding: Tensor | None = None
    """[puzzles, head] Each puzzle's vector: the last layer before the outputs."""
    choices: Tensor | None = None
    """[boards, 40] The log-probabilities of the moves in `choices/1`, if an embedder scores those."""
    doubt: Tensor | None = None
    """[puzzles] The logit that the line is no solution, if the model has that head."""


@configurable
class RatingModel(nn.Module):
    """Predicts a puzzle's rating from the inputs that `inputs` names. Call `prepare` before training it."""

    mean: Tensor
    spread: Tensor
    recipe: Recipe | None = None
    """How its inputs are computed, if it came from a bundle: give this to a `Featurizer`."""
    trained_heads: frozenset[str] = frozenset()
    """Which of ``themes``, ``chances``, ``choices`` and ``doubt`` it had learnt, if it came from a bundle."""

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
        metadata: Sequence[str] = (),
        mixer_layers: int = 1,
        pool: str = "before",
        normalise: bool = True,
        doubt: bool = False,
    ) -> None:
        """`success` lists the sources of success probabilities: ``maia2`` for the 22 columns, or nets' names.

        `metadata` lists any other per-puzzle inputs for the head. `mixer` is the size of `mixer_layers`
        residual layers after the embedders' mean; the paper has none. With `pool="after"`, each embedder's
        boards go through the sequence layer before the mean. Without `normalise`, the target is the
        raw rating. `doubt` adds a head that tells a line that is no solution.
        """
        super().__init__()
        given = embedders.values() if isinstance(embedders, Mapping) else embedders
        self._embedders = [embedder for embedder in given if embedder is not None]
        widths = {embedder.width for embedder in self._embedders}
        if len(widths) != 1:
            raise SettingError(f"a model needs embedders of one width, not of {sorted(widths) or 'none'}")
        if pool not in ("before", "after"):
            raise SettingError(f"pool must be before or after, not {pool!r}")
        if per_board := [name for name in metadata if is_per_board(name)]:
            raise SettingError(f"metadata needs a row for each puzzle, but {per_board[0]} is for an embedder")
        [width] = widths
        self.success_inputs = [MAIA2 if source == "maia2" else f"success/1:{source}" for source in success]
        self.themes, self.metadata_inputs = list(themes), list(metadata)
        self._pool, self._normalise = pool, normalise

        self.embedders = nn.ModuleList(cast(list[nn.Module], self._embedders))
        self.mixer = _mixer(mixer, width) if mixer else None
        self.later_mixers = nn.ModuleList(_mixer(mixer, width) for _ in range(mixer_layers - 1) if mixer)
        self.sequence = sequence
        self.length = nn.Embedding(_LENGTHS, 16)
        self.success = nn.Sequential(Standardise(0.01), *_mlp(64, 32)) if success else None
        self.metadata = nn.Sequential(Standardise(1e-3), *_mlp(64, head)) if metadata else None
        self.hidden = nn.Sequential(*_mlp(head, head, dropout), nn.ReLU())
        self.output = nn.Linear(head, 2 + len(themes))
        self.chance = _mlp(32, 1)
        self.doubt = _mlp(128, 1) if doubt else None
        self.register_buffer("mean", torch.tensor(0.0))
        self.register_buffer("spread", torch.tensor(1.0))
        if self.metadata is not None:  # so that adding metadata to a trained model changes nothing at first
            for parameter in self.metadata[-1].parameters():
                nn.init.zeros_(parameter)

    @staticmethod
    def from_bundle(model: str | Path, *, metadata: Sequence[str] | None = None) -> RatingModel:
        """``"lite"``, ``"best"`` or a bundle's folder as a torch model, in evaluation mode.

        `metadata` gives it per-puzzle inputs that it did not have. Raises `BundleError`, which says why if a
        bundle rates but cannot be trained.
        """
        return _load_model(model, metadata)

    @property
    def members(self) -> list[RatingModel]:
        """The models that it averages: itself alone, unless it came from a merged bundle."""
        return [self]

    @property
    def inputs(self) -> list[str]:
        """Every input that the model reads."""
        return self._inputs(cacheable_only=False)

    @property
    def cacheable_inputs(self) -> list[str]:
        """The inputs that are worth storing on disk."""
        return self._inputs(cacheable_only=True)

    def _inputs(self, cacheable_only: bool) -> list[str]:
        names: list[str] = []
        for member in self.members:
            embedders = [one for one in member._embedders if one.cacheable or not cacheable_only]
            names += [name for embedder in embedders for name in embedder.inputs]
            names += member.success_inputs + member.metadata_inputs
        return list(dict.fromkeys(names))

    @torch.no_grad()
    def prepare(self, batch: Batch, ratings: Tensor) -> None:
        """Size the layers and fit the inputs' scales on a batch, and fit the ratings' scale on `ratings`."""
        if self._normalise:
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
        readings = [reading_of(embedder, batch) for embedder in self._embedders]
        vectors = [reading.vectors for reading in readings]
        if self._pool == "before":
            boards = self._mixed(reduce(torch.add, vectors) / len(vectors))  # far faster than a stack's mean
            line = self.sequence(boards, batch[BOARDS])
        else:
            each = [self._mixed(one) for one in vectors]
            boards = torch.stack(each).mean(0)
            line = torch.stack([self.sequence(one, batch[BOARDS]) for one in each]).mean(0)

        parts = [line, self.length((batch[PLIES] // 2).clamp(max=_LENGTHS - 1))]
        if self.success is not None:
            probabilities = torch.cat([batch[name] for name in self.success_inputs], dim=1)
            parts.append(self.success(torch.cat([probabilities, (probabilities + 1e-6).log()], dim=1)))
        first, *later = self.hidden
        joined = torch.cat(parts, dim=1)
        embedding = first(joined)
        if self.metadata is not None:  # the same as joining it to the parts, with weights of its own
            columns = [batch[name].reshape(batch[name].shape[0], -1).float() for name in self.metadata_inputs]
            embedding = embedding + self.metadata(torch.cat(columns, dim=1).nan_to_num())
        for layer in later:
            embedding = layer(embedding)
        output = self.output(embedding).float()
        doubt = None
        if self.doubt is not None:
            # Most lines are true. It is scaled up so that, added to a trained model, it learns at a low rate.
            doubt = 5 * self.doubt(torch.cat([embedding, joined], dim=1))[:, 0].float() - 2.5
        return Prediction(
            rating=output[:, 0],
            log_error=output[:, 1] + (-0.7 if self._normalise else 5.5),  # it starts at about 250 points
            themes=output[:, 2:],
            chances=self.chance(boards)[:, 0].float(),
            boards=boards,
            tokens=next((one.tokens for one in readings if one.tokens is not None), None),
            embedding=embedding,
            choices=next((one.choices for one in readings if one.choices is not None), None),
            doubt=doubt,
        )

    def _mixed(self, boards: Tensor) -> Tensor:
        for mixer in self.mixer, *self.later_mixers:
            if mixer is not None:
                boards = boards + mixer(boards)
        return boards


def _mixer(hidden: int, width: int) -> nn.Sequential:
    return nn.Sequential(nn.LayerNorm(width), *_mlp(hidden, width))


def _mlp(hidden: int, width: int, dropout: float = 0.0) -> nn.Sequential:
    return nn.Sequential(nn.LazyLinear(hidden), nn.ReLU(), Dropout(dropout), nn.Linear(hidden, width))


def stored_weights(model: nn.Module) -> bytes:
    """Every tensor, in float16 where that changes none of its numbers."""
    tensors = {
        name: tensor.half()
        if tensor.is_floating_point() and torch.equal(tensor.half().float(), tensor)
        else tensor
        for name, tensor in model.state_dict().items()
    }
    return safetensors.torch.save({name: tensor.contiguous().clone() for name, tensor in tensors.items()})


def _load_model(model: str | Path, metadata: Sequence[str] | None = None) -> RatingModel:
    bundle = Bundle.open(model)
    try:
        if bundle.manifest.kind != KIND:
            raise SettingError(f"it is of the kind {bundle.manifest.kind!r}, not {KIND!r}")
        manifest = bundle.model(NeuralManifest)
        if manifest.config is None:
            raise SettingError(manifest.why_no_config)
        loaded = build(_with_metadata(manifest.config, list(metadata)) if metadata else manifest.config)
        if not isinstance(loaded, RatingModel):
            raise SettingError("its config is not a RatingModel's")
        check_names(loaded.inputs)
        _load_weights(loaded, bundle.read(WEIGHTS), adding=".metadata." if metadata else None)
    except SettingError as error:
        raise BundleError(f"{bundle.folder} cannot be trained: {error}") from None
    loaded.recipe, loaded.trained_heads = (
        manifest.recipe.with_inputs(loaded.inputs),
        frozenset(manifest.heads),
    )
    for member in loaded.members:
        member.recipe = manifest.recipe.with_inputs(member.inputs)
    return loaded.eval()


def _load_weights(model: RatingModel, content: bytes, adding: str | None) -> None:
    try:
        missing, unexpected = model.load_state_dict(safetensors.torch.load(content), strict=False)
    except (safetensors.SafetensorError, RuntimeError) as error:  # torch's, for a tensor of another shape
        raise SettingError(f"its weights do not fit its config: {error}") from None
    if odd := [*unexpected, *(name for name in missing if not (adding and adding in f".{name}"))]:
        raise SettingError(f"its weights do not fit its config at {odd[0]}")


def _with_metadata(config: Config, metadata: list[str]) -> Config:
    arguments = dict(config.get("arguments", {}))
    if "models" in arguments:
        arguments["models"] = [_with_metadata(member, metadata) for member in arguments["models"]]
    elif arguments.get("metadata") not in (None, [], metadata):
        raise SettingError(f"it has the metadata {arguments['metadata']}, which cannot change")
    else:
        arguments["metadata"] = metadata
    return config | {"arguments": arguments}
