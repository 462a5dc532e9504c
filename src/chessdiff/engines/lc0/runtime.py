"""Run an engine net in onnxruntime."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from chessdiff._runtime.sessions import Session
from chessdiff.encoding.policy import POLICY_SIZE
from chessdiff.engines.lc0.graphs import fp32_graph
from chessdiff.engines.lc0.int8 import int8_graph
from chessdiff.engines.lc0.loading import load_net, load_weights
from chessdiff.engines.lc0.nets import NetFile
from chessdiff.engines.lc0.weights import INPUT_PLANES, PLANES, Weights, check_planes
from chessdiff.errors import NetError, SettingError

# Every call to onnxruntime has this many boards, the last one padded, so no result depends on its batch.
CHUNK = 16
GPU_CHUNK = 256


@dataclass(frozen=True, eq=False)
class NetOutput:
    """What a net makes of N boards. A head that the net lacks is None."""

    trunk: NDArray[np.float32]  # [N, 64, C] with square = rank × 8 + file, or [N, 1, D] from a flat tensor
    policy: NDArray[np.float32] | None  # [N, 1858] logits
    value: NDArray[np.float32] | None  # [N] in −1 to 1, for the side to move
    wdl: NDArray[np.float32] | None  # [N, 3] chances of a win, a draw and a loss


class EngineNet:
    """A net that is ready to run, from any number of threads at once.

    `output` names the trunk tensor of an ONNX net, which then runs as it is; lc0's convolutional nets need
    none. `int8` is the scales from `calibrate`. Raises NetError for a damaged or unsupported net, and
    SettingError for a device that cannot be used.
    """

    def __init__(
        self,
        file: NetFile,
        *,
        output: str | None = None,
        int8: Mapping[str, float] | None = None,
        threads: int = 1,
        device: str = "cpu",
    ) -> None:
        self.file = file
        self._chunk = GPU_CHUNK if device == "cuda" else CHUNK
        if output is None:
            model = _own_graph(file, int8, self._chunk)
            if int8 is not None and device == "cuda":
                from chessdiff.engines.lc0.int8_in_floats import in_floats

                model = in_floats(model, self._chunk)
        elif int8 is None:
            model, self._chunk = _foreign_graph(file, output, self._chunk)
        else:
            raise NetError(f"{file.name} runs only in fp32 when its output tensor is named")
        try:
            self._session = Session(model, threads, device)
            # One trial shows the shapes, and any fault before there are puzzles to lose.
            trial = self._run_chunk(np.zeros((1, INPUT_PLANES, 8, 8), np.uint8))
        except SettingError:
            raise
        except Exception as error:  # onnxruntime's errors share no narrower base
            raise NetError(f"cannot run the net {file.path}: {error}") from error
        self._shapes = {name: array.shape[1:] for name, array in trial.items()}
        for name, shape in (("policy", (POLICY_SIZE,)), ("wdl", (3,))):
            if self._shapes.get(name, shape) != shape:
                raise NetError(f"{file.path} has a {name} head of shape {self._shapes[name]}, not {shape}")

    @property
    def squares(self) -> int:
        """The trunk's second dimension: 64, or 1 for a flat tensor."""
        return int(self._shapes["trunk"][0])

    @property
    def channels(self) -> int:
        return int(self._shapes["trunk"][1])

    def run(self, planes: NDArray[np.uint8]) -> NetOutput:
        """The outputs for any number of boards [N, 112, 8, 8]. Plane 109 holds the clock, the rest 0 or 1."""
        check_planes(planes)
        outputs = {name: np.empty((len(planes), *shape), np.float32) for name, shape in self._shapes.items()}
        for start in range(0, len(planes), self._chunk):
            for name, array in self._run_chunk(planes[start : start + self._chunk]).items():
                outputs[name][start : start + len(array)] = array
        wdl, value = outputs.get("wdl"), outputs.get("value")
        if wdl is not None:
            value = wdl[:, 0] - wdl[:, 2]
        return NetOutput(
            outputs["trunk"], outputs.get("policy"), value if value is None else value.ravel(), wdl
        )

    def _run_chunk(self, planes: NDArray[np.uint8]) -> dict[str, NDArray[np.float32]]:
        count = len(planes)
        if count < self._chunk:
            planes = np.concatenate([planes, np.zeros((self._chunk - count, *planes.shape[1:]), np.uint8)])
        outputs = self._session.run({PLANES: planes})
        outputs["trunk"] = _by_square(outputs["trunk"], self._chunk)
        return {name: array[:count] for name, array in outputs.items()}


def _by_square(trunk: NDArray[np.float32], boards: int) -> NDArray[np.float32]:
    """A net's own tensor as [boards, 64, C], or as [boards, 1, D] if it is flat. Raises ValueError."""
    match trunk.shape:
        case (rows, channels, 8, 8) if rows == boards:
            return trunk.reshape(boards, channels, 64).transpose(0, 2, 1)
        case (rows, 64, _) if rows == boards:
            return trunk
        case (rows, width) if rows in (boards, 64 * boards):
            return trunk.reshape(boards, -1, width)
    raise ValueError(
        f"for {boards} boards its output is {list(trunk.shape)}, "
        "which is none of [B, C, 8, 8], [B × 64, C], [B, 64, C] and [B, D]"
    )


def _own_graph(file: NetFile, scales: Mapping[str, float] | None, boards: int) -> bytes:
    weights = load_weights(file)
    if scales is None:
        return fp32_graph(weights, boards)
    for name, scale in scales.items():
        if not (isinstance(scale, int | float) and 0 < scale < math.inf):
            raise NetError(f"the int8 scale {name!r} of {file.name} is {scale!r}, not a positive number")
    try:
        return int8_graph(weights, boards, scales)
    except KeyError as error:
        raise NetError(f"the int8 scales lack {error}: they were not calibrated for {file.name}") from error


def _foreign_graph(file: NetFile, output: str, boards: int) -> tuple[bytes, int]:
    from chessdiff.engines.lc0.onnx_nets import wrapped_graph

    net = load_net(file)
    if isinstance(net, Weights):
        raise NetError(
            f"{file.path} is not an ONNX net, so it has no tensor {output!r}: leave the output unset"
        )
    try:
        return wrapped_graph(net, output, boards)
    except ValueError as error:
        raise NetError(f"cannot use the net {file.path}: {error}") from error
