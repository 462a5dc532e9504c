"""The weights of a convolutional lc0 net, with its norms folded in, whatever file they came from."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from chessdiff.encoding.policy import POLICY_SIZE

PLANES = "planes"  # the name of a graph's input
INPUT_PLANES = 112
CLOCK_PLANE = 109  # the one plane that is not 0 or 1: it holds the halfmove clock


@dataclass(frozen=True, eq=False)
class Layer:
    """A convolution, with `weight` [out, in, side, side], or a dense layer, with `weight` [out, in]."""

    weight: NDArray[np.float32]
    bias: NDArray[np.float32]

    @property
    def width(self) -> int:
        return len(self.bias)

    @property
    def pads(self) -> list[int]:
        """The zeros on each edge with which a convolution keeps the board's size."""
        return [self.weight.shape[-1] // 2] * 4


@dataclass(frozen=True)
class Block:
    """A residual block. `se` is the two dense layers of its squeeze-and-excitation unit, if it has one."""

    conv1: Layer
    conv2: Layer
    se: tuple[Layer, Layer] | None


@dataclass(frozen=True)
class Weights:
    """A whole net. Dense layers after a convolution read it flattened, channel first.

    `policy` is a convolution, then another or a dense layer. `value` is a convolution and two dense layers.
    Raises ValueError if the layers do not fit together.
    """

    stem: Layer
    blocks: tuple[Block, ...]
    policy: tuple[Layer, Layer]
    value: tuple[Layer, Layer, Layer]

    def __post_init__(self) -> None:
        channels = self.channels
        _expect("input convolution", self.stem, channels, INPUT_PLANES, 3, 3)
        for number, block in enumerate(self.blocks):
            for conv in (block.conv1, block.conv2):
                _expect(f"block {number}", conv, channels, channels, 3, 3)
            if block.se:
                squeeze, excite = block.se
                _expect(f"SE unit {number}", squeeze, squeeze.width, channels)
                _expect(f"SE unit {number}", excite, 2 * channels, squeeze.width)
        conv, last = self.policy
        if self.has_dense_policy:
            _expect("policy head", conv, conv.width, channels, 1, 1)
            _expect("policy head", last, POLICY_SIZE, 64 * conv.width)
        else:
            _expect("policy head", conv, conv.width, channels, 3, 3)
            _expect("policy head", last, 80, conv.width, 3, 3)
        conv, hidden, last = self.value
        _expect("value head", conv, conv.width, channels, 1, 1)
        _expect("value head", hidden, hidden.width, 64 * conv.width)
        _expect("value head", last, 3 if self.has_wdl else 1, hidden.width)

    @property
    def channels(self) -> int:
        return self.stem.width

    @property
    def has_dense_policy(self) -> bool:
        return self.policy[1].weight.ndim == 2

    @property
    def has_wdl(self) -> bool:
        return self.value[2].width == 3


def check_planes(planes: NDArray[np.uint8]) -> None:
    """Raise ValueError unless these are uint8 [N, 112, 8, 8]."""
    if planes.dtype != np.uint8 or planes.shape[1:] != (INPUT_PLANES, 8, 8):
        raise ValueError(f"planes must be uint8 [N, 112, 8, 8], not {planes.dtype} {list(planes.shape)}")


def _expect(part: str, layer: Layer, *shape: int) -> None:
    if layer.weight.shape != shape or layer.bias.shape != shape[:1]:
        raise ValueError(f"its {part} has weights of shape {layer.weight.shape}, not {shape}")
    if not (np.isfinite(layer.weight).all() and np.isfinite(layer.bias).all()):
        raise ValueError(f"its {part} has weights that are not finite")
