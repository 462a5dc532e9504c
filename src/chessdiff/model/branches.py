"""An embedder of the boards after the solver's tempting wrong moves."""

import torch
from torch import Tensor, nn

from chessdiff.features.names import BRANCH_FACTS
from chessdiff.model.config import configurable
from chessdiff.model.embedders import BYTE_FLOOR, Batch
from chessdiff.model.layers import Dropout, Standardise, placed

_CHANCE = BRANCH_FACTS.index("chance")


@configurable
class BranchTrunk(nn.Module):
    """A frozen net's view of each branch, through an MLP, then summed both plainly and by probability."""

    cacheable = True

    def __init__(self, net: str, width: int, *, hidden: int = 128, dropout: float = 0.0) -> None:
        super().__init__()
        self.inputs = [f"branch_squares/1:{net}", f"branch_facts/1:{net}"]
        self.width = width
        self.trunk = nn.Sequential(
            nn.Flatten(), Standardise(BYTE_FLOOR), Dropout(dropout), nn.LazyLinear(hidden)
        )
        self.facts = nn.Sequential(Standardise(0.05), nn.LazyLinear(hidden))
        self.branch = nn.Sequential(nn.ReLU(), nn.Linear(hidden, hidden), nn.ReLU())
        self.project = nn.Linear(2 * hidden, width)

    def forward(self, batch: Batch) -> Tensor:
        squares, facts = (batch[name] for name in self.inputs)
        chances = facts[:, :, _CHANCE].float()
        # Most places hold no branch. The first is always read, as ONNX cannot reshape an empty batch.
        present = torch.cat([chances.new_ones(1), chances.flatten()[1:]]).nonzero()[:, 0]
        squares, facts = (tensor.flatten(0, 1).index_select(0, present) for tensor in (squares, facts))
        read = self.branch(self.trunk(squares) + self.facts(facts))
        branches = placed(read, present, chances.flatten()).view(chances.shape[0], chances.shape[1], -1)
        weights = torch.stack([3 * chances, (chances > 0).float()], dim=1)
        vectors: Tensor = self.project((weights @ branches).flatten(1))
        return vectors
