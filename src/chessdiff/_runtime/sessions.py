"""Run an ONNX graph in onnxruntime, on the CPU or on an NVIDIA GPU."""

import os
import sys
import weakref
from collections.abc import Mapping
from contextlib import redirect_stdout
from functools import cache
from typing import Any

# Unless told before it loads, onnxruntime keeps an identifier in the home folder and reports to its makers.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

import onnxruntime
from numpy.typing import NDArray

from chessdiff.errors import SettingError

_CUDA = "CUDAExecutionProvider"
_HOW_TO_INSTALL = "pip uninstall onnxruntime && pip install 'onnxruntime-gpu[cuda,cudnn]'"

_lost_in_a_fork: "weakref.WeakSet[onnxruntime.InferenceSession]" = weakref.WeakSet()


class Session:
    """A graph that threads may share, and that goes on working in a forked process, except on a GPU."""

    def __init__(self, model: bytes, threads: int = 1, device: str = "cpu") -> None:
        """Raises `SettingError` if the device cannot be used, and onnxruntime's errors for the graph."""
        self._model, self._threads, self._device = model, threads, device
        self._open()
        self.inputs: list[str] = [given.name for given in self._session.get_inputs()]
        self.outputs: list[str] = [given.name for given in self._session.get_outputs()]

    def run(self, feed: Mapping[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
        """Every output, by name."""
        if self._owner not in (None, os.getpid()):
            if self._device == "cuda":
                raise SettingError("CUDA does not survive a fork: load the model in each process after it")
            self._open()
        return dict(zip(self.outputs, self._session.run(self.outputs, feed), strict=True))

    def _open(self) -> None:
        self._session = open_session(self._model, self._threads, self._device)
        self._owner = None if (self._threads, self._device) == (1, "cpu") else os.getpid()
        if self._owner:
            _lost_in_a_fork.add(self._session)


def check_device(device: str) -> None:
    """Raise `SettingError` unless this is `cpu`, or `cuda` with an onnxruntime that was built for it."""
    if device not in ("cpu", "cuda"):
        raise SettingError(f"the device is cpu or cuda, not {device!r}")
    if device == "cuda" and _CUDA not in onnxruntime.get_available_providers():
        raise SettingError(
            "the device cuda needs an NVIDIA GPU and onnxruntime's CUDA build, but the build here has no "
            f"CUDA. Replace it: {_HOW_TO_INSTALL}"
        )


def open_session(model: bytes, threads: int = 1, device: str = "cpu") -> onnxruntime.InferenceSession:
    """A quiet session, whose threads sleep when they have no work. Raises `SettingError` for the device."""
    check_device(device)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4  # failures reach us as exceptions
    options.add_session_config_entry("session.force_spinning_stop", "1")
    if device == "cuda":
        return _open_on_gpu(model, options)
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def _open_on_gpu(model: bytes, options: onnxruntime.SessionOptions) -> onnxruntime.InferenceSession:
    """Left alone, onnxruntime turns to the CPU if CUDA's libraries are missing, its start fails, or a run."""
    _load_cuda()
    # TF32 would round every product to three digits, and timing each new batch size would take seconds.
    provider = _CUDA, {"use_tf32": "0", "cudnn_conv_algo_search": "HEURISTIC"}
    try:
        session = onnxruntime.InferenceSession(model, options, providers=[provider], enable_fallback=False)
    except RuntimeError as error:
        raise SettingError(f"CUDA did not start: {error}. See whether `nvidia-smi` shows a GPU") from error
    if _CUDA not in session.get_providers():
        raise SettingError(f"CUDA did not start. It needs NVIDIA's driver, CUDA and cuDNN: {_HOW_TO_INSTALL}")
    session.disable_fallback()
    return session


@cache
def _load_cuda() -> None:
    """Find CUDA and cuDNN where pip put them, as onnxruntime can from 1.21."""
    if hasattr(onnxruntime, "preload_dlls"):
        with redirect_stdout(sys.stderr):
            onnxruntime.preload_dlls()


def _abandon_sessions() -> None:
    """Never free these in a child: a session would wait for ever for threads that stayed in the parent."""
    for session in _lost_in_a_fork:
        import ctypes

        ctypes.pythonapi.Py_IncRef(ctypes.py_object(session))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_abandon_sessions)
