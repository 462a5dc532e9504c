"""Run ONNX graphs, and check that one from outside names no other file, and no code to load."""

import os
import sys
import weakref
from collections.abc import Iterator, Mapping
from contextlib import redirect_stdout, suppress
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


# A graph is checked by walking its protobuf, since importing `onnx` would take longer than rating a puzzle.
# These are the fields of onnx.proto, by number, through which a model can hold a node or a tensor.
_HOLDS = {
    "model": {7: "graph", 20: "training", 25: "function"},
    "training": {1: "graph", 2: "graph"},
    "function": {7: "node", 11: "attribute"},
    "graph": {1: "node", 5: "tensor", 15: "sparse"},
    "node": {5: "attribute"},
    "attribute": {5: "tensor", 6: "graph", 10: "tensor", 11: "graph", 22: "sparse", 23: "sparse"},
    "sparse": {1: "tensor", 2: "tensor"},
    "tensor": {},
}
_GRAPH = 7  # of a model
_NAMED_BY = {"node": (7, 4), "function": (10, 1)}  # the fields with an operator's domain and name
_EXTERNAL_DATA, _DATA_LOCATION = 13, 14  # of a tensor
_BUILT_IN = {"", "ai.onnx", "ai.onnx.ml", "com.microsoft"}
_LOADS_CODE = {"EPContext", "PythonOp", "PythonOpGrad"}
_DAMAGED = "it is not a whole ONNX model"


def is_graph(content: bytes) -> bool:
    """Whether onnxruntime might take these bytes for a model, in ONNX's format or its own."""
    with suppress(ValueError):
        if _GRAPH in {number for number, _ in _fields(memoryview(content))}:
            return True
    return content[4:8] == b"ORTM"


def check_graph(content: bytes) -> None:
    """Raise `ValueError`, with the cause, unless this is a self-contained ONNX model."""
    if content[4:8] == b"ORTM" or not is_graph(content):
        raise ValueError(_DAMAGED)
    operators: dict[str, set[tuple[str, str]]] = {kind: set() for kind in _NAMED_BY}
    pending = [("model", memoryview(content))]
    while pending:
        kind, message = pending.pop()
        holds, strings = _HOLDS[kind], {}
        for number, value in _fields(message):
            if kind == "tensor" and (number == _EXTERNAL_DATA or (number == _DATA_LOCATION and value)):
                raise ValueError("weights in a separate file are unsupported, since no hash covers them")
            if isinstance(value, memoryview):
                strings[number] = value
                if number in holds:
                    pending.append((holds[number], value))
        if kind in _NAMED_BY:
            domain, name = (str(strings.get(number, b""), "utf-8", "replace") for number in _NAMED_BY[kind])
            operators[kind].add((domain, name))
    for domain, name in sorted(operators["node"]):
        if name in _LOADS_CODE or not (domain in _BUILT_IN or (domain, name) in operators["function"]):
            raise ValueError(f"the operator {name!r} of {domain!r} needs code from outside onnxruntime")


def _fields(message: memoryview) -> Iterator[tuple[int, int | memoryview]]:
    """Each number and value, but for floats and what is in groups, which ONNX's readers skip."""
    at = groups = 0
    while at < len(message) and groups >= 0:
        tag, at = _varint(message, at)
        number, wire = divmod(tag & 0xFFFFFFFF, 8)  # protobuf drops the higher bits
        if wire in (0, 2):
            value, at = _varint(message, at)
            if not groups:
                yield number, message[at : at + value] if wire else value
            at += value if wire else 0
        elif wire in (1, 5):
            at += 8 if wire == 1 else 4
        elif wire in (3, 4):
            groups += 1 if wire == 3 else -1
        else:
            raise ValueError(_DAMAGED)
    if at != len(message) or groups:
        raise ValueError(_DAMAGED)


def _varint(message: memoryview, at: int) -> tuple[int, int]:
    """A number, and where the next thing starts."""
    if at < len(message) and message[at] < 128:
        return message[at], at + 1
    value = 0
    for n, byte in enumerate(message[at : at + 10]):
        value |= (byte & 127) << 7 * n
        if byte < 128:
            return value, at + n + 1
    raise ValueError(_DAMAGED)
