"""lc0's convolutional nets in PyTorch, for GPUs and for fine-tuning."""

from typing import Self

import torch
from torch import Tensor, nn

from chessdiff.encoding.policy import POLICY_ORIGINS, POLICY_PLANES
from chessdiff.engines.lc0.loading import load_weights
from chessdiff.engines.lc0.nets import NetFile
from chessdiff.engines.lc0.weights import CLOCK_PLANE, INPUT_PLANES, Block, Layer, Weights

_CLOCK_RANGE = 100.0


class Lc0Net(nn.Module):
    """A trainable copy of an engine net.

    Its norms are folded into the convolutions, so it computes the same in training as in evaluation, whatever
    the batch. The clock is scaled to about 0–1, so that a step on its weights counts as much as any other.
    """

    plane_scales: Tensor
    move_places: Tensor

    def __init__(self, weights: Weights) -> None:
        super().__init__()
        self.channels = weights.channels
        scales = torch.ones(INPUT_PLANES, 1, 1)
        scales[CLOCK_PLANE] /= _CLOCK_RANGE
        self.register_buffer("plane_scales", scales, persistent=False)
        self.register_buffer(
            "move_places", torch.tensor(64 * POLICY_PLANES + POLICY_ORIGINS), persistent=False
        )
        self.stem = _module(Layer(weights.stem.weight / scales.numpy(), weights.stem.bias))
        self.blocks = nn.Sequential(*map(_Residual, weights.blocks))

        first, last = map(_module, weights.policy)
        self._dense_policy, self._wdl = weights.has_dense_policy, weights.has_wdl
        ending = (nn.Flatten(), last) if self._dense_policy else (last, nn.Flatten())
        self.policy_head = nn.Sequential(first, nn.ReLU(), *ending)
        conv, hidden, last = map(_module, weights.value)
        self.value_head = nn.Sequential(conv, nn.ReLU(), nn.Flatten(), hidden, nn.ReLU(), last)

    @classmethod
    def from_file(cls, file: NetFile) -> Self:
        """The net in a .pb.gz file, or in lc0's ONNX export of one. Raises NetError for any other."""
        return cls(load_weights(file))

    def trunk(self, planes: Tensor) -> Tensor:
        """The last block's activations [N, 64, C] for float planes [N, 112, 8, 8], without the heads."""
        return _by_square(self._tower(planes))

    def forward(self, planes: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The trunk [N, 64, C], the policy's logits [N, 1858], and the mover's value [N] in −1 to 1."""
        tower = self._tower(planes)
        policy, value = self.policy_head(tower), self.value_head(tower)
        if not self._dense_policy:
            policy = policy.index_select(1, self.move_places)
        if self._wdl:
            chances = value.softmax(dim=1)
            return _by_square(tower), policy, chances[:, 0] - chances[:, 2]
        return _by_square(tower), policy, value[:, 0].tanh()

    def _tower(self, planes: Tensor) -> Tensor:
        tower: Tensor = self.blocks(self.stem(planes * self.plane_scales).relu())
        return tower


class _Residual(nn.Module):
    def __init__(self, block: Block) -> None:
        super().__init__()
        self.conv1, self.conv2 = _module(block.conv1), _module(block.conv2)
        self.se = nn.Sequential(_module(block.se[0]), nn.ReLU(), _module(block.se[1])) if block.se else None

    def forward(self, skip: Tensor) -> Tensor:
        branch = self.conv2(self.conv1(skip).relu())
        if self.se is not None:
            gate, offset = self.se(branch.mean(dim=(2, 3)))[:, :, None, None].chunk(2, dim=1)
            branch = branch * gate.sigmoid() + offset
        return torch.relu(branch + skip)


def _module(layer: Layer) -> nn.Module:
    width, inputs, *kernel = layer.weight.shape
    module = (
        nn.Conv2d(inputs, width, kernel[0], padding=kernel[0] // 2, device="meta")
        if kernel
        else nn.Linear(inputs, width, device="meta")
    )
    module.weight = nn.Parameter(torch.tensor(layer.weight).contiguous())
    module.bias = nn.Parameter(torch.tensor(layer.bias))
    return module


def _by_square(tower: Tensor) -> Tensor:
    return tower.flatten(2).transpose(1, 2)
