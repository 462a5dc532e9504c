"""A bundle whose ratings another model learns from."""

from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from chessdiff.bundle import Bundle
from chessdiff.errors import SettingError
from chessdiff.features.inputs import Inputs
from chessdiff.features.manifest import KIND, NeuralManifest
from chessdiff.rating.neural import NeuralModel


class BundleTeacher:
    """It pickles as its bundle, so that each worker loads the graph for itself."""

    def __init__(self, model: str | Path, device: str) -> None:
        self._bundle, self._device = Bundle.open(model), device
        if self._bundle.manifest.kind != KIND:
            raise SettingError(f"data.teacher must be a {KIND} bundle, but {model} is not")
        self.label, self.recipe = self._bundle.label, self._bundle.model(NeuralManifest).recipe

    def __reduce__(self) -> tuple[Any, ...]:
        return BundleTeacher, (self._bundle.folder.absolute(), self._device)

    def __call__(self, inputs: Inputs) -> NDArray[np.float32]:
        return self._model.points(inputs)

    @cached_property
    def _model(self) -> NeuralModel:
        return NeuralModel(self._bundle, 1, self._device)
