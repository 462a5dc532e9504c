"""A model's weights in a bundle, as safetensors, beside the config that rebuilds it."""

from collections.abc import Sequence
from pathlib import Path

import safetensors.torch
import torch
from torch import nn

from chessdiff.bundle import Bundle
from chessdiff.errors import BundleError, SettingError
from chessdiff.features.inputs import check_names
from chessdiff.features.manifest import KIND, WEIGHTS, NeuralManifest
from chessdiff.model.config import Config, build
from chessdiff.model.rater import RatingModel


def stored_weights(model: nn.Module) -> bytes:
    """Every tensor, in float16 where that changes none of its numbers."""
    tensors = {
        name: tensor.half()
        if tensor.is_floating_point() and torch.equal(tensor.half().float(), tensor)
        else tensor
        for name, tensor in model.state_dict().items()
    }
    return safetensors.torch.save({name: tensor.contiguous().clone() for name, tensor in tensors.items()})


def load_model(model: str | Path, metadata: Sequence[str] | None = None) -> RatingModel:
    """See `RatingModel.from_bundle`."""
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
