"""Weight the validation puzzles so that they resemble those of `boosting.target`."""

import logging
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from chessdiff.boosting.stored import read_columns
from chessdiff.data.dataset import Data
from chessdiff.data.labels import Paths
from chessdiff.evaluation.weighting import Traits, effective_count, matching_weights, trait_inputs

log = logging.getLogger(__name__)


def validation_weights(data: Data, target: Paths, nets: Sequence[str]) -> NDArray[np.float64]:
    """One weight for each validation puzzle. Raises `FormatError` if the target has no puzzles."""
    traits = Traits(data.recipe.with_inputs(trait_inputs(nets)), data.settings.nets)
    ours = read_columns(data.validation, traits.recipe, lambda inputs: {"traits": traits.of_inputs(inputs)})
    weights = matching_weights(ours["traits"], traits.of_files(target))
    log.info("Weighted, the validation puzzles count as %.0f", effective_count(weights))
    return weights
