"""Run a bundle's ONNX graphs."""

import numpy as np
from numpy.typing import NDArray

from chessdiff._runtime.sessions import Session
from chessdiff.features.inputs import Inputs


class Graph:
    """An ONNX graph over named inputs."""

    def __init__(self, content: bytes, threads: int, device: str = "cpu") -> None:
        self._session = Session(content, threads, device)

    def __call__(self, inputs: Inputs) -> dict[str, NDArray[np.float32]]:
        """Every output, by name."""
        return self._session.run({name: inputs[name] for name in self._session.inputs})
