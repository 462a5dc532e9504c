"""Run a bundle's ONNX graphs."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from numpy.typing import NDArray

from chessdiff._runtime.sessions import Session
from chessdiff.errors import BundleError, ChessdiffError
from chessdiff.features.inputs import Inputs


class GraphError(BundleError):
    """A graph does not load, or does not fit its inputs. The message does not name its bundle."""


class Graph:
    """An ONNX graph over named inputs. Raises `GraphError`."""

    def __init__(self, content: bytes, threads: int, device: str = "cpu") -> None:
        with _onnxruntime():
            self._session = Session(content, threads, device)
        self.outputs = self._session.outputs

    def __call__(self, inputs: Inputs) -> dict[str, NDArray[np.float32]]:
        """Every output, by name."""
        if missing := [name for name in self._session.inputs if name not in inputs]:
            raise GraphError(f"its graph reads {missing[0]}, which its recipe lacks")
        with _onnxruntime():
            return self._session.run({name: inputs[name] for name in self._session.inputs})


@contextmanager
def _onnxruntime() -> Iterator[None]:
    try:
        yield
    except (ChessdiffError, MemoryError):
        raise
    except Exception as error:  # onnxruntime's errors share no narrower base
        raise GraphError(str(error)) from error
