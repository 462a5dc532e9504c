"""Run a bundle's ONNX graphs."""

import numpy as np
from numpy.typing import NDArray

from chessdiff.engines.sessions import open_session
from chessdiff.features.inputs import Inputs


class Graph:
    """An ONNX graph over named inputs."""

    def __init__(self, content: bytes, threads: int, device: str = "cpu") -> None:
        self._session = open_session(content, threads, device)
        self._outputs = [output.name for output in self._session.get_outputs()]

    def __call__(self, inputs: Inputs) -> dict[str, NDArray[np.float32]]:
        """Every output, by name."""
        feed = {needed.name: inputs[needed.name] for needed in self._session.get_inputs()}
        return dict(zip(self._outputs, self._session.run(self._outputs, feed), strict=True))
