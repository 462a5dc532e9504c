"""A neural bundle as the base of a stack."""

import logging
from collections.abc import Sequence
from pathlib import Path

from chessdiff.bundle import Bundle
from chessdiff.data.leakage import TrainingPositions, warn_if_trained_on
from chessdiff.encoding.bitboards import Bits
from chessdiff.errors import SettingError
from chessdiff.features.manifest import KIND, NeuralManifest

log = logging.getLogger(__name__)


def open_base(model: str, use_setup_move: bool) -> Bundle:
    """Raises `BundleError`, or `SettingError` if trees cannot be stacked on it."""
    bundle = Bundle.open(str(model))
    if bundle.manifest.kind != KIND:
        raise SettingError(f"stack must be a {KIND} bundle, but {model} is {bundle.manifest.kind}")
    recipe = bundle.model(NeuralManifest).recipe
    if recipe.columns:
        raise SettingError(f"trees cannot be stacked on {model}, which reads the column {recipe.columns[0]}")
    if recipe.view.use_setup_move != use_setup_move:
        raise SettingError(f"to stack on {model}, set data.use_setup_move={not use_setup_move}")
    return bundle


def warn_if_seen(base: Bundle, positions: Bits, files: Sequence[Path]) -> None:
    """Warn if the base was trained on these puzzles. Without its record, only file names can tell."""
    warn_if_trained_on(base, positions, "training puzzles", "the stack will trust it too much")
    seen = sorted({file.name for file in files} & set(base.manifest.training.get("files", ())))
    if seen and not TrainingPositions.of(bases=[base]).complete:
        log.warning(
            "%s was trained on files named %s. On puzzles that it has seen, a stack trusts it too much",
            base.name,
            ", ".join(seen),
        )
