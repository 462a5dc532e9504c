"""An lc0 net's weights as an ONNX graph with int8 convolutions, and the scales of its activations.

A whole batch is one image, [1, rank, file × board, channel], and convolutions are dilated by the number of
boards so that they never mix two. A square's row then holds every board's channels end to end, as an SE
unit's gates do, so the float work between convolutions runs on long rows. The residual stream stays in float.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from chessdiff._runtime.sessions import open_session
from chessdiff.encoding.policy import POLICY_ORIGINS, POLICY_PLANES
from chessdiff.engines.lc0.graphs import RUNTIME, GraphWriter, excite, fp32_graph, value_output
from chessdiff.engines.lc0.loading import NotConvolutional, load_weights
from chessdiff.engines.lc0.nets import NetFile
from chessdiff.engines.lc0.weights import CLOCK_PLANE, PLANES, Block, Layer, Weights, check_planes

_QUANTILE = 0.99  # of the boards' peaks, so that one odd board does not coarsen the steps for all
_HEADROOM = 1.15  # clipping costs far more than rounding, and other boards will reach further

_ONE, _ZERO, _MIDDLE = np.float32(1), np.uint8(0), np.uint8(128)


def calibrate(file: NetFile, planes: NDArray[np.uint8]) -> dict[str, float] | None:
    """The scales for `EngineNet(file, int8=...)`, from a few hundred boards like those that it will see.

    They have three significant digits, so that machines agree. None means that the net runs only in fp32.
    Raises NetError for a damaged net, and ValueError if there are no boards.
    """
    check_planes(planes)
    if not len(planes):
        raise ValueError("calibration needs at least one board")
    try:
        weights = load_weights(file)
    except NotConvolutional:
        return None
    session = open_session(fp32_graph(weights, 1, taps=True))
    names = [tap.name for tap in session.get_outputs()]
    peaks = [[np.abs(tap).max() for tap in session.run(names, {PLANES: board[None]})] for board in planes]
    return {
        # A second convolution has no ReLU, so half of its byte goes to negative numbers.
        name: float(f"{max(peak, 1e-3) / (127 if name.endswith('conv2') else 255):.3g}")
        for name, peak in zip(names, _HEADROOM * np.quantile(peaks, _QUANTILE, axis=0), strict=True)
    }


@dataclass(frozen=True)
class _Bytes:
    """A uint8 tensor that stands for (byte − zero) × scale."""

    name: str
    scale: np.float32
    zero: np.uint8

    @property
    def inputs(self) -> tuple[str, np.float32, np.uint8]:
        return self.name, self.scale, self.zero


def int8_graph(weights: Weights, boards: int, scales: Mapping[str, float]) -> bytes:
    """A model with the outputs of `fp32_graph`. Raises KeyError for an activation that has no scale."""
    graph = _Int8Graph(boards, scales)
    rounded = graph.stem(weights.stem)
    trunk = graph.floats(rounded)
    for number, block in enumerate(weights.blocks):
        trunk = graph.op("Relu", graph.op("Add", graph.branch(rounded, block, f"block{number}"), trunk))
        rounded = graph.bytes(trunk, f"block{number}")

    first, last = weights.policy
    hidden = graph.conv(rounded, first, "policy.conv1")
    if weights.has_dense_policy:
        policy = graph.dense_on_board(hidden, last)
    else:
        policy = graph.moves(graph.conv(hidden, last, "policy.conv2", signed=True), last.width)
    value = graph.dense_on_board(graph.conv(rounded, weights.value[0], "value.conv"), weights.value[1])
    return graph.model(
        {"trunk": graph.by_board(trunk), "policy": policy, **value_output(graph, value, weights)}
    )


class _Int8Graph(GraphWriter):
    def __init__(self, boards: int, scales: Mapping[str, float]) -> None:
        super().__init__(boards)
        self._scales = scales

    def stem(self, layer: Layer) -> _Bytes:
        """The clock counts to 100 and more, so its weights are tiny, and int8 would round them away.

        So each 0/1 plane is multiplied by as much as brings its weights down to the size of the clock's.
        """
        sizes = np.abs(layer.weight).max(axis=(0, 2, 3))
        unit = max(sizes[CLOCK_PLANE], sizes.max() / 255, np.finfo(np.float32).tiny)
        gains = np.clip(np.ceil(sizes / unit), 1, 255).astype(np.uint8)
        planes = self.op("Transpose", self.reshape(PLANES, -1, 64))
        factors = np.tile(gains, self.boards)
        planes = self.op("QLinearMul", planes, _ONE, _ZERO, factors, _ONE, _ZERO, _ONE, _ZERO, domain=RUNTIME)
        image = _Bytes(self.reshape(planes, 1, 8, 8 * self.boards, -1), _ONE, _ZERO)
        return self.conv(image, Layer(layer.weight / gains[:, None, None], layer.bias), "stem")

    def branch(self, flow: _Bytes, block: Block, name: str) -> str:
        """What a block adds to the residual stream."""
        flow = self.conv(flow, block.conv1, f"{name}.conv1")
        branch = self.floats(self.conv(flow, block.conv2, f"{name}.conv2", signed=True))
        if not block.se:
            return branch
        mean = self.reshape(self.op("ReduceMean", branch, axes=[0]), self.boards, -1)
        gate, offset = (self.reshape(part, -1) for part in excite(self, mean, block.se))
        return self.op("Add", self.op("Mul", branch, gate), offset)

    def conv(self, flow: _Bytes, layer: Layer, name: str, *, signed: bool = False) -> _Bytes:
        """A convolution. Unless it is `signed`, clipping to a byte is its ReLU."""
        weight, steps = round_weights(layer.weight)
        bias = np.clip(np.rint(layer.bias / (steps.astype(np.float64) * flow.scale)), -(2**30), 2**30)
        scale, zero = np.float32(self._scales[name]), _MIDDLE if signed else _ZERO
        inputs = *flow.inputs, weight, steps, np.zeros(layer.width, np.int8), scale, zero
        output = self.op(
            "QLinearConv",
            *inputs,
            bias.astype(np.int32),
            domain=RUNTIME,
            channels_last=1,
            dilations=[1, self.boards],
            pads=[layer.pads[0], layer.pads[0] * self.boards] * 2,
        )
        return _Bytes(output, scale, zero)

    def dense_on_board(self, flow: _Bytes, layer: Layer) -> str:
        """A dense layer that was trained on channels first, on boards that have them last."""
        weight = layer.weight.reshape(layer.width, -1, 64).transpose(0, 2, 1).reshape(layer.width, -1)
        rows = self.reshape(self.by_board(flow.name), self.boards, -1)
        rounded, steps = round_weights(weight[:, :, None, None])
        inputs = rows, rounded[:, :, 0, 0].T, flow.scale, steps, flow.zero, np.zeros(layer.width, np.int8)
        return self.op("MatMulIntegerToFloat", *inputs, layer.bias, domain=RUNTIME)

    def moves(self, flow: _Bytes, width: int) -> str:
        """The logits [boards, 1858] in a convolutional policy head's planes."""
        places = (POLICY_ORIGINS * self.boards + np.arange(self.boards)[:, None]) * width + POLICY_PLANES
        picked = self.op("GatherElements", self.reshape(flow.name, -1), places.ravel().astype(np.int32))
        return self.reshape(self.op("DequantizeLinear", picked, flow.scale, flow.zero), self.boards, -1)

    def floats(self, flow: _Bytes) -> str:
        """An image as floats [square, board × channel]."""
        return self.reshape(self.op("DequantizeLinear", *flow.inputs), 64, -1)

    def bytes(self, flow: str, name: str) -> _Bytes:
        """The reverse of `floats`, for what has been through a ReLU."""
        scale = np.float32(self._scales[name])
        image = self.reshape(self.op("QuantizeLinear", flow, scale, _ZERO), 1, 8, 8 * self.boards, -1)
        return _Bytes(image, scale, _ZERO)

    def by_board(self, flow: str) -> str:
        """An image or its floats as [board, square, channel]."""
        return self.op("Transpose", self.reshape(flow, 64, self.boards, -1), perm=[1, 0, 2])


def round_weights(weight: NDArray[np.float32]) -> tuple[NDArray[np.int8], NDArray[np.float32]]:
    """A convolution's weights as whole numbers, and each output channel's step.

    Older x86 chips add the products of two neighbouring input channels in 16 bits. The usual cure gives up
    a bit of every weight; it is enough that no such pair of weights sums to more than 128.
    """
    exact = weight.astype(np.float64).reshape(*weight.shape[:2], -1)
    largest = np.abs(exact).max(axis=(1, 2))
    if weight.shape[1] % 2:  # the pairs would straddle taps
        span = 2 * largest
    else:
        span = np.maximum(largest, np.abs(exact[:, ::2] + exact[:, 1::2]).max(axis=(1, 2)))
    steps = np.maximum(span / 126, 1e-9).astype(np.float32)  # 126 leaves room to round both up
    exact /= steps[:, None, None]
    rounded = np.rint(exact)
    # Neighbouring squares are alike, so errors that cancel within a 3×3 kernel do less harm: round the
    # nearest calls the other way until the kernel's sum is right.
    error = exact - rounded
    missing = np.rint(error.sum(axis=2, keepdims=True))
    rank = np.argsort(-error * np.sign(missing), axis=2, kind="stable").argsort(axis=2)
    rounded += np.sign(missing) * (rank < np.abs(missing))
    return rounded.astype(np.int8).reshape(weight.shape), steps
